"""What counts as a hang and what does not, and which thread a dump is about."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
import unittest

from monitor.faults import Case, Log, case, expect, main, until, with_engines


@case(("nested-poll", "stuck_in_poll"), ("nested-client", "stuck_on_a_client"),
      ("nested-select", "stuck_in_select"), ("nested-epoll", "stuck_in_epoll"),
      *((scene, "stuck")
        for scene in ("modal", "second-loop", "next-loop", "stray", "sleep-first", "raw-call",
                      "deep-binding")))
def loop(c: Case, scene: str, function: str) -> None:
    c.start(c.watched(c.fixture("loops"), scene, options="--hang-after 300"))
    log = c.only_log()
    assert function in log.functions(), log.verdict


@case()
def python_call_with_a_timeout_in_a_handler(c: Case) -> None:
    script = """
import asyncio, socket
async def handler():
    await asyncio.sleep(0.7)
    ours, theirs = socket.socketpair()
    ours.settimeout(600)
    ours.recv(1)
asyncio.run(handler())
"""
    c.start(c.watched(sys.executable, "-c", script, options="--hang-after 500"))
    assert "poll" in c.only_log().thread()["wait"]["syscall"]


def workers(c: Case, scene: str, options: str = "") -> subprocess.Popen[str]:
    """With options that start with "linked", the program has its own monitor."""
    if options.startswith("linked"):
        child = c.start([c.fixture("workers_linked"), scene, *options.split()[1:]])
    else:
        child = c.start(c.watched(c.fixture("workers"), scene, options=options))
    assert child.stdout.readline() == "ready\n"
    return child


def last_holder(log: Log) -> str:
    thread = log.thread()
    while thread["wait"]["kind"] == "mutex":
        thread = log.thread(thread["wait"]["holders"][0]["tid"])
    return thread["name"]


def await_follow_ups(c: Case, count: int) -> None:
    """By then, every waiter has been overdue for a while."""
    until("follow-ups", lambda: sum("it goes on" in p.read_text() for p in c.paths()) >= count)


@case(*with_engines("one-cause"), ("auto", "main-too"), ("linked opt-in", "one-cause"))
def all_behind_one_holder_share_a_log(c: Case, engine: str, scene: str) -> None:
    workers(c, scene, engine if "linked" in engine else f"--hang-after 300 --engine {engine}")
    await_follow_ups(c, 1)
    log = c.only_log()
    assert log.fault["kind"] == "hang" and last_holder(log) == "replica"
    assert "sync_replica" in log.functions("replica")


@case()
def each_holder_has_its_log(c: Case) -> None:
    workers(c, "two-causes", "--hang-after 300")
    await_follow_ups(c, 2)
    assert sorted(last_holder(Log(path)) for path in c.paths()) == ["archive", "replica"]


@case()
def writer_behind_readers(c: Case) -> None:
    workers(c, "behind-readers", "--hang-after 300")
    assert "write_table" in c.only_log().functions()


@case(("healthy", "--hang-after 400"), ("one-cause", "linked"), ("one-cause", ""))
def no_hang(c: Case, scene: str, options: str) -> None:
    workers(c, scene, options)
    time.sleep(1.5)
    c.no_log()


@case(("one-cause", ("worker", "filler")), ("busy-worker", ("cruncher",)), ("full-pipe", ("logger",)),
      ("healthy", ("monitor_workers",)))
def dump_is_about(c: Case, scene: str, names: tuple[str, ...]) -> None:
    child = workers(c, scene)
    time.sleep(0.5)  # a shorter wait is taken for a passing one
    log = Log(c.dir / c.stackwatch("dump", str(child.pid)).strip())
    assert log.thread()["name"] in names, log.verdict


def terminate(c: Case, scene: str, options: str = "--dump-on TERM,SIGQUIT") -> subprocess.Popen[str]:
    child = workers(c, scene, options)
    time.sleep(0.2)
    child.terminate()
    return child


@case(("main-is-stuck", -signal.SIGTERM), ("raises-again", -signal.SIGTERM), ("handles", 7),
      ("sigwait", 7))
def signal_gets_a_dump_and_takes_its_course(c: Case, scene: str, status: int) -> None:
    child = terminate(c, scene)
    assert child.wait(60) == status
    log = c.only_log()
    assert log.fault["kind"] == "dump" and last_holder(log) == "replica"
    assert "query" in log.functions() and "swi_dump_now" not in log.functions()
    expect("dump on SIGTERM: .*sync_replica", child.stderr.read())


@case("--dump-on TERM", "linked opt-in")
def signal_that_ends_a_wait(c: Case, options: str) -> None:
    assert terminate(c, "in-poll", options).wait(60) == -signal.SIGTERM
    log = c.only_log()
    assert "poll" in log.thread()["wait"]["syscall"] and "await_reply" in log.functions()
    assert log.thread()["wait"]["resource"].startswith("pipe:")


@case()
def signal_that_stays_pending(c: Case) -> None:
    child = terminate(c, "signalfd")
    assert last_holder(c.only_log()) == "replica" and child.poll() is None


@case()
def ignored_signal(c: Case) -> None:
    child = terminate(c, "ignores")
    child.send_signal(signal.SIGQUIT)
    assert child.wait(60) == -signal.SIGQUIT
    assert c.only_log().verdict.startswith("dump on SIGQUIT")


@case()
def report_opens_with_what_a_killed_process_was_stuck_in(c: Case) -> None:
    child = c.start([c.stage.command, "run", "-o", "capture", c.fixture("workers"), "one-cause"])
    stuck = r"\AProcess .*\n.*\n  for (at least )?[\d.]+ s: \w+ .*mutex, called from query"
    until("a second of it", lambda: re.search(stuck, c.run([c.stage.command, "report", "capture"]).stdout))
    child.kill()
    child.wait()
    opening = c.stackwatch("report", "capture").partition("\n\n")[0]
    expect(stuck, opening)
    expect(rf"^Process {child.pid} .* was killed(.*\n)+.* replica .* in read\(\), called from sync_replica", opening)
    c.stackwatch("run", "-o", "whole", "sleep", "0.2")
    assert "killed" not in c.stackwatch("report", "whole")


@case("KILL", "TERM,", "15", "")
def bad_signal_is_refused(c: Case, names: str) -> None:
    done = c.run([c.stage.command, "run", "--dump-on", names, "true"])
    assert done.returncode == 2 and f"not '{names}'" in done.stderr, done


def stopped_time(log: Log) -> int:
    return log.report["states"]["stopped"]


@case(*with_engines(("slow-fork", 10), ("real-time", 100)))
def stall_that_holds_up_the_monitor(c: Case, engine: str, scene: str, deadline: int) -> None:
    command = c.watched(c.fixture("workers"), scene, options=f"--hang-after {deadline} --engine {engine}")
    if scene == "real-time":
        command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *command]
    done = c.run(command, **({"user": 0} if scene == "real-time" and not os.geteuid() else {}))
    if done.returncode == 77:
        raise unittest.SkipTest(f"{scene} needs Linux 5.14, or the right to run in real time")
    logs = [Log(path) for path in c.paths()]
    assert logs and not any(map(stopped_time, logs))
    for log in logs:
        assert ("logged_late_ns" in log.fault) == ("logged late" in log.verdict), log.verdict


@case()
def long_chain_of_locks_has_one_log_and_no_stop(c: Case) -> None:
    workers(c, "long-chain", "--hang-after 300")
    await_follow_ups(c, 1)
    log = c.only_log()
    assert last_holder(log) == "replica" and not stopped_time(log)


@case("+1d", "+0 x10")
def shifted_clock_is_no_stop(c: Case, shift: str) -> None:
    if not shutil.which("faketime"):
        raise unittest.SkipTest("faketime is not installed")
    c.start(["faketime", "-f", shift, *c.watched(c.fixture("loops"), "modal", options="--hang-after 300")])
    log = c.only_log()
    assert "stuck" in log.functions() and not stopped_time(log)
    assert 0.3e9 <= log.fault["duration_ns"] < 60e9


main("loops", "workers", "workers_linked", at_once=10)
