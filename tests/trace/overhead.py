"""How much tracing slows a getppid loop: stackwatch beside perf record and strace, interleaved.

Usage, as root: overhead.py BUILD_DIR [ROUNDS]
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

CALLS = 200_000


def contenders(build: Path, out: str) -> dict[str, list[str]]:
    ours = [str(build / "bin" / "stackwatch"), "syscalls", "-o", out]
    # perf needs tracefs mounted, so it gets a mount namespace of its own.
    mounted = 'mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"'
    perf = ["perf", "record", "-qNB", "--no-bpf-event", "-e", "raw_syscalls:*", "-o", out, "--"]
    return {
        "untraced": [],
        "stackwatch syscalls": [*ours, "--"],
        "stackwatch syscalls --slowest 0": [*ours, "--slowest", "0", "--"],
        "perf record -e raw_syscalls:*": ["unshare", "-m", "sh", "-c", mounted, "sh", *perf],
        "strace -f -c": ["strace", "-f", "-c", "-o", out],
    }


def main() -> None:
    build = Path(sys.argv[1])
    times: dict[str, list[list[float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(int(sys.argv[2]) if sys.argv[2:] else 9):
            for name, prefix in contenders(build, f"{folder}/out").items():
                calls = CALLS // 25 if name.startswith("strace") else CALLS
                loop = [str(build / "fixtures" / "trace_workload"), "timed", str(calls)]
                result = subprocess.run(prefix + loop, capture_output=True, text=True, check=True)
                times.setdefault(name, []).append([float(n) for n in result.stdout.split()])
    base = statistics.median(wall for wall, _ in times["untraced"])
    print(f"{'ns a call':32}{'median':>9}{'least':>9}{'most':>9}{'slowdown':>10}{'own CPU':>9}")
    for name, runs in times.items():
        walls, cpus = zip(*runs)
        median = statistics.median(walls)
        print(
            f"{name:32}{median:9.0f}{min(walls):9.0f}{max(walls):9.0f}"
            f"{median / base:9.1f}x{statistics.median(cpus):9.0f}"
        )


if __name__ == "__main__":
    main()
