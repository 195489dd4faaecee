"""From the logs of a stripped program to the line that is wrong: report, group and debug files."""

import ctypes
import fcntl
import json
import re
import shutil
import socket
import struct
import subprocess
import time
import unittest
import urllib.error
import urllib.request

import harness
import shipped


def as_docker_json(text):
    return "".join(
        json.dumps({"log": line, "stream": "stderr"}) + "\n" for line in text.splitlines(True)
    )


class Report(shipped.Case):
    def test_the_first_lines_have_the_function_file_and_line(self):
        for scene, function in shipped.BUGS.items():
            with self.subTest(scene):
                log = self.log_of(scene)
                text = self.stackwatch("report", log, "--debug-dir", self.symbols).stdout
                head = "\n".join(text.splitlines()[:25])
                line = shipped.line_of(f"bug: {scene}")
                self.assertRegex(head, rf"\Averdict: .*{function}.*\nsignature: ")
                self.assertRegex(head, rf"source: .*{function} at .*/store\.cc:{line}\b")
                self.assertNotIn(function, log.read_text().splitlines()[1])

    def test_a_hang_has_its_whole_length_its_lock_and_short_frames(self):
        log = self.log_of("lock")
        (fault,) = self.json_of(log, "--debug-dir", self.symbols)["faults"]
        self.assertGreater(fault["duration_ns"], fault["noticed_after_ns"])
        self.assertEqual(fault["threads"][0]["wait"]["resource"], "store::stock_lock")
        text = self.stackwatch("report", log, "--debug-dir", self.symbols, "--short").stdout
        number, unit = re.search(r"lasted: +([\d.]+) (m?s), and then it recovered", text).groups()
        shown_ns = float(number) * {"ms": 1e6, "s": 1e9}[unit]
        self.assertAlmostEqual(shown_ns / fault["duration_ns"], 1, delta=0.02)
        self.assertRegex(
            text, rf"#\d+ store::count at store\.cc:{shipped.line_of('the waiter')}  in "
        )
        self.assertIn("version: 1.9", text)
        self.assertNotRegex(text, r"#\d+ pc ")

    def test_a_wait_without_a_holder_lists_where_the_other_threads_are(self):
        log = self.log_of("future")
        text = self.stackwatch("report", log, "--debug-dir", self.symbols, "--short").stdout
        line = shipped.line_of("the worker")
        self.assertRegex(text, rf"meanwhile: store::wait_for_delivery::.lambda. at store.cc:{line}")

    def test_it_says_which_debug_file_is_missing(self):
        text = self.stackwatch("report", self.log_of("null")).stdout
        self.assertRegex(text, f"no lines: .*{shipped.build_id(self.program(1))}")

    def test_a_log_without_its_capture_is_named_from_its_text(self):
        text = self.log_of("throw").read_text()
        pasted = self.write("pasted", text[: text.index("-----BEGIN")].encode())
        (fault,) = self.json_of(pasted, "--debug-dir", self.symbols)["faults"]
        self.assertEqual((fault["kind"], fault["notes"]), ("crash", {"version": "1.9"}))
        self.assertIn("store::parse", fault["verdict"])
        self.assertIn("store::parse", fault["signature"])

    def test_time_that_two_inputs_cover_counts_once(self):
        child = self.stage.start(
            [self.stage.command, "run", "-o", "capture", "cat"], stdin=subprocess.PIPE
        )
        logs = []
        while len(logs) < 2:
            dumped = self.stage.run([self.stage.command, "dump", str(child.pid)]).stdout.strip()
            if dumped and self.json_of(dumped)["samples"] > 20:
                logs.append(dumped)
            self.assertIsNone(child.poll())
            time.sleep(0.2)
        child.communicate()
        later = self.json_of(logs[1])["samples"]
        self.assertEqual(self.json_of(logs[1], logs[1])["samples"], later)
        self.assertAlmostEqual(self.json_of(*logs)["samples"], later, delta=3)
        self.assertAlmostEqual(
            self.json_of(*logs, "capture")["samples"], self.json_of("capture")["samples"], delta=3
        )

    def test_other_processes_are_not_taken_for_an_overlap(self):
        command = [self.program(1), "lock", "."]
        for child in [self.stage.start(command), self.stage.start(command)]:
            child.wait()
        logs = list(self.work.glob("hang-*.log"))
        both = self.json_of(*logs)
        self.assertEqual(both["samples"], sum(self.json_of(log)["samples"] for log in logs))
        self.assertEqual(len(both["faults"]), 2)


