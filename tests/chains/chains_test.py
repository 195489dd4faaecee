"""A hang's log follows the wait into other processes, without privilege and without perf events."""

from pathlib import Path
from typing import Any

from monitor.faults import Case, Log, case, expect, main, until
from support import (
    NAMESPACES,
    NO_PERF,
    chain_of,
    children_of,
    inspect,
    need_namespaces,
    start_ready,
    without_perf,
)


def hang(c: Case, scene: str, *, perf: bool = False, lead: tuple[str, ...] = ()) -> Log:
    watched = c.watched(c.fixture("chains"), scene, options="--hang-after 300")
    start_ready(c, [*lead, *([] if perf else without_perf(c)), *watched])
    return Log(until("a log", c.paths)[0])


def names(log: Log) -> list[str]:
    return [thread["name"] for thread in chain_of(log)]


def holders(thread: dict[str, Any]) -> list[tuple[int, bool]]:
    return [(holder["pid"], holder["certain"]) for holder in thread["wait"]["holders"]]


@case(
    ("flock", "file lock", r"/data\.lock", {"lock_type": "flock", "exclusive": True}),
    ("posix", "file lock", r"/data\.lock", {"lock_type": "POSIX"}),
    ("ofd", "file lock", r"/data\.lock", {"lock_type": "OFD"}),
    ("empty_pipe", "pipe", r"pipe:\[\d+\]", {"writes": False}),
    ("full_pipe", "pipe", r"pipe:\[\d+\]", {"writes": True}),
    ("empty_fifo", "pipe", r"/in\.fifo", {"writes": False}),
    ("empty_unix", "socket", r"server\.sock", {"writes": False}),
    ("full_unix", "socket", r"server\.sock", {"writes": True}),
    ("queued_unix", "socket", r"server\.sock", {"unaccepted": True}),
    ("empty_tcp", "socket", r"to 127\.0\.0\.1:\d+", {"writes": False}),
    ("full_tcp", "socket", r"to 127\.0\.0\.1:\d+", {"writes": True}),
    ("queued_tcp", "socket", r"to 127\.0\.0\.1:\d+", {"unaccepted": True}),
    ("child", "child", "child", {}),
    ("shared_mutex", "mutex", "mutex 0x", {}),
)
def leads_to_the_peer(c: Case, scene: str, kind: str, resource: str, fields: dict) -> None:
    log = hang(c, scene)
    waiter, peer = chain_of(log)
    assert (log.fault["kind"], waiter["wait"]["kind"]) == ("hang", kind), log.verdict
    assert holders(waiter) == [(peer["pid"], True)] and peer["pid"] != waiter["pid"], log.verdict
    assert fields.items() <= waiter["wait"].items(), waiter
    assert ("unread_bytes" in waiter["wait"]) == scene.startswith("full"), waiter
    expect(rf"{resource}.*peer \(pid {peer['pid']}\).*hold_on", log.verdict)


@case(
    ("polled_pipe", True),
    ("selected_pipe", True),
    ("epolled_pipe", True),
    ("poll_pidfd", True),
    ("poll_two_peers", False),
)
def a_poll_leads_there_too(c: Case, scene: str, certain: bool) -> None:
    pid = start_ready(c, [c.fixture("chains"), scene]).pid
    looks = (chain_of(inspect(c, pid, "--for", "0")) for _ in iter(int, 1))
    waiter, peer = until("the chain", lambda: len(chain := next(looks)) == 2 and chain)
    assert holders(waiter) == [(peer["pid"], certain)]


@case()
def a_wait_for_any_signal_is_a_guess(c: Case) -> None:
    waiter, peer = chain_of(hang(c, "sigchld"))
    assert holders(waiter) == [(peer["pid"], False)]


@case()
def disk_sleep_has_its_wait_channel(c: Case) -> None:
    log = hang(c, "vforked")
    wait = log.thread()["wait"]
    assert wait["disk_sleep"] and wait["channel"] in log.verdict, log.verdict
    assert "hold_on" in log.functions(chain_of(log)[1]["tid"])


@case()
def a_blocked_open_has_its_path(c: Case) -> None:
    log = hang(c, "unopened_fifo")
    wait = log.thread()["wait"]
    assert (wait["kind"], wait["resource"]) == ("FIFO", str(c.dir / "in.fifo")), wait
    expect(r"in\.fifo.*open_fifo", log.verdict)


