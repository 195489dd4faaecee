"""`stackwatch inspect`, on processes that were not started with us."""

import os
import platform
import sys
from pathlib import Path

import harness
from monitor.faults import Case, case, expect, main, until
from support import (
    NAMESPACES,
    NO_PERF,
    chain_of,
    children_of,
    inspect,
    need_namespaces,
    need_ptrace,
    start_ready,
)

MAKEFILE = "all:\n\t@echo a > a; mkfifo in.fifo; sh -c 'cat a in.fifo | sort > out'\n"
NAMED_THREAD = """
import pathlib, signal, sys, threading, time
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
thread = threading.Thread(target=time.sleep, args=[600])
thread.start()
pathlib.Path(f"/proc/self/task/{thread.native_id}/comm").write_text(sys.argv[1])
print("ready", flush=True)
"""


def start(c: Case, scene: str) -> int:
    return start_ready(c, [c.fixture("inspected"), scene]).pid


@case(True, False)
def make_leads_to_the_fifo(c: Case, perf: bool) -> None:
    need_ptrace()
    (c.dir / "Makefile").write_text(MAKEFILE)
    pid = c.start(["make"], env={"MAKEFLAGS": ""}).pid
    logs = (inspect(c, pid, "--for", "100", perf=perf) for _ in iter(int, 1))
    log = until("the FIFO", lambda: (log := next(logs)).verdict.count("in.fifo") and log)
    chain = chain_of(log)
    assert (chain[0]["name"], chain[-1]["name"]) == ("make", "cat"), log.verdict
    assert chain[-1]["wait"]["resource"] == str(c.dir / "in.fifo")


@case(True, False)
def a_running_holder_has_its_stack(c: Case, perf: bool) -> None:
    pid = start(c, "locked")
    logs = (inspect(c, pid, "--for", "300", perf=perf) for _ in iter(int, 1))
    until("it", lambda: "table_lock" in (log := next(logs)).verdict and "compute" in log.verdict)


@case(True, False)
def waiting_for_a_cpu_is_told_from_running(c: Case, perf: bool) -> None:
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0))), c.fixture("inspected"), "busy"]
    pids = [start_ready(c, pinned).pid for _ in range(4)]
    log = inspect(c, pids[0], "--for", "600", perf=perf)
    folded = c.stackwatch("report", "-f", "folded", "--state", "runnable", log.path)
    assert 2 * sum(int(line.split()[-1]) for line in folded.splitlines()) > log.report["samples"]


@case(("mixed", True), ("mixed", False), ("signals", False))
def no_call_is_interrupted(c: Case, scene: str, perf: bool) -> None:
    if not perf and platform.machine() != "x86_64":
        harness.skip("a call that a stop has interrupted cannot be restarted here")
    child = start_ready(c, [c.fixture("inspected"), scene])
    inspect(c, child.pid, "--for", "1500", perf=perf)
    assert child.poll() is None, child.returncode
    expect(r"^TracerPid:\t0", Path(f"/proc/{child.pid}/status").read_text())


@case()
def the_log_goes_to_stdout_and_opens_in_report(c: Case) -> None:
    (c.dir / "out").write_text(c.stackwatch("inspect", str(start(c, "idle")), "--for", "100"))
    log = c.whole(c.dir / "out")
    assert log.fault["kind"] == "dump" and "await_events" in log.functions()
    assert log.report["samples"] > 0


@case(("sw-collector", False), ("sw-billing", True))
def our_threads_are_left_out_even_without_their_mark(c: Case, name: str, is_shown: bool) -> None:
    child = start_ready(c, [sys.executable, "-c", NAMED_THREAD, name])
    threads = inspect(c, child.pid, "--for", "50").fault["threads"]
    assert (name in [thread["name"] for thread in threads]) == is_shown, threads


@case(("idle", "never woke"), ("serving", r"woke \d+ time"), ("busy", "never slept"))
def stuck_is_told_from_busy(c: Case, scene: str, words: str) -> None:
    pid = start(c, scene)
    inspect(c, pid, "--for", "200")  # by now it has settled
    log = inspect(c, pid, "--for", "500", perf=False)
    assert ("wakeups" in log.thread()) == (scene == "serving"), log.verdict
    expect(words, log.fault["verdict"])


@case()
def a_tid_chooses_the_thread(c: Case) -> None:
    pid = start(c, "locked")
    tid = max(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda number: number != pid)
    fault = inspect(c, tid, "--for", "0").fault
    assert (fault["pid"], fault["tid"]) == (pid, tid)


@case()
def a_lock_in_a_container_leads_to_its_owner(c: Case) -> None:
    need_namespaces(c)
    (pid,) = children_of(start_ready(c, [*NAMESPACES, c.fixture("inspected"), "locked"]).pid)
    until("it", lambda: chain_of(inspect(c, pid, "--for", "0"))[1:])
    assert chain_of(inspect(c, pid, "--for", "0"))[1]["name"] == "holder"


def refusal(c: Case, *arguments: str, status: int = 1) -> str:
    done = c.run([c.stage.command, *arguments])
    assert (done.returncode, done.stdout) == (status, ""), done
    return done.stderr


@case()
def without_permission_it_says_what_would_grant_it(c: Case) -> None:
    expect("not dumpable.*CAP_SYS_PTRACE", refusal(c, "inspect", str(start(c, "closed"))))
    if os.geteuid() == 0:
        expect("another user.*as that user", refusal(c, "inspect", str(os.getpid())))


@case()
def bad_input_is_named(c: Case) -> None:
    zombie = c.start(["true"]).pid
    os.waitid(os.P_PID, zombie, os.WEXITED | os.WNOWAIT)
    expect("has ended", refusal(c, "inspect", str(zombie)))
    expect("no process 2147483647", refusal(c, "inspect", "2147483647"))
    expect("one PID", refusal(c, "inspect", status=2))
    expect("--for", refusal(c, "inspect", str(zombie), "--for", "1s", status=2))


@case()
def dump_points_to_it(c: Case) -> None:
    pid = start(c, "idle")
    expect(f"stackwatch inspect {pid}", refusal(c, "dump", str(pid)))


if __name__ == "__main__":
    main("inspected", files=[NO_PERF])
