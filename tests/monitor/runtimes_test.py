"""Crash logs of Rust, Go and Java programs, and of code that is not in a file."""

import functools
import os
import shutil
import subprocess
import threading
import unittest
from collections import defaultdict
from pathlib import Path
from signal import SIGABRT

from faults import Case, case, expect, main

SOURCES = Path(__file__).parent / "fixtures" / "runtimes"
RUSTC = ["rustc", "-O", SOURCES / "panics.rs"]
BUILDS = {
    "rust": [*RUSTC, "-C", "panic=abort"],
    "rust-unwinding": RUSTC,
    "go": ["go", "build", "-o", "go", SOURCES / "faults.go"],
    "java": ["javac", "-d", ".", SOURCES / "Faults.java"],
}
LOCKS: dict[str, threading.Lock] = defaultdict(threading.Lock)


@functools.cache
def build(folder: Path, name: str) -> None:
    command = [*BUILDS[name], "-o", name] if "rust" in name else BUILDS[name]
    if not shutil.which(command[0]):
        raise unittest.SkipTest(f"{command[0]} is not installed")
    env = {"GOCACHE": str(folder / "cache"), **os.environ, "CGO_ENABLED": "1"}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    if name != "java":
        subprocess.run(["strip", name, "-o", f"{name}-stripped"], cwd=folder, check=True)


def program(c: Case, name: str) -> Path:
    with LOCKS[name.removesuffix("-stripped")]:
        build(c.stage.work, name.removesuffix("-stripped"))
    return c.stage.work / name


@case(*[(name, *row) for name in ("rust", "rust-stripped") for row in [
    ("index", r"panics.rs:6:5: index out of bounds: the len is 2 but the index is 9$", "pick"),
    ("literal", r"panics.rs:12:9: the shop is closed$", "refuse"),
    ("value", r"panics.rs:19:9$", "throw_value")]])
def rust_panic(c: Case, name: str, scene: str, message: str, function: str) -> None:
    assert c.run(c.watched(program(c, name), scene)).returncode == -SIGABRT
    log = c.only_log()
    assert log.fault.get("reason", {}).get("kind") == "panic", log.verdict
    version = subprocess.run(["rustc", "-V"], capture_output=True, text=True).stdout
    if scene == "literal" and int(version.split(".")[1]) < 81:
        message = "panics.rs:12:9"  # a &str cannot be told from another pair of words there
    expect(message, log.fault["reason"].get("message", ""))
    if name == "rust":
        expect(f"panic in panics::{function}", log.signature)


@case("rust-unwinding", "rust-unwinding-stripped")
def a_caught_panic_is_not_the_reason(c: Case, name: str) -> None:
    c.run(c.watched(program(c, name), "caught-then-abort"))
    assert "reason" not in (log := c.only_log()).fault, log.verdict


@case(("c", "", "SIGSEGV null pointer dereference in load_in_c"),
      ("c-abort", "", "SIGABRT abort in give_up_in_c"),
      ("c", "crash", "SIGSEGV null pointer dereference in load_in_c"),
      ("go", "crash", "SIGSEGV null pointer dereference in main.loadInGo < main.main"), ("recover", "", None))
def go(c: Case, scene: str, traceback: str, signature: str | None) -> None:
    command, env = [program(c, "go"), scene], {"GOTRACEBACK": traceback}
    done, alone = c.run(c.watched(*command), env=env), c.run(command, env=env)
    assert (done.returncode, done.stdout) == (alone.returncode, alone.stdout), done
    if signature:
        expect(signature, c.only_log().signature)
    else:
        c.no_log()


@case(("fatal", "+", -SIGABRT), ("fatal", "-", 1), ("recover", "+", 0))
def java(c: Case, scene: str, core: str, status: int) -> None:
    folder = program(c, "java").parent
    options = [f"-XX:{core}CreateCoredumpOnCrash", "-XX:-UsePerfData", "-XX:ErrorFile=hs_err"]
    assert c.run(c.watched("java", *options, "-cp", folder, "Faults", scene)).returncode == status
    if not status:
        c.no_log()
        return
    log = c.only_log()
    found = log.fault["signal"]
    assert (found["name"], int(found["address"], 16)) == ("SIGSEGV", 16), log.verdict
    assert "libjvm" in log.section("Thread .* crashed here").splitlines()[1], log.text[:3000]


@case(*[(layout, how) for layout in ("moved_code", "moved_header", "moved_aligned")
        for how in ("private", "shared", "memfd")])
def moved_code_keeps_its_names(c: Case, layout: str, how: str) -> None:
    c.run(c.watched(c.fixture(layout), how))
    expect("in store < main$", c.only_log().signature)


@case()
def unnamed_jit_code_comes_with_advice(c: Case) -> None:
    c.run(c.watched(c.fixture("moved_code"), "jit"))
    expect("--perf-basic-prof", c.only_log().section("Sampling health"))


main("moved_code", "moved_header", "moved_aligned")