@case()
def every_thread_has_its_socket_addresses(c: Case) -> None:
    (descriptor,) = hang(c, "side_socket").thread("client")["wait"]["descriptors"]
    assert descriptor["local"].startswith("127.0.0.1:") and descriptor["protocol"] == "tcp"


@case()
def through_three_processes(c: Case) -> None:
    log = hang(c, "three")
    assert names(log)[1:] == ["middle", "peer"], log.verdict
    expect(r"data\.lock.*middle.*pipe:.*peer.*hold_on", log.verdict)


@case(
    ("pipe_cycle", "flood", 2),
    ("socket_cycle", "receive", 2),
    ("lock_cycle", "take_lock", 2),
    ("own_flock", "take_lock", 1),
)
def a_cycle_is_a_deadlock(c: Case, scene: str, function: str, processes: int) -> None:
    log = hang(c, scene)
    assert log.fault["kind"] == "deadlock", log.verdict
    assert len({thread["pid"] for thread in chain_of(log)}) == processes
    expect(f"deadlock.*{function}", log.verdict)


@case()
def a_thread_that_could_end_it_makes_it_none(c: Case) -> None:
    log = hang(c, "no_cycle")
    assert log.fault["kind"] == "hang" and "flood" in log.verdict, log.verdict


@case()
def a_cycle_further_on_is_named_too(c: Case) -> None:
    log = hang(c, "behind_cycle")
    assert log.fault["kind"] == "hang" and "ends in a deadlock" in log.verdict, log.verdict


@case()
def a_stopped_holder(c: Case) -> None:
    assert chain_of(hang(c, "stopped_holder"))[1]["state"] == "stopped"


@case(True, False)
def a_running_holder(c: Case, perf: bool) -> None:
    if perf:
        c.watched("true", options="--engine perf")
    log = hang(c, "busy_holder", perf=perf)
    peer = chain_of(log)[1]
    assert peer["state"] == "cpu" and (perf or not peer["frames"])
    # On a loaded machine it may get no CPU within the deadline.
    expect("compute" if peer["frames"] else f"stackwatch inspect {peer['pid']}", log.verdict)


@case()
def a_closed_process_ends_the_chain(c: Case) -> None:
    peer = chain_of(hang(c, "closed_holder"))[1]
    assert (peer["name"], peer["denial"], peer["frames"]) == ("peer", "not dumpable", [])


@case()
def a_hidden_end_is_said_to_be(c: Case) -> None:
    wait = hang(c, "hidden_writer").thread()["wait"]
    assert (wait["holders"], wait["search"]) == ([], "hidden")


@case()
def nobody_is_woken(c: Case) -> None:
    def switches(pid: int) -> list[str]:
        return [line for line in Path(f"/proc/{pid}/status").open() if "ctxt_switches" in line]

    pid = start_ready(c, c.watched(c.fixture("chains"), "full_pipe")).pid
    dumps = (Log(Path(c.stackwatch("dump", str(pid)).strip())) for _ in iter(int, 1))
    peer = until("the chain", lambda: chain_of(next(dumps))[1:])[0]["pid"]
    before = switches(peer)
    assert names(next(dumps))[1] == names(inspect(c, pid, "--for", "50"))[1] == "peer"
    assert switches(peer) == before


@case()
def an_owner_in_a_neighbouring_namespace_is_not_ourselves(c: Case) -> None:
    need_namespaces(c)
    start_ready(c, [*NAMESPACES, c.fixture("chains"), "mutex_holder"])
    log = hang(c, "mutex_waiter", lead=tuple(NAMESPACES))
    assert log.fault["kind"] == "hang" and len(chain_of(log)) == 1, log.verdict
    assert not any(certain for _, certain in holders(log.thread()))


@case()
def an_owner_in_an_inner_namespace_is_found(c: Case) -> None:
    need_namespaces(c)
    outer = start_ready(c, [*NAMESPACES, c.fixture("chains"), "mutex_holder"])
    log = hang(c, "mutex_waiter")
    assert holders(log.thread()) == [(*children_of(outer.pid), True)], log.verdict


if __name__ == "__main__":
    main("chains", files=[NO_PERF], at_once=6)
