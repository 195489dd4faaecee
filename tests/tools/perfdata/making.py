"""Makes small perf.data files."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

IP, TID, TIME, CALLCHAIN, ID, CPU, PERIOD = 1, 2, 4, 32, 64, 128, 256
BRANCH_STACK, REGS_USER, STACK_USER, IDENTIFIER = 1 << 11, 1 << 12, 1 << 13, 1 << 16
BASIC = IP | TID | TIME | ID | CALLCHAIN
IN_KERNEL, IN_USER, DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
KERNEL_MODE, USER_MODE = 1, 2
BUILD_IDS, ARCH = 2, 6


@dataclass
class Event:
    ids: Sequence[int] = (1,)
    type: int = 1
    config: int = 0
    sample_type: int = BASIC
    sample_id_all: bool = True
    branch_type: int = 0
    regs: int = 0

    def attr(self) -> bytes:
        fields = (self.type, 96, self.config, 1000, self.sample_type, self.sample_id_all << 18)
        return struct.pack("<IIQQQ8xQ24xQQ8x", *fields, self.branch_type, self.regs)


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def sized(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def record(kind: int, body: bytes, misc: int = USER_MODE) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def side_band(kind: int, body: bytes, time: int, misc: int = USER_MODE, id: int = 1) -> bytes:
    return record(kind, body + words(0, time, id), misc)


def sample(pid: int, time: int, *chain: int, id: int = 1, more: bytes = b"") -> bytes:
    """The chain is leaf first, and the user's unless it says otherwise."""
    head = struct.pack("<QiiQQ", chain[0] if chain else 0, pid, pid, time, id)
    mode = KERNEL_MODE if IN_KERNEL in chain else USER_MODE
    return record(9, head + words(len(chain), *chain) + more, mode)


def mmap(pid: int, time: int, start: int, size: int, path: str, offset: int = 0) -> bytes:
    body = struct.pack("<iiQQQ", pid, pid, start, size, offset) + path.encode() + b"\0"
    return side_band(1, body, time, KERNEL_MODE if pid == -1 else USER_MODE)


def comm(pid: int, time: int, name: str, is_exec: bool = False) -> bytes:
    return side_band(3, struct.pack("<ii", pid, pid) + name.encode() + b"\0", time, is_exec << 13)


def fork(parent: int, pid: int, time: int) -> bytes:
    return side_band(7, struct.pack("<iiiiQ", pid, parent, pid, parent, time), time)


def end(pid: int, time: int) -> bytes:
    return side_band(4, struct.pack("<iiiiQ", pid, 1, pid, 1, time), time)


def build_id(pid: int, path: str, hex_id: str) -> bytes:
    return record(67, struct.pack("<i24s", pid, bytes.fromhex(hex_id)) + path.encode() + b"\0")


ROUND = record(68, b"")


def as_pipe(records: Sequence[bytes], events: Sequence[Event] = (Event(),)) -> bytes:
    attrs = [record(64, event.attr() + words(*event.ids)) for event in events]
    return b"".join([b"PERFILE2", words(16), *attrs, *records])


def as_file(
    records: Sequence[bytes],
    events: Sequence[Event] = (Event(),),
    features: Mapping[int, bytes] | None = None,
) -> bytes:
    ids, attrs, data = b"", b"", b"".join(records)
    for event in events:
        attrs += event.attr() + words(104 + len(ids), 8 * len(event.ids))
        ids += words(*event.ids)
    data_at = 104 + len(ids) + len(attrs)
    sections = sorted((features or {}).items())
    table, contents = b"", b""
    for _, content in sections:
        table += words(data_at + len(data) + 16 * len(sections) + len(contents), len(content))
        contents += content
    header = words(104, 112, 104 + len(ids), len(attrs), data_at, len(data), 0, 0)
    bits = sum(1 << number for number, _ in sections).to_bytes(32, "little")
    return b"".join([b"PERFILE2", header, bits, ids, attrs, data, table, contents])


def zstd_blocks(data: bytes) -> bytes:
    """An unfinished zstd frame of one stored block."""
    return bytes.fromhex("28b52ffd0058") + (len(data) << 3).to_bytes(3, "little") + data
