"""Python frames, waits and views, with the interpreter that PYTHON_UNDER_TEST names."""

import gzip
import json
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

import harness

sys.path += [str(harness.SOURCE_DIR / "tests" / folder) for folder in ("monitor", "sampler")]

import faults  # noqa: E402
from faults import Log, case, expect, until  # noqa: E402
from recording import parse_folded, total  # noqa: E402

PYTHON = os.environ.get("PYTHON_UNDER_TEST", sys.executable)
SCENES = Path(__file__).with_name("scenes.py")
QUESTION = """
import json, sys, sysconfig
names = "Py_GIL_DISABLED", "LIBDIR", "LDVERSION", "base"
print(json.dumps([sys.version_info[1], *map(sysconfig.get_config_var, names)]))
"""
MINOR, FREE_THREADED, LIBDIR, LDVERSION, HOME = json.loads(
    subprocess.check_output([PYTHON, "-c", QUESTION])
)
READABLE = 11 <= MINOR <= 15 and not FREE_THREADED


def scene(c, name, *arguments):
    return [PYTHON, "-B", c.stage.fixture("scenes.py"), name, *arguments]


def line_of(text):
    (number,) = [n for n, line in enumerate(SCENES.read_text().splitlines(), 1) if text in line]
    return number


def begin(c, name, options=""):
    child = c.start(c.watched(*scene(c, name), options=options))
    return child, json.loads(child.stdout.readline() or child.stderr.read())


def look(c, child, how="dump"):
    if how == "dump":
        return Log(Path(c.stackwatch("dump", str(child.pid)).strip()))
    c.stackwatch("inspect", str(child.pid), "--for", "50", "-o", "inspected")
    return Log(c.dir / "inspected")


def look_until(c, child, how, is_settled):
    return until("the scene's last state", lambda: is_settled(log := look(c, child, how)) and log)


def wait_of(log, tid):
    wait = log.thread(tid).get("wait") or {}
    return wait.get("kind"), [holder["tid"] for holder in wait.get("holders", [])]


def python_frames(log, tid):
    report = log.report
    frames = [report["frames"][at] for at in log.thread(tid)["frames"]]
    return [
        [frame["name"], frame["file"], frame["line"]]
        for frame in frames
        if "module" in frame and report["modules"][frame["module"]]["path"] == "[python]"
    ]


def record(c, command, *options, **more):
    done = c.run([c.stage.command, "run", "-o", "out", *options, "--", *command], **more)
    if "perf" in options and "denied" in done.stderr:
        raise unittest.SkipTest(done.stderr)
    assert done.returncode == 0, done.stderr
    return done.stdout


def stacks(c, *options, source="out"):
    return parse_folded(c.stackwatch("report", source, "-f", "folded", *options))


def through(found, function):
    return total(s for s in found if any(f.startswith(f"{function} (") for f in s.frames))


def numbers(stack, prefix):
    return [int(m[1]) for frame in stack.frames if (m := re.match(rf"{prefix}(\d+) \(", frame))]


@case("dump", "inspect")
def blocked_threads_have_pythons_own_frames(c, how):
    child, told = begin(c, "frames")
    log = look(c, child, how)
    assert len(told["stacks"]) == 7
    for tid, expected in told["stacks"].items():
        assert python_frames(log, int(tid)) == expected, (python_frames(log, int(tid)), expected)


@case()
def a_stall_names_the_programs_function(c):
    c.start(c.watched(*scene(c, "stall"), options="--hang-after 500"))
    log = c.only_log()
    expect(rf"fetch_price \(scenes.py:{line_of('time.sleep(600)')}\)", log.verdict)
    expect(r"in fetch_price \(scenes.py\) < handler \(scenes.py\)", log.signature)
    assert "PyEval_EvalCode" not in log.section("Heaviest stack")
    assert "PyEval_EvalCode" in log.functions()


@case()
def the_gil_has_a_holder(c):
    child, told = begin(c, "gil", "--hang-after 500")
    log = c.only_log()
    assert wait_of(log, child.pid) == ("GIL", [told["holder"]])
    expect(r"GIL.* validate \(scenes.py:\d+\)", log.verdict)
    expect(r"GIL.* validate \(scenes.py\)", log.signature)


@case()
def inspect_names_a_running_holder(c):
    child = c.start(scene(c, "gil"))
    holder = json.loads(child.stdout.readline())["holder"]

    def has_both_threads(log):
        is_waiting = wait_of(log, child.pid) == ("GIL", [holder])
        # An inspection that began before the wait did is rightly about the event loop.
        return is_waiting and "validate" in log.functions(holder) and "epoll" not in log.verdict

    verdict = look_until(c, child, "inspect", has_both_threads).verdict
    expect(rf"GIL.*{holder}|{holder}.*GIL", verdict)


@case("dump", "inspect")
def the_gil_can_be_part_of_a_deadlock(c, how):
    child, told = begin(c, "gil_and_mutex")
    log = look_until(c, child, how, lambda log: "deadlock" in log.verdict)
    assert wait_of(log, child.pid) == ("GIL", [told["holder"]])
    assert wait_of(log, told["holder"]) == ("mutex", [child.pid])
    expect(r"flush \(scenes.py", log.signature)


@case()
def a_gil_that_changes_hands_is_no_deadlock(c):
    child, _ = begin(c, "gil_changes_hands")
    waiters = []

    def has_seen_enough(log):
        assert "deadlock" not in log.verdict, log.verdict
        for thread in log.fault["threads"]:
            kind, holders = wait_of(log, thread["tid"])
            waiters.extend([thread] if kind == "GIL" else [])
            assert all(log.thread(tid)["state"] != "blocked" for tid in holders), log.text
        return len(waiters) >= 8

    look_until(c, child, "inspect", has_seen_enough)


