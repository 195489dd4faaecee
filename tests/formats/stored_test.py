"""What each release wrote still opens whole.

A release's folder holds files that it wrote. Beside each is its own JSON report of that file, made
with `report --no-inline -f json` where no debug files were at hand.
"""

import json
import unittest
from pathlib import Path

import harness

# Sentences may get better, and a module's note depends on the files of this machine.
PROSE = {"verdict", "signature", "activity", "warnings", "note"}


def facts(value, path=""):
    if isinstance(value, dict):
        for key in value.keys() - PROSE:
            yield from facts(value[key], f"{path}.{key}")
    elif isinstance(value, list):
        yield f"len({path})", len(value)
        for index, item in enumerate(value):
            yield from facts(item, f"{path}[{index}]")
    elif not (path.endswith(".name") and "+0x" in value):  # a debug file here may name that frame
        yield path, value


class Stored(unittest.TestCase):
    def test_every_fact_of_the_releases_own_report_is_still_given(self):
        reports = sorted(Path(__file__).parent.glob("*/*.json"))
        self.assertGreaterEqual(len(reports), 5)
        stage = self.enterContext(harness.Stage())
        for report in reports:
            with self.subTest(f"{report.parent.name}/{report.stem}"):
                file = stage.add(report.with_suffix(""))
                done = stage.run([stage.command, "report", "--no-inline", "-f", "json", file])
                self.assertEqual(done.returncode, 0, done.stderr)
                stored, today = json.loads(report.read_text()), json.loads(done.stdout)
                self.assertEqual(set(facts(stored)) - set(facts(today)), set())
                self.assertEqual(len(today["warnings"]), len(stored["warnings"]), done.stderr)


if __name__ == "__main__":
    unittest.main()
