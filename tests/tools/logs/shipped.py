"""A test case with two stripped builds of store.cc, and their debug files in `symbols`."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import harness

sys.path.insert(0, str(harness.SOURCE_DIR / "tests/tools/command"))

import staged  # noqa: E402

SOURCE = Path(__file__).with_name("store.cc")
OLD_LOG = harness.SOURCE_DIR / "tests/monitor/samples/v1-hang.log"
BUGS = {
    "null": "set_price",
    "other-null": "set_discount",
    "throw": "parse",
    "lock": "restock",
}


def line_of(comment: str) -> int:
    lines = SOURCE.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def build_id(program: Path) -> str:
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    return re.findall(r"Build ID: (\w+)", notes)[0]


class Case(staged.Case):
    fixtures = ("logs_store1", "logs_store2")

    def setUp(self) -> None:
        super().setUp()
        self.symbols = self.stage.root / "symbols"
        for build in (1, 2):
            debug = self.debug_file(build)
            debug.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(["objcopy", "--only-keep-debug", self.program(build), debug], check=True)
            subprocess.run(["strip", self.program(build)], check=True)

    def program(self, build: int) -> Path:
        return self.stage.fixture(f"logs_store{build}")

    def debug_file(self, build: int) -> Path:
        digits = build_id(self.program(build))
        return self.symbols / ".build-id" / digits[:2] / f"{digits[2:]}.debug"

    def log_of(self, scene: str, build: int = 1, *note: str) -> Path:
        folder = self.work / "logs" / f"{scene}-{build}"
        self.stage.run(["mkdir", "-p", folder], check=True)
        self.stage.run([self.program(build), scene, folder, *note])
        return max(folder.glob("*.log"))

    def source_line(self, log: Path, *options: str | Path, **settings: Any) -> tuple[str, str]:
        """The first place that the report names, and its warnings."""
        done = self.stackwatch("report", log, "--short", *options, **settings)
        return re.findall(r"source: +(.*?),", done.stdout)[0], done.stderr

    def json_of(self, *arguments: str | Path, **options: Any) -> Any:
        return json.loads(self.stackwatch("report", "-f", "json", *arguments, **options).stdout)
