"""Runs each fuzz target on its seeds, which it must accept, and on inputs that once broke it."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
import seeds

FOUND = Path(__file__).parent / "found"


class Replay(unittest.TestCase):
    def replay(self, target: str, files: list[Path]) -> str:
        command = [harness.BINARY_DIR / "fixtures" / "fuzz_replay", target, *files]
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=60)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(len(done.stdout.splitlines()), len(files))
        return done.stdout

    def test_seeds_are_accepted(self) -> None:
        with tempfile.TemporaryDirectory() as out:
            seeds.write_all(harness.BINARY_DIR, Path(out))
            for folder in Path(out).iterdir():
                with self.subTest(folder.name):
                    self.assertNotIn("refused", self.replay(folder.name, sorted(folder.iterdir())))

    def test_what_was_found_stays_mended(self) -> None:
        for folder in FOUND.iterdir():
            with self.subTest(folder.name):
                self.replay(folder.name, sorted(folder.iterdir()))


if __name__ == "__main__":
    unittest.main()
