"""Gives `stackwatch report` a file just past each limit of docs/limits.md, with little CPU time."""

import ctypes
import lzma
import os
import resource
import struct
import subprocess
import sys
import tempfile
import unittest
import zlib
from collections.abc import Sequence
from pathlib import Path

import harness

sys.path.insert(0, str(harness.SOURCE_DIR / "tests" / "tools" / "perfdata"))

import making as m  # noqa: E402

CPU_SECONDS = 10
CODE = 0x1000
PROGBITS, SYMTAB, STRTAB = 1, 2, 3
Section = tuple[str, int, bytes, int]  # name, type, bytes, and the size that its header claims


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def put(self, name: str, data: bytes, size: int = 0) -> Path:
        path = self.folder / name
        path.write_bytes(data)
        os.truncate(path, size or len(data))
        return path

    def report(self, data: bytes, status: int, form: str = "text") -> str:
        done = subprocess.run(
            [harness.STACKWATCH, "report", "-f", form, "--debug-dir", self.folder, "-"],
            input=data,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2),
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return (done.stdout + done.stderr).decode()

    def assert_refused(self, data: bytes, cause: str, form: str = "text") -> None:
        self.assertIn(cause, self.report(data, 1, form))


def leb(*values: int) -> bytes:
    out = bytearray()
    for value in values:
        while value > 127:
            out.append(value & 127 | 128)
            value >>= 7
        out.append(value)
    return bytes(out)


def chunk(body: bytes, size: int = 0) -> bytes:
    """A capture of one chunk. Given its `size`, the body is an LZ4 block."""
    header = struct.pack("<III", 5 if size else 4, len(body), size or len(body))
    return b"\x89SWCAP\r\n\1\0\0\0" + header + struct.pack("<I", zlib.crc32(header + body)) + body


class Capture(Case):
    def test_chunk_size(self) -> None:
        self.report(chunk(bytes(8 << 20)), 0)
        self.assert_refused(chunk(bytes((8 << 20) + 2)), "impossible header")

    def test_entries(self) -> None:
        runs, head = 8000, leb(1, 8000 * 255 + 25) + b"\0"
        block = bytes([len(head) << 4 | 15]) + head + b"\1\0" + b"\xff" * runs + b"\0"
        block += b"\x50" + bytes(5)
        self.assert_refused(chunk(block, len(head) + runs * 255 + 24), "other entries")

    def test_damaged_places(self) -> None:
        text = self.report(chunk(b"") + chunk(b"\0\0")[:-1] * 1000, 0, "folded")
        self.assertEqual(text.count("fails its checksum"), 15)
        self.assertIn("too many places", text)


def chain(depth: int) -> bytes:
    callers = "".join(f" {2 * level} 1 {level} 4096 0 0" for level in range(depth - 1))
    return f"1\n7 {depth}{callers} {2 * depth - 2} 1 {depth - 1} 4096 1 1 5\n".encode()


class FrameMap(Case):
    def test_levels(self) -> None:
        for form in "text", "folded", "json", "html", "trace", "framemap":
            self.report(chain(65536), 0, form)
        self.assert_refused(chain(65537), "at most 65535")

    def test_notes(self) -> None:
        notes = b"".join(b'# note "a" "%d"\n' % number for number in range(4097))
        self.assert_refused(chain(1) + b"# stackwatch-framemap 1\n" + notes, "4096 notes")

    def test_events_have_no_limit_and_take_linear_time(self) -> None:
        events = b"".join(b'# event %d 0 "%d"\n' % (id, id % 200000) for id in range(1, 200002))
        self.report(chain(1) + b"# stackwatch-framemap 1\n" + events, 0, "folded")

    def test_counts_in_formats_with_a_record_for_each(self) -> None:
        data = b"1\n7 2 0 20000001 0 4096 0 0 2 1 1 4097 1 1 5\n"
        for form in "perf", "sqlite":
            self.assert_refused(data, "more than the 20000000", form)


class PerfData(Case):
    def test_events(self) -> None:
        self.assert_refused(m.as_pipe([], [m.Event([id]) for id in range(65537)]), "more events")

    def test_ids(self) -> None:
        self.assert_refused(m.as_file([m.ROUND], [m.Event(range(2**22 + 1))]), "more event ids")

    def test_section(self) -> None:
        data = bytearray(m.as_file([m.ROUND]))
        data[32:40] = m.words(2**28 + 1)
        path = self.put("perf.data", data, 2**29)
        done = subprocess.run([harness.STACKWATCH, "report", path], capture_output=True)
        self.assertIn(b"bytes in one section", done.stderr)

    def test_expansion(self) -> None:
        plain, packed = m.record(69, bytes(8)) * (8 << 20), ctypes.create_string_buffer(60000)
        size = ctypes.CDLL("libzstd.so.1").ZSTD_compress(packed, 60000, plain, len(plain), 1)
        self.assert_refused(m.as_pipe([m.record(81, packed.raw[:size])]), "each compressed byte")

    def test_depth(self) -> None:
        data = m.as_pipe([m.mmap(1, 0, CODE, CODE, "/no/a"), m.sample(1, 1, *[CODE + 1] * 5000)])
        frames = self.report(data, 0, "folded").splitlines()[0].split(";")
        self.assertEqual((frames[1], len(frames[2:])), ("[truncated]", 4096))


