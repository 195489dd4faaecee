"""What whole programs pay: time, CPU, memory and disk."""

import json
import socket
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from figures import Results, digits, median_interval, spread
from lab import (
    Lab,
    Process,
    Values,
    Word,
    cpu_ns,
    finish,
    interleave,
    output_of,
    own_threads,
    resident_kib,
)

WATCHED: list[Word] = ["--hang-after", 2000]


def start_redis(
    lab: Lab, prefix: Sequence[Word], env: Mapping[str, str] | None = None, cpu: int | None = None
) -> Process:
    options = ["--port", "0", "--unixsocket", "redis.sock", "--save", "", "--loglevel", "warning"]
    server = lab.start([*prefix, "redis-server", *options], env, cpu)
    for _ in range(1000):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(lab.scratch / "redis.sock")) == 0:
                return server
        time.sleep(0.005)
    raise RuntimeError("redis-server did not start")


def stop(process: Process) -> Values:
    process.terminate()
    return finish(process)


def redis_client(*options: Word) -> list[Word]:
    return ["redis-benchmark", "-s", "redis.sock", "--csv", "-r", 10_000, *options]


def load_redis(lab: Lab, seconds: float) -> None:
    """Goes round redis-benchmark's commands."""
    tests = "set,get,incr,lpush,lpop,sadd,hset,spop,zadd,zpopmin,mset"
    client = lab.start(redis_client("-l", "-n", 20_000, "-t", tests))
    time.sleep(seconds)
    if client.poll() is not None:
        raise RuntimeError(f"redis-benchmark ended early: {output_of(client)}")
    client.kill()
    client.communicate()


