"""Hangs, deadlocks and the wait graph, in real processes that know nothing of stackwatch."""

import os
import re
import time
import unittest

from faults import ENGINES, Case, Log, case, expect, main, until, with_engines

TID = r"\(tid \d+\)"


def hang(c: Case, scene: str, options: str = "") -> Log:
    c.start(c.watched(c.fixture("hangs"), scene, options=f"--hang-after 200 {options}"))
    return c.only_log()


@case()
def only_work_between_waits_counts(c: Case) -> None:
    expect(r"^main stalled .* in read\(\) on pipe", hang(c, "every-wait").verdict)


@case(*with_engines(2, 3))
def deadlock(c: Case, engine: str, count: int) -> None:
    c.start(c.watched(c.fixture("hangs"), f"ring-{count}", options=f"--engine {engine}"))
    log = c.only_log()
    names = ["ann", "bob", "cat"][:count]
    locks = ["first_lock", "second_lock", "third_lock"][:count]
    expect("^deadlock: ", log.verdict)
    for name, lock, owner in zip(names, locks[1:] + locks, names[1:] + names):
        edge = rf"waiting for mutex 0x\w+ \({lock}\), held by {owner} {TID}"
        expect(edge, log.verdict)
        expect(r"\(take_both\+", log.section(f"Thread {name} {TID} is {edge}"))
    assert log.signature == "deadlock: " + "; ".join(["mutex in take < take_both"] * count)


@case()
def deadlock_of_a_watched_thread_has_one_log(c: Case) -> None:
    verdict = hang(c, "mixed-ring").verdict
    for edge in ("deadlock", "waiting to join reader", r"\(table_lock\), held by writer",
                 r"\(first_lock\), held by monitor_hangs"):
        expect(edge, verdict)
    time.sleep(1)
    c.only_log()


@case()
def deadlock_with_itself(c: Case) -> None:
    expect(r"^deadlock: .*\(first_lock\), held by itself", hang(c, "take-twice").verdict)


@case()
def lock_held_at_fork(c: Case) -> None:
    verdict = hang(c, "held-at-fork").verdict
    expect(f"held by thread {c.children[0].pid}, which is in another process.*fork", verdict)


@case(*with_engines("malloc-lock", "loader-lock", "stdio-lock", "corrupt-heap"))
def at_its_worst(c: Case, engine: str, scene: str) -> None:
    log = hang(c, scene, f"--engine {engine}")
    expect(r"^main stalled .*, called from stuck$", log.verdict)
    expect(rf"\(with_{scene.replace('-', '_')}\+(.*\n)+.*\(main\+", log.section("Heaviest"))
    assert "(stuck+" not in log.section("Thread"), "one stack is shown twice"


@case(
    ("pipe", r"in read\(\) on pipe:\[\d+\] \(fd \d\), called from await_reply"),
    ("file", r"in flock\(\) on /.*/ledger \(fd \d\)"),
    ("unix", r"in read\(\) on socket:\[\d+\] unix my service \(fd \d\)"),
)
def descriptors(c: Case, scene: str, words: str) -> None:
    expect(words, hang(c, scene).verdict)


@case()
def tcp_peer(c: Case) -> None:
    verdict = hang(c, "tcp").verdict
    assert c.children[0].stdout
    port = int(c.children[0].stdout.readline())
    expect(rf"tcp 127\.0\.0\.1:\d+ to 127\.0\.0\.1:{port} ", verdict)


@case(*ENGINES)
def busy_thread_is_followed_up(c: Case, engine: str) -> None:
    log = hang(c, "cpu", f"--engine {engine}")
    until("a follow-up", lambda: re.search("it goes on: .*in crunch", log.path.read_text()))
    c.only_log()


@case()
def threads_by_name(c: Case) -> None:
    options = "--hang-after 200 --hang-threads io-*,net"
    c.start(c.watched(c.fixture("hangs"), "three-loops", options=options))
    until("two logs", lambda: len(c.paths()) >= 2)
    assert sorted(Log(path).verdict.split()[0] for path in c.paths()) == ["io-1", "net"]


