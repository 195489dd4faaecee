"""Reads other projects' perf.data files: whole, through a pipe, cut and damaged."""

import csv
import random
import unittest
from collections import Counter

import harness
from reading import KERNEL, TRUNCATED, Refused, read

FOLDER = harness.SOURCE_DIR.parent / "shared" / "perf-data"


def stacks(name: str) -> list[list[str]]:
    return [sample.labels for sample in read(FOLDER / name).samples]


class PublicFiles(unittest.TestCase):
    def setUp(self) -> None:
        with (FOLDER / "expected.tsv").open() as table:
            self.rows = list(csv.DictReader(table, delimiter="\t"))
        self.assertTrue(self.rows)

    def test_samples_tids_and_events(self) -> None:
        for row in self.rows:
            with self.subTest(row["file"]):
                profile = read(FOLDER / row["file"])
                pairs = (event.rpartition("=") for event in row["events"].split(";"))
                events = {name: int(count) for name, _, count in pairs}
                self.assertEqual(len(profile.samples), int(row["samples"]))
                self.assertEqual(len({s.tid for s in profile.samples}), int(row["tids"]))
                self.assertEqual(len({s.thread for s in profile.samples}), int(row["tids"]))
                self.assertEqual(Counter(s.event for s in profile.samples), events)
                self.assertNotRegex(" ".join(profile.warnings), "cut short|damaged")
                self.assertEqual(profile.lost, {})
                self.assertEqual(read(FOLDER / row["file"], piped=True), profile)

    def test_half_a_file_gives_some_of_its_samples(self) -> None:
        for name in ["quipper-perf.data.piped.target-3.8", "hiperf-dwarf.uncompress.data",
                     "lpd-fibo.compressed2.pipe.data"]:
            with self.subTest(name):
                data = (FOLDER / name).read_bytes()
                whole, cut = read(data), read(data[: len(data) * 2 // 3])
                self.assertTrue(cut.samples)
                self.assertLess({s.time for s in cut.samples}, {s.time for s in whole.samples})
                self.assertIn("cut short", " ".join(cut.warnings))

    def test_damage_gives_a_profile_or_one_line(self) -> None:
        chance = random.Random(6)
        files = [FOLDER / row["file"] for row in self.rows]
        for path in [path for path in files if path.stat().st_size < 120_000] * 8:
            data = bytearray(path.read_bytes())
            for _ in range(12):
                data[chance.randrange(8, len(data))] = chance.choice([0, 1, 0x7F, 0xFF])
            try:
                self.assertTrue(all(sample.frames for sample in read(bytes(data)).samples))
            except Refused as refusal:
                self.assertRegex(str(refusal), r"\A.+\n\Z")

    def test_simpleperf_symbols_and_off_cpu_samples(self) -> None:
        profile = read(FOLDER / "simpleperf-perf_with_trace_offcpu_v2.data")
        states = {(sample.event, sample.state) for sample in profile.samples}
        self.assertEqual(states, {("cpu-clock", "cpu"), ("sched:sched_switch", "blocked")})
        labels = {label for sample in profile.samples for label in sample.labels}
        native, jit, dex = "__libc_init", "java.lang.ThreadLocal.set", "android.os.Looper.loop"
        self.assertLessEqual({native, jit, dex}, labels)
        older = stacks("simpleperf-perf_with_callchain_record.data")
        self.assertIn("do_page_fault", sum(older, []))

    def test_hiperf_stack_table_and_command(self) -> None:
        profile = read(FOLDER / "hiperf-fp.compress.data")
        self.assertEqual(profile.notes["command"], "hiperf record -p 258 -s fp --dedup_stack -d 1")
        self.assertIn(["ioctl", "@0xc0306201", TRUNCATED], [s.labels[-3:] for s in profile.samples])
        kernel = [f for sample in profile.samples for f in sample.frames if f.flags & KERNEL]
        self.assertIn("__schedule", {frame.label for frame in kernel})
        self.assertIn("uv__io_poll", sum(stacks("hiperf-dwarf.uncompress.data"), []))

    def test_stacks_without_their_binaries_are_marked_and_explained(self) -> None:
        profile = read(FOLDER / "lpd-fibo.compressed2.pipe.data")
        self.assertEqual({sample.labels[-1] for sample in profile.samples}, {TRUNCATED})
        self.assertIn("stacks are truncated", " ".join(profile.warnings))


if __name__ == "__main__":
    if not FOLDER.is_dir():
        harness.skip(f"{FOLDER} is absent")
    unittest.main()
