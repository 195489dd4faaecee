"""stackwatch syscalls and list, and hosts of a trace. The argument names the class to run."""

import json
import os
import platform
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness

WORKLOAD = harness.BINARY_DIR / "fixtures" / "trace_workload"
HOST = harness.BINARY_DIR / "fixtures" / "trace_host"

Counts = dict[str, tuple[int, int]]
Result = subprocess.CompletedProcess[str]


def run(command: harness.Command, **options: Any) -> Result:
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def counts_of(report: dict[str, Any]) -> Counts:
    return {row["strace_name"]: (row["calls"], row["errors"]) for row in report["syscalls"]}


def check_stand_in(test: unittest.TestCase, command: Path, runner: Callable[..., Result]) -> None:
    """The program keeps its input, its output and the way it ends."""
    result = runner([command, "syscalls", "sh", "-c", "cat; exit 7"], input="in\n")
    test.assertEqual((result.returncode, result.stdout), (7, "in\n"))
    result = runner([command, "syscalls", "sh", "-c", "kill -TERM $$"])
    test.assertEqual(result.returncode, -signal.SIGTERM)
    test.assertIn("total", result.stderr)


def check_signal_is_passed(test: unittest.TestCase, start: Callable[..., Any], tool: Path) -> None:
    script = "trap 'exit 9' USR1; echo ready; while :; do sleep 0.05; done"
    with start([tool, "syscalls", "sh", "-c", script], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGUSR1)
        child.communicate(timeout=60)
        test.assertEqual(child.returncode, 9)


