"""Holds the stacks of threads that block below random calls to those found with all registers.

Usage: random_test.py VARIANT, which names a librandom_VARIANT.so. SEEDS in the environment sets
how many seeds are run.
"""

import os
import subprocess
import sys
import unittest

import harness
from driver_output import MARK_GAP, WAYS, read_scenes

FIXTURES = harness.BINARY_DIR / "fixtures"
LIBRARY = FIXTURES / f"librandom_{sys.argv.pop(1)}.so"
SEEDS = int(os.environ.get("SEEDS", "2"))


def fits(shown: list[int], truth: list[int]) -> bool:
    """A gap stands for any number of frames."""
    if not shown:
        return not truth
    if shown[0] == MARK_GAP:
        return any(fits(shown[1:], truth[skip:]) for skip in range(len(truth) + 1))
    return truth[:1] == shown[:1] and fits(shown[1:], truth[1:])


class RandomStacks(unittest.TestCase):
    def share_with_gap(self, env: dict[str, str]) -> float:
        gaps = []
        for seed in range(SEEDS):
            with subprocess.Popen(
                [FIXTURES / "unwind_driver", LIBRARY],
                env={**os.environ, **env, "SEED": str(seed)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            ) as driver:
                scenes = read_scenes(driver)
            for name, scene in scenes.items():
                truth, own = scene.stacks["signal"], iter(scene.stacks["own"])
                wanted = next(own)
                for pc in truth:
                    wanted = next(own, 0) if pc == wanted else wanted
                self.assertEqual(wanted, 0, f"seed {seed}, {name}: the truth lacks a frame")
                for way in WAYS:
                    shown = scene.stacks[way]
                    where = f"seed {seed}, {name}, {way}: {[hex(pc) for pc in shown]}"
                    self.assertTrue(fits(shown[1:], truth[1:]), where)
                    self.assertIn(way, scene.rooted, where)
                gaps.append(MARK_GAP in scene.stacks["blocked"])
        print(f"{sum(gaps)} of {len(gaps)} have a gap", file=sys.stderr)
        return sum(gaps) / len(gaps)

    def test_no_frame_is_false(self) -> None:
        # A gap everywhere would be true too. The share depends on the compiler, and reaches 63%.
        self.assertLess(self.share_with_gap({}), 0.7)

    def test_frames_of_fixed_size_stay_whole(self) -> None:
        self.assertEqual(self.share_with_gap({"FIXED": "1"}), 0)


if __name__ == "__main__":
    if not LIBRARY.exists():
        harness.skip(f"the compiler for {LIBRARY.name} is not installed")
    unittest.main()
