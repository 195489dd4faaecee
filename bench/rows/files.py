"""Tracing system calls, and reading perf.data."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

from figures import Results, digits, spread
from lab import Lab, Values, Word, interleave

PERF_RECORD: list[Word] = ["perf", "record", "-qNB", "--no-bpf-event"]


def syscall_tracing(lab: Lab, results: Results) -> None:
    """the slowdown of a getppid loop; needs root"""
    if not lab.is_root:
        raise PermissionError("tracepoints need root")
    # perf needs tracefs mounted, so it gets a mount namespace of its own.
    mount = 'mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"'
    perf = [*PERF_RECORD, "-e", "raw_syscalls:*", "-o", "trace.data", "--"]
    loop = lab.loads / "getppid"
    commands: dict[str, Sequence[Word]] = {
        "bare": [loop, 500_000],
        "ours": [lab.stackwatch, "syscalls", "-o", "trace.txt", "--", loop, 500_000],
        "perf": ["unshare", "-m", "sh", "-c", mount, "sh", *perf, loop, 500_000],
        "strace": ["strace", "-f", "-c", "-o", "strace.txt", loop, 10_000],
    }
    contenders = {k: partial(lab.run, v, privileged=True) for k, v in commands.items()}
    runs = interleave(contenders, lab.repeats)
    times = {name: [run["call_ns"] for run in runs[name]] for name in runs}
    measure = f"a traced `getppid` ({digits(median(times['bare']))} ns untraced), as root"
    peer = ("`perf record -e raw_syscalls:*`", times["perf"])
    results.ratio(measure, times["ours"], "ns", peer, 1)
    strace = ("`strace -f -c`", times["strace"])
    results.ratio("a traced `getppid`, as root", times["ours"], "ns", strace, 0.1)


def record_python(lab: Lab, megabytes: int) -> Path:
    """A sample takes 8.4 kB, so 5 kHz fills 42 MB a second."""
    path = lab.scratch / f"{megabytes}.data"
    options: list[Word] = ["-e", "task-clock:u", "-c", 200_000, "--call-graph", "dwarf"]
    options += ["--user-callchains", "-m", 1024]
    lab.run([*PERF_RECORD, *options, "-o", path, "--", *lab.python_job(megabytes / 40)])
    return path


def time_command(lab: Lab, *command: Word) -> Values:
    return lab.run([lab.loads / "spawn", 1, *command])


def report_speed(lab: Lab, results: Results) -> None:
    """`report` on a DWARF perf.data of 200 MB"""
    path = record_python(lab, 200)
    contenders = {
        "ours": partial(time_command, lab, lab.stackwatch, "report", path),
        "perf": partial(time_command, lab, "perf", "script", "--no-inline", "-i", path),
    }
    runs = interleave(contenders, (lab.repeats + 1) // 2)
    ours, perf = ([run["wall_ns"] / 1e9 for run in runs[name]] for name in contenders)
    measure = f"`report` on a DWARF perf.data of python3, {path.stat().st_size / 1e6:.0f} MB"
    results.ratio(measure, ours, "s", ("`perf script --no-inline`", perf), 0.1)


def report_memory(lab: Lab, results: Results) -> None:
    """optional: the peak memory of `report` on 100 MB and 1 GB"""
    rows = []
    for megabytes in 100, 1000:
        path = record_python(lab, megabytes)
        runs = [time_command(lab, lab.stackwatch, "report", path) for _ in range(3)]
        peaks, times = [r["peak_kib"] / 1024 for r in runs], [r["wall_ns"] / 1e9 for r in runs]
        rows.append([f"{path.stat().st_size / 1e6:,.0f} MB", spread(peaks), spread(times)])
        path.unlink()
    results.detail("`report` on a DWARF perf.data", ["file", "peak MiB", "seconds"], rows)
