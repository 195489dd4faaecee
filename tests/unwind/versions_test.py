"""Runs with other versions of libunwind than the one whose headers the build had.

Usage: versions_test.py PYTHON, the interpreter for other test scripts.
OTHER_LIBUNWIND names a folder with a real one; the arm64 guest sets it.
"""

import os
import platform
import signal
import subprocess
import sys
import unittest
from pathlib import Path

import harness

FIXTURES = harness.BINARY_DIR / "fixtures"
NAME = f"libunwind-{platform.machine()}.so.8"
INSTALLED = [*Path("/usr").glob(f"lib*/{NAME}"), *Path("/usr/lib").glob(f"*-linux-*/{NAME}")]
PYTHON = sys.argv.pop(1)
OTHER = os.environ.get("OTHER_LIBUNWIND")


def run(command: harness.Command, env: dict[str, str]) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        command, env={**os.environ, **env}, capture_output=True, text=True, check=False
    )


def changed(change: str) -> dict[str, str]:
    return {
        "LD_LIBRARY_PATH": str(FIXTURES / "changed_libunwind"),
        "REAL_LIBUNWIND": str(INSTALLED[0]),
        "CHANGE": change,
    }


class Versions(unittest.TestCase):
    def check(self, env: dict[str, str], verdict: str, variant: str = "gcc_O2") -> None:
        result = run([FIXTURES / "unwind_load_libunwind"], env)
        self.assertEqual((result.returncode, result.stdout), (0, f"loaded\n{verdict}\n"))
        self.check_scenes(env, variant)

    def check_scenes(self, env: dict[str, str], variant: str) -> None:
        result = run([PYTHON, "-B", Path(__file__).with_name("scenes_test.py"), variant], env)
        if result.returncode == 77:
            self.skipTest(result.stdout)
        self.assertEqual(result.returncode, 0, result.stderr)

    def other(self) -> dict[str, str]:
        if not OTHER:
            self.skipTest("OTHER_LIBUNWIND is not set")
        self.assertNotEqual((Path(OTHER) / NAME).read_bytes(), INSTALLED[0].read_bytes())
        return {"LD_LIBRARY_PATH": OTHER}

    def check_loading_under_a_filter(self, env: dict[str, str]) -> None:
        result = run([FIXTURES / "unwind_load_libunwind", "filtered"], env)
        if result.stdout == "no seccomp\n":
            self.skipTest("this kernel has no seccomp filters")
        # The use that follows dies, which shows that the filter works.
        self.assertEqual((result.returncode, result.stdout), (-signal.SIGSYS, "loaded\n"))

    def test_loading_alone_makes_none_of_its_system_calls(self) -> None:
        self.check_loading_under_a_filter({})

    def test_structs_that_have_grown(self) -> None:
        self.check(changed(""), "trusted")

    def test_a_search_table_with_the_older_layout(self) -> None:
        headers = Path("/usr/include").glob("**/libunwind-dynamic.h")
        if any("load_offset" not in header.read_text() for header in headers):
            self.skipTest("the installed libunwind has the older layout itself")
        self.check(changed("table"), "trusted")

    def test_a_version_that_needs_accessors_which_we_lack(self) -> None:
        self.check(changed("guesses"), "distrusted")

    def test_a_version_that_gives_wrong_answers(self) -> None:
        self.check(changed("wrong"), "distrusted")

    def test_another_release(self) -> None:
        self.check(self.other(), "trusted")
        self.check_loading_under_a_filter(self.other())
        if platform.machine() == "aarch64":
            self.check_scenes(self.other(), "gcc_signed")
            self.check_scenes(self.other(), "gcc_sve")


if __name__ == "__main__":
    if not INSTALLED:
        harness.skip(f"{NAME} is not installed")
    unittest.main()
