"""The kinds of wait within one process, and their shares of a stall."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from monitor.faults import Case, Log, case, expect, main, with_engines


def stuck(c: Case, program: Path, scene: str, options: str = "--hang-after 800") -> Log:
    c.start(c.watched(program, scene, options=options))
    return c.only_log()


@case(("condition", "condition variable", "queue_ready"), ("semaphore", "semaphore", "free_slots"),
      ("barrier", "barrier", "start_line"), ("future", "future", ""), ("glib", "mutex", "glib_lock"),
      ("abseil", "mutex", ""), ("spin_lock", "spin lock", ""), ("spin_loop", "spin loop", ""))
def ownerless(c: Case, scene: str, kind: str, variable: str) -> None:
    log = stuck(c, c.fixture("waits"), scene)
    wait = log.thread()["wait"]
    assert (wait["kind"], wait["holders"]) == (kind, []), log.verdict
    assert variable in log.verdict and f"stuck_in_{scene}" in log.verdict, log.verdict


@case()
def stdio_lock_has_a_holder(c: Case) -> None:
    log = stuck(c, c.fixture("waits"), "stdio")
    wait = log.thread()["wait"]
    assert wait["kind"] == "stdio lock", log.verdict
    assert [holder["tid"] for holder in wait["holders"]] == [log.thread("holder")["tid"]]


@case()
def other_waiters_are_listed(c: Case) -> None:
    expect(r"\(free_slots\) along with holder", stuck(c, c.fixture("waits"), "company").verdict)


@case(*with_engines(()))
def last_wait_is_not_blamed(c: Case, engine: str) -> None:
    log = stuck(c, c.fixture("waits"), "turn", f"--hang-after 2200 --engine {engine}")
    assert log.thread()["wait"]["kind"] == "mutex", log.verdict
    assert "free_slots" in log.verdict and "queue_lock" not in log.verdict, log.verdict


@case("mutex", "rwlock", "channel", "condition variable")
def rust(c: Case, kind: str) -> None:
    if not RUST_PROGRAM.exists():
        raise unittest.SkipTest("rustc is not installed")
    log = stuck(c, c.stage.fixture(RUST_PROGRAM.name), kind)
    wait = log.thread()["wait"]
    assert (wait["kind"], wait["holders"]) == (kind, []), log.verdict
    assert "waits::stuck" in log.verdict, log.verdict


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        RUST_PROGRAM = Path(folder, "waits")
        if shutil.which("rustc"):
            source = Path(__file__).parent / "fixtures/waits.rs"
            subprocess.run(["rustc", "-Copt-level=1", source, "-o", RUST_PROGRAM], check=True)
        main("waits", files=Path(folder).iterdir())
