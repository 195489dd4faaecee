"""Made-up memory of a CPython with one thread and three frames, as seeds for python.c."""

import struct

BASE = 0x10000
TID = 7
# The words of _Py_DebugOffsets that are read, in 3.13, 3.14 and 3.15, and 3.12's offset for each.
TABLE = [
    (5, 5, 5, 800), (8, 8, 8, 0), (9, 9, 9, 72), (14, 15, 15, 384), (21, 24, 24, 8),
    (22, 25, 25, 16), (23, 26, 26, 56), (24, 27, 30, 136), (25, 28, 31, 144), (29, 32, 40, 8),
    (30, 33, 41, 0), (31, 34, 42, 56), (33, 36, 44, 70), (35, 40, 48, 112), (36, 41, 49, 120),
    (38, 43, 51, 136), (39, 44, 52, 68), (43, 48, 56, 192), (70, 80, 92, 40),
]  # fmt: skip


class Memory:
    def __init__(self, minor: int) -> None:
        self.minor = minor
        self.data = bytearray(816)

    def at(self, in_3_11: int, later: int) -> int:
        return in_3_11 if self.minor == 11 else later

    def set(self, address: int, fields: dict[int, int | bytes]) -> int:
        for offset, value in fields.items():
            raw = value if isinstance(value, bytes) else struct.pack("<Q", value)
            self.data[address - BASE + offset : address - BASE + offset + len(raw)] = raw
        return address

    def new(self, size: int, fields: dict[int, int | bytes]) -> int:
        address = BASE + len(self.data)
        self.data += bytes(size)
        return self.set(address, fields)

    def type(self, name: bytes) -> int:
        return self.new(32, {24: self.new(16, {0: name})})

    def string(self, text: str, width: int) -> int:
        encoded = text.encode({1: "ascii", 2: "utf-16-le", 4: "utf-32-le"}[width])
        start = self.at(48, 40) if width == 1 else self.at(72, 56)
        state = width << 2 | 32 | (64 if width == 1 else 0)
        return self.new(104, {16: len(text), 32: state, start: encoded})

    def frame(self, previous: int, width: int) -> int:
        lines = self.new(48, {16: 8, 32: bytes.fromhex("d800 01 e8c101 f802")})
        fields: dict[int, int | bytes] = {8: self.type(b"code"), 16: 8, self.at(72, 68): b"\x05"}
        fields |= {112: self.string("/a.py", 1), 120: self.string("run", width), 136: lines}
        code = self.new(208, fields)
        instruction = code + self.at(184, 192) + 2
        return self.new(80, {self.at(32, 0): code, self.at(48, 8): previous, 56: instruction})


def state(minor: int) -> bytes:
    memory = Memory(minor)
    version = 3 << 24 | minor << 16 | 0xF0
    lock = memory.new(32, {8: memory.type(b"_thread.RLock"), 16: BASE + 64, 24: 99})
    stack = memory.new(160, {0: lock, 8: lock + 16})
    frame = memory.set(stack + 64, {70: b"\x03"}) if minor > 12 else 0
    for width in 1, 2, 4:
        frame = memory.frame(frame, width)
    if minor <= 12:
        frame = memory.set(stack + 64, {memory.at(8, 0): frame, memory.at(16, 8): stack + 96})
    interp = memory.new(392, {384: BASE + 360 if minor == 11 else memory.new(32, {})})
    thread = memory.new(200, {16: interp, 56: frame, memory.at(152, 136): 99})
    memory.set(thread, {memory.at(160, 144): TID})
    memory.set(interp, {memory.at(16, 72): thread})
    (gil,) = struct.unpack_from("<Q", memory.data, interp - BASE + 384)
    memory.set(gil, {8: thread, 16: 1})
    memory.set(BASE, {800 if minor > 12 else 40: interp})
    if minor > 12:
        memory.set(BASE, {0: b"xdebugpy", 8: version})
        memory.set(BASE, {8 * row[minor - 13]: row[3] for row in TABLE})
    futexes = gil + 72, BASE + 64, stack + 16, 0
    sps = stack, stack + 32, stack + 128, stack + 160
    return struct.pack("<9I", version, *futexes, *sps) + memory.data
