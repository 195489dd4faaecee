"""Runs the perf.data reader and parses what print_profile.c prints."""

import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import harness

PRINTER = harness.BINARY_DIR / "fixtures" / "perfdata_print_profile"
REFUSED = 3
TRUNCATED = "[truncated]"
RETURN, KERNEL = 1, 2


class Refused(Exception):
    """The reader's one line about a file that it will not read."""


@dataclass
class Frame:
    label: str
    path: str
    build_id: str
    offset: int  # in the file; the pc itself where there is no module
    flags: int
    pc: int


@dataclass
class Sample:
    tid: int
    thread: int
    name: str
    time: int
    event: str
    period: int
    state: str
    frames: list[Frame] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        return [frame.label for frame in self.frames]


@dataclass
class Profile:
    samples: list[Sample] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    lost: dict[str, int] = field(default_factory=dict)


def parse(text: str) -> Profile:
    profile = Profile()
    for line in text.split("\n")[:-1]:
        match line.split("\t"):
            case ["frame", label, path, build_id, offset, pc, flags]:
                frame = Frame(label, path, build_id, int(offset), int(flags), int(pc))
                profile.samples[-1].frames.append(frame)
            case ["sample", tid, thread, name, time, event, period, state]:
                sample = Sample(int(tid), int(thread), name, int(time), event, int(period), state)
                profile.samples.append(sample)
            case ["note", "warning", value]:
                profile.warnings.append(value)
            case ["note", key, value]:
                profile.notes[key] = value
            case ["lost", cause, count]:
                profile.lost[cause] = int(count)
            case _:
                raise ValueError(line)
    return profile


def read(data: bytes | Path, piped: bool = False, home: Path = Path("/nonexistent")) -> Profile:
    """Reads from a regular file or a pipe. perf's cache of binaries is looked for in `home`."""
    with data.open("rb") if isinstance(data, Path) else tempfile.TemporaryFile() as file:
        if isinstance(data, bytes):
            file.write(data)
            file.seek(0)
        done = subprocess.run(
            [PRINTER],
            stdin=None if piped else file,
            input=file.read() if piped else None,
            env={**os.environ, "HOME": str(home)},
            capture_output=True,
            timeout=120,
        )
    if done.returncode == REFUSED:
        raise Refused(done.stderr.decode())
    assert done.returncode == 0 and not done.stderr, (done.returncode, done.stderr.decode())
    return parse(done.stdout.decode())
