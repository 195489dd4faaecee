"""Runs a GoogleTest program as uid 65534, whose perf events see user code only."""

import os
import sys
import unittest
from pathlib import Path

import harness

if os.geteuid() != 0:
    harness.skip("the program has run without privilege already")


class Unprivileged(unittest.TestCase):
    def test_the_program_passes(self) -> None:
        with harness.Stage("libapi_early.so", "libapi_later.so") as stage:
            command = [stage.add(Path(sys.argv[1])), "--gtest_brief=1", *sys.argv[2:]]
            done = stage.run(command, env={"BINARY_DIR": str(stage.root)}, stdout=None, stderr=None)
        self.assertEqual(done.returncode, 0)


unittest.main(argv=sys.argv[:1])
