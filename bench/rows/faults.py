"""What the watchdog costs, and how soon it writes."""

from functools import partial
from random import randrange
from statistics import median

from figures import Results, spread
from lab import Lab, interleave


def heartbeat(lab: Lab, results: Results) -> None:
    """a heartbeat and a scope beside clock_gettime"""
    runs = [lab.run([lab.loads / "heartbeat"]) for _ in range(lab.repeats)]
    clock = ("vDSO `clock_gettime`", [run["clock_ns"] for run in runs])
    results.ratio("heartbeat", [run["beat_ns"] for run in runs], "ns", clock, 1)
    results.ratio("a scope's begin and end", [run["scope_ns"] for run in runs], "ns", clock, 1)


def lateness_ms(lab: Lab, threads: int, kind: str) -> float:
    """The work's length varies, so that the deadlock falls anywhere between two polls."""
    return lab.run([lab.loads / "deadlock", threads, randrange(200, 450), kind])["late_ns"] / 1e6


def deadlock_latency(lab: Lab, results: Results) -> None:
    """the time from a deadline to the log on disk"""
    for threads in 2, 3:
        kinds = ("watched", "unwatched")
        runs = interleave({k: partial(lateness_ms, lab, threads, k) for k in kinds}, lab.repeats)
        results.target(
            f"deadline to log on disk, deadlock of {threads} threads",
            spread(runs["watched"], "ms"),
            f"found with no watch: {spread(runs['unwatched'], 'ms')}",
            "≤ 100 ms",
            all(median(times) <= 100 for times in runs.values()),
        )
