"""Reads small made-up perf.data files: each refusal, time order, and whose names are used."""

import random
import re
import struct
import subprocess
import unittest

import harness
import making as m
from making import Event, as_file, as_pipe, comm, end, fork, mmap, record, sample, sized, words
from reading import TRUNCATED, Refused, read

PROGRAM = harness.BINARY_DIR / "fixtures" / "perfdata_workload"
KERNEL_PC = 0xFFFFFFFF81000100


def stacks(data: bytes) -> list[list[str]]:
    return [sample.labels for sample in read(data).samples]


def leaves(data: bytes) -> list[str]:
    return [stack[0] for stack in stacks(data)]


class Refusals(unittest.TestCase):
    def assert_refused(self, data: bytes, cause: str) -> None:
        with self.assertRaisesRegex(Refused, rf"\A.*{cause}.*\n\Z"):
            read(data)

    def test_events_that_cannot_be_told_apart(self) -> None:
        no_id = m.BASIC & ~m.ID
        cases = [
            ("no attr", []),
            ("sample_id_all", [Event(), Event([2], sample_id_all=False)]),
            ("where the id is", [Event(), Event([2], sample_type=m.BASIC & ~m.IP)]),
            ("where the id is", [Event(), Event([2], sample_type=m.BASIC | m.CPU)]),
            ("where the id is", [Event(), Event([2], sample_type=no_id)]),
            ("one id, 2, is on two events", [Event([1, 2]), Event([2])]),
            ("carry no id", [Event(sample_type=no_id), Event([2], sample_type=no_id)]),
            ("no id is listed", [Event([]), Event([])]),
        ]
        for cause, events in cases:
            for form in as_file, as_pipe:
                with self.subTest(cause, form=form.__name__):
                    self.assert_refused(form([sample(1, 1, 0x1000)], events), cause)

    def test_other_kinds_of_file(self) -> None:
        self.assert_refused(b"", "not a perf.data")
        self.assert_refused(b"hello, world\n" * 20, "not a perf.data")
        self.assert_refused(b"2ELIFREP" + bytes(200), "big-endian")
        self.assert_refused(b"PERFFILE" + bytes(200), "version 1")
        self.assert_refused(as_file([m.ROUND], features={24: words(1)}), "--threads")

    def test_limits(self) -> None:
        self.assert_refused(as_pipe([record(66, struct.pack("<I", 2**31))]), "limit of")
        maps = [mmap(1, 0, 0x2000 * page, 0x1000, "a") for page in range(2**17 + 1)]
        self.assert_refused(as_pipe(maps), "mappings in one process")


