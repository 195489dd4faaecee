"""A function with 30% of a thread's CPU time gets 30 ± 3% of 2,000 samples."""

import unittest

from recording import Case, total


class Shares(Case):
    fixtures = ("sampler_shares",)

    def check(self, where: str, engine: str) -> None:
        # What passes before a thread is moved to the timer has no stack, and must weigh little.
        program = [self.stage.fixture("sampler_shares"), where, "4200" if where == "read" else "2100"]
        measured = float(self.succeed(self.recorded(program, "--freq", "1000", "--engine", engine)))
        stacks = self.stacks("cpu")
        share = total(s for s in stacks if "part" in s.frames) / total(stacks)
        print(f"{self.id()}: {share:.1%} of {total(stacks)}, measured {measured:.1%}")
        self.assertGreaterEqual(total(stacks), 2000)
        self.assertAlmostEqual(measured, 0.30, delta=0.02)
        self.assertAlmostEqual(share, measured, delta=0.03, msg=stacks)

    def test_perf(self) -> None:
        self.need_perf()
        self.check("user", "perf")

    def test_timer(self) -> None:
        self.check("user", "timer")

    def test_read_by_default(self) -> None:
        self.check("read", "auto")


if __name__ == "__main__":
    unittest.main()
