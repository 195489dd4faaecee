"""What one sample costs, part by part, and how that grows."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from figures import Results, digits, spread
from lab import Lab, Values, Word, interleave, output_of

SPIN_MS = 1200  # a whole number of capture chunks
TICK_SPIN_MS = 800  # for those that fire only at the scheduler's tick
PERF = "`perf record --call-graph dwarf` and `perf script`"
GPERFTOOLS = "gperftools, real-time mode"
GPERFTOOLS_TICKS = "gperftools, CPU-time mode"
OURS, OURS_SLOW, OURS_TIMER = "stackwatch, perf", "stackwatch, perf, 1 kHz", "stackwatch, timer"


@dataclass
class Cost:
    """A value for each run. Times are µs a sample."""

    hz: list[float]
    thread: list[float]
    others: list[float]
    total: list[float]


def by_all_gaps(run: Values, alone: Values) -> float:
    """Takes off the gaps, such as the scheduler's tick, of that round's run with no profiler."""
    usual = alone["gaps_ns"] / alone["useful_ns"] * run["useful_ns"]
    return (run["gaps_ns"] - usual) / run["samples"]


def by_tick_gaps(run: Values, alone: Values) -> float:
    """For a sample at each tick. So few add less to the sum of the gaps than it drifts by."""
    if min(run["ticks"], alone["ticks"]) < run["samples"] / 2:
        raise RuntimeError("the scheduler's ticks were not found among the gaps")
    return run["tick_gap_ns"] - alone["tick_gap_ns"]


def cost_elsewhere(runs: Sequence[Values]) -> list[float]:
    return [run["others_ns"] / run["samples"] / 1e3 for run in runs]


def cost_of(
    runs: Sequence[Values], bare: Sequence[Values], thread_ns: Callable[[Values, Values], float]
) -> Cost:
    thread = [thread_ns(run, alone) / 1e3 for run, alone in zip(runs, bare)]
    others = cost_elsewhere(runs)
    hz = [run["samples"] / run["cpu_ns"] * 1e9 for run in runs]
    return Cost(hz, thread, others, [a + b for a, b in zip(thread, others)])


def spin(
    lab: Lab,
    profiler: str,
    hz: int = 10_000,
    ms: int = SPIN_MS,
    frames: int = 32,
    threads: int = 1,
    libraries: Sequence[Path] = (),
) -> list[Word]:
    return [lab.loads / "spin", profiler, hz, ms, frames, threads, *libraries]


def under_perf(lab: Lab, ms: int) -> Values:
    record: list[Word] = ["perf", "record", "-qNB", "--no-bpf-event", "-e", "task-clock:u"]
    record += ["-c", 100_000, "--call-graph", "dwarf", "--user-callchains", "-o", "spin.data", "--"]
    run = lab.run(record + spin(lab, "none", ms=ms))
    script = lab.run([lab.loads / "spawn", 1, "perf", "script", "--no-inline", "-i", "spin.data"])
    stats = output_of(lab.start(["perf", "report", "--stats", "-i", "spin.data"]))
    (lab.scratch / "spin.data").unlink()
    count = re.search(r"SAMPLE events: +(\d+)", stats)
    run["samples"] = int(count[1]) if count else 0
    run["others_ns"] = run["tree_ns"] - run["process_ns"] + script["tree_ns"]
    return run


def perf_without_start_up(lab: Lab) -> Values:
    """Like the others, perf is charged only for what grows with the samples."""
    short, run = under_perf(lab, 20), under_perf(lab, SPIN_MS + 20)
    return {name: run[name] - short[name] for name in run}


def sample_cost(lab: Lab, results: Results) -> None:
    """the cost of a sample, and the rate delivered"""
    rate = {"CPUPROFILE_FREQUENCY": "10000"}
    contenders: dict[str, Callable[[], Values]] = {
        "bare": partial(lab.run, spin(lab, "none")),
        "the floor": partial(lab.run, spin(lab, "floor")),
        OURS: partial(lab.run, spin(lab, "perf")),
        OURS_SLOW: partial(lab.run, spin(lab, "perf", hz=1000)),
        GPERFTOOLS: partial(lab.run, spin(lab, "gperftools"), rate | {"CPUPROFILE_REALTIME": "1"}),
        PERF: partial(perf_without_start_up, lab),
    }
    at_ticks: dict[str, Callable[[], Values]] = {
        "bare": partial(lab.run, spin(lab, "none", ms=TICK_SPIN_MS)),
        OURS_TIMER: partial(lab.run, spin(lab, "timer", ms=TICK_SPIN_MS)),
        GPERFTOOLS_TICKS: partial(lab.run, spin(lab, "gperftools", ms=TICK_SPIN_MS), rate),
    }
    runs = interleave(contenders, lab.repeats)
    costs = {
        name: cost_of(group[name], group["bare"], method)
        for group, method in [(runs, by_all_gaps), (interleave(at_ticks, lab.repeats), by_tick_gaps)]
        for name in group
        if name != "bare"
    }
    ours, floor = costs[OURS], costs["the floor"]
    measure = "a sample of 32 frames, to the sampled thread"
    results.ratio(measure, ours.thread, "µs", ("the floor", floor.thread), 1.5)
    for peer, limit in ("the floor", 2), (GPERFTOOLS, 0.25), (PERF, 0.25):
        results.ratio("a sample, all CPU", ours.total, "µs", (peer, costs[peer].total), limit)
    for peer in GPERFTOOLS, GPERFTOOLS_TICKS:
        peer_cost = (peer, costs[peer].total)
        timer = costs[OURS_TIMER].total
        results.ratio("a sample, all CPU, timer source", timer, "µs", peer_cost, 0.5)
    for name, hz in (OURS_SLOW, 1000), (OURS, 10_000):
        shares = [100 * delivered / hz for delivered in costs[name].hz]
        lost, cut = (sum(run[key] for run in runs[name]) for key in ("lost", "truncated"))
        results.target(
            f"rate delivered at {hz // 1000} kHz, perf source",
            f"{spread(shares, '%')}; {lost:.0f} lost, {cut:.0f} truncated",
            "",
            "≥ 99%, none lost",
            median(shares) >= 99 and not lost,
        )
    results.detail(
        "A sample of 32 frames, 10 kHz asked",
        ["profiler", "Hz delivered", "µs to the thread", "µs elsewhere", "µs in all"],
        [
            [name, digits(median(cost.hz)), *map(spread, (cost.thread, cost.others, cost.total))]
            for name, cost in costs.items()
            if name != OURS_SLOW  # its cost to the thread is less than the noise
        ],
    )


def unwinding(lab: Lab, results: Results) -> None:
    """warm unwinding, and the table's insert"""
    runs = [lab.run([lab.loads / "unwind", 32]) for _ in range(lab.repeats)]
    ours, theirs = (
        [run[key] / run["frames"] for run in runs] for key in ("unwind_ns", "unw_backtrace_ns")
    )
    results.ratio("warm unwinding, a frame", ours, "ns", ("`unw_backtrace`", theirs), 1)
    whole = ("unwinding it", [run["unwind_ns"] for run in runs])
    inserts = [run["insert_ns"] for run in runs]
    results.ratio("table insert of a known 32-frame stack", inserts, "ns", whole, 0.5)


