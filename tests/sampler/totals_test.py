"""Each thread's samples add up to wall time, with whole stacks, whatever the host allows."""

import json
import os
import signal
import time
import unittest

import harness
from recording import Case, total

BUSY = ["spin", "getrandom"]
BLOCKED = ["mutex", "condvar", "read", "poll", "epoll_wait", "nanosleep"]


class Totals(Case):
    fixtures = ("sampler_waits", "sampler_confine")

    def waits(self, *arguments: str) -> harness.Command:
        return [self.stage.fixture("sampler_waits"), *arguments]

    def check(self, command: harness.Command, seccomp: str | None = None) -> None:
        confine = [self.stage.fixture("sampler_confine"), seccomp] if seccomp else []
        measured = json.loads(self.succeed([*confine, *command]).splitlines()[1])
        self.assertEqual(measured["disturbed"], 0, "a call returned early")
        stacks = self.stacks()
        totals = {name: total(s for s in stacks if s.thread == name) for name in BUSY + BLOCKED}
        print(f"{self.id()}: {measured['wall_ns'] / 1e9:.3f} s, {totals}")
        for name, count in totals.items():
            own = [s for s in stacks if s.thread == name]
            # A second was asked for; on a busy machine it ends late.
            self.assertGreaterEqual(count, 85, own)
            self.assertLessEqual(count, 1.15 * measured["wall_ns"] / 1e7, own)
            self.assertEqual([s for s in own if s.is_truncated], [])
            in_place = total(s for s in own if f"in_{name}" in s.frames)
            self.assertGreaterEqual(in_place, 85 if name in BLOCKED else 1, own)
        if seccomp:
            self.assertRegex(self.report(), r"seccomp\s+filter")

    def test_one_shot(self) -> None:
        self.check(self.waits("sample", "out"))

    def test_one_shot_where_perf_is_denied(self) -> None:
        self.check(self.waits("sample", "out"), "deny")

    def test_one_shot_where_perf_kills(self) -> None:
        self.check(self.waits("sample", "out"), "kill")

    def test_run_where_perf_is_denied(self) -> None:
        self.check(self.recorded(self.waits("live", "1000")), "deny")

    def test_run_where_perf_kills(self) -> None:
        self.check(self.recorded(self.waits("live", "1000")), "kill")

    def test_sigkill_takes_at_most_the_last_second(self) -> None:
        child, pid = self.start(self.recorded(self.waits("live", "60000")))
        begun = time.monotonic()
        time.sleep(1.95)
        lived = time.monotonic() - begun
        os.kill(pid, signal.SIGKILL)
        child.wait()
        stacks = self.stacks()
        kept = {name: total(s for s in stacks if s.thread == name) / 100 for name in BUSY + BLOCKED}
        print(f"{self.id()}: lacks {lived - min(kept.values()):.2f} s")
        self.assertGreaterEqual(min(kept.values()), lived - 1, kept)

    def test_a_stop_is_not_taken_for_work_or_waiting(self) -> None:
        child, pid = self.start(self.recorded(self.waits("live", "1500")))
        time.sleep(0.3)
        os.kill(pid, signal.SIGSTOP)
        time.sleep(0.8)
        os.kill(pid, signal.SIGCONT)
        child.wait()
        stopped = [s for s in self.stacks() if s.is_mark and "stopped" in s.frames[0]]
        for name in BUSY + BLOCKED:
            self.assertGreaterEqual(total(s for s in stopped if s.thread == name), 30, stopped)


if __name__ == "__main__":
    unittest.main()
