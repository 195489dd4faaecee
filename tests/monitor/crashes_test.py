"""Crash logs of real processes, under `run` and linked."""

import os
import platform
import resource
import shutil
import signal
import subprocess
import unittest
from signal import SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP

import harness
from faults import ENGINES, Case, Log, case, expect, main, with_engines

WAYS = ("run", "linked")
LOG_BEFORE_CHAINING = "64"
DIVISION = "division by zero" if platform.machine() == "x86_64" else "raised by the program"


def command(c: Case, way: str, *arguments: str) -> harness.Command:
    """`way` is linked, run or an engine."""
    if way == "linked":
        return [c.fixture("crashes_linked"), *arguments]
    options = "" if way == "run" else f"--engine {way}"
    return c.watched(c.fixture("crashes"), *arguments, options=options)


def crash(c: Case, way: str, *arguments: str, status: int = -SIGSEGV) -> Log:
    done = c.run(command(c, way, *arguments))
    assert done.returncode == status, (done.returncode, done.stderr)
    return c.only_log()


def crashed_stack(log: Log) -> str:
    return log.section("Thread .* crashed here")


@case(
    ("store", SIGSEGV, r"\(SEGV_MAPERR\): null pointer dereference at 0x8, in store"),
    ("guard", SIGSEGV, r"\(SEGV_ACCERR\): access to protected memory at 0x\w+000, in store"),
    ("bus", SIGBUS, r"\(BUS_ADRERR\): access past the end of a mapped file.*, in store"),
    ("illegal", SIGILL, "illegal instruction at 0x.*, in illegal"),
    ("divide", SIGFPE, f"{DIVISION}.*, in divide"),
    ("abort", SIGABRT, "abort, in give_up"),
    ("free-twice", SIGABRT, "heap corruption .*, in free_twice"),
    ("trap", SIGTRAP, "trap.*, in trap"),
    ("forbidden", SIGSYS, r"forbidden system call getppid\(\).*, in call_forbidden"),
)
def every_signal(c: Case, scene: str, number: signal.Signals, verdict: str) -> None:
    log = crash(c, "run", scene, status=-number)
    expect(rf"^monitor_crashes \(tid \d+\) crashed with {number.name} .*{verdict}", log.verdict)
    expect(r"\(main\+", crashed_stack(log))
    expect(r" [0-9a-f]{16} ", log.section("Registers"))
    assert log.path.stat().st_mode & 0o777 == 0o600


@case(*with_engines("malloc-lock", "loader-lock", "stdio-lock", "corrupt-heap"))
def at_its_worst(c: Case, engine: str, scene: str) -> None:
    log = crash(c, engine, scene)
    expect(rf"\(store\+(.*\n)+.*\(with_{scene.replace('-', '_')}\+(.*\n)+.*\(main\+",
           crashed_stack(log))
    assert "there is no history" not in log.text


@case(*ENGINES)
def null_call(c: Case, engine: str) -> None:
    expect("call through a null pointer at 0x0, in call_null$",
           crash(c, engine, "null-call").verdict)


@case(*with_engines("worker"), ("linked", "worker"), ("run", "main"), ("linked", "main"))
def stack_overflow(c: Case, way: str, thread: str) -> None:
    log = crash(c, way, f"overflow-{thread}")
    expect(f"^{'deep' if thread == 'worker' else 'monitor'}.*stack overflow.*in descend", log.verdict)
    expect(r"outermost of its \d{4,} frames:\n(.*\n)+.*\(overflow\+", crashed_stack(log))
    assert len(crashed_stack(log).splitlines()) < 20, crashed_stack(log)


@case(*ENGINES)
def two_at_once(c: Case, engine: str) -> None:
    log = crash(c, engine, "two")
    expect("^twin .* crashed with SIGSEGV.*in store$", log.verdict)
    expect(r"^Other threads \(2\):\n(.*\n)*twin \(tid", log.text)


def assert_shows_the_past(c: Case, log: Log) -> None:
    assert "load_config" not in crashed_stack(log)
    tree = log.section("Call tree")
    expect("load_config", tree)
    assert "log_crash" not in tree and "swi_call_on_stack" not in tree, tree
    expect(r" -[1-9]\.\d\d s .* in load_config\n(.*\n)*.*nanosleep", log.section("Timeline"))
    expect(";load_config", c.stackwatch("report", "-f", "folded", log.path))


@case(*ENGINES)
def function_that_had_returned(c: Case, engine: str) -> None:
    assert_shows_the_past(c, crash(c, engine, "later"))


@case(*with_engines("at-once", "later"), ("linked", "at-once"))
def forked_child(c: Case, way: str, when: str) -> None:
    done = c.run(command(c, way, f"child-{when}"))
    pid, number = done.stdout.split()
    assert (done.returncode, int(number)) == (0, SIGSEGV)
    log = c.only_log()
    expect(rf"\(tid {pid}\) crashed with SIGSEGV.*in store$", log.verdict)
    if when == "later":
        assert_shows_the_past(c, log)


@case()
def signal_from_outside(c: Case) -> None:
    child = c.start(command(c, "run", "await"))
    assert child.stdout and child.stdout.readline() == "ready\n"
    child.send_signal(SIGABRT)
    assert child.wait() == -SIGABRT
    log = c.only_log()
    expect(r"SIGABRT \(SI_USER\): sent by another process", log.verdict)
    expect(f"^sent by: +process {os.getpid()}$", log.text)


@case(("store", "SIGSEGV {si_signo=SIGSEGV, si_code=SEGV_MAPERR, si_addr=0x8}"),
      ("bus", "SIGBUS {si_signo=SIGBUS, si_code=BUS_ADRERR"))
