"""soak.py SECONDS: records at 10 kHz within 1 MiB, while the disk fills twice and the file is
truncated once. The capture must keep to its bound, open at the end, and say what it lacks."""

import os
import sys
import time
from contextlib import closing
from pathlib import Path

from captures import Stage, finish, tell, wait_until

BOUND = 1 << 20
FULL = "no space left on device"


def watch(capture: Path, seconds: float) -> int:
    """Returns the largest size seen."""
    largest = 0
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        files = [path for path in capture.parent.iterdir() if path.name != "filler"]
        largest = max(largest, sum(path.stat().st_size for path in files))
        assert largest <= BOUND, f"the capture takes {largest} bytes"
        time.sleep(0.05)
    return largest


def main(seconds: float) -> None:
    with closing(Stage()) as stage:
        capture = stage.small_disk("4m") / "soak.capture"
        load = stage.record("--freq", "10000", "--max-capture", "1M", "-o", capture)
        tell(load, "")
        largest = watch(capture, 0.4 * seconds)
        tell(load, "n")
        # A file that has reached its bound needs no more room, so the disk fills after this.
        os.truncate(capture, 0)
        for outages, full_seconds in enumerate((0, seconds / 10), 1):
            watch(capture, 1)
            filler = stage.fill(capture.parent)
            wait_until(lambda: stage.report(capture).stderr.count(FULL) == outages, "a write fails")
            watch(capture, full_seconds)
            stage.run(["rm", filler], check=True)
        largest = max(largest, watch(capture, 0.5 * seconds))
        tell(load, "n")
        watch(capture, 1)
        finish(load)
        done, summary = stage.report(capture), stage.summary(capture)
        print(done.stderr, end="")
        print(f"at most {largest} of {BOUND} bytes; {summary['samples']} samples are kept")
        assert "third_phase" in done.stdout and "first_phase" not in done.stdout
        assert done.stderr.count(FULL) == 2
        assert "was truncated" in done.stderr and "oldest history has gone" in done.stderr
        assert len(done.stderr.splitlines()) == 4
        print("passed")


if __name__ == "__main__":
    main(float(sys.argv[1]))
