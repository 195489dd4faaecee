"""stackwatch report on perf.data: what a sample weighs, and binaries with no recorded build id."""

import json
import struct
import subprocess
import sys
import unittest

import harness
import staged

sys.path.insert(0, str(harness.SOURCE_DIR / "tests/tools/perfdata"))

import making as m  # noqa: E402

PERIOD = 1 << 8
CYCLES = m.Event(type=0, sample_type=m.BASIC | PERIOD)


def sample(time, pc, period):
    return m.record(9, struct.pack("<QiiQQQQQ", pc, 1, 1, time, 1, period, 1, pc), m.USER_MODE)


class Weights(staged.Case):
    def setUp(self):
        super().setUp()
        light = [sample(time, 0x1000, 10) for time in range(1, 10)]
        self.data = self.write("data", m.as_file([*light, sample(10, 0x2000, 910)], [CYCLES]))

    def shown(self, *options):
        return self.stackwatch("report", self.data, *options).stdout

    def test_shares_follow_the_period_and_counts_stay(self):
        self.assertRegex(self.shown(), r"91% +1  @0x2000\n +9(\.0)?% +9  @0x1000\n")
        self.assertRegex(self.shown("-f", "folded"), r"@0x1000 9\n.*@0x2000 1\n")
        self.assertEqual(json.loads(self.shown("-f", "json"))["samples"], 10)

    def test_the_option_chooses(self):
        self.assertRegex(self.shown("--weight", "samples"), r"90% +9  @0x1000\n +10% +1  @0x2000\n")
        self.assertRegex(
            self.shown("--weight", "period", "-f", "folded"), r"@0x2000 910\n.*@0x1000 90\n"
        )
        self.assert_refused(2, "samples or period", "report", self.data, "--weight", "time")


class NoBuildId(staged.Case):
    fixtures = ("command_inliner",)

    def test_a_binary_under_debug_dir_is_taken_aloud(self):
        program = self.stage.fixture("command_inliner")
        symbols = subprocess.check_output(["nm", program], text=True).splitlines()
        address = next(int(line.split()[0], 16) for line in symbols if line.endswith(" main"))
        mapping = m.mmap(1, 1, 0x100000, 0x100000, "/elsewhere/command_inliner")
        data = self.write("data", m.as_file([mapping, m.sample(1, 2, 0x100000 + address)]))
        self.assertNotIn(";main", self.stackwatch("report", data, "-f", "folded").stdout)
        done = self.stackwatch("report", data, "-f", "folded", "--debug-dir", program.parent)
        self.assertIn(";main 1", done.stdout)
        self.assertIn("has no recorded build id", done.stderr)


if __name__ == "__main__":
    unittest.main()
