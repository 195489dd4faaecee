"""Sampling with too many threads, and with too many stacks."""

import json
import os
import resource
import select
import subprocess
import unittest
from pathlib import Path

from recording import Case, parse_folded, total


def tighten() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10))


def descriptors_held(pid: int) -> int:
    """In the program's table and in those of our threads, less the program's own three."""
    tasks = sorted(Path(f"/proc/{pid}/task").iterdir(), key=lambda task: abs(int(task.name) - pid))
    ours = [t for t in tasks if (t / "comm").read_text() in ("sw-collector\n", "sw-reporter\n")]
    assert len(ours) == 2
    return sum(len(os.listdir(task / "fd")) for task in [tasks[0], *ours]) - 3


class Limits(Case):
    fixtures = ("sampler_crowd", "sampler_churn")

    def test_a_thousand_threads(self) -> None:
        command = self.recorded([self.stage.fixture("sampler_crowd")])
        child, pid = self.start(command, stdin=subprocess.PIPE, preexec_fn=tighten)
        held = [descriptors_held(pid)]
        while not select.select([child.stdout], [], [], 0.25)[0]:
            held.append(descriptors_held(pid))
        held.append(descriptors_held(pid))
        child.communicate()
        self.assertEqual(child.returncode, 0)
        seen = {s.thread for s in self.stacks() if "member" in s.frames}
        print(f"{self.id()}: {len(seen)} threads with stacks, {max(held)} descriptors")
        self.assertEqual({f"member-{i}" for i in range(1000)} - seen, set())
        self.assertLessEqual(max(held), 128)

    def test_ten_times_more_stacks_than_the_table_holds(self) -> None:
        self.need_perf()
        first, folded = self.succeed([self.stage.fixture("sampler_churn")]).split("\n", 1)
        facts = json.loads(first)
        print(f"{self.id()}: {facts}")
        self.assertGreaterEqual(min(facts["stacks"], facts["taken"]), 10 * facts["capacity"])
        self.assertGreater(facts["table_full"], 0)
        self.assertLessEqual(facts["grown_kib"], 64)

        stacks = parse_folded(folded)
        self.assertAlmostEqual(total(stacks), facts["window_periods"], delta=4)
        # A sample in the loader's lazy binding, whose frame is very large, may be cut.
        own = [s for s in stacks if not s.frames[-1].startswith("ld-")]
        self.assertEqual([s for s in own if s.is_truncated or "table" in s.frames[0]], [])
        spelled = ["".join({"zero": "0", "one": "1"}.get(f, "") for f in s.frames) for s in stacks]
        numbers = {int(bits, 2) for bits in spelled if len(bits) == facts["bits"]}
        expected = set(range(facts["stacks"] - facts["window"], facts["stacks"]))
        self.assertLessEqual(numbers, expected)
        self.assertGreaterEqual(len(numbers), 0.75 * len(expected), sorted(numbers))


if __name__ == "__main__":
    unittest.main()
