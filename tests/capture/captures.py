"""A stage on which load.c is recorded, with a disk that can fill."""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness

Process = subprocess.Popen[str]


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.1)


def tell(load: Process, command: str) -> str:
    assert load.stdin and load.stdout
    load.stdin.write(command)
    load.stdin.flush()
    return load.stdout.readline().strip()


def finish(load: Process) -> str:
    """Ends its input, and returns what was said on stderr."""
    _, said = load.communicate(timeout=60)
    assert load.returncode == 0, said
    return said


class Stage(harness.Stage):
    def __init__(self) -> None:
        super().__init__("capture_load")
        self.load = self.fixture("capture_load")

    def record(self, *options: str | Path, arguments: tuple[str, ...] = ("0", "10")) -> Process:
        """Starts load.c under `run`. It has claimed its capture once tell(load, "") returns."""
        command = [self.command, "run", *options, "--", self.load, *arguments]
        return self.start(command, stdin=subprocess.PIPE)

    def report(self, *files: str | Path, form: str = "folded") -> subprocess.CompletedProcess[Any]:
        return self.run([self.command, "report", "--format", form, *files])

    def summary(self, *files: str | Path) -> Any:
        done = self.report(*files, form="json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def wait_for(self, capture: str | Path, text: str) -> None:
        """Until the report's stacks or warnings hold `text`."""

        def is_reported() -> bool:
            done = self.report(capture)
            return text in done.stdout + done.stderr

        wait_until(is_reported, f"{capture} shows '{text}'")

    def files(self) -> list[str]:
        return sorted(path.name for path in self.work.iterdir())

    def small_disk(self, size: str) -> Path:
        """A tmpfs in a private mount namespace, reached through the process that keeps it."""
        script = (
            f"mkdir disk && mount -t tmpfs -o size={size} none disk && echo mounted && exec cat"
        )
        keeper = self.start(["unshare", "-Urm", "sh", "-c", script], stdin=subprocess.PIPE)
        if tell(keeper, "") != "mounted":
            harness.skip("this user may not have a mount namespace")
        return Path(f"/proc/{keeper.pid}/root{self.work}/disk")

    def fill(self, disk: Path) -> Path:
        done = self.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], {"LC_ALL": "C"})
        assert "No space left" in done.stderr, done.stderr
        return disk / "filler"
