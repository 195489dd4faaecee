"""What the tests of fault logs share: cases that run side by side, each in a folder of its own."""

import functools
import json
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import harness

T = TypeVar("T")
ENGINES = ("perf", "timer")
PATIENCE = 60


def until(what: str, probe: Callable[[], T]) -> T:
    """Returns the probe's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, f"never came: {what}"
        time.sleep(0.02)
    return result


def expect(pattern: str, text: str) -> re.Match[str]:
    match = re.search(pattern, text, re.MULTILINE)
    assert match, f"no {pattern!r} in:\n{text[:6000]}"
    return match


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text()
        self.verdict = expect("^verdict: +(.*)", self.text)[1]
        self.signature = expect("^signature: (.*)", self.text)[1]

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        """What `report --format json` makes of the log."""
        command = [harness.STACKWATCH, "report", "--format", "json", self.path]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    @property
    def fault(self) -> dict[str, Any]:
        """The log's one entry of `faults`."""
        (fault,) = self.report["faults"]
        return fault

    def thread(self, which: int | str | None = None) -> dict[str, Any]:
        """The fault's first thread with this tid or name; by default the one that it is about."""
        wanted = self.fault["tid"] if which is None else which
        found = [t for t in self.fault["threads"] if wanted in (t["tid"], t["name"])]
        assert found, f"no thread {wanted!r} in:\n{self.text[:6000]}"
        return found[0]

    def functions(self, which: int | str | None = None) -> list[str]:
        """The names on that thread's stack, innermost first."""
        return [self.report["frames"][at]["name"] for at in self.thread(which)["frames"]]

    def section(self, heading: str) -> str:
        """From the line that starts so to the next blank one."""
        return expect(f"^{heading}.*\n(.+\n)*", self.text)[0]


class Case:
    def __init__(self, stage: harness.Stage) -> None:
        self.stage = stage
        self.dir = Path(tempfile.mkdtemp(dir=stage.work))
        self.children: list[subprocess.Popen[str]] = []
        if os.geteuid() == 0:
            os.chown(self.dir, harness.NOBODY, harness.NOBODY)

    def fixture(self, name: str) -> Path:
        return self.stage.fixture(f"monitor_{name}")

    def watched(self, *command: str | Path, options: str = "") -> harness.Command:
        """The command under `stackwatch run`."""
        if "perf" in options:
            tried = self.run(self.watched("true"), env={"STACKWATCH_ENGINE": "perf"})
            if "denied" in tried.stderr:
                raise unittest.SkipTest(tried.stderr)
        return [self.stage.command, "run", "-o", "/dev/null", *options.split(), "--", *command]

    def run(self, command: harness.Command, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.stage.run(command, **{"cwd": self.dir, "timeout": PATIENCE, **options})

    def start(self, command: harness.Command, **options: Any) -> subprocess.Popen[str]:
        self.children.append(self.stage.start(command, cwd=self.dir, process_group=0, **options))
        return self.children[-1]

    def stackwatch(self, *arguments: str | Path, **options: Any) -> str:
        done = self.run([self.stage.command, *arguments], **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def paths(self) -> list[Path]:
        return sorted(self.dir.glob("[!.]*-*.log"))

    def whole(self, path: Path) -> Log:
        """The log, which has all its parts and opens in `report`."""
        log = Log(path)
        expect(r"^Modules:\n(.*\n)+Sampling health:\n(.*\n)+.*END", log.text)
        report = self.stackwatch("report", path)
        assert log.verdict[:40] in report, report
        assert self.stackwatch("report", "-f", "folded", path), "its history is empty"
        return log

    def only_log(self) -> Log:
        paths = until("a log", self.paths) if self.children else self.paths()
        assert len(paths) == 1, [Log(path).verdict for path in paths]
        return self.whole(paths[0])

    def no_log(self) -> None:
        assert not self.paths(), self.paths()[0].read_text()[:6000]

    def close(self) -> None:
        for child in self.children:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)


class CaseTest(unittest.TestCase):
    """One function that `case` has marked, with one row of arguments."""

    stage: harness.Stage

    def __init__(self, function: Callable[..., None], row: tuple[Any, ...]) -> None:
        super().__init__()
        self.function, self.row = function, row

    def __str__(self) -> str:
        return " ".join([self.function.__name__, *map(str, self.row[:2])])

    def runTest(self) -> None:
        context = Case(self.stage)
        self.addCleanup(context.close)
        self.function(context, *self.row)


CASES: list[CaseTest] = []


def case(*rows: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Makes a test of a function, once for each row of arguments."""

    def register(test: Callable[..., None]) -> Callable[..., None]:
        CASES.extend(CaseTest(test, r if isinstance(r, tuple) else (r,)) for r in rows or [()])
        return test

    return register


def with_engines(*rows: Any) -> list[tuple[Any, ...]]:
    return [(e, *(row if isinstance(row, tuple) else (row,))) for row in rows for e in ENGINES]


def main(*fixtures: str, at_once: int = 4, files: Iterable[Path] = ()) -> None:
    """Runs the cases whose names hold all the words on the command line."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    chosen = [test for test in CASES if all(word in str(test) for word in sys.argv[1:])]
    with harness.Stage(*(f"monitor_{name}" for name in fixtures)) as CaseTest.stage:
        for file in [*files, *harness.BINARY_DIR.glob("examples/*")]:
            CaseTest.stage.add(file)
        result = unittest.TextTestRunner(verbosity=2).run(harness.ParallelSuite(chosen, at_once))
    sys.exit(0 if chosen and result.wasSuccessful() else 1)