def growth(lab: Lab, results: Results) -> None:
    """cost at ten times the threads, depth, modules and samples"""
    libraries = [lab.scratch / f"filler{number}.so" for number in range(200)]
    for library in libraries:
        shutil.copy(lab.loads / "filler.so", library)
    usual = partial(spin, lab, "perf", hz=1000, libraries=libraries[:20])
    commands = {
        "1 busy thread, 32 frames, 20 libraries, 1 kHz, 1.2 s": usual(),
        "10 busy threads": usual(threads=10),
        "320 frames": usual(frames=320),
        "200 libraries": usual(libraries=libraries),
        "10 kHz": usual(hz=10_000),
    }
    contenders = {name: partial(lab.run, command) for name, command in commands.items()}
    runs = interleave(contenders, max(lab.repeats // 2, 1))
    runs["12 s"] = [lab.run(usual(ms=10 * SPIN_MS))]
    costs = {name: cost_elsewhere(runs[name]) for name in runs}
    base = median(next(iter(costs.values())))
    results.detail(
        "Growth: one thing at a time made ten times as large",
        ["case", "µs a sample, our threads", "beside the first", "lost or cut"],
        [
            [
                name,
                spread(cost),
                f"{median(cost) / base:.2f} ×",
                f"{sum(run['lost'] + run['truncated'] for run in runs[name]):.0f} of "
                f"{sum(run['samples'] for run in runs[name]):,.0f}",
            ]
            for name, cost in costs.items()
        ],
    )
