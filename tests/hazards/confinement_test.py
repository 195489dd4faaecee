"""Hosts that are confined: by systemd, by gVisor, by small signal stacks and by low limits."""

import ctypes.util
import errno
import itertools
import os
import platform
import re
import shutil
import signal
import subprocess
import unittest
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import harness
import syscall_filters

ENGINES = ("auto", "timer")
WAYS = list(itertools.product(("run", "linked"), ENGINES))
SERVICE = "@system-service"
STRICT = f"{SERVICE} ~@privileged ~@resources ~@ipc"


class Host(harness.Stage):
    def __init__(self) -> None:
        super().__init__("confined", "confined_linked", "confined_plugin.so")
        self.alone, self.linked = self.fixture("confined"), self.fixture("confined_linked")

    def watched(self, way: str, engine: str, steps: str) -> list[Any]:
        if way == "linked":
            return [self.linked, f"start={engine}", *steps.split()]
        options = ["--engine", engine, "--hang-after", "100" if "hang" in steps else "60000"]
        return [self.command, "run", *options, "--", self.alone, *steps.split()]

    def filter_step(self, program: bytes) -> str:
        path = self.root / f"filter-{len(list(self.root.iterdir()))}"
        path.write_bytes(program)
        path.chmod(0o644)
        return f"filter={path}"

    def under(self, *programs: bytes) -> list[Any]:
        return [self.alone, *map(self.filter_step, programs), "--"]

    def report(self, *options: str) -> str:
        return "".join(
            self.run([self.command, "report", *options, capture], check=True).stdout
            for capture in self.work.glob("stackwatch.capture*")
        )

    def log(self, kind: str) -> str:
        return "".join(path.read_text() for path in self.work.glob(f"{kind}-*.log"))


class Case(unittest.TestCase):
    def each(self, check: Callable[..., None], cases: Iterable[tuple[Any, ...]]) -> None:
        """Calls check(host, *case) for each case, several at a time."""

        def staged(case: tuple[Any, ...]) -> None:
            with Host() as host:
                check(host, *case)

        with ThreadPoolExecutor(4) as pool:
            for case, future in [(case, pool.submit(staged, case)) for case in cases]:
                with self.subTest(case):
                    future.result()

    def need(self, *programs: str) -> None:
        for program in programs:
            if not shutil.which(program):
                self.skipTest(f"{program} is not installed")

    def succeed(self, host: Host, command: harness.Command, **options: Any) -> str:
        done = host.run(command, **options)
        if done.returncode == 77:
            self.skipTest("this kernel refuses that even to a program alone")
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def assert_sampled(self, host: Host) -> None:
        self.assertRegex(host.report("--format", "folded", "--state", "cpu"), ";_start;.*;burn")

    def live_and_crash(self, host: Host, command: list[Any], dumper: list[Any] | None) -> None:
        """For a command that takes the steps LIFE."""
        child = host.start(command, stdin=subprocess.PIPE)
        self.assertEqual(child.stdout.readline(), "resting\n")
        if dumper is not None:
            self.succeed(host, [*dumper, host.command, "dump", str(child.pid)])
            self.assertRegex(host.log("dump"), r"\brest\b")
        child.communicate(timeout=60)
        self.assertEqual(child.returncode, -signal.SIGSEGV)


LIFE = "burn=100 hang rest crash"


