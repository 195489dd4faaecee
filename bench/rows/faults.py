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


def lateness_ms(lab: Lab, threads: int, kind: str, crowd: tuple[str, int]) -> float:
    """The work's length varies, so that the deadlock falls anywhere between two polls."""
    work_ms = randrange(200, 450) + (1500 if crowd[1] else 0)
    return lab.run([lab.loads / "deadlock", threads, work_ms, kind, *crowd])["late_ns"] / 1e6


def deadlock_latency(lab: Lab, results: Results) -> None:
    """the time from a deadline to the log on disk"""
    for threads, crowd, beside in [
        (2, ("idle", 0), ""),
        (3, ("idle", 0), ""),
        (2, ("pool", 64), " beside 64 busy workers"),
        (2, ("idle", 1000), " beside 1,000 idle ones"),
    ]:
        contenders = {
            kind: partial(lateness_ms, lab, threads, kind, crowd)
            for kind in ("watched", "unwatched")
        }
        runs = interleave(contenders, lab.repeats)
        results.target(
            f"deadline to log on disk, deadlock of {threads} threads{beside}",
            spread(runs["watched"], "ms"),
            f"found with no watch: {spread(runs['unwatched'], 'ms')}",
            "≤ 100 ms",
            all(median(times) <= 100 for times in runs.values()),
        )
