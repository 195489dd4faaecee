"""Where only the timer samples, threads that block every signal have stacks all the same."""

import unittest

from recording import Case, total


class Masks(Case):
    fixtures = ("sampler_masks",)

    def play(self, scene: str) -> None:
        command = [self.stage.fixture("sampler_masks"), scene]
        self.succeed(self.recorded(command, "--engine", "timer"))

    def periods_in(self, function: str) -> int:
        """Of the 30 that each of the fixture's functions takes."""
        return total(s for s in self.stacks("cpu") if function in s.frames)

    def test_a_worker_that_inherits_a_full_mask(self) -> None:
        self.play("inherits")
        self.assertGreaterEqual(self.periods_in("masked_work"), 15)

    def test_a_thread_that_blocks_every_signal(self) -> None:
        self.play("blocks_all")
        self.assertGreaterEqual(self.periods_in("masked_work"), 15)

    def test_a_thread_that_unblocks_the_signal_gets_its_timer_back(self) -> None:
        self.play("unblocks_again")
        self.assertGreaterEqual(self.periods_in("open_work"), 15)
        self.assertLessEqual(self.periods_in("masked_work"), 1)

    def test_the_program_cannot_tell(self) -> None:
        for scene in "unblocks_one_by_one", "handles_later", "waits_later", "execs":
            with self.subTest(scene):
                self.succeed([self.stage.fixture("sampler_masks"), scene])
                self.play(scene)


if __name__ == "__main__":
    unittest.main()
