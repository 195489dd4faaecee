"""Captures under `stackwatch run`: their bound, and what other runs and a full disk do to them."""

import os
import subprocess
import unittest

import harness
from captures import Process, Stage, finish, tell, wait_until

DEFAULT = "stackwatch.capture"
PREVIOUS = "stackwatch.previous.capture"
FAST = ("--freq", "10000")


class Runs(unittest.TestCase):
    def setUp(self) -> None:
        self.stage = Stage()
        self.addCleanup(self.stage.close)
        self.work = self.stage.work

    def started(self, *options: str, phase: int = 0) -> Process:
        load = self.stage.record(*options, arguments=(str(phase), "10"))
        tell(load, "")
        return load

    def run_shell(self, script: str, *options: str) -> subprocess.CompletedProcess[str]:
        return self.stage.run([self.stage.command, "run", *options, "sh", "-c", script])

    def phases(self, *files: str) -> list[str]:
        stacks = self.stage.report(*files).stdout
        return [phase for phase in ("first", "second", "third") if f"{phase}_phase" in stacks]

    def kill(self, load: Process, capture: str = DEFAULT) -> None:
        self.stage.wait_for(capture, "_phase")
        load.kill()
        load.wait()

    def test_the_newest_history_stays_within_the_bound_across_an_exec(self) -> None:
        load = self.started(*FAST, "--max-capture", "8K")
        self.stage.wait_for(DEFAULT, "first_phase")
        tell(load, "x")

        def first_has_gone() -> bool:
            self.assertLessEqual((self.work / DEFAULT).stat().st_size, 8 << 10)
            return self.phases(DEFAULT) == ["second"]

        wait_until(first_has_gone, "the first phase has gone")
        finish(load)
        self.assertEqual((self.stage.files(), first_has_gone()), ([DEFAULT], True))
        self.assertRegex(self.stage.report(DEFAULT).stderr, r"\A.*oldest history has gone.*\n\Z")

    def test_only_the_default_file_is_bounded_unasked(self) -> None:
        show = "echo $STACKWATCH_MAX_CAPTURE"
        self.assertEqual(self.run_shell(show).stdout, "256M\n")
        self.assertEqual(self.run_shell(show, "-o", "named").stdout, "\n")
        self.assertEqual(self.run_shell(show, "--max-capture=none").stdout, "none\n")
        nested = f"{self.stage.command} run -o named sh -c '{show}'"
        self.assertEqual(self.run_shell(nested).stdout, "\n")
        for wrong in ["", "0", "1K", "-5M", "1.5G", "64MB", "M", "9" * 30]:
            done = self.run_shell(show, f"--max-capture={wrong}")
            self.assertEqual((done.returncode, done.stdout), (2, ""), wrong)

    def test_the_oldest_files_of_children_go(self) -> None:
        load = self.started("--freq", "1000", "--max-capture", "16K")
        made = []
        while len(made) < 10:
            child = self.work / f"{DEFAULT}.{tell(load, 'f')}"
            made += [child.name] * child.exists()
        kept = self.stage.files()[1:]
        self.assertEqual(kept, sorted(made[-len(kept) :]))
        self.assertIn(len(kept), range(2, 6))
        finish(load)
        report = self.stage.report(*self.stage.files(), form="text")
        self.assertIn("files of child processes were removed", report.stdout)

    def test_a_killed_run_is_kept_until_the_next_is_killed(self) -> None:
        load = self.started("--freq", "1000")
        wait_until(lambda: tell(load, "f") and len(self.stage.files()) > 1, "a child has a file")
        child = self.stage.files()[1].removeprefix(DEFAULT)
        self.kill(load)
        self.assertIn(f"kept as {PREVIOUS}", finish(self.started(phase=1)))
        self.assertEqual(finish(self.started(phase=1)), "")
        self.assertEqual(self.stage.files(), [DEFAULT, PREVIOUS, PREVIOUS + child])
        self.assertEqual(self.phases(PREVIOUS), ["first"])
        self.assertIn("killed", self.stage.report(PREVIOUS).stderr)
        self.kill(self.started(phase=2))
        finish(self.started())
        self.assertEqual(
            (self.stage.files(), self.phases(PREVIOUS)), ([DEFAULT, PREVIOUS], ["third"])
        )

    def test_the_variables_alone_keep_and_share_nothing_either(self) -> None:
        env = {
            "LD_PRELOAD": str(self.stage.libraries / "libstackwatch-preload.so"),
            "STACKWATCH_OUTPUT": str(self.work / "out"),
        }
        self.kill(self.stage.start([self.stage.load, "0", "10"], env, stdin=subprocess.PIPE), "out")
        load = self.stage.start([self.stage.load, "1", "10"], env, stdin=subprocess.PIPE)
        tell(load, "")
        other = self.stage.run(["printenv", "STACKWATCH_OUTPUT"], env)
        self.assertEqual(other.stdout, f"{self.work}/parallel-2.out\n")
        self.assertIn("recorded in parallel-2.out", other.stderr)
        self.assertIn("kept as previous.out", finish(load))
        self.assertEqual(self.phases("previous.out"), ["first"])

    def test_runs_started_together_get_a_file_each(self) -> None:
        loads = [self.stage.record(arguments=(str(phase), "10")) for phase in range(3)]
        names = [DEFAULT, "stackwatch.parallel-2.capture", "stackwatch.parallel-3.capture"]
        for name in names:
            self.stage.wait_for(name, "_phase")
        said = "".join(map(finish, loads))
        self.assertEqual((self.stage.files(), said.count("another run is writing")), (names, 2))
        self.assertEqual(sorted(map(self.phases, names)), [["first"], ["second"], ["third"]])
        self.assertEqual(self.stage.report(*names).stderr, "")

    def test_files_of_earlier_children_go_and_others_stay(self) -> None:
        self.run_shell("sleep .2; true")
        stale = self.stage.files()[1]
        for source, copy in [(DEFAULT, f"{DEFAULT}.1"), (stale, f"{DEFAULT}.2")]:
            self.stage.run(["cp", source, copy], check=True)
        self.stage.run(["mkfifo", f"{DEFAULT}.3"], check=True)
        self.assertEqual(self.run_shell("true").stderr, "")
        self.assertEqual(self.stage.files(), [DEFAULT, *(f"{DEFAULT}.{n}" for n in (1, 2, 3))])

    def test_the_file_of_a_child_that_lives_on_stays(self) -> None:
        script = f"exec 3<&0; {self.stage.load} 0 10 <&3 & echo $! >&2"
        shell = self.stage.start(
            [self.stage.command, "run", "sh", "-c", script], stdin=subprocess.PIPE
        )
        assert shell.stderr
        child = f"{DEFAULT}.{shell.stderr.readline().strip()}"
        shell.wait()
        self.stage.wait_for(child, "first_phase")
        self.assertIn(f"{child} stays", self.run_shell("true").stderr)
        finish(shell)
        self.assertEqual((self.phases(child), self.stage.report(child).stderr), (["first"], ""))

    def test_it_goes_on_after_a_truncation(self) -> None:
        load = self.started("-o", "out")
        self.stage.wait_for("out", "first_phase")
        os.truncate(self.work / "out", 0)
        tell(load, "n")
        self.stage.wait_for("out", "second_phase")
        finish(load)
        self.assertRegex(self.stage.report("out").stderr, r"\A.*file was truncated.*\n\Z")

    def start_on_a_full_disk(self) -> tuple[Process, str]:
        disk = self.stage.small_disk("1m")
        load = self.started(*FAST, "-o", f"{disk}/out")
        self.stage.wait_for(disk / "out", "first_phase")
        self.filler = self.stage.fill(disk)
        self.stage.wait_for(disk / "out", "no space left on device")
        tell(load, "n")
        return load, f"{disk}/out"

    def test_it_goes_on_after_a_full_disk(self) -> None:
        load, capture = self.start_on_a_full_disk()
        self.stage.run(["rm", self.filler], check=True)
        self.stage.wait_for(capture, "second_phase")
        finish(load)
        self.assertRegex(self.stage.report(capture).stderr, r"\A.*could not be written.*\n\Z")
        summary = self.stage.summary(capture)
        counted = summary["samples"] + summary["lost"]["not_written"] + summary["lost"]["log_full"]
        self.assertAlmostEqual(counted, summary["duration_ns"] / 100_000, delta=1000)

    def test_a_disk_that_stays_full_is_not_called_a_kill(self) -> None:
        load, capture = self.start_on_a_full_disk()
        finish(load)
        self.assertRegex(self.stage.report(capture).stderr, r"\A.*from then on are missing\n\Z")
        self.assertGreater(self.stage.summary(capture)["lost"]["not_written"], 0)

    def test_no_room_for_a_byte_does_not_stop_the_program(self) -> None:
        script = f"ulimit -f 0; exec {self.stage.command} run echo ran"
        self.assertEqual(self.stage.run(["sh", "-c", script]).stdout, "ran\n")


if __name__ == "__main__":
    tests = unittest.defaultTestLoader.loadTestsFromTestCase(Runs)
    result = unittest.TextTestRunner().run(harness.ParallelSuite(tests, 4))
    raise SystemExit(not result.wasSuccessful())