def crossed(c, name, how, kind):
    child, told = begin(c, name)
    kinds = {child.pid: "join", told["idle"]: "condition variable"}
    kinds |= dict.fromkeys(told["tids"], kind)
    log = look_until(c, child, how, lambda log: all(wait_of(log, t)[0] == kinds[t] for t in kinds))
    assert wait_of(log, child.pid) == ("join", told["tids"][:1])
    return log, *told["tids"]


@case("dump", "inspect")
def the_waiters_for_locks_stand_side_by_side(c, how):
    log, first, second = crossed(c, "locks", how, "threading.Lock")
    assert wait_of(log, first)[1] == wait_of(log, second)[1] == []
    expect(r"threading.Lock.* transfer \(scenes.py:\d+\).* refund \(scenes.py:\d+\)", log.verdict)


@case()
def an_rlock_has_an_owner(c):
    log, first, second = crossed(c, "rlocks", "dump", "threading.RLock")
    assert (wait_of(log, first)[1], wait_of(log, second)[1]) == ([second], [first])
    expect("deadlock", log.verdict)


@case("parse_header", "descend")
def a_crash_names_both_languages(c, function):
    done = c.run(c.watched(*scene(c, "crash", c.stage.fixture("libpython_extension.so"), function)))
    assert done.returncode == -11, done.stderr
    log = c.only_log()
    expect(rf"{function}.* read_header \(scenes.py:{line_of('ctypes.CDLL(')}\)", log.verdict)
    expect(r"parse_header < read_header \(scenes.py\)|overflow in descend", log.signature)


@case()
def a_share_reads_true(c):
    record(c, scene(c, "shares"), "--freq", "250")
    found = stacks(c, "--state", "cpu")
    part, rest = through(found, "three_tenths"), through(found, "the_rest")
    print(f"share: {part} of {part + rest}")
    assert part + rest > 500 and abs(part / (part + rest) - 0.3) <= 0.03, (part, rest)


@case()
def every_caller_calls_its_callee(c):
    record(c, scene(c, "calls"), "--freq", "1000")
    found = [stack for stack in stacks(c, "--state", "cpu") if numbers(stack, "f")]
    assert len(found) > 20
    for stack in found:
        path = numbers(stack, "f")
        assert path[0] == 0 and all((b - 1) // 2 == a for a, b in zip(path, path[1:])), stack


@case()
def names_stay_right_when_code_is_freed(c):
    told = json.loads(record(c, scene(c, "reuse"), "--freq", "1000"))
    assert told["addresses"] < 100
    pairs = [(numbers(stack, "job"), numbers(stack, "marker")) for stack in stacks(c)]
    pairs = [(jobs[0], markers[0]) for jobs, markers in pairs if markers]
    assert len(pairs) > 20 and all(job % 7 == marker for job, marker in pairs), pairs


@case()
def a_host_can_embed_the_interpreter(c):
    library = Path(LIBDIR, f"libpython{LDVERSION}.so")
    if not library.exists():
        raise unittest.SkipTest(f"there is no {library}")
    code = f"import sys; sys.path += ['{c.stage.fixture('')}']; import scenes; scenes.brief()"
    record(c, [c.stage.fixture("python_host"), library, code], env={"PYTHONHOME": HOME})
    for state in ("cpu", "blocked"):
        text = c.stackwatch("report", "out", "-f", "folded", "--state", state)
        expect(r";main;run_plugin[^;]*;<module> \(<string>:1\);brief \(scenes.py:\d+\)", text)


@case()
def every_export_has_the_frames(c):
    record(c, scene(c, "brief"))
    for name in "text folded json framemap html pprof perf sqlite trace".split():
        c.stackwatch("report", "out", "-f", name, "-o", name)
        data = (c.dir / name).read_bytes()
        data = gzip.decompress(data) if name == "pprof" else data
        assert b"brief" in data and b"scenes.py" in data, name
    burning = [s for s in stacks(c) if through([s], "burn")]
    assert burning and not any("PyEval_EvalCode" in stack.frames for stack in burning)
    assert burning == [s for s in stacks(c, source="framemap") if through([s], "burn")]
    native = stacks(c, "--native")
    assert total(native) == total(stacks(c))
    assert any("PyEval_EvalCode" in stack.frames for stack in native)
    assert not any(".py" in frame for stack in native for frame in stack.frames)


@case()
def the_switch_turns_it_off(c):
    record(c, scene(c, "brief"), "--no-python")
    assert stacks(c) == stacks(c, "--native")
    assert any("PyEval_EvalCode" in stack.frames for stack in stacks(c))


@case()
def perf_events_say_what_they_lack(c):
    record(c, scene(c, "brief"), "--engine", "perf")
    assert through(stacks(c, "--state", "blocked"), "brief")
    assert not through(stacks(c, "--state", "cpu"), "burn")
    expect("Python frames only while blocked", c.stackwatch("report", "out"))


def an_unknown_build_has_native_frames_and_says_why(c):
    child, _ = begin(c, "frames")
    log = look(c, child)
    assert not python_frames(log, child.pid) and "PyEval_EvalCode" in log.functions(child.pid)
    expect(
        "no Python frames: .*" + ("free-threaded" if FREE_THREADED else "3.11 to 3.15"), log.text
    )


if __name__ == "__main__":
    if not READABLE:
        faults.CASES.clear()
        case()(an_unknown_build_has_native_frames_and_says_why)
    built = harness.BINARY_DIR / "fixtures"
    faults.main(files=[SCENES, built / "python_host", built / "libpython_extension.so"])
