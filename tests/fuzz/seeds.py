"""seeds.py BUILD OUT: makes the first inputs of each fuzz target, in OUT/TARGET."""

import json
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS / "tools" / "perfdata"))

import making as m  # noqa: E402
import python_states  # noqa: E402
from reason_seeds import reasons  # noqa: E402

Seeds = Iterator[bytes]


def examples(build: Path, kind: str) -> Seeds:
    for seed in range(4):
        yield subprocess.check_output([build / "fixtures" / "fuzz_examples", str(seed), kind])


def unpack_lz4(block: bytes) -> bytes:
    """The standard library has no lz4."""
    source, out = iter(block), bytearray()

    def length(nibble: int) -> int:
        more = 255 if nibble == 15 else 0
        while more == 255:
            more = next(source)
            nibble += more
        return nibble

    for token in source:
        out += bytes(next(source) for _ in range(length(token >> 4)))
        distance = next(source, 0) | next(source, 0) << 8
        for _ in range(length(token & 15) + 4 if distance else 0):
            out.append(out[-distance])
    return bytes(out)


def capture(build: Path) -> Seeds:
    for data in examples(build, "capture"):
        flags, size = struct.unpack_from("<II", data, 12)
        stored = data[28 : 28 + size]
        yield from (data, data + data, unpack_lz4(stored) if flags & 1 else stored)


def as_saved(data: bytes) -> Seeds:
    yield data
    yield b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")
    yield b"12:00:01 app[7]: before\n" + data + b"12:00:02 app[7]: after\n"
    yield data.decode().encode("utf-16")


def faultlog(build: Path) -> Seeds:
    first, *others = examples(build, "faultlog")
    yield from (*as_saved(first), *others, first + others[0])
    old = (TESTS / "monitor/samples/v1-hang.log").read_bytes()
    yield from (*as_saved(old), old + others[0])
    yield "".join(json.dumps({"log": line}) + "\n" for line in old.decode().splitlines(True)).encode()
    for name in "crash_null", "crash_overflow", "deadlock", "dump":
        yield (TESTS / "fault/golden" / f"{name}.txt").read_bytes()


def framemap(build: Path) -> Seeds:
    first, *others = examples(build, "framemap")
    yield from (*as_saved(first), *others, first[: first.index(b"stackwatch-framemap")])


def elf(build: Path) -> Seeds:
    names = "lld.so gold.so sysv.so mini.so non-pie-lld thumb.so i386.so aarch64.so x86_64-ibt.so"
    for name in names.split():
        yield (build / "fixtures" / "symbolize" / name).read_bytes()


KERNEL_PC = 0xFFFFFFFF81000100
TIMELINE = [
    m.comm(1, 1, "shell"),
    m.mmap(1, 2, 0x1000, 0x1000, "/no/a"),
    m.mmap(-1, 0, KERNEL_PC, 1 << 24, "[kernel.kallsyms]_text", KERNEL_PC),
    m.side_band(10, struct.pack("<ii3Q24xII", 1, 1, 0x3000, 0x1000, 0, 5, 2) + b"/no/b\0", 2),
    m.fork(1, 2, 3),
    m.sample(2, 4, 0x1010, 0x3010),
    m.comm(2, 5, "cat", is_exec=True),
    m.sample(2, 6, m.IN_KERNEL, KERNEL_PC, m.IN_USER, 0x1020),
    m.sample(1, 7, m.IN_KERNEL, KERNEL_PC, m.DEFERRED, 77),
    m.side_band(22, m.words(77, 2, 0x1001, 0x1002), 8),
    m.side_band(2, m.words(1, 5), 8),
    m.side_band(14, b"", 8),
    m.end(2, 9),
    m.ROUND,
]
WITH_STACK = m.Event(sample_type=m.BASIC | m.REGS_USER | m.STACK_USER, regs=0x1C0)
STACK_SAMPLE = m.sample(1, 3, more=m.words(2, 0x7008, 0x7000, 0x1008, 24, 1, 0, 0x1100, 24))
WITH_BRANCHES = m.Event(sample_type=m.BASIC | m.BRANCH_STACK, branch_type=1 << 11)
BRANCH_SAMPLE = m.sample(1, 3, 0x1001, more=m.words(2, 0x1002, 0x1100, 0, 0x1003, 0x1200, 0))
FORMAT = (
    b"name: sys_enter\nID: 21\nformat:\n\tfield:long id;\toffset:8;\tsize:8;\tsigned:1;\n"
    b"\tfield:unsigned long args[6];\toffset:16;\tsize:48;\tsigned:0;\n"
)


def records(_build: Path) -> Seeds:
    cases = [(m.Event(), TIMELINE), (WITH_STACK, [STACK_SAMPLE]), (WITH_BRANCHES, [BRANCH_SAMPLE])]
    for event, body in cases:
        yield (bytes([len(event.attr())]) + event.attr()) * 2 + b"".join(body)


