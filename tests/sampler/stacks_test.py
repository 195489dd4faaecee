"""The stacks that StartProcessSampling gives, against eu-stack's and under held locks."""

import itertools
import platform
import re
import shutil
import subprocess
import unittest
from pathlib import Path

import harness
from recording import Case, total

FLAGS = {"O2": ["-O2"], "O2_fp": ["-O2", "-fno-omit-frame-pointer"], "O0": ["-O0"]}
BUILDS = [(compiler, flags) for compiler in ["gcc", "clang"] for flags in FLAGS]
# On aarch64 eu-stack cannot pass a signal frame, and we lack the link register that it reads.
# tests/unwind checks these two scenes.
NOT_COMPARABLE = {"in_handler", "in_leaf"} if platform.machine() == "aarch64" else set()
MARK_LIMIT = 256


def heaviest_stacks(frame_map: str) -> dict[int, list[int]]:
    """The pcs, leaf first, of each thread's most sampled stack that is more than a mark."""
    count, *lines = frame_map.splitlines()
    stacks = {}
    for line in lines[: int(count)]:
        fields = map(int, line.split())
        tid, path, leaves = next(fields), [], []
        for _ in range(next(fields)):
            _indent, samples, level, pc, is_leaf, times = itertools.islice(fields, 6)
            list(itertools.islice(fields, times))
            path = [*path[:level], pc]
            if is_leaf and pc >= MARK_LIMIT:
                leaves.append((samples, path[::-1]))
        stacks[tid] = max(leaves, default=(0, []))[1]
    return stacks


class Stacks(Case):
    fixtures = ("sampler_scenes", "sampler_locks", "sampler_confine")

    def eu_stack(self, pid: int) -> dict[int, list[int]]:
        done = self.stage.run(["eu-stack", "-q", "-n", "0", "-p", str(pid)])
        if "not permitted" in done.stderr:
            self.skipTest("eu-stack may not attach to a process here")
        return {
            int(tid): [int(pc, 16) for pc in re.findall(r"^#\d+\s+(0x\w+)", frames, re.M)]
            for tid, frames in re.findall(r"^TID (\d+):\n((?:#.*\n)*)", done.stdout, re.M)
        }

    def add_library(self, name: str) -> Path:
        built = harness.BINARY_DIR / "fixtures" / name
        if not built.exists() or not shutil.which("eu-stack"):
            self.skipTest(f"eu-stack or the compiler for {name} is not installed")
        return self.stage.add(built)

    def compare(self, library: Path, ms: int, confine: harness.Command = ()) -> list[int]:
        """Compares all callers, and returns how far each leaf's pc is from eu-stack's."""
        command = [*confine, self.stage.fixture("sampler_scenes"), library, str(ms), "out"]
        child, pid = self.start(command, stdin=subprocess.PIPE)
        truths = self.eu_stack(pid)
        names = {tid: Path(f"/proc/{pid}/task/{tid}/comm").read_text().strip() for tid in truths}
        child.communicate()
        stacks = heaviest_stacks((self.stage.work / "out").read_text())
        if not all(stacks.values()) and ms < 3000:  # a busy machine gave a thread too little CPU
            return self.compare(library, 3 * ms, confine)
        self.assertGreater(max(map(len, stacks.values())), 200)
        for tid, stack in stacks.items():
            if names[tid] in NOT_COMPARABLE:
                continue
            self.assertEqual(list(map(hex, stack[1:])), list(map(hex, truths[tid][1:])))
        return [stack[0] - truths[tid][0] for tid, stack in stacks.items()]

    def test_blocked_threads_equal_eu_stacks(self) -> None:
        for compiler, flags in BUILDS:
            with self.subTest(compiler=compiler, flags=flags):
                self.add_library(f"libscenes_far_{compiler}_{flags}.so")
                gaps = self.compare(self.add_library(f"libscenes_{compiler}_{flags}.so"), 150)
                self.assertGreater(len(gaps), 10)
                # On aarch64 a debugger sees the pc wound back, for the call to be restarted.
                self.assertLessEqual(set(gaps), {0, 4})

    def test_running_threads_equal_eu_stacks(self) -> None:
        source = Path(__file__).parent / "fixtures" / "busy.c"
        common = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{harness.SOURCE_DIR}", source]
        for compiler, flags in BUILDS:
            with self.subTest(compiler=compiler, flags=flags):
                if not shutil.which(compiler):
                    self.skipTest(f"{compiler} is not installed")
                far = self.add_library(f"libscenes_far_{compiler}_{flags}.so")
                library = far.with_name("libbusy.so")
                link = [far, "-Wl,-rpath,$ORIGIN", "-o", library]
                subprocess.run([compiler, *FLAGS[flags], *common, *link], check=True)
                library.chmod(0o755)
                for confine in [], [self.stage.fixture("sampler_confine"), "deny"]:
                    # The leaf has moved on, but within its loop.
                    self.assertLess(max(map(abs, self.compare(library, 200, confine))), 64)

    def test_while_the_malloc_and_loader_locks_are_held(self) -> None:
        self.succeed([self.stage.fixture("sampler_locks"), "out"], timeout=20)
        stacks = [s for s in self.stacks() if not s.is_truncated]
        places = {"load": "dlopen", "list": "dl_iterate_phdr", "heap": "malloc"}
        # glibc 2.43's malloc jumps to a function that a stripped libc does not name.
        places["heap"] += r"|;allocate;libc\.so.*;__lll_lock_wait_private$"
        # The loader's frames have arrays of variable size, which may hide the callers above them.
        places["load"] += r"|;run;\[caller unknown\];ld-"
        for lock, pattern in places.items():
            for thread in [f"holds-{lock}", f"wants-{lock}"]:
                own = [s for s in stacks if s.thread == thread]
                inside = total(s for s in own if re.search(pattern, ";".join(s.frames)))
                self.assertGreaterEqual(inside, 15, own)


if __name__ == "__main__":
    unittest.main()
