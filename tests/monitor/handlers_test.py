"""The crash handlers beside other handlers, in pid 1, and on small signal stacks."""

import unittest
from signal import SIGABRT, SIGSEGV, SIGTRAP

import harness
from faults import ENGINES, Case, case, expect, main

WAYS = (*ENGINES, "linked")
FAULTS = {"store": (SIGSEGV, "null pointer dereference at 0x8, in store$"),
          "overflow": (SIGSEGV, "stack overflow.*, in descend"),
          "throw": (SIGABRT, "SIGABRT.*uncaught exception .*, in fail")}
THEIR_WORDS = {"absl": r"\*\*\* SIG\w+ received", "backward": "Stack trace"}


def command(c: Case, way: str, *arguments: str, fixture: str = "handlers") -> harness.Command:
    if way == "linked":
        return [c.fixture(f"{fixture}_linked"), *arguments]
    return c.watched(c.fixture(fixture), *arguments, options=f"--engine {way}")


@case(*[(way, "vfork") for way in WAYS],
      *[("linked", scene) for scene in ("race", "lookalike", "later-handler")])
def recovers(c: Case, way: str, scene: str) -> None:
    done = c.run(command(c, way, scene))
    assert (done.returncode, done.stdout, done.stderr) == (0, "recovered\n", ""), done
    c.no_log()


@case()
def python_faulthandler_after_a_subprocess(c: Case) -> None:
    script = "import ctypes, subprocess; subprocess.run('true'); ctypes.string_at(16)"
    done = c.run(c.watched("/usr/bin/python3", "-X", "faulthandler", "-c", script))
    assert done.returncode == -SIGSEGV and "Fatal Python error" in done.stderr, done
    expect("null pointer dereference at 0x", c.only_log().verdict)


@case(*[(f"{library} {fault}", way) for library in THEIR_WORDS for fault in FAULTS
        for way in (*ENGINES, "before", "after", "after-and-tells")],
      ("absl-chaining store", "before"), ("absl-chaining store", "after-and-tells"))
def beside_a_reporter(c: Case, scene: str, when: str) -> None:
    library, fault = scene.split()
    way = when if when in ENGINES else "linked"
    done = c.run(command(c, way, library, when, fault, fixture="reporters"))
    number, verdict = FAULTS[fault]
    assert done.returncode == -number, done
    expect(THEIR_WORDS[library.split("-")[0]], done.stderr)
    log = c.only_log()
    expect(verdict, log.verdict)
    stack = log.section("Thread .* crashed here")
    assert "backward" not in stack and "absl" not in stack, stack


def as_pid_one(c: Case, program: harness.Command) -> tuple[int, str]:
    """The status as a shell gives it, and the output."""
    private = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if c.run([*private, "true"]).returncode:
        raise unittest.SkipTest("a user cannot have a pid namespace here")
    done = c.run([*private, *program])
    return (done.returncode if done.returncode >= 0 else 128 - done.returncode), done.stdout


@case(*[(way, *row) for way in WAYS for row in [
    ("send", ""), ("send-then-store", "SIGSEGV.* at 0x8, in store$"),
    ("send-then-abort", "SIGABRT.*abort, in give_up"), ("send-then-trap", f"{SIGTRAP.name}.*in trap")]])
def pid_one(c: Case, way: str, scene: str, verdict: str) -> None:
    alone = as_pid_one(c, [c.fixture("handlers"), scene])
    assert alone[1] == "survived\n", alone
    watched = as_pid_one(c, command(c, way, scene))
    assert watched == alone, (watched, alone)
    if verdict:
        expect(rf"\(tid 1\) crashed with {verdict}", c.only_log().verdict)
    else:
        c.no_log()


@case(*[(f"{way} small-{end}", room) for way in ("timer", "linked") for end in ("recover", "abort")
        for room in (-1024, 64, 1200)],
      *[(f"linked unseen-{end}", room) for end in ("recover", "abort") for room in (512, 4500)])
def small_signal_stack(c: Case, scene: str, room: int) -> None:
    """`room` is what the kernel's frame leaves. The monitor is not shown an unseen stack."""
    way, name = scene.split()
    size = max(int(c.run([c.fixture("handlers"), "frame"]).stdout) + room, 2048)
    status, overwritten = map(int, c.run(command(c, way, name, str(size))).stdout.split())
    if status == 77:
        raise unittest.SkipTest(f"the kernel refuses a signal stack of {size} bytes")
    assert (status, overwritten) == (0 if "recover" in name else -SIGABRT, 0), (status, overwritten)
    if status:
        expect("SIGABRT.*in give_up", c.only_log().verdict)
    else:
        c.no_log()


main("handlers", "handlers_linked", "reporters", "reporters_linked")
