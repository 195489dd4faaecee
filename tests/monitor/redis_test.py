"""Debian's redis-server, as it is, under `stackwatch run --hang-after 200`."""

import os
import signal
import subprocess
import time

from faults import ENGINES, Case, Log, case, expect, main, until

REDIS = int(expect(r"v=(\d+)", subprocess.check_output(["redis-server", "-v"], text=True))[1])
GLIBC = tuple(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split(".")[:2]))
# From 2.42, glibc puts a stack's guard page inside its mapping. The memory test of redis's crash
# handler then faults on that page, with or without stackwatch.
TESTS_MEMORY = GLIBC < (2, 42)

# In redis 8 the time stands still during a script, so the work has a bound too.
SLOW_SCRIPT = """
local function now() local t = redis.call('TIME') return t[1] * 1000 + t[2] / 1000 end
local stop, sum = now() + 1000, 0
while sum < 1e6 or (now() < stop and sum < 3e7) do
    for i = 1, 100000 do sum = sum + #tostring(i) end
end
"""


def ask(c: Case, *words: str) -> str:
    return c.run(["redis-cli", "-s", "socket", *words]).stdout


def start_redis(c: Case, engine: str) -> subprocess.Popen[str]:
    # Its memory test overwrites its own rseq area, and the kernel kills it if it is preempted then.
    env = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
    settings = ["--enable-debug-command", "yes"] if REDIS >= 7 else []
    settings += [] if TESTS_MEMORY else ["--crash-memcheck-enabled", "no"]
    server = c.start(c.watched(
        "redis-server", "--port", "0", "--unixsocket", "socket", "--save", "", "--logfile", "own",
        "--lua-time-limit", "600000", *settings,
        options=f"--hang-after 200 --engine {engine}"), env=env)
    until("redis", lambda: "PONG" in ask(c, "PING"))
    return server


def assert_quiet(c: Case) -> None:
    """A busy test machine may really starve redis for 200 ms, and the log then says so."""
    for path in c.paths():
        expect(r"^main stalled [2-4]\d\d ms: \d+% waiting for a CPU", Log(path).verdict)
        path.unlink()


def stall(c: Case, *words: str) -> Log:
    """Sends a slow command, and takes away the one log that it leaves."""
    ask(c, *words)
    until("the recovery", lambda: any("main recovered" in p.read_text() for p in c.paths()))
    log = c.only_log()
    log.path.unlink()
    return log


@case(*ENGINES)
def stalls_and_nothing_else(c: Case, engine: str) -> None:
    server = start_redis(c, engine)
    time.sleep(0.6)
    assert_quiet(c)
    load = c.start(["redis-benchmark", "-s", "socket", "-t", "set,get", "-n", "2000", "-l", "-q"],
                   stdout=subprocess.DEVNULL)
    time.sleep(1)
    server.send_signal(signal.SIGSTOP)
    time.sleep(2)
    server.send_signal(signal.SIGCONT)
    time.sleep(0.5)
    assert load.poll() is None
    load.kill()
    assert int(expect(r"total_commands_processed:(\d+)", ask(c, "INFO", "stats"))[1]) > 100
    assert_quiet(c)

    log = stall(c, "DEBUG", "SLEEP", "1")
    expect(r"^main stalled .* in clock_nanosleep\(\), called from debugCommand$", log.verdict)
    expect(r"\(debugCommand\+(.*\n)+.*\(ae(Main|ProcessEvents)\+", log.section("Heaviest"))

    log = stall(c, "EVAL", SLOW_SCRIPT, "0")
    expect(r"^Call tree.*\n(.+\n)*.* ae(Main|ProcessEvents) (.+\n)+.* evalGenericCommand ", log.text)
    expect("^hang: cpu", log.signature)


@case(*ENGINES)
def crash_with_its_own_handler(c: Case, engine: str) -> None:
    server = start_redis(c, engine)
    ask(c, "DEBUG", "SEGFAULT")
    assert server.wait(60) == -signal.SIGSEGV
    passed = "Fast memory test PASSED(.*\n)+.*" if TESTS_MEMORY else ""
    expect(f"{passed}BUG REPORT END", (c.dir / "own").read_text()[-9000:])
    [path] = c.dir.glob("crash-*.log")
    expect(r"^redis-server .* SIGSEGV \(SEGV_...ERR\).* at 0x.*, in debugCommand$",
           c.whole(path).verdict)


main()
