"""Programs of each release, built against its headers, run on today's library."""

import io
import re
import shutil
import signal
import subprocess
import tarfile
import unittest

from harness import SOURCE_DIR, Stage

RELEASES = {"0.1.0": "3fab47e"}


def layouts(include):
    """Every field of the public structs, as (struct, offset, declaration)."""
    source = "".join(f'#include "{header}"\n' for header in sorted(include.glob("stackwatch/*.h")))
    dump = ["clang", "-xc", "-", "-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete"]
    text = subprocess.run([*dump, f"-I{include}"], input=source, text=True, capture_output=True,
                          check=True).stdout
    records = re.findall(r"\| struct ((?:sw_|Pmu|Symbol|Stack)\w*)\n((?:.*\|   .*\n)+)", text)
    return {(name, *field) for name, fields in records
            for field in re.findall(r"(\S+) \|   (.*)", fields)}


class Released(unittest.TestCase):
    def each_release(self):
        for version, commit in RELEASES.items():
            folders = ["include", "examples", "tests/project"]
            archive = shutil.which("git") and subprocess.run(
                ["git", "-C", SOURCE_DIR, "archive", commit, *folders], capture_output=True)
            if not archive or archive.returncode:
                self.skipTest(f"needs commit {commit} in the git history")
            stage = self.enterContext(Stage())
            tarfile.open(fileobj=io.BytesIO(archive.stdout)).extractall(stage.root / version)
            yield stage, stage.root / version

    def play(self, stage, release, source, *arguments):
        program = stage.root / "program"
        flags = ["-O2", "-pthread", "-D_GNU_SOURCE", f"-I{release}/include", f"-L{stage.libraries}"]
        subprocess.run(["cc", *flags, release / source, "-o", program, "-lstackwatch"], check=True)
        program.chmod(0o755)
        return stage.run([program, *arguments])

    def test_no_field_has_moved(self):
        for _, release in self.each_release():
            released = layouts(release / "include")
            self.assertGreater(len(released), 80)
            self.assertEqual(released - layouts(SOURCE_DIR / "include"), set())

    def test_its_programs_run_unchanged(self):
        for stage, release in self.each_release():
            self.assertEqual(self.play(stage, release, "tests/project/consumer.c").stdout,
                             "the stack is whole\n")
            done = self.play(stage, release, "tests/project/faulty.c", stage.work)
            self.assertEqual(done.returncode, -signal.SIGSEGV, done.stderr)
            self.assertEqual(sorted(log.name[:4] for log in stage.work.glob("*.log")), ["cras", "hang"])
            for example in ["hang", "one_shot", "own_watchdog"]:
                done = self.play(stage, release, f"examples/{example}.c")
                self.assertEqual(done.returncode, 0, done.stderr)


if __name__ == "__main__":
    unittest.main()