def perfdata(_build: Path) -> Seeds:
    two = [m.Event(), m.Event([2], config=1)]
    features = {
        m.BUILD_IDS: m.build_id(-1, "/no/a", "ab" * 20),
        m.ARCH: m.sized(b"x86_64\0"),
        11: struct.pack("<I", 1) + m.sized(b"perf\0"),
        12: struct.pack("<II96sI", 1, 96, two[0].attr(), 1) + m.sized(b"cycles\0") + m.words(1),
        23: struct.pack("<IIQQ", 1, 1, 10**18, 5),
    }
    yield from (m.as_file(TIMELINE, two, features), m.as_pipe(TIMELINE, two))
    yield m.as_pipe([m.record(81, m.zstd_blocks(b"".join(TIMELINE)))])
    yield m.as_file([TIMELINE[1], STACK_SAMPLE], [WITH_STACK], features)
    yield m.as_file([TIMELINE[1], BRANCH_SAMPLE], [WITH_BRANCHES])
    tracing = b"\x17\x08Dtracing0.6\0\0\x08\0\x10\0\0header_page\0" + m.words(0) + b"header_event\0"
    tracing += m.words(0) + struct.pack("<II6sIQ", 0, 1, b"sched", 1, len(FORMAT)) + FORMAT
    tracepoint = [m.record(66, m.words(len(tracing))) + tracing, m.sample(1, 1, 0x1000)]
    yield m.as_pipe(tracepoint, [m.Event(type=2, config=21)])
    kallsyms = m.record(32769, m.sized(b"%x T schedule\n" % KERNEL_PC), 0)
    symbols = b"/no/a\0" + struct.pack("<IQIQI", 2, 0, 1, 0x10, 8) + b"main\0" + m.words(0)
    simpleperf = {128: m.sized(symbols), 129: b"simpleperf_version\0001\0", 134: TIMELINE[1]}
    yield m.as_file([kallsyms, m.record(32774, m.words(1, 1, 9), 0), *TIMELINE], two, simpleperf)


def text(_build: Path) -> Seeds:
    for name in "stat", "status", "schedstat":
        yield Path("/proc/self", name).read_bytes()
    yield b"202 0x7f00 0x80 0x2 0x0 0x0 0x0 0x7ffc10 0x7f1234\n"
    yield b"00400000-00452000 r-xp 00001000 08:02 173521   /no/a\\012b (deleted)\n"
    yield b"7f00-7f80 rwxp 00000000 00:00 0 \n7f80-7f90 r-xp 00000000 00:00 0 [vdso]\n"
    yield from (b"7f001000 40 LazyCompile:*main a.js:1\r\n", b"0-2,5\n", FORMAT)
    yield from (b"_ZNSt6vectorIiSaIiEE12emplace_backIJRiEEEvDpOT_", b"_Z1fIiEDTplfp_Li1EET_")
    yield from (b"_RNvMs_NtCs1234_4core3fmtINtC3app5StackmE7read_u8", b"_ZN1a1b17h0123456789abcdefE")


IN_CODE, IN_STACK = 0xC0 << 56, 0x50 << 56


def compiled_scenes(library: bytes) -> Seeds:
    """Stands at each direct call of a library whose addresses are its offsets."""
    (count,) = struct.unpack_from("<H", library, 56)
    segments = [struct.unpack_from("<I4xQ16xQ", library, 64 + 56 * i) for i in range(count)]
    ((header, size),) = [(at, size) for kind, at, size in segments if kind == 0x6474E550]
    returns = [at + 5 for at in range(256, header - 5) if library[at] == 0xE8]
    stack = m.words(*[word for at in returns[:24] for word in (IN_STACK + 64, IN_CODE + at)])
    for number, pc in enumerate(returns):
        scene = struct.pack("<4HQQ", 1, header, size, pc, number % 2 * 0xFFFF, IN_STACK + 16)
        yield scene + library[: header + size] + stack


def unwind(build: Path) -> Seeds:
    yield from compiled_scenes((build / "fixtures" / "symbolize" / "gold.so").read_bytes())
    yield from written_scenes()


def written_scenes() -> Seeds:
    """Four functions of 64 bytes, each of which calls at byte 14. The code is x86-64's."""
    frame, frame_rules = "554889e54883ec10", "410e108602430d06"
    functions = [("", "0710"), ("50", "410e10"), (frame, frame_rules), (frame, "0f057778062308")]
    code, rows = b"", b""
    table = bytes.fromhex("0e000000 00000000 01 00 01 78 10 0c0708 9001")
    header_size = 12 + 8 * len(functions)
    for prologue, rules in functions:
        rows += struct.pack("<ii", len(code) - 64 * len(functions), header_size + len(table))
        head = (20 + len(rules) // 2, len(table) + 4, 0x400000 + len(code), 64)
        table += struct.pack("<IIQQ", *head) + bytes.fromhex(rules)
        body = bytes.fromhex(prologue).ljust(14, b"\x90") + bytes.fromhex("ffd0c9c3e8b7ffffff")
        code += (body + bytes.fromhex("48c7c00f0000000f05")).ljust(64, b"\xcc")
    header = struct.pack("<4BiI", 1, 0x1B, 3, 0x3B, header_size - 4, len(functions)) + rows
    stack = m.words(1, 2, IN_STACK + 48, IN_CODE + 144, 3, 4, 0, IN_CODE + 80, 0, IN_CODE + 16)
    stack += m.words(m.IN_USER, IN_CODE + 144, IN_CODE + 80, IN_CODE + 16, *[IN_STACK] * 6)
    for flags in 0, 1, 2, 4, 8, 12:
        tables = header + table if flags & 1 else table
        for pc, known in (144, 0), (144, 0xFFFF), (208, 0x40), (87, 0xFFFF):
            scene = struct.pack("<4HQQ", flags, len(code), len(tables), pc, known, IN_STACK + 16)
            yield scene + code + tables + stack


def python(_build: Path) -> Seeds:
    yield from map(python_states.state, range(11, 16))


TARGETS: list[Callable[[Path], Seeds]] = [
    capture, elf, faultlog, framemap, perfdata, python, reasons, records, text, unwind,
]  # fmt: skip


def write_all(build: Path, out: Path) -> None:
    for target in TARGETS:
        folder = out / target.__name__
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(target(build)):
            (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]), Path(sys.argv[2]))
