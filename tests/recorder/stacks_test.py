"""The stacks that StartProcessSampling gives, against eu-stack's and under held locks."""

import re
import shutil
import subprocess
import unittest

import harness
from recording import Case, total


def heaviest_stacks(frame_map: str) -> dict[int, list[int]]:
    """Each thread's pcs, leaf first, read as OpenHarmony reads them."""
    count, *lines = frame_map.splitlines()
    stacks: dict[int, list[int]] = {}
    for line in lines[: int(count)]:
        tid, _frames, *fields = map(int, line.split())
        stacks[tid] = []
        for at in range(0, len(fields), 6):  # the heaviest branch comes first
            _indent, _count, _level, pc, is_leaf = fields[at : at + 5]
            stacks[tid].insert(0, pc)
            if is_leaf:
                break
    return stacks


class Stacks(Case):
    fixtures = ("recorder_scenes", "recorder_locks")

    def eu_stack(self, pid: int) -> dict[int, list[int]]:
        done = self.stage.run(["eu-stack", "-q", "-n", "0", "-p", str(pid)])
        if "not permitted" in done.stderr:
            self.skipTest("eu-stack may not attach to a process here")
        return {
            int(tid): [int(pc, 16) for pc in re.findall(r"^#\d+\s+(0x\w+)", frames, re.M)]
            for tid, frames in re.findall(r"^TID (\d+):\n((?:#.*\n)*)", done.stdout, re.M)
        }

    def compare(self, variant: str) -> None:
        built = harness.BINARY_DIR / "fixtures" / f"libscenes_{variant}.so"
        if not built.exists() or not shutil.which("eu-stack"):
            self.skipTest(f"eu-stack or the compiler for {variant} is not installed")
        self.stage.add(built.with_name(f"libscenes_far_{variant}.so"))
        command = [self.stage.fixture("recorder_scenes"), self.stage.add(built), "out"]
        child, pid = self.start(command, stdin=subprocess.PIPE)
        truths = self.eu_stack(pid)
        child.communicate()
        stacks = heaviest_stacks((self.stage.work / "out").read_text())
        self.assertGreater(len(stacks), 10)
        self.assertGreater(max(map(len, stacks.values())), 200)
        for tid, stack in stacks.items():
            self.assertEqual(list(map(hex, stack[1:])), list(map(hex, truths[tid][1:])))
            # On aarch64 a debugger sees the pc wound back, for the call to be restarted.
            self.assertIn(stack[0] - truths[tid][0], (0, 4))

    def test_they_equal_eu_stacks(self) -> None:
        for compiler in ["gcc", "clang"]:
            for flags in ["O2", "O2_fp", "O0"]:
                with self.subTest(compiler=compiler, flags=flags):
                    self.compare(f"{compiler}_{flags}")

    def test_while_the_malloc_and_loader_locks_are_held(self) -> None:
        self.succeed([self.stage.fixture("recorder_locks"), "out"], timeout=20)
        stacks = [s for s in self.stacks() if not s.is_truncated]
        places = {"load": "dlopen", "list": "dl_iterate_phdr", "heap": "malloc"}
        for lock, function in places.items():
            for thread in [f"holds-{lock}", f"wants-{lock}"]:
                own = [s for s in stacks if s.thread == thread]
                inside = total(s for s in own if any(function in frame for frame in s.frames))
                self.assertGreaterEqual(inside, 15, own)


if __name__ == "__main__":
    unittest.main()