def dies_by_the_original_siginfo(c: Case, scene: str, delivery: str) -> None:
    done = c.run(["strace", "-e", "trace=none", "-o", "trace", *command(c, "linked", scene)])
    if "PTRACE" in done.stderr:
        raise unittest.SkipTest(done.stderr)
    seen = [line for line in (c.dir / "trace").read_text().splitlines() if "SIGURG" not in line]
    assert len(seen) == 3 and seen[0] == seen[1] and delivery in seen[1], seen


@case()
def core_dump_opens_at_the_fault(c: Case) -> None:
    with open("/proc/sys/kernel/core_pattern", encoding="ascii") as pattern:
        if not pattern.read().startswith("core") or not resource.getrlimit(resource.RLIMIT_CORE)[1]:
            raise unittest.SkipTest("core dumps do not go to the current directory here")
    c.run(["prlimit", "--core=unlimited", *command(c, "linked", "store")])
    core = next(c.dir.glob("core*"))
    stacks = c.run(["eu-stack", "--core", core, "-e", c.fixture("crashes_linked")]).stdout
    expect(r"\A.*\nTID \d+:\n#0 +\w+ store$", stacks)


@case(*[(way, handler) for way in WAYS for handler in ("mprotect", "longjmp")])
def handler_that_recovers(c: Case, way: str, handler: str) -> None:
    done = c.run(command(c, way, "guard", handler))
    assert (done.returncode, done.stdout, done.stderr) == (0, "handled\n", ""), done
    c.no_log()


@case(*WAYS)
def handler_keeps_the_stack_that_it_asked_for(c: Case, way: str) -> None:
    """It takes a megabyte and recovers; a later overflow still finds the signal stack."""
    done = c.run(command(c, way, "guard-then-overflow", "roomy"))
    assert (done.returncode, done.stdout) == (-SIGSEGV, "handled\n" * 3), done
    expect("stack overflow.*in descend", c.only_log().verdict)


@case(*WAYS)
def recovered_fault_is_not_blamed_later(c: Case, way: str) -> None:
    c.run(command(c, way, "guard", "longjmp"), env={"THEN_ABORT": "1"})
    expect("SIGABRT.*in give_up", c.only_log().verdict)


@case(*[(way, *row) for way in WAYS for row in [
    ("raise", -SIGSEGV), ("return", -SIGSEGV), ("abort", -SIGABRT), ("exit", 3)]],
      ("run", "kill", -SIGSEGV), ("run", "_exit", 3))
def handler_that_gives_up(c: Case, way: str, handler: str, status: int) -> None:
    log = crash(c, way, "store", handler, status=status)
    expect(r"SIGSEGV \(SEGV_MAPERR\): null pointer dereference at 0x8, in store$", log.verdict)
    expect(r"#00 .*\(store\+", crashed_stack(log))
    assert "there is no history" not in log.text


@case(("_exit", 3), ("kill", -SIGSEGV), ("raise", -SIGSEGV), ("abort", -SIGABRT), ("exit", 3))
def log_before_chaining(c: Case, handler: str, status: int) -> None:
    done = c.run(command(c, "linked", "store", handler), env={"FLAGS": LOG_BEFORE_CHAINING})
    assert (done.returncode, done.stdout) == (status, "handled\n"), done
    expect("at 0x8, in store$", c.only_log().verdict)


@case()
def python_faulthandler(c: Case) -> None:
    script = "import ctypes; ctypes.string_at(16)"
    done = c.run(c.watched("/usr/bin/python3", "-X", "faulthandler", "-c", script))
    assert done.returncode == -SIGSEGV and "Fatal Python error" in done.stderr, done
    expect(r"\(SEGV_MAPERR\): null pointer dereference at 0x", c.only_log().verdict)


@case(*WAYS)
def out_of_descriptors(c: Case, way: str) -> None:
    expect("at 0x8, in store$", crash(c, way, "no-descriptors").verdict)


@case(("missing", "[Nn]o such"), ("read-only", "[Pp]ermission denied"), ("full", "[Nn]o space"))
def directory_that_fails(c: Case, trouble: str, cause: str) -> None:
    program = c.watched(c.fixture("crashes"), "store", options="--fault-dir logs/x")
    if trouble != "missing":
        c.run(["mkdir", "-p", "-m", "500", "logs/x"])
    if trouble == "full":
        fill = "mount -t tmpfs -o size=4k none logs/x && ! cat /dev/zero 2>&- >logs/x/all"
        private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
        if not shutil.which("unshare") or c.run([*private, fill]).returncode:
            raise unittest.SkipTest("a user cannot mount a tmpfs in a namespace of their own here")
        program = [*private, f'{fill} && exec "$@"', "sh", *program]
    done = c.run(program)
    assert done.returncode == -SIGSEGV, done
    expect(f"cannot write a fault log in .*logs/x: {cause}", done.stderr)
    (c.dir / "stderr").write_text(done.stderr)
    expect("in store$", c.whole(c.dir / "stderr").verdict)


@case((["abort"], -SIGABRT), (["store", "return"], -SIGSEGV))
def stderr_that_nobody_reads(c: Case, scene: list[str], status: int) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    done = c.run(command(c, "run", *scene), stderr=writer, stdout=subprocess.DEVNULL)
    os.close(writer)
    assert done.returncode == status, done.returncode
    c.only_log()


@case()
def example(c: Case) -> None:
    done = c.run([c.stage.fixture("own_crash_handler")])
    assert done.returncode == -SIGSEGV and done.stdout.startswith("=== the app's own")
    (c.dir / "app.txt").write_text(done.stdout)
    expect("null pointer dereference at 0x0, in apply_update", c.whole(c.dir / "app.txt").verdict)


main("crashes", "crashes_linked")