class Systemd(Case):
    def setUp(self) -> None:
        self.need("systemd-analyze")
        if not ctypes.util.find_library("seccomp"):
            self.skipTest("libseccomp is not installed")

    def assert_logged(self, host: Host) -> None:
        self.assertRegex(host.log("hang"), r"usleep.*\n.*\bhang\b")
        self.assertRegex(host.log("crash"), r"(?i)verdict.*SIGSEGV.*\bcrash\b")
        self.assert_sampled(host)

    def test_a_service_is_sampled_and_logged(self) -> None:
        units = {
            "plain": [syscall_filters.hardening(), syscall_filters.allowing(SERVICE)],
            "strict": [syscall_filters.allowing(STRICT)],
            "errno": [syscall_filters.allowing(f"{STRICT} memfd_create", errno.EPERM)],
        }

        def check(host: Host, unit: str, way: str, engine: str) -> None:
            under = host.under(*units[unit])
            dumper = None if unit == "strict" else under
            self.live_and_crash(host, [*under, *host.watched(way, engine, LIFE)], dumper)
            self.assert_logged(host)

        self.each(check, [(unit, *way) for unit in units for way in WAYS])

    def test_with_a_proc_of_processes_alone(self) -> None:
        mount = 'mount -t proc -o subset=pid,hidepid=invisible proc /proc && exec "$@"'
        private = ["unshare", "--mount", "sh", "-c", mount, "sh"]
        if os.geteuid() != 0 or subprocess.run([*private, "true"], check=False).returncode:
            self.skipTest("it needs root, a mount namespace and Linux 5.8")
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        program = syscall_filters.allowing(STRICT)

        def check(host: Host, way: str, engine: str) -> None:
            command = host.watched(way, engine, "burn=100 hang crash")
            done = host.run([*private, *user, *host.under(program), *command], user=0, group=0)
            self.assertEqual(done.returncode, -signal.SIGSEGV, done.stderr)
            self.assert_logged(host)

        self.each(check, [("run", "auto"), ("linked", "timer")])

    def test_a_filter_that_comes_later(self) -> None:
        program = syscall_filters.allowing(SERVICE)

        def check(host: Host, steps: str, engine: str) -> None:
            steps = steps.format(start=f"start={engine}", filter=host.filter_step(program))
            self.succeed(host, [host.linked, *steps.split(), "burn=150"])
            self.assert_sampled(host)

        orders = ("prepare {filter} {start}", "{start} {filter}", "{start} child {filter}")
        self.each(check, itertools.product(orders, ENGINES))

    def test_a_program_that_starts_late_tries_the_filter_in_time(self) -> None:
        program = syscall_filters.allowing(STRICT)

        def check(host: Host, steps: str) -> None:
            script = ["sh", "-c", '"$@"; echo $?', "sh", host.alone, *steps.split()]
            status = self.succeed(host, [*host.under(program), host.command, "run", "--", *script])
            self.assertEqual(int(status), 128 + signal.SIGSEGV)
            self.assertRegex(host.log("crash"), r"(?i)verdict.*SIGSEGV.*\bcrash\b")

        self.each(check, [("crash",), ("burn=100 crash",)])

    def test_unreadable_memory_is_reported(self) -> None:
        with Host() as host:
            steps = ["undumpable", "start=auto", "burn=100"]
            self.succeed(host, [*host.under(syscall_filters.allowing(STRICT)), host.linked, *steps])
            self.assertIn("memory cannot be read: a seccomp filter", host.report())

    def test_doctor(self) -> None:
        with Host() as host:
            plain, strict = [
                self.succeed(host, [*host.under(program), host.command, "doctor"])
                for program in map(syscall_filters.allowing, (SERVICE, STRICT))
            ]
        for text in (plain, strict):
            self.assertRegex(text, "no +libunwind +not used under a seccomp filter")
            self.assertRegex(text, "running threads: CPU timers\n.*/proc\n.*built-in interpreter")
        self.assertRegex(plain, "yes +stackwatch dump")
        self.assertRegex(strict, "no +stackwatch dump .*kills for memfd_create")
        self.assertRegex(strict, "no +process_vm_readv .*\n.*/proc/self/mem is used")

    @staticmethod
    def listed(kind: str) -> set[str]:
        manual = (harness.SOURCE_DIR / "docs/permissions.md").read_text()
        row = next(line for line in manual.splitlines() if line.startswith(f"| {kind}"))
        return set(re.findall(r"`(\w+)`", row.split("|")[2]))

    def test_every_call_is_allowed_or_tried_first(self) -> None:
        allowed = syscall_filters.calls(STRICT)
        self.assertEqual(self.listed("needed") - allowed, set())
        probe = (harness.SOURCE_DIR / "process/seccomp_probe.c").read_text()
        tried = {name.lower() for name in re.findall(r"\] = \{(?:SWI_)?SYS_(\w+),", probe)}
        self.assertEqual(self.listed("tried first"), tried)
        # The sources also show the calls that no trace reaches.
        folders = (harness.SOURCE_DIR / "cmake/folders.txt").read_text().split()
        made = {
            name.lower()
            for folder in folders
            for path in (harness.SOURCE_DIR / folder).rglob("*.[ch]")
            for name in re.findall(r"swi_sys\((?:SWI_)?SYS_(\w+)", path.read_text())
        }
        self.assertIn("futex", made)
        self.assertEqual(made - allowed - tried - self.listed("only after"), set())

    def test_the_manual_lists_every_call_of_a_trace(self) -> None:
        self.need("strace")
        if platform.machine() != "x86_64":
            self.skipTest("the list is that of x86-64")
        kinds = ("needed", "tried first", "never under", "libunwind")
        listed = set().union(*map(self.listed, kinds))

        def traced(host: Host, command: list[Any]) -> set[str]:
            host.run(["strace", "-f", "-o", "trace", *command])
            return set(re.findall(r"^\d+ +(\w+)\(", (host.work / "trace").read_text(), re.M))

        def check(host: Host, way: str, engine: str) -> None:
            steps = "burn=50 hang crash"
            ours = traced(host, host.watched(way, engine, steps))
            self.assertIn("process_vm_readv", ours)
            self.assertEqual(ours - traced(host, [host.alone, *steps.split()]) - listed, set())

        self.each(check, [("run", "auto"), ("linked", "timer")])


