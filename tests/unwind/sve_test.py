"""Samples a program with SVE frames, with each engine and each interpreter."""

import os
import re
import subprocess
import unittest
from pathlib import Path

import harness

CALLERS = {
    "compute": ["main", "holds_vector", "saves_vectors"],
    "doze": ["main", "holds_vector", "saves_vectors"],
    "vector_leaf": ["main", "holds_vector"],
}


class Sve(unittest.TestCase):
    def check(self, engine: str, env: dict[str, str]) -> None:
        result = subprocess.run(
            [harness.BINARY_DIR / "fixtures/unwind_sve", engine],
            env={**os.environ, **env},
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode == 77:
            self.skipTest(result.stdout)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        stacks = [re.split("[; ]", line) for line in result.stdout.splitlines()]
        for function, callers in CALLERS.items():
            above = [stack[: stack.index(function)] for stack in stacks if function in stack]
            self.assertTrue(above, f"no {function} in:\n{result.stdout}")
            for frames in above:
                self.assertIn("_start", frames, result.stdout)
                self.assertEqual(frames[-len(callers) :], callers, result.stdout)

    def check_engines(self, env: dict[str, str]) -> None:
        for engine in ("perf", "timer"):
            with self.subTest(engine=engine):
                self.check(engine, env)

    def test_with_the_installed_libunwind(self) -> None:
        self.check_engines({})

    def test_with_another_libunwind(self) -> None:
        if "OTHER_LIBUNWIND" not in os.environ:
            self.skipTest("OTHER_LIBUNWIND is not set")
        self.check_engines({"LD_LIBRARY_PATH": os.environ["OTHER_LIBUNWIND"]})

    def test_with_the_built_in_interpreter(self) -> None:
        """A program that has libunwind itself is not unwound with it."""
        self.check_engines({"LD_PRELOAD": "libunwind-aarch64.so.8"})


if __name__ == "__main__":
    if "sve" not in Path("/proc/cpuinfo").read_text().split():
        harness.skip("this CPU has no SVE")
    unittest.main()
