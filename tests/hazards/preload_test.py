"""Under stackwatch run, no log or capture is lost to when, how or as whom the program works, and
the program loses nothing to our signal stacks, thread names or messages."""

import contextlib
import fcntl
import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import termios
import time
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import harness

ENGINES = ("auto", "timer")
ROOT: dict[str, Any] = {"user": 0, "group": 0}
THREADS = 600
MAPPINGS_SHARE = max(int(Path("/proc/sys/vm/max_map_count").read_text()), 65530) // 256

NGINX = """
daemon off; user nobody nogroup; pid {0}/pid; error_log stderr crit; events {{}}
http {{
    access_log off; client_body_temp_path {0}/t; proxy_temp_path {0}/t; fastcgi_temp_path {0}/t;
    uwsgi_temp_path {0}/t; scgi_temp_path {0}/t;
    server {{ listen unix:{0}/socket; root {0}; }}
}}
"""


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.stage = self.enterContext(harness.Stage("hazard_ways"))
        self.host = self.stage.fixture("hazard_ways")
        self.engine = "auto"

    def engines(self) -> Iterator[None]:
        for self.engine in ENGINES:
            yield

    def under_run(self, *command: str | Path) -> harness.Command:
        return [self.stage.command, "run", "--engine", self.engine, *command]

    def play(self, *command: str | Path, status: int = 0, **options: Any) -> Any:
        done = self.stage.run(self.under_run(*command), **options)
        if done.returncode == 77:
            self.skipTest(done.stderr)
        self.assertEqual(done.returncode, status, (self.engine, command, done.stderr))
        return done

    def take_log(self, kind: str = "crash", folder: Path | None = None) -> str:
        logs = list((folder or self.stage.work).glob(f"{kind}-*.log"))
        self.assertEqual(len(logs), 1, self.engine)
        text = logs[0].read_text()
        logs[0].unlink()
        return text

    def assert_verdict(self, pattern: str, folder: Path | None = None) -> None:
        self.assertRegex(self.take_log("crash", folder), f"(?im)^verdict:.*{pattern}")

    def samples_in(self, function: str) -> int:
        report = ["report", "--format", "folded", "--state", "cpu", "stackwatch.capture"]
        lines = self.stage.run([self.stage.command, *report]).stdout.splitlines()
        return sum(int(line.split()[-1]) for line in lines if f";{function}" in line)


class Libraries(Case):
    def setUp(self) -> None:
        super().setUp()
        fixtures = harness.BINARY_DIR / "fixtures"
        self.stage.add(fixtures / "libhazard_early_library.so", self.stage.libraries)
        self.program = self.stage.add(fixtures / "hazard_early")

    def test_a_crash_in_a_constructor_or_destructor(self) -> None:
        for _ in self.engines():
            for mode, function in (("crash_first", "set_up"), ("crash_last", "tear_down")):
                self.play(self.program, env={"EARLY": mode}, status=-signal.SIGSEGV)
                self.assert_verdict(f"{function}_library")

    def test_work_in_a_constructor_or_destructor(self) -> None:
        for _ in self.engines():
            for mode, function in (("work_first", "set_up"), ("work_last", "tear_down")):
                self.play(self.program, env={"EARLY": mode})
                self.assertGreater(self.samples_in(f"{function}_library"), 15, self.engine)

    def test_libc_and_a_librarys_fork_handler_come_first(self) -> None:
        for _ in self.engines():
            self.assertEqual(self.play(self.program, env={"EARLY": "fork"}).stdout, "hazard_early\n")


class WaysRound(Case):
    def test_an_overflow_on_any_kind_of_thread(self) -> None:
        for kind in ("c11", "timers", "queues"):
            with self.subTest(kind):
                for _ in self.engines():
                    self.play(self.host, f"overflows_a_{kind}_thread", status=-signal.SIGSEGV)
                    self.assert_verdict("stack overflow.*recurse")

    def test_any_way_out_leaves_the_capture_whole(self) -> None:
        calls = ("syscall_execve", "syscall_execveat", "syscall_exit_group")
        for way in ("execveat", "daemon", "quick_exit", *calls):
            with self.subTest(way):
                for _ in self.engines():
                    self.play("--freq", "1000", self.host, f"leaves_by_{way}")
                    self.assertGreater(self.samples_in("sampled_work"), 0, self.engine)

    def test_older_calls_that_set_an_action(self) -> None:
        alone = self.stage.run([self.host, "sets_actions_in_old_ways"])
        for _ in self.engines():
            self.play(self.host, "sets_actions_in_old_ways", status=-signal.SIGSEGV)
            self.assert_verdict("sets_actions_in_old_ways")
        self.assertEqual(alone.returncode, -signal.SIGSEGV)

    def test_a_vfork_child_starts_no_watch_in_its_parent(self) -> None:
        for _ in self.engines():
            done = self.play("--hang-after", "100", self.host, "polls_in_a_vfork_child")
            self.assertEqual((done.stderr, list(self.stage.work.glob("*.log"))), ("", []))


