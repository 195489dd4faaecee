"""`stackwatch dump` and `group`, and logs as people save them."""

import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

import harness
from faults import Case, Log, case, expect, main

STORED = harness.SOURCE_DIR / "tests" / "monitor" / "samples" / "v1-hang.log"


def start_waiting(c: Case, watched: bool = True) -> subprocess.Popen[str]:
    program = [c.fixture("crashes"), "await"]
    child = c.start(c.watched(*program) if watched else program)
    assert child.stdout and child.stdout.readline() == "ready\n"
    return child


def refusal(c: Case, *arguments: str, status: int = 1, **options: int) -> str:
    done = c.run([c.stage.command, *arguments], **options)
    assert (done.returncode, done.stdout) == (status, ""), done
    return done.stderr


def need_root() -> None:
    if os.geteuid():
        raise unittest.SkipTest("it takes root to be a second user")


@case("own user", "root")
def dump(c: Case, who: str) -> None:
    if who == "root":
        need_root()
    child = start_waiting(c)
    user = {"user": 0, "group": 0} if who == "root" else {}
    paths = [Path(c.stackwatch("dump", str(child.pid), **user).strip()) for _ in range(2)]
    assert paths == c.paths() and child.poll() is None
    expect(rf"^dump on request: monitor_crashes \(tid {child.pid}\) is ", c.whole(paths[1]).verdict)


@case()
def dump_by_another_user(c: Case) -> None:
    need_root()
    child = start_waiting(c)
    expect("permission denied", refusal(c, "dump", str(child.pid), user=65533, group=65533))
    c.no_log()


@case()
def dump_of_a_process_without_stackwatch(c: Case) -> None:
    child = start_waiting(c, watched=False)
    expect("has no stackwatch monitor", refusal(c, "dump", str(child.pid)))
    child.terminate()
    assert child.wait() == -signal.SIGTERM
    expect("there is no process", refusal(c, "dump", str(child.pid)))
    expect("PID", refusal(c, "dump", "self", status=2))


@case()
def group_across_processes_and_builds(c: Case) -> None:
    runs = [("crashes", "store"), ("crashes", "store"), ("crashes_rebuilt", "store"),
            ("crashes", "overflow-worker"), ("crashes_rebuilt", "overflow-worker"),
            ("crashes_rebuilt", "abort")]
    for host, (program, scene) in enumerate(runs):
        c.run(c.watched(c.fixture(program), scene, options=f"--fault-dir host{host}"))
    (c.dir / "host0" / "notes.txt").write_text("no log")
    text = c.stackwatch("group", ".")
    expect(r"\A6 logs, 3 causes\n\n +3  crash: SIGSEGV null pointer dereference in store.*\n(.+\n)+"
           r"\n +2  crash: SIGSEGV stack overflow in descend.*\n(.+\n)+"
           r"\n +1  crash: SIGABRT abort in give_up", text)
    c.stackwatch("report", *c.dir.glob("*/crash-*.log"), "-o", "fleet.pb.gz")


@case()
def group_without_logs(c: Case) -> None:
    expect("no fault logs", refusal(c, "group", "."))
    expect("missing: [Nn]o such", refusal(c, "group", "missing"))


def as_saved(way: str, text: str) -> bytes:
    lines = text.splitlines()
    if way == "surrounded":
        lines = ["starting up", "-----", *lines, "restarting"]
    if way == "journal":
        lines = [f"Mar 01 10:00:00 web1 app[7]: {line}" for line in lines]
    ending = {"crlf": "\r\n", "blanks": " \t\n", "utf-16": "\r\n"}.get(way, "\n")
    return (ending.join(lines) + ending).encode(way if way.startswith("utf") else "utf-8")


@case("plain", "crlf", "surrounded", "journal", "blanks", "utf-8-sig", "utf-16")
def stored_version_1(c: Case, way: str) -> None:
    stored = Log(Path(shutil.copy(STORED, c.dir / "stored")))
    (c.dir / "saved").write_bytes(as_saved(way, stored.text))
    report = c.stackwatch("report", "saved")
    assert stored.verdict in report and report == c.stackwatch("report", "stored")
    expect(r"^worker-2;.*;sync_replica;.*read \d+$", c.stackwatch("report", "-f", "folded", "saved"))
    expect(r"\A2 logs, 1 cause\n\n +2  hang: mutex in handle_request < main$",
           c.stackwatch("group", "."))


main("crashes", "crashes_rebuilt")