class Traced(unittest.TestCase):
    def setUp(self) -> None:
        self.dir = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def trace(self, command: harness.Command, *options: str) -> dict[str, Any]:
        out = self.dir / "out.json"
        result = run([harness.STACKWATCH, "syscalls", "--json", "-o", out, *options, *command])
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        report: dict[str, Any] = json.loads(out.read_text())
        self.assertEqual((report["method"], report["lost"]), ("tracepoint", 0))
        return report

    def strace(self, command: harness.Command) -> Counts:
        out = self.dir / "strace.txt"
        if not shutil.which("strace"):
            self.skipTest("strace is not installed")
        run(["strace", "-f", "-c", "-U", "name,calls,errors", "-o", out, *command], check=True)
        rows = [line.split() for line in out.read_text().splitlines()[2:-2]]
        return {row[0]: (int(row[1]), int(row[2]) if row[2:] else 0) for row in rows}

    def compare(self, command: harness.Command, *varying: str) -> Counts:
        theirs = self.strace(command)
        ours = counts_of(self.trace(command))
        # Where segments are aligned to more than a page, the loader's trimming varies with ASLR.
        for name in [*varying, *(["munmap"] if os.uname().machine == "aarch64" else [])]:
            theirs.pop(name, None)
            ours.pop(name, None)
        self.assertEqual(ours, theirs)
        print(f"{command[0]}: {sum(calls for calls, _ in ours.values())} calls, as strace")
        return ours

    def test_four_threads_equal_strace(self) -> None:
        # A join waits only if its thread still runs.
        counts = self.compare([WORKLOAD, "threads", "2000"], "futex")
        self.assertEqual(counts["getppid"], (8000, 0))
        self.assertEqual(counts["close"][1], 2000)
        self.assertEqual(counts["uname"], (800, 800))

    def test_tar_equals_strace(self) -> None:
        tree = self.dir / "tree"
        tree.mkdir()
        for number in range(500):
            (tree / str(number)).write_bytes(bytes(number * 40))
        self.compare(["tar", "cf", self.dir / "tree.tar", "-C", tree, "."])

    def test_sqlite_equals_strace(self) -> None:
        if not shutil.which("sqlite3"):
            self.skipTest("sqlite3 is not installed")
        inserts = "insert into t values (zeroblob(9000));" * 30
        script = f"cd {self.dir}; sqlite3 db 'create table t(x); {inserts}'; exec rm db"
        # Whether the shell's wait sees the SIGCHLD first is a race.
        self.compare(["sh", "-c", script], "wait4")

    def test_a_restarted_call_counts_as_in_strace(self) -> None:
        counts = self.compare([WORKLOAD, "restart"], "futex", "pread64", "clock_nanosleep")
        self.assertEqual((counts["read"][1], counts["rt_sigreturn"][0]), (1, 1))
        chosen = counts_of(self.trace([WORKLOAD, "restart"], "-e", "rt_sigreturn"))
        self.assertEqual(list(chosen), ["rt_sigreturn"])

    def test_a_loss_that_the_kernel_never_reports_is_counted(self) -> None:
        # The tracer stands still until the program has ended, so nothing follows the loss.
        script = f"kill -STOP $PPID; exec {WORKLOAD} loop 400000"
        command = [harness.STACKWATCH, "syscalls", "--json", "-e", "getppid", "sh", "-c", script]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as tool:
            os.waitid(os.P_PID, tool.pid, os.WSTOPPED)
            child = Path(f"/proc/{tool.pid}/task/{tool.pid}/children").read_text()
            ended = os.pidfd_open(int(child))
            select.select([ended], [], [], 60)
            os.close(ended)
            tool.send_signal(signal.SIGCONT)
            report = json.loads(tool.communicate()[1])
        by_shell = self.strace(["sh", "-c", "true"]).get("getppid", (0, 0))[0]
        self.assertGreater(report["lost"], 0)
        self.assertEqual(counts_of(report)["getppid"][0] + report["lost"], 400000 + by_shell)

    def test_exec_from_a_second_thread(self) -> None:
        counts = counts_of(self.trace([WORKLOAD, "exec"], "-e", "execveat,getppid"))
        self.assertEqual(counts, {"execveat": (1, 0), "getppid": (3, 0)})

    def test_32_bit_calls_are_not_misnamed(self) -> None:
        program = self.dir / "old"
        source = ".globl _start; _start: mov $20,%eax; int $128; mov $1,%eax; int $128\n"
        build = ["cc", "-m32", "-nostdlib", "-static", "-xassembler", "-", "-o", str(program)]
        if platform.machine() != "x86_64" or run(build, input=source).returncode:
            self.skipTest("cannot build a 32-bit x86 program")
        if run(["env", program]).returncode:
            self.skipTest("this kernel runs no 32-bit programs")
        self.assertEqual(set(counts_of(self.trace([program]))), {"execve", "compat_syscall_20"})
        self.assertEqual(set(counts_of(self.trace([program], "-e", "writev,execve"))), {"execve"})

    def test_the_slowest_call_has_its_stack(self) -> None:
        result = run([harness.STACKWATCH, "syscalls", "-eclock_nanosleep", WORKLOAD, "sleep", "60"])
        self.assertRegex(result.stderr, r"syscall +calls +errors +total +mean +p99 +longest\n")
        self.assertRegex(result.stderr, r"\nclock_nanosleep +1 +0 ")
        self.assertRegex(result.stderr, r"(?s)Slowest calls:.*trace_workload\(wait_in_here\+\d+\)")

    def test_names_from_the_program_stay_text(self) -> None:
        program = self.dir / 'a"\\\x1b\udcff'
        shutil.copy(WORKLOAD, program)
        self.assertIn('a"', self.trace([program, "loop", "1"], "-egetppid")["slowest"][0]["thread"])
        self.assertNotIn("\x1b", run([harness.STACKWATCH, "syscalls", program]).stderr)

    def test_it_stands_in_for_the_program(self) -> None:
        check_stand_in(self, harness.STACKWATCH, run)

        def start(command: harness.Command, **options: Any) -> subprocess.Popen[bytes]:
            return subprocess.Popen(command, stderr=subprocess.PIPE, **options)

        check_signal_is_passed(self, start, harness.STACKWATCH)

    def test_namespaces_change_nothing(self) -> None:
        tool = [harness.STACKWATCH, "syscalls", "--json", "-egetppid", WORKLOAD, "loop", "3"]
        for way in ["-pf --mount-proc", "-Tf --monotonic -5", "-Tf --monotonic 99999"]:
            if run(["unshare", *way.split(), "true"]).returncode:
                self.skipTest(f"unshare {way} is not to be had")
            report = json.loads(run(["unshare", *way.split(), *tool]).stderr)
            self.assertEqual(counts_of(report), {"getppid": (3, 0)})
        self.assertIn("another pid namespace", run(["unshare", "-pf", HOST]).stdout)

    def test_nothing_is_mounted(self) -> None:
        mounts = Path("/proc/self/mounts").read_text()
        self.assertIn("raw_syscalls:sys_exit\n", run([harness.STACKWATCH, "list", "trace"]).stdout)
        self.assertEqual(Path("/proc/self/mounts").read_text(), mounts)

    def test_a_host_whose_main_thread_ends_exits_with_its_output(self) -> None:
        result = run([HOST, "main-exits"])
        self.assertEqual((result.returncode, result.stdout), (0, "buffered\nclosed\n"))

    def test_a_host_keeps_its_descriptors_and_locks(self) -> None:
        self.assertEqual(run([HOST, "closes-fds"]).stdout, "calls 1, lock held 1\n")


