"""What the defaults leave undone to stay cheap, and what they get right all the same."""

import os
import re
import signal
import sqlite3
import subprocess
import time
import unittest
from contextlib import closing
from pathlib import Path

from recording import Case, parse_folded, total


class Budget(Case):
    fixtures = ("sampler_pool", "sampler_shares")

    def look_rate(self) -> float:
        rate = re.search(r"Looks: +([\d.]+) a second", self.report())
        assert rate
        return float(rate[1])

    def test_a_pool_keeps_its_shares_and_totals(self) -> None:
        command = [self.stage.fixture("sampler_pool"), "64", "2500"]
        measured = float(self.succeed(self.recorded(command)))
        served = [s for s in self.stacks() if "serve" in s.frames]
        share = total(s for s in served if "lesser_wait" in s.frames) / total(served)
        print(f"{self.id()}: {share:.1%} of {total(served)}, measured {measured:.1%}")
        self.assertGreater(total(served), 0.7 * 64 * 250)
        self.assertAlmostEqual(share, measured, delta=0.12)
        sparse = self.look_rate()
        self.succeed(self.recorded([*command[:2], "600"], "--cpu-budget", "500"))
        self.assertGreater(self.look_rate(), 2 * sparse)

    def test_a_process_asleep_writes_nothing_until_it_wakes(self) -> None:
        script = "echo $$; read line; while :; do :; done"
        child, pid = self.start(self.recorded(["sh", "-c", script]), stdin=subprocess.PIPE)
        capture = self.stage.work / "out"
        times = [0]
        while len(times) < 12 or len(set(times[-12:])) > 1:  # as long as three chunks take
            self.assertLess(len(times), 200, "the capture keeps changing")
            time.sleep(0.1)
            times.append(capture.stat().st_mtime_ns)
        assert child.stdin
        child.stdin.close()
        for _ in range(200):
            if total(self.stacks("cpu")) >= 5:
                break
            time.sleep(0.1)
        os.kill(pid, signal.SIGKILL)
        child.wait()
        self.assertGreaterEqual(total(self.stacks("cpu")), 5)
        self.assertGreaterEqual(total(self.stacks("blocked")), 200)

    def test_a_child_that_starts_late_is_sampled(self) -> None:
        self.succeed(self.recorded(["sh", "-c", '"$0" user 300; :', self.stage.fixture("sampler_shares")]))
        (capture,) = self.stage.work.glob("out.*")
        folded = self.succeed([self.stage.command, "report", "--format", "folded", capture])
        self.assertGreater(total(s for s in parse_folded(folded) if "part" in s.frames), 0)

    def test_a_child_that_crashes_at_once_is_logged(self) -> None:
        self.succeed(self.recorded(["sh", "-c", "sh -c 'kill -SEGV $$'; :"]))
        self.assertEqual(len(list(self.stage.work.glob("crash-*.log"))), 1)

    def test_a_sample_has_the_cpu_that_it_ran_on(self) -> None:
        cpu = max(os.sched_getaffinity(0))
        pinned = ["taskset", "-c", str(cpu)]
        for engine in "auto", "timer":
            with self.subTest(engine):
                command = [self.stage.fixture("sampler_shares"), "user", "200"]
                self.succeed([*pinned, *self.recorded(command, "--engine", engine)])
                self.report("--format", "sqlite", "--state", "cpu", "-o", f"{engine}.db")
                with closing(sqlite3.connect(Path(self.stage.work, f"{engine}.db"))) as db:
                    cpus = [row[0] for row in db.execute("SELECT cpu_id FROM perf_sample")]
                self.assertLessEqual(set(cpus), {cpu, -1})  # -1 for time that no sample covers
                self.assertGreater(cpus.count(cpu), len(cpus) / 2)


if __name__ == "__main__":
    unittest.main()
