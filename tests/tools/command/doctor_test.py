"""stackwatch doctor finds what the host really allows."""

import resource
import unittest

import staged


class Doctor(staged.Case):
    fixtures = ("command_no_perf",)

    def test_a_filter_against_perf_events_leaves_timers(self) -> None:
        for action, cause in [("deny", "Operation not permitted"), ("kill", "filter kills")]:
            wrapper = self.stage.fixture("command_no_perf")
            done = self.stage.run([wrapper, action, self.stage.command, "doctor"])
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertRegex(done.stdout, rf"no +perf events  .*{cause}.*\n +To get them")
            self.assertRegex(done.stdout, "yes +CPU timers")
            self.assertRegex(done.stdout, "yes +blocked threads")
            self.assertIn("running threads: CPU timers\n", done.stdout)

    def test_a_low_limit_and_a_missing_library(self) -> None:
        self.assertRegex(self.stackwatch("doctor").stdout, "yes +preload library")
        (self.stage.libraries / "libstackwatch-preload.so").unlink()
        done = self.stackwatch(
            "doctor", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))
        )
        self.assertRegex(done.stdout, "no +locked memory +64 KiB\n.*ulimit -l")
        self.assertRegex(done.stdout, "no +preload library")
        self.assert_refused(1, "libstackwatch-preload.so", "run", "true")


if __name__ == "__main__":
    unittest.main()
