"""Fault logs of processes that have used up their memory, address space or mappings."""

import unittest
from pathlib import Path
from signal import SIGSEGV

import harness
from faults import Case, Log, case, expect, main, with_engines

# The limit, and what the fixture allocates.
RESOURCES = {"as-small": ("as", "4000"), "as-medium": ("as", "70000"), "as-large": ("as", "1000000"),
             "data": ("data", "4000"), "maps": ("", "maps")}


def command(c: Case, way: str, resource: str, scene: str, options: str = "") -> harness.Command:
    limit, blocks = RESOURCES[resource]
    if not limit and int(Path("/proc/sys/vm/max_map_count").read_text()) > 1 << 17:
        raise unittest.SkipTest("vm.max_map_count is too high to use up")
    program = [c.fixture("exhausted_linked" if way == "linked" else "exhausted"), blocks, scene]
    if limit:
        program = ["prlimit", f"--{limit}={100 << 20}", *program]
    return program if way == "linked" else c.watched(*program, options=f"--engine {way} {options}")


def assert_names_the_crash(log: Log, caller: str = "crash") -> None:
    expect("null pointer dereference at 0x0, in use_null$", log.verdict)
    expect(r" [0-9a-f]{16} ", log.section("Registers"))
    expect(rf"\(use_null\+.*\n.*\({caller}\+(.*\n)+.*\(main\+", log.section("Thread .* crashed here"))


@case(*with_engines(*[(resource, "crash") for resource in RESOURCES]),
      *with_engines(("as-small", "no-descriptors")), ("linked", "as-small", "crash"))
def crash(c: Case, way: str, resource: str, scene: str) -> None:
    done = c.run(command(c, way, resource, scene))
    assert done.returncode == -SIGSEGV, done
    log = c.only_log()
    assert_names_the_crash(log)
    assert "there is no history" not in log.text


@case(*with_engines(("as-small", "child")), ("timer", "maps", "child"),
      ("linked", "data", "child-no-descriptors"))
def forked_child(c: Case, way: str, resource: str, scene: str) -> None:
    done = c.run(command(c, way, resource, scene))
    assert done.returncode == SIGSEGV, done
    assert_names_the_crash(c.only_log())


@case(*with_engines("as-small"), ("timer", "maps"))
def hang(c: Case, engine: str, resource: str) -> None:
    c.start(command(c, engine, resource, "stall", "--hang-after 300"))
    log = c.only_log()
    expect(r"stalled .* in p(ause|poll)\(\).*stall", log.verdict)


@case(*with_engines("as-small"))
def deadlock(c: Case, engine: str, resource: str) -> None:
    c.start(command(c, engine, resource, "deadlock", "--hang-after 300"))
    log = c.only_log()
    expect(r"deadlock.*\(locks", log.verdict)
    expect("lock_both", log.signature)


@case(*with_engines("as-small"))
def dumps(c: Case, engine: str, resource: str) -> None:
    child = c.start(command(c, engine, resource, "idle"))
    assert child.stdout and child.stdout.readline() == "ready\n"
    for _ in range(3):
        path = Path(c.stackwatch("dump", str(child.pid)).strip())
        expect(r"\(idle\+(.*\n)+.*\(main\+", c.whole(path).text)


@case()
def reports_leave_the_reserve_whole(c: Case) -> None:
    done = c.run(command(c, "linked", "as-small", "reports"))
    assert done.returncode == -SIGSEGV, done.returncode
    reports = done.stdout.split("stackwatch fault log")[1:]
    assert len(reports) == 12 and all("(report_often+" in report for report in reports)
    assert_names_the_crash(c.only_log(), "report_often")


main("exhausted", "exhausted_linked")
