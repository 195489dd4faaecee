"""Seeds for reasons.c: small memories as glibc, GLib, both C++ runtimes and Rust leave them."""

import struct
from collections.abc import Iterator
from pathlib import Path

BASE = 1 << 16


class Memory:
    def __init__(self) -> None:
        self.data = bytearray(64)

    def text(self, text: bytes, alignment: int = 8) -> int:
        self.data += bytes(-len(self.data) % alignment)
        self.data += text + b"\0"
        return BASE + len(self.data) - len(text) - 1

    def words(self, *words: int) -> int:
        return self.text(struct.pack(f"<{len(words)}Q", *words))

    def starting_with(self, *words: int) -> bytes:
        struct.pack_into(f"<{len(words)}Q", self.data, 0, *words)
        return bytes(self.data) + bytes(16)

    def vtable(self, type_info: int) -> int:
        return self.words(type_info) + 8

    def type_info(self, kind: bytes, name: bytes, *rest: int) -> int:
        vtable = self.vtable(self.words(0, self.text(b"N10__cxxabiv1%s_type_infoE" % kind)))
        return self.words(vtable, self.text(name), *rest)


def exception(exception_class: bytes, multiple: bool) -> bytes:
    m = Memory()
    base = m.type_info(b"17__class", b"St13runtime_error")
    thrown = (m.type_info(b"21__vmi_class", b"N4shop3BadE", 1 << 32, base, 2) if multiple else
              m.type_info(b"20__si_class", b"N4shop3BadE", base))
    text = m.text(struct.pack("<3Q", 3, 3, 0) + b"bad") + 24
    header = m.words(1, 1, thrown, 0, 0, 0, 0, 1, 0, 0, 0, 0, int.from_bytes(exception_class, "big"),
                     0, 0, 0, m.vtable(thrown), text) + 16
    block = m.words(header - (0 if exception_class.startswith(b"GNU") else 16), 0)
    vector = m.words(1, 0, 0, 0, block, 0) + 16
    return m.starting_with(0, m.words(vector, vector), 0)


def panic(owned: bool) -> bytes:
    m = Memory()
    location = m.words(m.text(b"src/main.rs"), 11, 9 | 5 << 32)
    text = m.text(b"no config")
    vtable = m.words(1, 24, 8) if owned else m.words(0, 16, 8)
    frame = m.words(BASE + len(m.data) + -len(m.data) % 8 + 32, vtable, location)
    payload = m.words(16, text, 9) if owned else m.words(text, 9)
    return m.starting_with(0, 0, 0, frame, payload, payload + 32, payload + 64)


def reasons(_build: Path) -> Iterator[bytes]:
    for message in b"free(): invalid pointer\n", b"a.c:1: f: Assertion `%s' failed.\n" % (b"x" * 600):
        m = Memory()
        yield m.starting_with(m.text(struct.pack("<I", 4096) + message, alignment=4096))
    m = Memory()
    yield m.starting_with(m.text(b"ERROR:a.c:1:f: assertion failed: (x)"))
    for choice in False, True:
        yield exception(b"GNUCC++\0", choice)
        yield exception(b"CLNGC++\0", choice)
        yield panic(choice)