@case()
def system_calls(c: Case) -> None:
    if os.geteuid():
        raise unittest.SkipTest("tracing system calls needs root")
    options = "--hang-after 200 --fault-syscalls"
    child = c.start(c.watched(c.fixture("hangs"), "pipe", options=options), user=0, group=0)
    assert child.stderr
    if "no system calls" in (first_line := child.stderr.readline()):
        raise unittest.SkipTest(first_line)
    calls = Log(c.paths()[0]).section("Last system calls")
    expect(r"pipe2? .* = 0\n(.*\n)*.*poll .* = 0\n(.*\n)*.* read .* in flight\n\Z", calls)


@case()
def system_calls_without_privilege(c: Case) -> None:
    assert "Last system calls" not in hang(c, "pipe", "--fault-syscalls").text
    assert c.children[0].stderr
    expect("will list no system calls: .*(root|CAP_)", c.children[0].stderr.readline())


def expected_waits(pid: int) -> dict[str, str]:
    owner = rf"held by owner \(tid {pid}\)"
    kinds = "normal recursive errorcheck adaptive robust inherit shared all".split()
    waits = {name: rf"waiting for mutex 0x\w+ \(.*\), {owner}"
             for name in [*kinds, *(f"t-{kind}" for kind in kinds), "woken"]}
    waits |= dict.fromkeys(["reader", "writer"], f"waiting for rwlock .*, {owner}")
    return waits | {
        "raw-futex": r"in futex\(\) on 0x\w+ \(look_alike.*\)",
        "condvar": r"waiting for condition variable 0x\w+ \(unwoken\+4[08]\)",
        "semaphore": r"waiting for semaphore 0x\w+ \(semaphore[.\d]*\)",
        "barrier": r"waiting for barrier 0x\w+ \(barrier[.\d]*\)",
        "stdio": f"waiting for stdio lock .*, {owner}",
        # Before glibc 2.34, a stripped libc has no name for the function that waits.
        "malloc": r"(waiting for libc's internal lock 0x.*|in futex.*(?=:\n.*/libc-2\.))",
        "behind-readers": "waiting for rwlock .*, held by 2 readers",
        "orphan": r"waiting for mutex .*\(orphaned_lock.*\), held by thread \d+, which has exited",
        "joiner": f"waiting to join orphan {TID}",
    }


@case()
def every_kind_of_wait(c: Case) -> None:
    child = c.start(c.watched(c.fixture("locks")), env={"MALLOC_ARENA_MAX": "1"})
    waits = expected_waits(child.pid)
    text = ""
    for _ in range(50):  # until all its threads have come to rest
        time.sleep(0.2)
        path = c.run([c.stage.command, "dump", str(child.pid)]).stdout.strip()
        text = (c.dir / path).read_text() if path else ""
        if re.search(r"^malloc .*\n.*lll_lock|^malloc .*\n(.+\n)*.*\(malloc\+", text, re.M) and (
                not re.search(r"running|latest sample", text.partition("\nModules")[0]
                              .partition("Other threads")[2])):
            break
    for name, words in waits.items():
        expect(f"^(Thread )?{name} {TID}(,| is) {words}:$", text)
    assert not list(c.dir.glob("hang-*")), "none of this is a deadlock"


@case()
def example_with_a_monitor(c: Case) -> None:
    done = c.run([c.stage.fixture("hang"), "."])
    log = c.only_log()
    assert done.returncode == 0 and log.path.name in done.stdout
    expect(rf"^main stalled .*% waiting for mutex 0x\w+ \(db_lock\), held by worker-2 {TID}, "
           r"which is in read\(\) on pipe:", log.verdict)
    expect(r"\(sync_replica\+", log.section("Thread worker-2"))
    expect("request: GET /orders/17", log.section("Notes"))


@case()
def example_with_its_own_watchdog(c: Case) -> None:
    done = c.run([c.stage.fixture("own_watchdog")])
    assert done.returncode == 0
    (c.dir / "app.txt").write_text(done.stdout)
    expect("^search stalled 400 ms: .*in search_forever", c.whole(c.dir / "app.txt").verdict)


main("hangs", "locks", at_once=6)
