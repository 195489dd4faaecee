"""What the recorder's tests share: a stage for each test, and reading what was recorded."""

import subprocess
import unittest
from collections.abc import Iterable
from typing import Any, NamedTuple

import harness


class Stack(NamedTuple):
    thread: str
    frames: list[str]  # root first
    periods: int

    @property
    def is_mark(self) -> bool:
        """Time that no sample covers."""
        return len(self.frames) == 1 and self.frames[0].startswith("[")

    @property
    def is_truncated(self) -> bool:
        return self.frames[0] == "[truncated]"


def parse_folded(text: str) -> list[Stack]:
    stacks = []
    for line in text.splitlines():
        path, count = line.rsplit(" ", 1)
        thread, *frames = path.split(";")
        stacks.append(Stack(thread, frames, int(count)))
    return stacks


def total(stacks: Iterable[Stack]) -> int:
    return sum(stack.periods for stack in stacks)


class Case(unittest.TestCase):
    fixtures: tuple[str, ...] = ()

    def setUp(self) -> None:
        self.stage = self.enterContext(harness.Stage(*self.fixtures))

    def succeed(self, command: harness.Command, **options: Any) -> Any:
        """Runs it without privilege and returns its output."""
        done = self.stage.run(command, **options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def recorded(self, command: harness.Command, *options: str) -> harness.Command:
        """The command under `stackwatch run`, with its capture in "out"."""
        return [self.stage.command, "run", "-o", "out", *options, "--", *command]

    def report(self, *options: str) -> str:
        return str(self.succeed([self.stage.command, "report", "out", *options]))

    def stacks(self, state: str = "all") -> list[Stack]:
        return parse_folded(self.report("--format", "folded", "--native", "--state", state))

    def need_perf(self) -> None:
        done = self.stage.run(self.recorded(["true"], "--engine", "perf"))
        if "denied" in done.stderr:
            self.skipTest(done.stderr)

    def start(self, command: harness.Command, **options: Any) -> tuple[subprocess.Popen[str], int]:
        """Starts a program whose first line is its pid."""
        child = self.stage.start(command, **options)
        assert child.stdout
        return child, int(child.stdout.readline())
