"""Release 0.1.0, built from this repository's history, opens the logs that are written today."""

import json
import subprocess
import unittest

import harness
import shipped

COMMIT = "3fab47e"


def build_first_release():
    """It is kept in the build folder, and built without optimization to save time."""
    folder = harness.BINARY_DIR / "first-release"
    command = folder / "out/bin/stackwatch"
    if command.exists():
        return command
    git = ["sh", "-c", f'git -C "$0" archive {COMMIT}', harness.SOURCE_DIR]
    archive = subprocess.run(git, capture_output=True)
    if archive.returncode:
        harness.skip(f"the history does not reach back to {COMMIT}")
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    options = ["-DCMAKE_BUILD_TYPE=None", "-DBUILD_TESTING=OFF", "-DSTACKWATCH_PRELOAD=OFF"]
    subprocess.run(["cmake", "-S", folder, "-B", folder / "out", *options], check=True)
    subprocess.run(
        ["cmake", "--build", folder / "out", "-j2", "-t", "stackwatch_command"], check=True
    )
    return command


class FirstRelease(shipped.Case):
    def test_it_opens_new_logs_whole(self):
        old = self.stage.add(build_first_release(), "old")
        logs = [self.log_of(scene, 1, "a note") for scene in ("lock", "throw")]
        self.stackwatch("run", "-o", "capture", "sleep", "0.2")
        for path in [*logs, self.work / "capture"]:
            with self.subTest(path.name):
                done = self.stage.run([old, "report", "-f", "json", path])
                self.assertEqual((done.returncode, done.stderr), (0, ""))
                report = json.loads(done.stdout)
                self.assertEqual(report["samples"], self.json_of(path)["samples"])
                if path in logs:
                    self.assertIn(f"verdict:   {report['verdict']}\n", path.read_text())
        self.assertIn("2 logs, 2 causes", self.stage.run([old, "group", "logs"]).stdout)


if __name__ == "__main__":
    unittest.main()