def cache_hits(lab: Lab, results: Results) -> None:
    """the unwind cache's hits on python3 and redis"""
    seconds = 3 + lab.repeats
    env = {"LD_PRELOAD": str(lab.loads / "counters.so"), "BENCH_WARM_UP_S": str(seconds // 2)}
    runs = {"python3": lab.run(lab.python_job(seconds), env)}
    server = start_redis(lab, [], env)
    load_redis(lab, seconds)
    runs["redis"] = stop(server)
    for name, run in runs.items():
        results.target(
            f"warm cache hits, {name}: the second half of {seconds} s at 1 kHz",
            f"{run['warm_hits']:.2f}%",
            f"from cold: {run['hits']:.2f}%; "
            f"{run['truncated']:.0f} of {run['stacks']:,.0f} stacks truncated",
            "≥ 99%",
            run["warm_hits"] >= 99,
        )


def judge_slowdown(
    results: Results, measure: str, unit: str, ours: Sequence[Values], bare: Sequence[Values]
) -> None:
    """Compares the runs in pairs, by their `time`."""
    slowdowns = [100 * (a["time"] / b["time"] - 1) for a, b in zip(ours, bare)]
    low, high = median_interval(slowdowns)
    results.target(
        measure,
        f"{median(slowdowns):+.2f}% (95% interval {low:+.2f} to {high:+.2f}, {len(ours)} pairs); "
        f"our threads: {spread([run['own_percent'] for run in ours], '%')} of a core",
        f"alone: {spread([run['time'] for run in bare], unit)}",
        "≤ 1%",
        True if high <= 1 else False if low > 1 else None,
    )


def redis_burst(lab: Lab, watched: bool) -> Values:
    """Pipelined, so that the server is the bottleneck. Our threads share its CPU."""
    server = start_redis(lab, lab.under_run(*WATCHED) if watched else [], cpu=0)
    output_of(lab.start(redis_client("-P", 32, "-n", 100_000, "-t", "set"), cpu=1))
    own = list(own_threads(server.pid))
    start, used = time.monotonic_ns(), cpu_ns(own) if watched else 0
    requests = 400_000
    output_of(lab.start(redis_client("-P", 32, "-n", requests, "-t", "set"), cpu=1))
    elapsed, used = time.monotonic_ns() - start, cpu_ns(own) - used if watched else 0
    stop(server)
    return {"time": elapsed / requests, "own_percent": 100 * used / elapsed}


def redis_settled(lab: Lab) -> list[float]:
    """Our threads' share of a core in each second, once the first stacks and names are known."""
    server = start_redis(lab, lab.under_run(*WATCHED), cpu=0)
    client = lab.start(redis_client("-P", 32, "-l", "-t", "set"), cpu=1)
    time.sleep(10)
    own, shares = list(own_threads(server.pid)), []
    for _ in range(lab.repeats):
        start, used = time.monotonic_ns(), cpu_ns(own)
        time.sleep(1)
        shares.append(100 * (cpu_ns(own) - used) / (time.monotonic_ns() - start))
    client.kill()
    client.communicate()
    stop(server)
    return shares


def redis_throughput(lab: Lab, results: Results) -> None:
    """redis with defaults and the watchdog"""
    contenders = {name: partial(redis_burst, lab, name == "ours") for name in ("bare", "ours")}
    runs = interleave(contenders, 6 * lab.repeats)
    measure = "redis, time a request, defaults and watchdog"
    judge_slowdown(results, measure, "ns", runs["ours"], runs["bare"])
    shares = redis_settled(lab)
    measure = "our CPU under the same load after 10 s, of a core"
    results.target(measure, spread(shares, "%"), "", "≤ 1%", median(shares) <= 1)


def compress(lab: Lab, watched: bool, cpu: int) -> Values:
    """Our threads' CPU time is read until the process ends, since it goes with them."""
    prefix = lab.under_run("--hang-after", 60_000) if watched else []
    xz = lab.start([lab.loads / "spawn", 1, *prefix, "xz", "-6", "-T1", "-c", "input"], cpu=cpu)
    start, share = time.monotonic_ns(), 0.0
    while watched and xz.poll() is None:
        time.sleep(0.25)
        try:
            child = int(Path(f"/proc/{xz.pid}/task/{xz.pid}/children").read_text())
            share = cpu_ns(list(own_threads(child))) / (time.monotonic_ns() - start)
        except (OSError, ValueError, RuntimeError):
            break
    return {"time": finish(xz)["wall_ns"] / 1e9, "own_percent": 100 * share}


def xz_time(lab: Lab, results: Results) -> None:
    """xz with defaults and the watchdog"""
    (lab.scratch / "input").write_bytes(Path("/usr/bin/python3").read_bytes()[: 5 << 20])
    ours, bare = [], []
    # Side by side, so that both meet the same weather; they swap CPUs each round.
    with ThreadPoolExecutor(2) as pool:
        for turn in range(2 * lab.repeats):
            pair = [pool.submit(compress, lab, not side, (turn + side) % 2) for side in (0, 1)]
            ours.append(pair[0].result())
            bare.append(pair[1].result())
    judge_slowdown(results, "xz, time from start to exit, defaults and watchdog", "s", ours, bare)


def start_threads(lab: Lab, count: int, work_us: int, watched: bool) -> Process:
    prefix = lab.under_run("-o", f"{count}-{work_us}.capture") if watched else []
    return lab.start([*prefix, lab.loads / "threads", count, work_us])


def idle_cpu(lab: Lab, results: Results) -> None:
    """our CPU time beside idle threads"""
    shares: dict[int, list[float]] = {10: [], 100: [], 1000: []}
    hosts = {count: start_threads(lab, count, 0, True) for count in shares}
    time.sleep(4)
    own = {count: list(own_threads(host.pid)) for count, host in hosts.items()}
    for _ in range(lab.repeats):
        start, used = time.monotonic_ns(), {count: cpu_ns(own[count]) for count in own}
        time.sleep(3)
        for count, values in shares.items():
            values.append(100 * (cpu_ns(own[count]) - used[count]) / (time.monotonic_ns() - start))
    results.at_most("our CPU, 10 idle threads, of a core", shares[10], "%", 0.3)
    beside = f"with 100: {spread(shares[100], '%')}"
    results.at_most("our CPU, 1,000 idle threads, of a core", shares[1000], "%", 1, beside)


def footprint(lab: Lab, results: Results) -> None:
    """resident memory, and the size of a capture, over one minute"""
    seconds = 60 if lab.repeats >= 7 else 5 * lab.repeats
    hosts = {
        (count, work_us): [start_threads(lab, count, work_us, watched) for watched in (True, False)]
        for count, work_us in [(10, 0), (10, 500), (1000, 0)]
    }
    server = start_redis(lab, lab.under_run("--freq", 1000, "-o", "redis.capture"))
    load_redis(lab, seconds)
    stop(server)
    extra = {case: resident_kib(a.pid) - resident_kib(b.pid) for case, (a, b) in hosts.items()}
    for kind, work_us in ("idle", 0), ("working", 500):
        measure = f"extra resident memory after {seconds} s, 10 {kind} threads, rings included"
        results.at_most(measure, [extra[10, work_us] / 1024], "MiB", 4)
    further = (extra[1000, 0] - extra[10, 0]) / 990
    results.at_most("extra resident memory for each further idle thread", [further], "KiB", 16)

    report = [lab.stackwatch, "report", "--format", "json", "redis.capture"]
    summary = json.loads(output_of(lab.start(report)))
    size = (lab.scratch / "redis.capture").stat().st_size
    results.at_most(
        f"capture of redis, {seconds} s at 1 kHz, for each sample on a CPU",
        [size / summary["states"]["cpu"]],
        "bytes",
        10,
        f"blocked threads' samples counted too: {digits(size / summary['samples'])} bytes",
    )


def startup(lab: Lab, results: Results) -> None:
    """what `run` adds to /bin/true"""
    spawn: list[Word] = [lab.loads / "spawn", 31]
    commands = {"bare": [*spawn, "/bin/true"], "ours": [*spawn, *lab.under_run(), "/bin/true"]}
    runs = interleave({k: partial(lab.run, v) for k, v in commands.items()}, lab.repeats)
    ours, bare = ([run["wall_ns"] / 1e6 for run in runs[name]] for name in ("ours", "bare"))
    added = [a - b for a, b in zip(ours, bare)]
    beside = f"`/bin/true` alone: {spread(bare, 'ms')}"
    results.at_most("start-up and exit added by `run`", added, "ms", 5, beside)