def elf(sections: Sequence[Section], segments: int = 1, gap: int = 0) -> bytes:
    """Its addresses are its offsets. A symbol table's names are in the section after it."""
    names = b"\0" + b"".join(section[0].encode() + b"\0" for section in sections)
    body, headers, start = b"", [], 64 + 56 * segments
    for name, kind, data, size in [("", STRTAB, names, 0), *sections]:
        index, at = len(headers) + 1, start + len(body)
        fields = (names.index(name.encode()), kind, 2, at, at, size or len(data), index + 1)
        headers.append(struct.pack("<IIQQQQI20x", *fields))
        headers += [bytes(64)] * (0 if name else gap)
        body += data
    head = b"\x7fELF\2\1\1".ljust(16, b"\0")
    head += struct.pack("<HHI3QI", 3, 62, 1, 0, 64, start + len(body), 0)
    head += struct.pack("<6H", 64, 56, segments, 64, 0, 1)
    load = struct.pack("<II6Q", 1, 5, 0, 0, 0, 1 << 30, 1 << 30, 4096)
    count = m.words(0, 0, 0, 0, len(headers) + 1, 0, 0, 0)
    return b"".join([head, load * segments, body, count, *headers])


def symbols(count: int = 1, claimed: int = 0, name: bytes = b"found_it") -> list[Section]:
    table = struct.pack("<IBBHQQ", 1, 0x12, 0, 1, CODE, 1 << 20) * count
    return [(".symtab", SYMTAB, table, 24 * claimed), (".strtab", STRTAB, b"\0" + name + b"\0", 0)]


class Binaries(Case):
    def named(self, path: Path | str, addresses: int = 1, form: str = "text") -> str:
        frames = "".join(f" 0 1 0 {CODE + 8 + i} 1 1 5" for i in range(addresses))
        lines = f'1\n7 {addresses}{frames}\n# stackwatch-framemap 1\n'
        lines += f'# module 1 7 0 {1 << 30} 0 0 "" "{path}"\n'
        lines += f'# thread 7 7 0 0 "" ""\n# frames{" 1 0" * addresses}\n# end\n'
        return self.report(lines.encode(), 0, form)

    def assert_edge(self, within: bytes, past: bytes, sign: str = "found_it") -> None:
        self.assertIn(sign, self.named(self.put("a", within), form="folded"))
        self.assertNotIn(sign, self.named(self.put("a", past), form="folded"))

    def test_program_headers(self) -> None:
        self.assert_edge(elf(symbols(), segments=64), elf(symbols(), segments=65))

    def test_sections(self) -> None:
        self.assert_edge(elf(symbols(), gap=65532), elf(symbols(), gap=65533))

    def test_symbols(self) -> None:
        self.assert_edge(elf(symbols(claimed=2**26)), elf(symbols(claimed=2**26 + 1)))

    def test_overlap(self) -> None:
        self.assertIn("overlap more than 256", self.named(self.put("a", elf(symbols(1400))), 4096))

    def test_name(self) -> None:
        text = self.named(self.put("a", elf(symbols(name=b"n" * 20000))), form="folded")
        self.assertIn(";" + "n" * 16383 + " ", text)

    def test_debugdata(self) -> None:
        def packed(size: int) -> bytes:
            data = lzma.compress(elf(symbols()).ljust(size, b"\0"), preset=0)
            return elf([(".gnu_debugdata", PROGBITS, data, 0)])

        self.assert_edge(packed(1 << 20), packed((64 << 20) + 1))

    def test_debug_file_checked_by_crc(self) -> None:
        debug = elf(symbols())
        link = b"dbg\0" + struct.pack("<I", zlib.crc32(debug))
        binary = self.put("a", elf([(".gnu_debuglink", PROGBITS, link, 0)]))
        self.put("dbg", debug)
        self.assertIn("found_it", self.named(binary))
        self.put("dbg", debug, (16 << 30) + 1)
        self.assertNotIn("found_it", self.named(binary))

    def test_unwind_table(self) -> None:
        def table(entry_size: int, size: int) -> bytes:
            cie = bytes.fromhex("0c000000 00000000 01 00 01 78 10 000000")
            fde = struct.pack("<IIQQ", entry_size, len(cie) + 4, CODE, 64)
            return elf([(".eh_frame", PROGBITS, cie + fde, size)])

        self.assert_edge(table(2**22, 40), table(2**22 + 1, 40), "a+0x1000")
        self.assert_edge(table(20, 2**28), table(20, 2**28 + 1), "a+0x1000")

    def test_jit_map(self) -> None:
        self.put("perf-7.map", b"1000 10000 found_it\n", (1 << 30) + 1)
        self.assertRegex(self.named("[jit]"), "perf-7.map: .*too large")
        self.put("perf-7.map", b"1000 10000 found_it\n" * 9000)
        self.assertIn("found_it", self.named("[jit]"))
        self.assertIn("overlap too often", self.named("[jit]", 4096))


if __name__ == "__main__":
    unittest.main()
