"""Runs workloads without privilege, in a scratch folder, and reads what they cost."""

import os
import re
import resource
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

NOBODY = 65534
TIMEOUT_S = 120
Word = str | int | float | Path
Values = dict[str, float]
Process = subprocess.Popen[str]
T = TypeVar("T")


class Lab:
    def __init__(
        self, build: Path, folder: Path, repeats: int, install_baseline: Callable[[], Path]
    ) -> None:
        """Copies the programs, since uid 65534 may have no way into the build folder."""
        self.install_baseline = install_baseline
        self.repeats = repeats
        self.is_root = os.geteuid() == 0
        self.uid = NOBODY if self.is_root else os.geteuid()
        self.cpus = sorted(os.sched_getaffinity(0))
        self.loads = folder / "bench"
        self.scratch = folder / "scratch"
        self.stackwatch = folder / "bin/stackwatch"
        self.started: list[Process] = []
        for part in [build / "bin", build / "bench", *build.glob("lib*/")]:
            ignore = shutil.ignore_patterns("*.a")
            shutil.copytree(part, folder / part.name, symlinks=True, ignore=ignore)
        shutil.copy(Path(__file__).parent / "loads/python_job.py", self.loads)
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o755)
        self.clean()

    def baseline(self) -> Path:
        """The command of release 0.1.0."""
        prefix = self.scratch.parent / "baseline"
        if not prefix.exists():
            shutil.copytree(self.install_baseline(), prefix, symlinks=True)
            for path in [prefix, *prefix.rglob("*")]:
                path.chmod(0o755)
        return prefix / "bin/stackwatch"

    def clean(self) -> None:
        """Ends what a row has left running, and deletes its files."""
        for process in self.started:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.communicate()
        self.started.clear()
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        os.chown(self.scratch, self.uid, -1)

    def start(
        self,
        command: Sequence[Word],
        env: Mapping[str, str] | None = None,
        cpu: int | None = None,
        privileged: bool = False,
    ) -> Process:
        drop = self.is_root and not privileged
        pin = [] if cpu is None else ["taskset", "-c", str(self.cpus[cpu % len(self.cpus)])]
        process = subprocess.Popen(
            pin + [str(word) for word in command],
            cwd=self.scratch,
            env={"PATH": os.environ["PATH"], "HOME": str(self.scratch), **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            user=NOBODY if drop else None,
            group=NOBODY if drop else None,
            extra_groups=[] if drop else None,
        )
        self.started.append(process)
        return process

    def run(
        self,
        command: Sequence[Word],
        env: Mapping[str, str] | None = None,
        privileged: bool = False,
    ) -> Values:
        return finish(self.start(command, env, privileged=privileged))

    def under_run(self, *options: Word) -> list[Word]:
        return [self.stackwatch, "run", *options, "--"]

    def python_job(self, seconds: float) -> list[Word]:
        return ["/usr/bin/python3", self.loads / "python_job.py", seconds]


def output_of(process: Process) -> str:
    out, errors = process.communicate(timeout=TIMEOUT_S)
    if process.returncode:
        raise RuntimeError(f"status {process.returncode}: {errors.strip()[-200:]}")
    return out


def finish(process: Process) -> Values:
    """A workload's results, and as `tree_ns` the CPU time of the process and its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    out = output_of(process)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    pairs = re.findall(r"^(\w+) ([-+.e\d]+)$", out, re.MULTILINE)
    return {name: float(value) for name, value in pairs} | {"tree_ns": seconds * 1e9}


def interleave(contenders: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Runs each once a round, and starts each round one further on."""
    names = list(contenders)
    runs: dict[str, list[T]] = {name: [] for name in names}
    for turn in range(rounds):
        for place in range(len(names)):
            name = names[(turn + place) % len(names)]
            runs[name].append(contenders[name]())
    return runs


def own_threads(pid: int) -> Iterator[Path]:
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            if (task / "comm").read_text().startswith("sw-"):
                yield task


def cpu_ns(tasks: Sequence[Path]) -> int:
    if not tasks:
        raise RuntimeError("stackwatch is not running in the host")
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def resident_kib(pid: int) -> int:
    """Perf rings count in full: they are always resident, but some kernels leave them out."""
    mappings = re.findall(
        r"^[0-9a-f]+-[0-9a-f]+ (.*)\nSize: +(\d+) kB\n(?:.*\n)*?Rss: +(\d+) kB",
        Path(f"/proc/{pid}/smaps").read_text(),
        re.MULTILINE,
    )
    return sum(int(size if "[perf_event]" in name else rss) for name, size, rss in mappings)