class Threads(Case):
    def figures(self, scene: str) -> list[int]:
        """Mappings and KiB more than alone; threads with a signal stack, and with a guard."""
        ours = self.play(self.host, scene).stdout.split()
        alone = self.stage.run([self.host, scene], check=True).stdout.split()
        return [int(a) - int(b) for a, b in zip(ours, alone)]

    def test_signal_stacks_take_few_mappings(self) -> None:
        release = tuple(int(part) for part in re.findall(r"\d+", os.uname().release)[:2])
        if release < (6, 13):
            self.skipTest("the kernel has no guard regions")
        for _ in self.engines():
            mappings, _, stacks, guards = self.figures("starts_many_threads")
            self.assertLess(mappings, THREADS // 4 + MAPPINGS_SHARE)
            self.assertEqual((stacks, guards), (THREADS, THREADS))

    def test_without_guard_regions_a_share_of_the_mappings(self) -> None:
        for _ in self.engines():
            mappings, _, stacks, guards = self.figures("starts_many_threads_without_guard_regions")
            self.assertLess(mappings, THREADS // 4 + MAPPINGS_SHARE)
            self.assertEqual(stacks, THREADS)
            self.assertGreater(guards, 100)

    def test_signal_stacks_leave_the_address_space(self) -> None:
        for _ in self.engines():
            _, kib, stacks, _ = self.figures("starts_many_threads_in_little_space")
            self.assertLess(kib, 32 << 10)
            self.assertGreater(stacks, 50)

    def test_a_thread_named_like_ours_is_waited_for(self) -> None:
        command = ("-o", "/dev/null", self.host, "outlives_main_under_a_name")
        hosts = [
            self.stage.start(self.under_run(*command), {"NAME": name})
            for _ in self.engines()
            for name in ("sw-server", "sw-collector", "sw-courier", "iou-wrk-1")
        ]
        for host in hosts:
            self.assertEqual((host.communicate(timeout=60)[0], host.returncode), ("finished\n", 0))


class StuckStderr(Case):
    def stuck(self, kind: str) -> int:
        if kind == "socket":
            ours, theirs = (end.detach() for end in socket.socketpair())
        else:
            ours, theirs = pty.openpty() if kind == "terminal" else os.pipe()
        self.addCleanup(os.close, theirs)
        if kind == "closed":
            os.close(ours)
            return theirs
        self.addCleanup(os.close, ours)
        if kind == "own pipe" and os.geteuid() == 0:
            os.fchown(theirs, harness.NOBODY, -1)
        if kind == "terminal":
            termios.tcflow(theirs, termios.TCOOFF)
        os.set_blocking(theirs, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(theirs, bytes(4096))
        os.set_blocking(theirs, True)
        return theirs

    def test_nothing_waits_for_it(self) -> None:
        """The first command gets a warning from run and from the preload library, and no folder."""
        hosts = []
        for _ in self.engines():
            for kind in ("pipe", "own pipe", "closed", "socket", "terminal"):
                for folder in ("/proc/none", f"{self.engine} {kind}"):
                    fd = self.stuck(kind)
                    options = ("-o", "/dev/null", "--hang-after", "100", "--fault-dir", folder)
                    command = self.under_run(*options, self.host, "stalls_and_crashes")
                    host = self.stage.start(command, {"STACKWATCH_FREQ": "x"}, stderr=fd)
                    hosts.append((host, fd, folder))
        # A crash that is stuck is ended by its deadline, after 10 s.
        deadline = time.monotonic() + 9
        for host, fd, folder in hosts:
            self.assertEqual(host.wait(deadline - time.monotonic()), -signal.SIGSEGV, host.args)
            self.assertTrue(os.get_blocking(fd))
            if folder != "/proc/none":
                self.assert_verdict("bad_store", self.stage.work / folder)

    def test_a_slow_reader_gets_the_whole_log(self) -> None:
        for _ in self.engines():
            ours, theirs = os.pipe()
            os.write(theirs, bytes(fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, 4096)))
            command = self.under_run("--fault-dir", "/proc/none", self.host, "crashes")
            host = self.stage.start(command, stderr=theirs)
            os.close(theirs)
            text = b""
            with open(ours, "rb", buffering=0) as reader:
                while time.sleep(0.25) or (part := reader.read(1 << 16)):
                    text += part
            self.assertEqual(host.wait(60), -signal.SIGSEGV)
            report = self.stage.run([self.stage.command, "report", "-"], input=text.decode())
            self.assertIn("bad_store", report.stdout)
            self.assertRegex(text.decode(), r"END.*\n+\Z")


@unittest.skipUnless(os.geteuid() == 0, "it needs root")
class OtherUsers(Case):
    def setUp(self) -> None:
        super().setUp()
        self.logs = self.stage.root / "logs"
        self.own = self.logs / f"uid-{harness.NOBODY}"

    def crash(self, *command: str | Path) -> str:
        command = command or (self.host, "crashes_as_nobody")
        options = ("-o", "/dev/null", "--fault-dir", self.logs)
        return str(self.play(*options, *command, status=-signal.SIGSEGV, **ROOT).stderr)

    def can(self, user: int, *command: str | Path) -> bool:
        return self.stage.run(command, user=user, group=user).returncode == 0

    def wait_for(self, condition: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + 30
        while not (found := condition()):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)
        return found

    def test_the_log_lands_below_and_others_stay_out(self) -> None:
        for _ in self.engines():
            for mode in (None, 0o700, 0o755):
                if mode:
                    self.logs.mkdir(mode)
                self.assertIn(f"fault log: {self.own}/crash-", self.crash())
                self.assertFalse(self.can(harness.NOBODY, "touch", self.logs / "file"))
                self.assertFalse(self.can(harness.NOBODY - 1, "ls", self.own))
                self.assertEqual(self.can(harness.NOBODY, "ls", self.logs), mode == 0o755)
                self.assert_verdict("bad_store", self.own)
                shutil.rmtree(self.logs)

    def test_a_program_that_is_run_as_another_user(self) -> None:
        setpriv = shutil.which("setpriv") or self.skipTest("setpriv is not installed")
        for _ in self.engines():
            for user in (harness.NOBODY, harness.NOBODY - 2, harness.NOBODY - 1):
                self.crash(setpriv, f"--reuid={user}", self.host, "crashes")
                self.assert_verdict("bad_store", self.logs / f"uid-{user}")

    def test_a_link_is_not_followed(self) -> None:
        target = self.stage.root / "target"
        target.mkdir()
        self.logs.mkdir()
        self.own.symlink_to(target)
        self.assertIn("here it is", self.crash())
        self.assertEqual(target.stat().st_uid, 0)
        os.chown(target, harness.NOBODY, -1)
        self.assertIn("here it is", self.crash())
        self.assertEqual(list(target.iterdir()), [])

    def test_a_directory_that_shields_other_files_stays_shut(self) -> None:
        self.logs.mkdir(0o700)
        (self.logs / "notes").touch()
        (self.logs / "notes").chmod(0o644)
        self.assertIn("here it is", self.crash())
        self.assertFalse(self.can(harness.NOBODY, "cat", self.logs / "notes"))

    def test_nginx(self) -> None:
        nginx = shutil.which("nginx", path="/usr/sbin") or self.skipTest("nginx is not installed")
        for _ in self.engines():
            home = self.stage.root / self.engine
            home.mkdir()
            (home / "conf").write_text(NGINX.format(home))
            options = ("-o", "/dev/null", "--fault-dir", self.logs)
            is_new = "-e filename" in self.stage.run([nginx, "-h"]).stderr
            errors = ["-e", "stderr"] if is_new else []
            command = self.under_run(*options, nginx, *errors, "-c", home / "conf")
            master = self.stage.start(command, **ROOT)
            try:
                self.question_and_crash_a_worker(master.pid)
            finally:
                master.terminate()
                master.communicate(timeout=60)
            shutil.rmtree(self.logs)

    def question_and_crash_a_worker(self, master: int) -> None:
        def stackwatch(*arguments: str | Path) -> str:
            return str(self.stage.run([self.stage.command, *arguments], **ROOT).stdout)

        def workers() -> list[str]:
            found = subprocess.run(
                ["pgrep", "-P", str(master), "-u", "nobody"], capture_output=True, check=False
            )
            return found.stdout.decode().split()

        worker = self.wait_for(workers)[0]
        dumped = Path(self.wait_for(lambda: stackwatch("dump", worker)).strip())
        self.assertEqual((dumped.parent, dumped.exists()), (self.own, True))
        os.kill(int(worker), signal.SIGSEGV)
        self.wait_for(lambda: worker not in workers())
        self.assertIn("2 logs, 2 causes", stackwatch("group", self.logs))
        self.assert_verdict("SIGSEGV", self.own)


if __name__ == "__main__":
    unittest.main(verbosity=2)