class Unprivileged(unittest.TestCase):
    def setUp(self) -> None:
        self.stage = self.enterContext(harness.Stage(WORKLOAD.name, HOST.name))

    def tool(self, *arguments: str | Path, **options: Any) -> Result:
        return self.stage.run([self.stage.command, *arguments], **options)

    def needs_denial(self) -> Result:
        result = self.stage.run([self.stage.fixture(HOST.name)])
        if result.returncode == 0:
            self.skipTest("any user may trace here")
        return result

    def needs_sampling(self) -> None:
        self.needs_denial()
        if harness.SANITIZED:
            self.skipTest("an instrumented library cannot be preloaded into a plain program")

    def test_the_error_says_what_would_grant_tracing(self) -> None:
        self.assertRegex(self.needs_denial().stdout, r"^1011 .*CAP_PERFMON")

    def test_wrong_types_have_their_codes(self) -> None:
        result = self.stage.run([self.stage.fixture(HOST.name), "bad-types"])
        self.assertEqual(result.stdout, "-1 1038 0 0 1029\n")

    def test_times_are_sampled_and_it_says_so(self) -> None:
        self.needs_sampling()
        command = ["sh", "-c", f"{self.stage.fixture(WORKLOAD.name)} sleep 400; true"]
        temporary = {"TMPDIR": str(self.stage.work)}
        report = json.loads(self.tool("syscalls", "--json", *command, env=temporary).stderr)
        rows = {row["name"]: row for row in report["syscalls"]}
        self.assertEqual((report["method"], rows["clock_nanosleep"]["calls"]), ("sampled", None))
        self.assertGreater(rows["clock_nanosleep"]["total_ns"], 0)
        self.assertEqual(os.listdir(self.stage.work), [])
        text = self.tool("syscalls", "-e", "clock_nanosleep", *command).stderr
        self.assertRegex(text, r"(?s)times are sampled.*counts.*unknown.*wait_in_here")
        self.assertNotIn("wait4", text)

    def test_it_stands_in_for_the_program(self) -> None:
        self.needs_sampling()
        check_stand_in(self, self.stage.command, self.stage.run)
        check_signal_is_passed(self, self.stage.start, self.stage.command)

    def test_lists(self) -> None:
        self.needs_denial()
        self.assertIn("\nnewuname\n", self.tool("list", "syscalls").stdout)
        self.assertEqual(self.tool("list", "trace").returncode, 1)
        result = self.tool("list")
        self.assertEqual(result.returncode, 0)
        self.assertIn("tracepoints are left out", result.stderr)

    def test_bad_usage_runs_nothing(self) -> None:
        for status, *arguments in [
            (2, "syscalls"),
            (2, "syscalls", "-e", "raed", "echo", "ran"),
            (2, "syscalls", "--slowest", "101", "echo", "ran"),
            (2, "list", "everything"),
            (1, "syscalls", "-o", "no/such/dir", "echo", "ran"),
            (127, "syscalls", "no-such-program"),
        ]:
            result = self.tool(*map(str, arguments))
            self.assertEqual((result.returncode, result.stdout), (status, ""), arguments)


if __name__ == "__main__":
    if sys.argv[1] == "Traced" and (denied := run([HOST])).stdout.startswith(("1011", "1007")):
        harness.skip(denied.stdout)
    unittest.main(verbosity=2)
