"""How soon a log that follows a wait through other processes is there."""

import shutil
import time
from functools import partial

from figures import Results, spread
from lab import Lab, Word, interleave


def log_lateness_ms(lab: Lab) -> float:
    return lab.run([lab.loads / "chain", "watched"])["late_ns"] / 1e6


def chain_latency(lab: Lab, results: Results) -> None:
    """the time from a deadline to the log of a chain, among 100 other processes"""
    times = [log_lateness_ms(lab) for _ in range(lab.repeats)]
    measure = "deadline to log on disk, a chain of 3 processes among 100 with 5,000 descriptors"
    results.at_most(measure, times, "ms", 250)


def elapsed_ms(lab: Lab, command: list[Word]) -> float:
    start = time.monotonic()
    lab.run(command)
    return (time.monotonic() - start) * 1e3


def inspection(lab: Lab, results: Results) -> None:
    """a single look by `inspect` at the same chain, beside gdb's backtrace of its first process"""
    host = lab.start([lab.loads / "chain", "inspect"])
    assert host.stdout
    pid = host.stdout.readline().split()[1]
    ours = [lab.stackwatch, "inspect", pid, "-o", "log", "--for"]
    commands: dict[str, list[Word]] = {"inspect": [*ours, 0]}
    if shutil.which("gdb"):
        commands["gdb"] = ["gdb", "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt"]
    runs = interleave({n: partial(elapsed_ms, lab, c) for n, c in commands.items()}, lab.repeats)
    cpu_ms = lab.run([*ours, 1000])["tree_ns"] / 1e6
    if "held by holder" not in (lab.scratch / "log").read_text():
        raise RuntimeError("the chain was not followed")
    beside = f"with the default watch of 1 s: {cpu_ms:.0f} ms of CPU"
    if "gdb" in runs:
        beside += f"; gdb, one process: {spread(runs['gdb'], 'ms')}"
    results.at_most("`inspect --for 0` on that chain", runs["inspect"], "ms", 250, beside)
