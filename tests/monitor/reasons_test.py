"""The reason for a crash: with both compilers, both C++ libraries, stripped, and damaged."""

import functools
import platform
import shutil
import subprocess
import threading
import unittest
from pathlib import Path
from signal import SIGABRT, SIGSEGV
from typing import Any

from faults import Case, Log, case, expect, main

FIXTURES = Path(__file__).parent / "fixtures"
FLAGS = ["-O2", "-fstack-protector-strong", "-pthread"]
NO_CRASH_MESSAGES = "128"
LOCKS = {name: threading.Lock() for name in ("g++", "clang++")}


def succeed(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@functools.cache
def compiled(folder: Path, compiler: str, library: str) -> Path:
    source = "reasons_libcxx.cc" if library == "libc++" else "reasons.cc"
    made = folder / f"{compiler}-{source}.o"
    if not made.exists():
        succeed(compiler, *FLAGS, "-c", FIXTURES / source, "-o", made)
    libraries = {"shared": [], "static": ["-static-libstdc++", "-static-libgcc"],
                 "libc++": ["-nodefaultlibs", "-l:libc++.so.1", "-l:libc++abi.so.1", "-lgcc_s", "-lc"]}
    program = folder / f"{compiler}-{library}"
    succeed(compiler, *FLAGS, made, *libraries[library], "-ldl", "-o", program)
    succeed("strip", program, "-o", f"{program}-stripped")
    return program


def program(c: Case, build: str) -> str:
    """`build` is a compiler, a C++ library and perhaps "stripped"."""
    compiler, library, *stripped = build.split()
    if not shutil.which(compiler):
        raise unittest.SkipTest(f"{compiler} is not installed")
    with LOCKS[compiler]:
        return "-".join([str(compiled(c.stage.work, compiler, library)), *stripped])


def crash(c: Case, build: str, scene: str, options: str = "", **env: str) -> Log:
    plugin = c.fixture("closed_plugin")
    command = ([c.fixture("reasons_linked"), scene, plugin] if build == "linked" else
               c.watched(program(c, build), scene, plugin, options=options))
    done = c.run(command, env=env, errors="replace")
    assert done.returncode == (-SIGSEGV if "store" in scene or scene == "closed" else -SIGABRT), done
    (path,) = c.paths()
    log = Log(path)
    expect(r"^Sampling health:\n(.*\n)+.*END", log.text)
    return log


def reason(log: Log) -> dict[str, Any]:
    return log.fault.get("reason", {})


# The kind, a pattern for the message, the exception's type, and the function at fault.
REASONS = {
    "assert": ("assertion", "Assertion `balance >= 0' failed", None, "shop::check"),
    "free-twice": ("heap_corruption", "double free", None, "shop::release"),
    "g-assert": ("assertion", r"assertion failed: \(n > 0\)", None, "shop::check_by_glib"),
    "smash": ("stack_smashing", "stack smashing detected", None, "shop::smash"),
    "fortify": ("fortify", "buffer overflow detected", None, "shop::copy"),
    "throw": ("exception", "^negative port$", "std::out_of_range", "shop::fail"),
    "rethrow": ("exception", "^too long$", "std::length_error", "shop::pass_on"),
    "throw-derived": ("exception", "^bad sku 17$", "shop::BadSku", "shop::fail"),
    "throw-on-thread": ("exception", "^negative port$", "std::out_of_range", "shop::fail"),
    "throw-own-what": ("exception", None, "shop::OwnWhat", "shop::fail"),
    "throw-int": ("exception", None, "int", "shop::fail"),
    "throw-literal": ("exception", "^out of stock$", "char const*", "shop::fail"),
    "throw-long": ("exception", r"^startx{200,250} \[...\] x{200,260}end$", "std::runtime_error",
                   "shop::fail"),
    "terminate": ("terminate", None, None, ""),
    "pure-virtual": ("pure_virtual", None, None, "shop::Shape::describe"),
    "assert-in-catch": ("assertion", "balance >= 0", None, "shop::check"),
    "closed": ("unloaded", None, None, "shop::call_closed"),
}
MAIN_KINDS = ("assert", "free-twice", "smash", "fortify", "throw", "pure-virtual", "closed")


@case(*[("g++ shared", scene) for scene in REASONS],
      *[(build, scene) for scene in MAIN_KINDS
        for build in ("clang++ shared", "g++ shared stripped", "clang++ shared stripped")],
      *[(build, scene) for scene in ("throw", "rethrow")
        for build in ("g++ static", "g++ static stripped", "clang++ static stripped", "linked")],
      ("linked", "assert"), ("linked", "closed"))
def kind_of_reason(c: Case, build: str, scene: str) -> None:
    kind, message, type_name, function = REASONS[scene]
    log = crash(c, build, scene)
    found = reason(log)
    assert (found.get("kind"), found.get("type")) == (kind, type_name), (found, log.verdict)
    if message:
        expect(message, found["message"])
        assert found["message"] in log.verdict and found["message"] not in log.signature, log.verdict
    else:
        assert "message" not in found, found
    assert (type_name or "") in log.signature or type_name == "char const*", log.signature
    if kind == "unloaded":
        assert found["library"] == str(c.fixture("closed_plugin")), found
    if "stripped" not in build:
        assert f" in {function}" in log.verdict and f" in {function}" in log.signature, log.text[:3000]


@case(*[(build, scene) for build in ("g++ libc++", "clang++ libc++ stripped")
        for scene in ("throw", "rethrow")])
def under_libcxx(c: Case, build: str, scene: str) -> None:
    assert reason(log := crash(c, build, scene)) == {
        "kind": "exception", "type": "BadSku", "message": "bad sku 17"}, log.verdict


@case(("g++ shared", "abort-in-catch"), ("g++ static stripped", "abort-in-catch"),
      ("g++ libc++", "abort-in-catch"), ("g++ shared", "store-in-catch"),
      ("g++ shared", "abort-after-catch"), ("linked", "own-taken-back"), ("linked", "own-of-another"))
def what_is_not_the_reason(c: Case, build: str, scene: str) -> None:
    assert not reason(log := crash(c, build, scene)), log.verdict


@case("own", "own-store")
def the_programs_own(c: Case, scene: str) -> None:
    log = crash(c, "linked", scene)
    assert reason(log) == {"kind": "program", "message": "stock is -1"}, log.verdict
    assert ("null pointer" in log.verdict) == (scene == "own-store"), log.verdict


@case()
def a_message_stays_text(c: Case) -> None:
    log = crash(c, "g++ shared", "throw-controls")
    assert r'"a\x0asignature: b\x1b[2J\xff"' in log.verdict, log.verdict
    assert log.signature.startswith("crash: "), log.signature


@case(("g++ shared", "throw"), ("g++ shared", "assert"), ("linked", "throw"), ("linked", "own"))
def messages_switched_off(c: Case, build: str, scene: str) -> None:
    log = crash(c, build, scene, "--no-crash-messages", MONITOR_FLAGS=NO_CRASH_MESSAGES)
    assert reason(log)["kind"] and "message" not in reason(log), log.verdict
    for secret in ("negative port", "balance >=", "stock is"):
        assert secret not in log.text + str(log.report)


@case("+", "-")
def in_a_report_of_the_programs_own(c: Case, messages: str) -> None:
    done = c.run([c.fixture("reasons_linked"), "own-report", messages])
    assert "uncaught exception std::out_of_range" in done.stdout, done
    assert ("negative port" in done.stdout) == (messages == "+"), done.stdout[:500]


@case("wild-message", "scribbled-message", "endless-message", "wild-object", "wild-text",
      "wild-header", "wild-heap")
def damaged(c: Case, scene: str) -> None:
    log = crash(c, "g++ shared", scene)
    assert "message" not in reason(log), log.verdict
    assert ("type" in reason(log)) == (scene in ("wild-object", "wild-text")), log.verdict
    expect(r" in shop::(check|fail_damaged) ", log.signature)


def first_fault(c: Case, scene: str) -> int:
    return c.run(c.watched(c.fixture("first_fault"), scene)).returncode


@case(("same-signal", "SIGSEGV", "store", True), ("again-and-again", "SIGSEGV", "store", True),
      ("other-signal", "SIGSEGV", "store", True), ("after-abort", "SIGABRT", "give_up", True),
      ("probing", "SIGSEGV", "store", False), ("recovered-then-crash", "SIGSEGV", "print_report", False))
def fault_in_a_handler(c: Case, scene: str, name: str, function: str, crashed: bool) -> None:
    assert first_fault(c, scene) == c.run([c.fixture("first_fault"), scene]).returncode
    log = c.only_log()
    found = log.fault["signal"]
    assert (found["name"], "handler_crashed_with" in found) == (name, crashed), log.verdict
    expect(f" in {function} < ", log.signature)


@case("recovered-then-exit", "sent-exit")
def no_crash(c: Case, scene: str) -> None:
    assert first_fault(c, scene) == 0
    c.no_log()


@case("sent-raise", "sent-kill", "sent-abort")
def signal_from_outside_is_passed_on(c: Case, scene: str) -> None:
    assert first_fault(c, scene) == (-SIGABRT if "abort" in scene else -SIGSEGV)
    log = c.only_log()
    found = log.fault["signal"]
    assert found["name"] == "SIGSEGV" and found["sender"] != log.thread()["pid"], log.verdict
    assert "sent by another process" in log.signature, log.signature


@case(("large-frames", "stack overflow in descend"), ("past-the-top", "(bad|access to protected) memory"))
def near_the_stack(c: Case, scene: str, cause: str) -> None:
    first_fault(c, scene)
    expect(f"^crash: SIGSEGV {cause}", c.only_log().signature)


@case()
def wild_pointer_as_sigbus(c: Case) -> None:
    if platform.machine() != "x86_64":
        raise unittest.SkipTest("only x86-64 has addresses that are not canonical")
    first_fault(c, "wild-pointer")
    expect("^crash: SIG(BUS|SEGV) bad memory access in follow_wild_pointer", c.only_log().signature)


main("reasons_linked", "closed_plugin", "first_fault")
