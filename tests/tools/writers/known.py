"""The figures of known_capture.c's capture, and a test case that has one."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness

TOTAL = 150
BLOCKED = 50
PERIOD_NS = 10_000_000
BUILD_ID = "00112233445566778899aabbccddeeff00112233"
HOSTILE_THREAD = "</script>\"';\n\x1b"
# The hostile symbol as every report for people spells it.
SHOWN = "</script><img src=x onerror=alert(1)>\"';\\x0a\\x1b[31m\\xff\\"
LEAVES = {"scan": 40, "render": 20, "wait_for_lock": 50, SHOWN: 40}


def need(program: str) -> str:
    return shutil.which(program) or harness.skip(f"{program} is not installed")


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.capture = self.make_capture("known", PERIOD_NS)

    def output_of(self, *command: str | Path) -> str:
        done = subprocess.run(command, cwd=self.dir, capture_output=True, text=True, timeout=120)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("\x1b", done.stdout + done.stderr)
        return done.stdout

    def make_capture(self, name: str, period_ns: int, noise: int = 0) -> Path:
        maker = harness.BINARY_DIR / "fixtures" / "known_capture"
        self.output_of(maker, name, str(period_ns), str(noise))
        return self.dir / name

    def export(self, format_name: str, *arguments: str | Path, source: Path | None = None) -> Path:
        out = self.dir / f"out.{format_name}"
        command = [harness.STACKWATCH, "report", source or self.capture, *arguments]
        self.output_of(*command, "--format", format_name, "-o", out)
        return out