class SignalStacks(Case):
    def test_under_run_a_small_one_is_unharmed(self) -> None:
        def check(host: Host, steps: str, engine: str) -> None:
            self.succeed(host, host.watched("run", engine, f"{steps} burn=100 intact"))
            self.assert_sampled(host)

        ways = ("altstack=2048", "raw_altstack=3072", "altstack=32768 altstack=3500 child")
        self.each(check, itertools.product(ways, ENGINES))


class Limits(Case):
    def limited(self, host: Host, limit: str) -> list[str]:
        """In a user namespace, where other processes' timers do not count."""
        if host.run(["unshare", "--user", "true"]).returncode:
            self.skipTest("user namespaces are denied")
        return ["unshare", "--user", "prlimit", limit]

    def test_the_host_keeps_half_of_its_timers(self) -> None:
        def check(host: Host, way: str, engine: str) -> None:
            command = host.watched(way, engine, "threads=12 burn=200 timers=4")
            self.succeed(host, [*self.limited(host, "--sigpending=8"), "--memlock=0", *command])
            # There are four timers for thirteen threads.
            self.assertRegex(host.report("-f", "folded", "--state", "cpu"), ";(burn|keep_busy)")

        self.each(check, WAYS)

    def test_with_no_timer_the_time_is_counted_and_explained(self) -> None:
        with Host() as host:
            command = host.watched("run", "timer", "burn=100")
            self.succeed(host, ["prlimit", "--sigpending=0", *command])
            self.assertRegex(host.report(), r"no CPU timer was left .*ulimit -i")
            self.assertIn("[running, stack unknown]", host.report("--format", "folded"))
            doctor = host.run(["prlimit", "--sigpending=0", host.command, "doctor"]).stdout
            self.assertRegex(doctor, "no +CPU timers .*ulimit -i")

    def test_io_uring_gets_its_locked_memory(self) -> None:
        if os.geteuid() != 0:
            self.skipTest("it needs root, to be a user whose memory no other test locks")

        def check(host: Host, user: int, limit: int, way: str, engine: str) -> None:
            host.work.chmod(0o777)
            command = host.watched(way, engine, f"burn=100 io_uring={limit // 4}")
            self.succeed(host, ["prlimit", f"--memlock={limit << 10}", *command], user=user)
            os.chown(host.work / "stackwatch.capture", harness.NOBODY, -1)
            self.assert_sampled(host)

        cases = [(64, *way) for way in WAYS] + [(600, "run", "auto")]
        self.each(check, [(64000 + i, *case) for i, case in enumerate(cases)])


class GVisor(Case):
    SANDBOX = ["runsc", "--rootless", "--network=none", "do", "--force-overlay=false"]

    def sandbox(self, host: Host) -> list[str]:
        self.need("runsc")
        if host.run([*self.SANDBOX, "true"]).returncode:
            self.skipTest("gVisor cannot run here")
        return self.SANDBOX

    def test_no_call_is_interrupted_and_the_log_says_what_is_missing(self) -> None:
        def check(host: Host, way: str) -> None:
            command = host.watched(way, "auto", "burn=50 polls=300 hang crash")
            done = host.run([*self.sandbox(host), *command])
            self.assertNotIn("failed", done.stderr)
            self.assertRegex(host.log("crash"), r"(?i)verdict.*SIGSEGV.*\bcrash\b")
            health = host.log("hang").partition("Sampling health")[2]
            for missing in ("no perf events", "no CPU timer", "not show where a thread blocks"):
                self.assertRegex(health, f"gVisor.*{missing}")

        self.each(check, [("run",), ("linked",)])

    def test_the_timer_engine_samples_and_warns(self) -> None:
        with Host() as host:
            self.succeed(host, [*self.sandbox(host), *host.watched("run", "timer", "burn=200")])
            self.assert_sampled(host)
            self.assertRegex(host.report(), "under gVisor.*EINTR")

    def test_doctor(self) -> None:
        with Host() as host:
            text = self.succeed(host, [*self.sandbox(host), host.command, "doctor"])
        self.assertRegex(text, "no +CPU timers .*off by default\n.*--engine timer")
        self.assertRegex(text, "running threads: nothing.*\n +blocked threads: nothing")


class Plugins(Case):
    def test_our_code_outlives_dlclose_once_it_has_been_used(self) -> None:
        def check(host: Host, function: str, fate: str) -> None:
            steps = [f"plugin={function}", "polls=300", "child"]
            self.assertEqual(self.succeed(host, [host.alone, *steps]), f"{fate}\n")

        used = ("starts", "starts_and_stops", "starts_and_suspends")
        self.each(check, [("does_nothing", "unloaded"), *[(name, "kept") for name in used]])


if __name__ == "__main__":
    unittest.main(verbosity=2)
