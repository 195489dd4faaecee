"""What the Python tests share: where the build is, skipping, and running without privilege.

    with harness.Stage("spinner") as stage:
        stage.run([stage.command, "run", "-o", "out", "--", stage.fixture("spinner")], check=True)
        capture = stage.work / "out"
"""

import os
import shutil
import subprocess
import sys
import tempfile
import traceback
import unittest
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

SOURCE_DIR = Path(os.environ["SOURCE_DIR"])
BINARY_DIR = Path(os.environ["BINARY_DIR"])
STACKWATCH = BINARY_DIR / "bin" / "stackwatch"
SANITIZED = os.environ.get("SANITIZED") == "1"
NOBODY = 65534

Command = Sequence[str | Path]


def skip(reason: str) -> NoReturn:
    """Ends the running unittest case as skipped or, outside one, the whole script."""
    print(f"SKIPPED: {reason}", flush=True)
    callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None)}
    if "unittest.case" in callers:
        raise unittest.SkipTest(reason)  # unittest would take an exit for an error
    sys.exit(77)


def library_dir() -> Path:
    """The build's folder of libraries: lib, or what the distribution calls it."""
    return next(BINARY_DIR.glob("lib*/**/libstackwatch.*")).parent


class ParallelSuite(unittest.TestSuite):
    """Runs tests that mostly wait side by side. They may have no class or module fixtures."""

    def __init__(self, tests: Iterable[unittest.TestCase], at_once: int) -> None:
        super().__init__(tests)
        self.at_once = at_once

    def run(self, result: unittest.TestResult, debug: bool = False) -> unittest.TestResult:
        with ThreadPoolExecutor(self.at_once) as pool:
            outcomes = pool.map(lambda test: test.run(unittest.TestResult()), self)
            for test, outcome in zip(self, outcomes):
                result.startTest(test)
                result.failures += outcome.failures
                result.errors += outcome.errors
                if outcome.skipped:
                    result.addSkip(test, outcome.skipped[0][1])
                elif outcome.wasSuccessful():
                    result.addSuccess(test)
                result.stopTest(test)
        return result


class Stage:
    """A copy of the built command, libraries and the named fixtures that any user can run.

    The checkout may lie where uid 65534 cannot enter. Programs start in `work`, which they can
    write to. Root runs them as uid 65534; any other user is unprivileged already.
    """

    def __init__(self, *fixtures: str) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="stackwatch-test-"))
        self.command = self.root / "bin" / "stackwatch"
        self.libraries = self.root / library_dir().relative_to(BINARY_DIR)
        self.work = self.root / "work"
        self._children: list[subprocess.Popen[Any]] = []
        self.root.chmod(0o755)
        self.work.mkdir()
        if os.geteuid() == 0:
            os.chown(self.work, NOBODY, NOBODY)
        for built in [*BINARY_DIR.glob("bin/stackwatch"), *library_dir().glob("*.so*")]:
            self.add(built, built.parent.relative_to(BINARY_DIR))
        for name in fixtures:
            self.add(BINARY_DIR / "fixtures" / name)

    def add(self, source: Path, folder: str | Path = "fixtures") -> Path:
        """Copies in any other file, such as an example or an input, and returns the copy."""
        copy = self.root / folder / source.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy, follow_symlinks=source.parent != library_dir())
        for path in [copy, *copy.parents]:
            if path == self.root:
                break
            if not path.is_symlink():
                path.chmod(0o755)
        return copy

    def fixture(self, name: str) -> Path:
        return self.root / "fixtures" / name

    def run(
        self, command: Command, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.CompletedProcess[Any]:
        """subprocess.run without privilege. Output is captured as text; `env` is added to ours."""
        return subprocess.run(command, **{"timeout": 120, **self._options(env), **options})

    def start(
        self, command: Command, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.Popen[Any]:
        """Like run, but does not wait. close() kills the child if it still lives."""
        self._children.append(subprocess.Popen(command, **{**self._options(env), **options}))
        return self._children[-1]

    def close(self) -> None:
        for child in self._children:
            with child:
                child.kill()
        shutil.rmtree(self.root)

    def __enter__(self) -> "Stage":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _options(self, env: Mapping[str, str] | None) -> dict[str, Any]:
        ours = {"HOME": str(self.work), "LD_LIBRARY_PATH": str(self.libraries)}
        options: dict[str, Any] = {
            "cwd": self.work,
            "env": {**os.environ, **ours, **(env or {})},
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        if os.geteuid() == 0:
            options.update(user=NOBODY, group=NOBODY, extra_groups=[])
        return options
