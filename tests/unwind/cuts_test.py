"""Samples of stacks that are hard to unwind: whole where that can be, else with the true reason."""

import os
import re
import unittest

import harness


class Cuts(unittest.TestCase):
    def setUp(self) -> None:
        self.stage = self.enterContext(harness.Stage("unwind_cuts"))

    def report(self, *options: str) -> str:
        done = self.stage.run([self.stage.command, "report", "out", "--state", "cpu", *options])
        self.assertEqual(done.returncode, 0, done.stderr)
        return str(done.stdout)

    def record(self, scene: str, engine: str, awaited: str = ";spin", ms: int = 200) -> None:
        options = ["-o", "out", "--freq", "1000", "--engine", engine]
        program = [self.stage.fixture("unwind_cuts"), scene, str(ms)]
        done = self.stage.run([self.stage.command, "run", *options, "--", *program])
        if "denied" in done.stderr:
            self.skipTest(done.stderr)
        self.assertEqual(done.returncode, 0, done.stderr)
        # On a slow or busy machine, the thread may have been found late.
        if self.samples(awaited) < 100 and ms < 5000:
            self.record(scene, engine, awaited, 3 * ms)

    def samples(self, text: str) -> int:
        lines = self.report("--format", "folded").splitlines()
        return sum(int(line.split()[-1]) for line in lines if text in line)

    def reasons(self) -> list[str]:
        """The commonest first."""
        found = re.findall(r"(\d+) starts? with \[truncated\]: (.*)", self.report())
        return [text for _, text in sorted(found, key=lambda pair: -int(pair[0]))]

    def test_a_buffer_that_was_never_written(self) -> None:
        for engine in ("perf", "timer"):
            with self.subTest(engine=engine):
                self.record("untouched", engine)
                whole = self.samples(";work;untouched;spin")
                self.assertGreater(whole, 20 * self.samples("[truncated]"))

    def test_an_untouched_page_far_down_cuts_only_the_first_samples(self) -> None:
        past_the_page = ";below_buffer;untouched;spin"
        self.record("untouched_far_down", "perf", past_the_page)
        self.assertGreater(self.samples(past_the_page), 0)
        if os.sysconf("SC_PAGESIZE") == 4096:
            self.assertTrue(any("never written" in reason for reason in self.reasons()))

    def test_each_reason(self) -> None:
        cases = {
            "huge": "beyond the part of the stack that was copied",
            "deep": "limit on frames",
            "alternate": "alternate stack",
            "overwritten": "failed its checks",
        }
        for scene, words in cases.items():
            for engine in ("perf", "timer"):
                with self.subTest(scene=scene, engine=engine):
                    self.record(scene, engine)
                    self.assertIn(words, self.reasons()[0])


if __name__ == "__main__":
    unittest.main()
