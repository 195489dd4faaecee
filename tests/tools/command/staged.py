"""A test case that runs the command without privilege."""

import subprocess
import unittest
from pathlib import Path
from typing import Any

import harness


class Case(unittest.TestCase):
    fixtures: tuple[str, ...] = ()

    def setUp(self) -> None:
        self.stage = self.enterContext(harness.Stage(*self.fixtures))
        self.work = self.stage.work

    def stackwatch(
        self, *arguments: str | Path, status: int = 0, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        done = self.stage.run([self.stage.command, *arguments], **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def assert_refused(
        self, status: int, cause: str, *arguments: str | Path, **options: Any
    ) -> None:
        """The command ends with `status` and one line that holds `cause`."""
        done = self.stackwatch(*arguments, status=status, **options)
        self.assertIn(cause, done.stderr)
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        self.assertFalse(done.stdout)

    def write(self, name: str, content: bytes, mode: int = 0o644) -> Path:
        path = self.work / name
        path.write_bytes(content)
        path.chmod(mode)
        return path
