"""The monitor when its own threads, or the program's callback, are in trouble."""

import signal

from faults import Case, case, expect, main


def play(c: Case, scene: str, number: signal.Signals) -> str:
    done = c.run([c.fixture("insider"), scene])
    assert done.returncode == -number, done
    return done.stdout + done.stderr


@case("reporter", "collector")
def crash_while_ours_is_stuck(c: Case, thread: str) -> None:
    play(c, f"stuck-{thread}", signal.SIGSEGV)
    log = c.only_log()
    expect("^monitor_insider .*null pointer dereference.*in store$", log.verdict)
    assert ("there is no history" in log.text) == (thread == "collector")
    expect(r";main;.*store 1$", c.stackwatch("report", "-f", "folded", log.path))


@case("reporter", "collector")
def crash_of_ours(c: Case, thread: str) -> None:
    play(c, f"crashed-{thread}", signal.SIGSEGV)
    expect(f"^sw-{thread} .* crashed with SIGSEGV.*in store$", c.only_log().verdict)


@case()
def crash_in_the_callback(c: Case) -> None:
    play(c, "crashed-callback", signal.SIGSEGV)
    crash, _hang = c.paths()
    expect("^sw-courier .* crashed with SIGSEGV.*in store$", c.whole(crash).verdict)


@case()
def abort_follows_log_and_callback_even_if_that_sticks(c: Case) -> None:
    told = play(c, "abort", signal.SIGABRT)
    assert told == c.only_log().verdict + "\n" and told.startswith("loop stalled")


@case()
def hang_without_a_directory(c: Case) -> None:
    (c.dir / "stderr").write_text(play(c, "no-dir", signal.SIGABRT))
    expect("^loop stalled", c.whole(c.dir / "stderr").verdict)


@case()
def stopped_monitor_logs_nothing(c: Case) -> None:
    assert play(c, "stopped", signal.SIGSEGV) == ""
    c.no_log()


@case(("2",), ("2", "sampled"), ("99",))
def stack_use_is_as_the_header_says(c: Case, fd: str, *more: str) -> None:
    for bind_now, most in ("1", 2 << 10), ("", 6 << 10):
        done = c.run([c.fixture("stack_use"), fd, *more], env={"LD_BIND_NOW": bind_now})
        result, used = map(int, done.stdout.split())
        print(f"sw_report_write: {used} bytes of stack, with LD_BIND_NOW={bind_now}")
        assert (result == 0) == (fd == "2") == ("END STACKWATCH" in done.stderr)
        assert used <= most


main("insider", "stack_use", at_once=6)
