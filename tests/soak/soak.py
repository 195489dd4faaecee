"""soak.py SECONDS: runs soak_load and fails if what the process holds keeps growing."""

import os
import select
import subprocess
import sys
from pathlib import Path

import harness

PLUGINS = ("libapi_early.so", "libapi_later.so")
ROUNDS = 20

# How far the least of the last quarter may lie above the most of the second. The first is warm-up.
# The main thread, the only one left at rest, may have a ring or a timer.
SLACK = {"resident KiB": 256, "mapped KiB": 256, "mappings": 2, "fds": 0, "timers": 1, "threads": 0}


def holdings(pid: int) -> dict[str, int]:
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    tasks = list((process / "task").iterdir())
    return {
        "resident KiB": int(status["RssAnon"].split()[0]),
        "mapped KiB": int(status["VmSize"].split()[0]),
        "mappings": len((process / "maps").read_text().splitlines()),
        # By thread, because the library's threads have tables of their own.
        "fds": sum(len(os.listdir(task / "fd")) for task in tasks),
        "timers": (process / "timers").read_text().count("ClockID:"),
        "threads": len(tasks),
    }


def growth(rounds: list[dict[str, int]]) -> list[str]:
    """Names each figure that has grown."""
    quarter = len(rounds) // 4
    found = []
    for name, slack in SLACK.items():
        early = max(figures[name] for figures in rounds[quarter : 2 * quarter])
        late = min(figures[name] for figures in rounds[-quarter:])
        if late > early + slack:
            found.append(f"{name} grew from {early} to {late}")
    return found


def work(load: subprocess.Popen[str], seconds: float) -> str:
    assert load.stdin and load.stdout
    print(round(seconds * 1000), file=load.stdin, flush=True)
    if not select.select([load.stdout], [], [], seconds + 120)[0]:
        sys.exit("FAILED: the program hangs")
    return load.stdout.readline().strip() or sys.exit(f"FAILED: it ended with {load.wait()}")


def main(seconds: float) -> None:
    with harness.Stage("soak_load", *PLUGINS) as stage:
        command = [stage.fixture(name) for name in ("soak_load", *PLUGINS)]
        # glibc's own caches would fill at their own pace.
        env = {"GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.pthread.stack_cache_size=0"}
        load = stage.start(command, env, stdin=subprocess.PIPE, stderr=None)
        rounds = []
        print(*(f"{name:>13}" for name in SLACK))
        for _ in range(ROUNDS):
            done = work(load, seconds / ROUNDS)
            rounds.append(holdings(load.pid))
            print(*(f"{figure:13}" for figure in rounds[-1].values()), flush=True)
            for child_capture in stage.work.glob("capture.*"):
                child_capture.unlink()
        load.communicate(timeout=60)
        print(done, f"capture-bytes={(stage.work / 'capture').stat().st_size}")
        failures = growth(rounds)
        failures += [f"{count}" for count in done.split() if count.endswith("=0")]
        failures += [f"it wrote {log.name}" for log in stage.work.glob("*.log")]
        failures += [f"it ended with {load.returncode}"] if load.returncode else []
        if failures:
            sys.exit("FAILED: " + "; ".join(failures))
        print("Flat.")


if __name__ == "__main__":
    main(float(sys.argv[1]))
