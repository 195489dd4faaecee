"""Plays each scene of hazard_host alone, then under stackwatch run with each engine. Its output
and status must be the same, and its work must be in the capture."""

import os
import subprocess
import sys
import unittest
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import harness

ENGINES = ("auto", "timer")
HOST = harness.BINARY_DIR / "fixtures" / "hazard_host"

# These leave no way to sample them, or to write the samples down.
UNRECORDED = {
    "allows_itself_no_fds",
    "allows_itself_no_file_size",
    "ends_its_main_thread_in_a_chroot",
    "loses_proc_in_a_chroot",
    "wants_its_own_sigurg_in_ppoll",
}
LEFT = {"allows_itself_few_system_calls", "allows_all_threads_few_system_calls"}
FAREWELL = (
    "stackwatch: warning: the recording ends here: the program's seccomp filter allows only its "
    "own system calls\n"
)


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str
    stacks: list[str]  # folded, of every process


def play(scene: str, engine: str | None) -> Outcome:
    with harness.Stage("hazard_host") as stage:
        run: harness.Command = [stage.command, "run", "--freq", "10000", "--engine", f"{engine}"]
        user = {"user": 0, "group": 0} if scene.startswith("as_root") else {}
        done = stage.run(
            [*(run if engine else []), stage.fixture("hazard_host"), scene],
            {} if engine else {"HAZARD_ALONE": "1"},
            stdin=subprocess.DEVNULL,
            timeout=60,
            **user,
        )
        stacks = []
        for capture in stage.work.glob("stackwatch.capture*"):
            report: harness.Command = [stage.command, "report", "--format", "folded", capture]
            stacks += stage.run([*report, "--state", "cpu"], **user).stdout.splitlines()
        return Outcome(done.returncode, done.stdout, done.stderr, stacks)


class Scenes(unittest.TestCase):
    plays: dict[tuple[str, str | None], Future[Outcome]] = {}

    def check(self, scene: str) -> None:
        if scene.startswith("as_root") and os.geteuid() != 0:
            self.skipTest("it needs root")
        alone = self.plays[scene, None].result()
        if alone.status == 77:
            self.skipTest(alone.stderr)
        self.assertEqual(alone.status, 0, alone.stderr)
        for engine in ENGINES:
            with self.subTest(engine):
                sampled = self.plays[scene, engine].result()
                stderr = FAREWELL if scene in LEFT else alone.stderr
                self.assertEqual(sampled[:3], (0, alone.stdout, stderr))
                work = [stack for stack in sampled.stacks if ";sampled_work" in stack]
                self.assertTrue(work or scene in UNRECORDED, sampled.stacks)
                if scene in ("has_a_huge_frame", "lingers_in_the_loader"):
                    for stack in work:
                        marked = scene == "has_a_huge_frame" and ";[truncated];" in stack
                        self.assertTrue(marked or ";_start;" in stack, stack)


if __name__ == "__main__":
    with ThreadPoolExecutor(6) as pool:
        for name in sys.argv[1:] or subprocess.check_output([HOST], text=True).split():
            if not name.startswith("_"):
                Scenes.plays |= {(name, e): pool.submit(play, name, e) for e in (None, *ENGINES)}
                setattr(Scenes, f"test_{name}", lambda self, name=name: self.check(name))
        unittest.main(argv=sys.argv[:1], verbosity=2)