class OldLogs(shipped.staged.Case):
    def test_a_log_of_the_first_release_gives_a_fault(self):
        text = shipped.OLD_LOG.read_text()
        for saved in [text, as_docker_json(text), text + text]:
            shown = self.stackwatch("report", "-f", "json", self.write("log", saved.encode()))
            report = json.loads(shown.stdout)
            (fault,) = report["faults"]
            self.assertEqual(report["samples"], 159)
            self.assertIn(f"verdict:   {fault['verdict']}\n", text)
            self.assertEqual(fault["signature"], "hang: mutex in handle_request < main")
            self.assertEqual(fault["notes"], {"request": "GET /orders/17"})
            waiter, holder = fault["threads"]
            self.assertEqual(waiter["wait"]["holders"][0]["tid"], holder["tid"])
            self.assertEqual(report["frames"][holder["frames"][1]]["name"], "sync_replica")

    def test_its_follow_up_gives_the_whole_length(self):
        ending = "\nFollow-up at 2026-12-25 13:17:45.520 UTC: main recovered after 3.50 s\n"
        log = self.write("log", shipped.OLD_LOG.read_bytes() + ending.encode())
        self.assertIn("lasted:    3.50 s", self.stackwatch("report", log).stdout)

    def test_copies_in_a_collectors_json_are_one_cause(self):
        text = shipped.OLD_LOG.read_text()
        journal = "".join(json.dumps({"MESSAGE": line}) + "\n" for line in text.splitlines())
        self.write("docker", as_docker_json("noise\n" * 100_000 + text * 2).encode())
        self.write("journal", journal.encode())
        self.write("plain", text.encode())
        shown = self.stackwatch("group", "--by", "request", ".").stdout
        self.assertRegex(shown, r"\A4 logs, 1 cause\n(?s:.*) 4  with request GET /orders/17\n")


class Group(shipped.Case):
    def test_a_bug_is_one_cause_across_stripped_builds(self):
        logs = [self.log_of(scene, build) for scene in shipped.BUGS for build in (1, 2)]
        bare = self.stackwatch("group", "logs")
        self.assertIn("--debug-dir names them", bare.stderr)
        options = ["--debug-dir", self.symbols, "--by", "version", "logs"]
        self.assertRegex(self.stackwatch("group", *options).stdout, r"\A8 logs, 4 causes\n")
        causes = json.loads(self.stackwatch("group", "--json", *options).stdout)["causes"]
        for cause in causes:
            self.assertEqual(cause["by"], [{"value": v, "count": 1} for v in ("1.9", "1.10")])
        faults = self.json_of("--debug-dir", self.symbols, *logs)["faults"]
        self.assertEqual({f["signature"] for f in faults}, {c["signature"] for c in causes})

    def test_a_debug_file_is_opened_once(self):
        if not shutil.which("strace") or self.stage.run(["strace", "true"]).returncode:
            harness.skip("strace cannot run here")
        log = self.log_of("null")
        for copy in range(20):
            self.write(f"logs/{copy}", log.read_bytes())
        command = [self.stage.command, "group", "--debug-dir", self.symbols, "logs"]
        traced = self.stage.run(["strace", "-f", "-e", "trace=openat", *command], check=True)
        self.assertIn("set_price", traced.stdout)
        self.assertEqual(traced.stderr.count(str(self.debug_file(1))), 1)


class Compressed(shipped.Case):
    def test_zstd_sections_are_read_and_damage_is_told(self):
        log, debug = self.log_of("null"), self.debug_file(1)
        plain = self.source_line(log, "--debug-dir", self.symbols)
        self.assertIn("store.cc", plain[0])
        if subprocess.run(["objcopy", "--compress-debug-sections=zstd", debug]).returncode:
            harness.skip("this objcopy has no zstd")
        self.assertEqual(self.source_line(log, "--debug-dir", self.symbols), plain)
        debug.write_bytes(debug.read_bytes().replace(b"\x28\xb5\x2f\xfd", bytes(4)))
        self.assertIn(
            "zstd sections is damaged", self.source_line(log, "--debug-dir", self.symbols)[1]
        )


def enter_private_network():
    """debuginfod listens on every interface, so it gets a network that has only loopback."""
    clone_newnet, siocsifflags, iff_up = 0x40000000, 0x8914, 1
    if ctypes.CDLL(None).unshare(clone_newnet):
        harness.skip("a network namespace cannot be made here")
    with socket.socket() as control:
        fcntl.ioctl(control, siocsifflags, struct.pack("16sH22x", b"lo", iff_up))


class Debuginfod(shipped.Case):
    def start_server(self):
        """Returns its address once it has the debug file of build 1."""
        program = shutil.which("debuginfod") or harness.skip("debuginfod is not installed")
        enter_private_network()
        command = [program, "-p", "8002", "-d", "index.db", "-F", self.symbols]
        self.stage.start(
            command,
            env={"DEBUGINFOD_URLS": ""},
            stderr=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = "http://127.0.0.1:8002"
        for _ in range(600):
            try:
                direct.open(f"{url}/buildid/{shipped.build_id(self.program(1))}/debuginfo").close()
                return url
            except urllib.error.URLError:
                time.sleep(0.1)
        self.fail("debuginfod does not serve the file")

    def test_debuginfod_is_asked_only_with_the_flag(self):
        log, cache = self.log_of("null"), self.work / "cache"
        settings = {
            "DEBUGINFOD_URLS": self.start_server(),
            "DEBUGINFOD_CACHE_PATH": str(cache),
            "no_proxy": "*",
        }
        self.assertNotIn("store.cc", self.source_line(log, env=settings)[0])
        self.assertFalse(cache.exists())
        self.assertIn("store.cc", self.source_line(log, "--debuginfod", env=settings)[0])
        self.assertIn(
            "set_price", self.stackwatch("group", "--debuginfod", log, env=settings).stdout
        )
        unset = {"DEBUGINFOD_URLS": ""}
        self.assertIn("is not set", self.source_line(log, "--debuginfod", env=unset)[1])


if __name__ == "__main__":
    unittest.main()