class Framing(unittest.TestCase):
    SAMPLES = [sample(1, time, 0x1000 + time) for time in (1, 2, 3)]
    LEAVES = ["@0x1001", "@0x1002", "@0x1003"]

    def test_a_cut_anywhere_keeps_the_whole_samples(self) -> None:
        data = as_file(self.SAMPLES, features={m.ARCH: sized(b"x86_64\0")})
        first = data.index(self.SAMPLES[0])
        for size in range(8, len(data), 7):
            if size < first:
                self.assertRaisesRegex(Refused, "cut short", read, data[:size])
                continue
            profile = read(data[:size])
            self.assertEqual(len(profile.samples), min(3, (size - first) // len(self.SAMPLES[0])))
            self.assertIn("cut short", profile.warnings[0])

    def test_a_recording_that_was_killed(self) -> None:
        data = bytearray(as_file(self.SAMPLES))
        data[48:56] = words(0)
        self.assertEqual(leaves(bytes(data)), self.LEAVES)
        self.assertIn("never finished", read(bytes(data)).warnings[0])

    def test_perfs_messages_in_a_pipe(self) -> None:
        data = as_pipe([self.SAMPLES[0], b"[ perf record: ]\r\n", *self.SAMPLES[1:], b"ok"])
        self.assertEqual((leaves(data), read(data).warnings), (self.LEAVES, []))

    def test_records_that_straddle_compressed_ones(self) -> None:
        packed = m.zstd_blocks(b"".join(self.SAMPLES))
        first, second = packed[:80], packed[80:]
        padded = words(len(second)) + second + b"\0"
        data = as_pipe([record(81, first), m.ROUND, record(83, padded)])
        self.assertEqual(leaves(data), self.LEAVES)
        self.assertIn("cut short", read(as_pipe([record(81, first)])).warnings[0])

    def test_simpleperfs_split_records_first_maps_and_later_ids(self) -> None:
        filler = b"".join(b"%x t filler\n" % (KERNEL_PC - 9000 + i) for i in range(4000))
        body = sized(filler + b"%x T schedule\n" % KERNEL_PC)
        whole = struct.pack("<IHH", 32769, *divmod(len(body) + 8, 65536)) + body
        pieces = [record(32772, whole[at : at + 60000], 0) for at in range(0, len(whole), 60000)]
        records = [*pieces, record(32773, b"", 0), record(32774, words(1, 1, 9), 0)]
        records.append(sample(1, 1, m.IN_KERNEL, KERNEL_PC + 4, m.IN_USER, 0x1010, id=9))
        features = {134: mmap(1, 0, 0x1000, 0x1000, "/no/a")}
        (only,) = read(as_file(records, [Event(), Event([2], config=1)], features)).samples
        self.assertEqual((only.event, only.labels[:2]), ("task-clock", ["schedule", "a+0x10"]))


class Events(unittest.TestCase):
    def test_unknown_ids_losses_and_short_samples_are_counted(self) -> None:
        records = [sample(1, 1, 0x1000, id=id) for id in (1, 2, 7)]
        records += [m.side_band(2, words(1, 5), 2), m.side_band(3, bytes(16), 2, id=8)]
        records.append(record(9, words(0, 0, 3, 1, 99)))
        profile = read(as_file(records, [Event(), Event([2], type=4, config=0x1C2)]))
        self.assertEqual([s.event for s in profile.samples], ["cpu-clock", "type-4/config-0x1c2"])
        self.assertEqual([s.period for s in profile.samples], [1000, 1000])
        self.assertEqual(profile.lost, {"unknown_id": 2, "ring_full": 5, "invalid": 1})

    def test_tracepoint_names_after_a_pipes_record(self) -> None:
        text = b"name: sched_switch\nID: 47\nformat:\n"
        data = b"\x17\x08Dtracing0.6\0\0\x08\0\x10\0\0header_page\0" + words(0) + b"header_event\0"
        data += words(0) + struct.pack("<II6sIQ", 0, 1, b"sched", 1, len(text)) + text
        records = [record(66, words(len(data))) + data, sample(1, 1, 0x1000)]
        (only,) = read(as_pipe(records, [Event(type=2, config=47)])).samples
        self.assertEqual(only.event, "sched:sched_switch")


class Timeline(unittest.TestCase):
    def test_mappings_match_a_model_in_any_order(self) -> None:
        chance = random.Random(2)
        pages: dict[int, str] = {}
        records, expected = [], []
        for time in range(1, 2000, 2):
            first, count, offset = chance.randint(1, 60), chance.randint(1, 9), chance.randrange(9)
            records.append(mmap(1, time, first << 12, count << 12, f"/no/m{time}", offset << 12))
            pages |= {first + i: f"m{time}+{(offset + i) << 12:#x}" for i in range(count)}
            page = chance.randint(1, 70)
            records.append(sample(1, time + 1, page << 12))
            expected.append(pages.get(page, f"@{page << 12:#x}"))
        chance.shuffle(records)
        self.assertEqual(leaves(as_file(records)), expected)

    def test_a_mapping_one_round_late(self) -> None:
        records = [sample(1, 5, 0x1010), m.ROUND, mmap(1, 4, 0x1000, 0x1000, "/no/a"), m.ROUND]
        self.assertEqual(leaves(as_pipe(records)), ["a+0x10"])

    def test_fork_exec_exit_and_a_reused_pid(self) -> None:
        records = [comm(1, 1, "shell"), mmap(1, 2, 0x1000, 0x1000, "/no/sh"), fork(1, 2, 3)]
        records += [sample(2, 4, 0x1010), comm(2, 5, "cat", is_exec=True)]
        records += [sample(2, 6, m.IN_KERNEL, KERNEL_PC, m.IN_USER, 0x1020), sample(2, 7, 0x1030)]
        records += [sample(1, 8, 0x1040), end(2, 9), fork(1, 2, 10), sample(2, 11, 0x1050)]
        samples = read(as_file(records)).samples
        self.assertEqual(
            [(sample.name, sample.labels[-2]) for sample in samples],
            [("cat", "sh+0x10"), ("cat", "sh+0x20"), ("cat", "@0x1030"), ("shell", "sh+0x40"),
             ("shell", "sh+0x50")],
        )


class Chains(unittest.TestCase):
    MAP = mmap(1, 0, 0x1000, 0x1000, "/no/a")

    def test_which_are_marked(self) -> None:
        chains = [[0x1001, 0x1002], [0x1001], [0x1001, 0x9000], [0x1001] * 127]
        records = [sample(1, 1, m.IN_USER, *chain) for chain in chains]
        records += [sample(pid, 2, m.IN_KERNEL, KERNEL_PC) for pid in (1, 2)]
        marked = [stack[-1] == TRUNCATED for stack in stacks(as_file([self.MAP, *records]))]
        self.assertEqual(marked, [False, True, True, True, True, False])

    def test_small_numbers_are_not_marks(self) -> None:
        data = as_file([self.MAP, sample(1, 1, 0x1001, 2, 0)])
        self.assertEqual(stacks(data), [["a+0x1", "@0x2", "@0x0", TRUNCATED]])

    def test_deferred_user_frames(self) -> None:
        records = [sample(1, time, m.IN_KERNEL, KERNEL_PC, m.DEFERRED, 77) for time in (1, 2)]
        records.append(m.side_band(22, words(77, 2, 0x1001, 0x1002), 3))
        expected = [f"[kernel.kallsyms]+{KERNEL_PC:#x}", "a+0x1", "a+0x2"]
        self.assertEqual(stacks(as_file([self.MAP, *records])), [expected, expected])

    def test_calls_from_the_branch_stack(self) -> None:
        event = Event(sample_type=m.BASIC | m.BRANCH_STACK, branch_type=1 << 11)
        calls = words(2, 0x1002, 0x1100, 0, 0x1003, 0x1200, 0)
        data = as_file([self.MAP, sample(1, 1, 0x1001, more=calls)], [event])
        self.assertEqual(stacks(data), [["a+0x1", "a+0x2", "a+0x3"]])

    def test_another_architectures_stack_copy_keeps_its_pc(self) -> None:
        event = Event(sample_type=m.BASIC | m.REGS_USER | m.STACK_USER, regs=0b111)
        state = words(2, 0x1008, 0x1100, 0x7000, 8, 0, 8)
        data = as_file([self.MAP, sample(1, 1, more=state)], [event], {m.ARCH: sized(b"riscv64\0")})
        self.assertEqual(stacks(data), [["a+0x8", TRUNCATED]])
        self.assertIn("riscv64 cannot be unwound", read(data).warnings[0])


class Names(unittest.TestCase):
    def setUp(self) -> None:
        text = subprocess.check_output(["readelf", "-Wlns", PROGRAM], text=True)
        (self.build_id,) = re.findall(r"Build ID: (\w+)", text)
        ((offset, start),) = re.findall(r"LOAD +(\w+) (\w+) .* R E ", text)
        (main,) = re.findall(r": (\w+) .* main\n", text)
        self.unnamed = f"{PROGRAM.name}+{int(main, 16) - int(start, 16) + int(offset, 16):#x}"
        self.records = [
            record
            for pid in (1, 2)
            for record in (
                mmap(pid, 1, int(start, 16), 0x10000, str(PROGRAM), int(offset, 16)),
                sample(pid, 2, int(main, 16)),
            )
        ]

    def test_build_ids_go_by_process_then_for_any(self) -> None:
        ids = m.build_id(-1, str(PROGRAM), self.build_id) + m.build_id(2, str(PROGRAM), "ab" * 20)
        data = as_file(self.records, features={m.BUILD_IDS: ids})
        self.assertEqual(leaves(data), ["main", self.unnamed])

    def test_a_path_alone_gives_no_names(self) -> None:
        self.assertEqual(leaves(as_file(self.records)), [self.unnamed] * 2)

    def test_another_kernel_gets_no_names(self) -> None:
        records = [mmap(-1, 0, KERNEL_PC, 1 << 24, "[kernel.kallsyms]_text", KERNEL_PC)]
        records.append(sample(2, 1, m.IN_KERNEL, KERNEL_PC + 0x1000))
        for ids in b"", m.build_id(-1, "[kernel.kallsyms]", "ab" * 20):
            data = as_file(records, features={m.BUILD_IDS: ids})
            self.assertEqual(leaves(data), [f"[kernel.kallsyms]+{KERNEL_PC + 0x1000:#x}"])


if __name__ == "__main__":
    unittest.main()
