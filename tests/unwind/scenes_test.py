"""Holds the stacks of real blocked and interrupted threads to eu-stack's, pc for pc.

Usage: scenes_test.py VARIANT, where VARIANT names a libscenes_VARIANT.so, or is `static` or `musl`.
eu-stack cannot get through musl, nor on aarch64 through signal frames, SVE frames and signed return
addresses. There the truth is what each function saw as its own caller.
"""

import platform
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import harness
from driver_output import MARK_GAP, WAYS, Scene, read_scenes

VARIANT = sys.argv.pop(1)
FIXTURES = harness.BINARY_DIR / "fixtures"
AARCH64 = platform.machine() == "aarch64"
# The static driver takes the build's flags, which may sign too.
BEYOND_EU_STACK = VARIANT == "musl" or AARCH64 and VARIANT.endswith(("signed", "static", "sve"))


def eu_stack(pid: int) -> dict[int, list[int]]:
    result = subprocess.run(
        ["eu-stack", "-q", "-n", "0", "-p", str(pid)], capture_output=True, text=True, check=False
    )
    if "not permitted" in result.stderr:
        harness.skip("eu-stack may not attach to a process here")
    return {
        int(tid): [int(pc, 16) for pc in re.findall(r"^#\d+\s+(0x\w+)", frames, re.M)]
        for tid, frames in re.findall(r"^TID (\d+):\n((?:#.*\n)*)", result.stdout, re.M)
    }


def hides_a_caller(scene: str, way: str) -> bool:
    """Whether all that tells the leaf's caller is a link register, which this way goes without."""
    return AARCH64 and scene == "in_leaf" and way != "signal"


class Scenes(unittest.TestCase):
    def check(self, scene: Scene, way: str, truth: list[int] | None, has_gap: bool) -> None:
        stack = scene.stacks[way]
        self.assertIn(way, scene.rooted)
        own = scene.stacks["own"]
        self.assertEqual([pc for pc in stack if pc in own], own)
        if truth is None:
            truth = scene.stacks["signal"]
        if has_gap:
            truth = [truth[0], MARK_GAP, *truth[2:]]
        self.assertEqual([hex(pc) for pc in stack[1:]], [hex(pc) for pc in truth[1:]])
        # A call that is to be restarted has its pc wound back by one instruction.
        self.assertIn(abs(truth[0] - stack[0]), (0, 4 if AARCH64 else 2))

    def test_every_way_gives_the_true_stack(self) -> None:
        library = FIXTURES / f"libscenes_{VARIANT}.so"
        linked = FIXTURES / f"unwind_driver_{VARIANT}"
        if not library.exists() and not linked.exists():
            self.skipTest(f"the compiler for {VARIANT} is not installed")
        command = [linked] if linked.exists() else [FIXTURES / "unwind_driver", library]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as driver:
            scenes = read_scenes(driver)
            truths = None if BEYOND_EU_STACK else eu_stack(driver.pid)
        self.assertGreater(len(scenes["deep"].stacks["own"]), 200)
        for name, scene in scenes.items():
            beyond = AARCH64 and name == "in_handler"
            truth = None if truths is None or beyond else truths[scene.tid]
            for way in WAYS:
                with self.subTest(scene=name, way=way):
                    self.check(scene, way, truth, hides_a_caller(name, way))


if __name__ == "__main__":
    if not BEYOND_EU_STACK and not shutil.which("eu-stack"):
        harness.skip("eu-stack is not installed")
    if VARIANT.endswith("sve") and "sve" not in Path("/proc/cpuinfo").read_text().split():
        harness.skip("this CPU has no SVE")
    unittest.main()
