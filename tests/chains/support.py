"""What the tests of chains and of `inspect` share."""

import subprocess
from pathlib import Path
from typing import Any

import harness
from monitor.faults import Case, Log

NAMESPACES = ["unshare", "-Urpf", "--mount-proc", "--kill-child"]
NO_PERF = harness.BINARY_DIR / "fixtures" / "command_no_perf"


def without_perf(c: Case) -> list[str | Path]:
    """What to put before a command to deny it perf events."""
    return [c.stage.fixture(NO_PERF.name), "deny"]


def start_ready(c: Case, command: harness.Command) -> subprocess.Popen[str]:
    child = c.start(command)
    assert child.stdout and child.stdout.readline() == "ready\n", child.communicate()
    return child


def inspect(c: Case, pid: int, *options: str, perf: bool = True) -> Log:
    lead = [] if perf else without_perf(c)
    done = c.run([*lead, c.stage.command, "inspect", str(pid), "-o", "inspection", *options])
    assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), done
    return Log(c.dir / "inspection")


def chain_of(log: Log) -> list[dict[str, Any]]:
    return [log.fault["threads"][at] for at in log.fault["chain"]]


def need_namespaces(c: Case) -> None:
    if c.run([*NAMESPACES, "true"]).returncode:
        harness.skip("this user may not make namespaces")


def need_ptrace() -> None:
    """For programs that have not named a ptracer."""
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()):
        harness.skip("Yama keeps this user from reading its other processes")


def children_of(pid: int) -> list[int]:
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
