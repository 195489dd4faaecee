"""What the defaults cost a service, beside release 0.1.0, and how exact they are."""

import json
import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

from figures import Results, spread
from lab import Lab, Process, Word, cpu_ns, finish, interleave, output_of, own_threads

ENGINES = {"auto": "perf events", "timer": "timer"}

# A sampler may spend savings at first. These take so long to run out.
SETTLING_S = 6


def start_service(lab: Lab, run: Sequence[Word], kind: str, threads: int) -> Process:
    host = lab.start([*run, lab.loads / "service", kind, threads])
    if not host.stdout or not host.stdout.readline():
        raise RuntimeError(f"the service did not start: {output_of(host)}")
    return host


def compare(lab: Lab, results: Results, load: str, crowd: tuple[str, int], limit: float) -> None:
    """Both releases run at the same time, so that they meet the same load on the machine."""
    for engine, source in ENGINES.items():
        hosts = [
            start_service(lab, [command, "run", "--engine", engine, "-o", name, "--"], *crowd)
            for name, command in (("new", lab.stackwatch), ("old", lab.baseline()))
        ]
        time.sleep(SETTLING_S)
        tasks = [list(own_threads(host.pid)) for host in hosts]
        shares: list[list[float]] = [[], []]
        for _ in range((lab.repeats + 1) // 2):
            start, used = time.monotonic_ns(), [cpu_ns(own) for own in tasks]
            time.sleep(2)
            for values, own, before in zip(shares, tasks, used):
                values.append(100 * (cpu_ns(own) - before) / (time.monotonic_ns() - start))
        lab.clean()
        results.ratio(f"our CPU, {load}, {source}", shares[0], "%", ("0.1.0", shares[1]), limit)


def asleep(lab: Lab, results: Results) -> None:
    """our CPU time in a process that only sleeps"""
    compare(lab, results, "a process that only sleeps", ("idle", 0), 0.4)


def pool(lab: Lab, results: Results) -> None:
    """our CPU time beside a working thread pool"""
    for workers in 8, 64:
        compare(lab, results, f"a pool of {workers} workers", ("pool", workers), 0.4)


def crowds(lab: Lab, results: Results) -> None:
    """our CPU time beside thousands of blocked threads"""
    compare(lab, results, "10,000 idle threads", ("idle", 10_000), 0.2)
    compare(lab, results, "10,000 threads on one mutex", ("mutex", 10_000), 0.1)
    compare(lab, results, "a lock chain of 2,000", ("chain", 2000), 0.02)


def shell_loop(lab: Lab, results: Results) -> None:
    """a shell loop of /bin/true"""
    loop: list[Word] = ["sh", "-c", "for i in $(seq 300); do /bin/true; done"]
    for engine, source in ENGINES.items():
        runs: dict[str, list[Word]] = {
            "alone": [],
            "new": lab.under_run("--engine", engine),
            "old": [lab.baseline(), "run", "--engine", engine, "--"],
        }
        contenders = {
            name: partial(lab.run, [lab.loads / "spawn", 1, *run, *loop])
            for name, run in runs.items()
        }
        ms = {
            name: [run["wall_ns"] / 300e6 for run in values]
            for name, values in interleave(contenders, lab.repeats).items()
        }
        old = median(ms["old"]) / median(ms["alone"])
        alone = (f"0.1.0: {old:.2f} ×; alone", ms["alone"])
        results.ratio(f"a turn of a shell loop of `/bin/true`, {source}", ms["new"], "ms", alone, 2)


def share_of(function: str, lab: Lab, file: Word, *options: Word) -> tuple[int, int]:
    """The samples below `function`, and all of them."""
    folded = output_of(lab.start([lab.stackwatch, "report", "--format", "folded", *options, file]))
    counts = [(f";{function};" in line, int(line.split()[-1])) for line in folded.splitlines()]
    return sum(count for inside, count in counts if inside), sum(count for _, count in counts)


def wait_share(lab: Lab, results: Results) -> None:
    """a wait's share of the time of 64 busy workers"""
    hosts = {
        engine: start_service(lab, lab.under_run("--engine", engine, "-o", engine), "mixed", 64)
        for engine in ENGINES
    }
    time.sleep(30)
    for engine, host in hosts.items():
        true = finish(host)["lesser_wait_percent"]
        inside, total = share_of("lesser_wait", lab, engine)
        read = 100 * inside / (total * 64 / 65)  # the main thread is no worker
        results.target(
            f"a wait's share of the time of 64 busy workers over 30 s, {ENGINES[engine]}",
            f"{read:.1f}%",
            f"by the clock: {true:.1f}%",
            "30 ± 3%",
            abs(read - 30) <= 3,
        )


def stall_share(lab: Lab, log: Path) -> float:
    """The part of the stall, in ms, that the log does not give to the wait that it ended in."""
    report = json.loads(output_of(lab.start([lab.stackwatch, "report", "--format", "json", log])))
    fault = report["faults"][0]
    share = re.search(r"(\d+)% waiting for semaphore .* second_wait", fault["verdict"])
    return float(fault["noticed_after_ns"] / 1e6 * (1 - int(share[1]) / 100 if share else 1))


def stall_shares(lab: Lab, results: Results) -> None:
    """the logs of stalls beside 64 busy workers"""
    for engine, source in ENGINES.items():
        count = 3 * lab.repeats
        lab.run([lab.loads / "stalls", count, engine])
        shares = [stall_share(lab, log) for log in lab.scratch.glob("hang-*.log")]
        lab.clean()
        right = sum(abs(share - 30) <= 12 for share in shares)
        results.target(
            f"stalls with a deadline of 100 ms beside 64 busy workers, {source}",
            f"{right} of {count} logged with their stack and share",
            f"a first wait of 30 ms reads {spread(shares, 'ms')}",
            "all, to 12 ms",
            right == count,
        )
