"""Programs that link the library: each scene of hazard_linked, and failures at start-up."""

import os
import subprocess
import unittest
from concurrent.futures import Future, ThreadPoolExecutor

import harness

# glibc's caches of stacks and arenas would look like leaks.
TUNABLES = {"GLIBC_TUNABLES": "glibc.pthread.stack_cache_size=0:glibc.malloc.arena_max=1"}


def play(fixture: str, scene: str) -> subprocess.CompletedProcess[str]:
    with harness.Stage(fixture) as stage:
        user = {"user": 0, "group": 0} if scene.startswith("as_root") and not os.geteuid() else {}
        return stage.run([stage.fixture(fixture), scene], TUNABLES, timeout=280, **user)


class Linked(unittest.TestCase):
    def check(self, played: Future[subprocess.CompletedProcess[str]]) -> None:
        done = played.result()
        if done.returncode == 77:
            self.skipTest(done.stderr)
        print(done.stdout, end="", flush=True)
        self.assertEqual((done.returncode, done.stderr), (0, ""), done.stderr)


if __name__ == "__main__":
    names = subprocess.check_output([harness.BINARY_DIR / "fixtures/hazard_linked"], text=True)
    plays = [("hazard_failures", "once"), ("hazard_failures", "onwards")]
    with ThreadPoolExecutor(6) as pool:
        for program, name in [*plays, *(("hazard_linked", name) for name in names.split())]:
            future = pool.submit(play, program, name)
            setattr(Linked, f"test_{program}_{name}", lambda self, f=future: self.check(f))
        unittest.main(verbosity=2)
