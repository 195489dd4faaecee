"""stackwatch report: usage, bad input, output files, events and source lines."""

import gzip
import json
import os
import pty
import resource
import signal
import subprocess
import unittest
from pathlib import Path

import harness
import staged

# One thread with three samples in a call from pc 4096 to pc 8192.
FRAME_MAP = b"1\n7 2 0 3 0 4096 0 0 2 3 1 8192 1 3 1000 2000 3000\n"


class Usage(staged.Case):
    def test_help_and_version(self) -> None:
        self.assertRegex(self.stackwatch("--version").stdout, r"^stackwatch \d+\.\d+\.\d+\n$")
        listed = self.stackwatch("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
        names = [line.split()[0] for line in listed.splitlines()]
        self.assertLessEqual({"run", "report", "doctor"}, set(names))
        for name in names:
            shown = self.stackwatch(name, "--help").stdout
            self.assertRegex(shown, f"^Usage: stackwatch {name}")
            self.assertRegex(shown, f"Examples?:\n  .*stackwatch {name}")

    def test_bad_usage(self) -> None:
        causes = {
            "frob": "unknown command 'frob'",
            "run": "no program",
            "run --freq 0 true": "from 1 to 10000",
            "run --freq 5x true": "not '5x'",
            "run --engine gpu true": "auto, perf or timer",
            "report": "no file",
            "report x --format svg": "not 'svg'",
            "report x --state busy": "not 'busy'",
            "report x --tid": "--tid needs a value",
            "report x -z": "unknown option '-z'",
            "doctor --frob": "unknown option '--frob'",
        }
        for line, cause in causes.items():
            self.assert_refused(2, cause, *line.split())


class Inputs(staged.Case):
    def test_bad_input_names_the_file_and_the_cause(self) -> None:
        contents = {
            "it is empty": b"",
            "it is gzip": gzip.compress(FRAME_MAP),
            "it is an ELF file": b"\x7fELF\2\1\1\0\0",
            "it is not a capture": b"Dear reader,\n",
            "": b"PERFILE2\x68",
        }
        for cause, content in contents.items():
            self.assert_refused(1, f"bad: {cause}", "report", self.write("bad", content))
        self.assert_refused(1, "/: it is a directory", "report", "/")
        self.assert_refused(1, "a\\x0a\\x1bb: No such file", "report", "a\n\x1bb")

    def test_a_huge_file_is_refused_unread(self) -> None:
        huge = self.write("huge", b"")
        os.truncate(huge, 2 << 30)
        self.assert_refused(1, "larger than 1 GiB", "report", huge)

    def test_standard_input_merges_with_a_file(self) -> None:
        arguments = ["report", "-", self.write("map", FRAME_MAP), "--format", "folded"]
        done = self.stackwatch(*arguments, input=FRAME_MAP.decode())
        self.assertRegex(done.stdout, r"^[^;]*;@0x1000;@0x2000 6\n$")


class Outputs(staged.Case):
    def setUp(self) -> None:
        super().setUp()
        self.map = self.write("map", FRAME_MAP)

    def test_a_file_is_private_and_its_ending_picks_the_format(self) -> None:
        self.stackwatch("report", self.map, "-o", "out.json", umask=0)
        self.assertEqual(json.loads((self.work / "out.json").read_text())["samples"], 3)
        self.assertEqual((self.work / "out.json").stat().st_mode & 0o777, 0o600)

    def test_a_failure_leaves_the_old_file(self) -> None:
        def fill_the_disk() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        old = self.write("out.html", b"old", 0o666)
        self.assert_refused(1, "missing", "report", self.map, "missing", "-o", old)
        self.assert_refused(1, "too large", "report", self.map, "-o", old, preexec_fn=fill_the_disk)
        self.assertEqual(old.read_bytes(), b"old")
        self.assertEqual(sorted(self.work.iterdir()), [self.map, old])

    def test_bad_places_to_write(self) -> None:
        self.assert_refused(1, "No space left", "report", self.map, "-o", "/dev/full")
        self.assert_refused(1, "cannot write no/out", "report", self.map, "-o", "no/out")
        self.assert_refused(2, "is an input", "report", self.map, "-o", "map")

    def test_only_a_terminal_gets_colour_and_no_binary(self) -> None:
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        self.assert_refused(2, "binary format", "report", self.map, "-f", "pprof", stdout=theirs)
        for refusal, coloured in [("1", False), ("", True)]:
            settings = {"NO_COLOR": refusal, "TERM": "xterm"}
            self.stackwatch("report", self.map, stdout=theirs, env=settings)
            os.write(theirs, b"\0")
            shown = b""
            while not shown.endswith(b"\0"):
                shown += os.read(ours, 4096)
            self.assertEqual(b"\x1b[" in shown, coloured)
        self.assertNotIn("\x1b", self.stackwatch("report", self.map).stdout)


class Events(staged.Case):
    def test_unlike_events_are_summed_only_aloud(self) -> None:
        source = harness.SOURCE_DIR.parent / "shared/perf-data/quipper-perf.data.group_desc-4.14"
        if not source.exists():
            harness.skip(f"{source} is missing")
        data = self.stage.add(source)
        listed = self.stackwatch("report", data, "-f", "json")
        self.assertNotIn("summed", listed.stderr)
        self.assertNotIn("summed", self.stackwatch("report", data).stderr)
        self.assertIn("summed", self.stackwatch("report", data, "-f", "folded").stderr)
        events = json.loads(listed.stdout)["events"]
        self.assertEqual(len(events), 2)
        for event in events:
            done = self.stackwatch("report", data, "-f", "folded", "--event", event["name"])
            self.assertNotIn("summed", done.stderr)
            counts = [int(line.rsplit(" ", 1)[1]) for line in done.stdout.splitlines()]
            self.assertEqual(sum(counts), event["samples"])
        self.assertIn(
            events[1]["name"], self.stackwatch("report", data, "--event", "x", status=1).stderr
        )


class Lines(staged.Case):
    fixtures = ("command_inliner",)

    def setUp(self) -> None:
        super().setUp()
        self.program = self.stage.fixture("command_inliner")
        self.stackwatch("run", "-o", "capture", "--freq", "1000", self.program)

    def heaviest(self, *options: str | Path, source: str = "capture") -> dict[str, int]:
        """The line of each of the program's functions in the heaviest stack, outermost first."""
        report = json.loads(self.stackwatch("report", source, "-f", "json", *options).stdout)
        by_weight = sorted(report["stacks"], key=lambda stack: -stack["samples"])
        stacks = [[report["frames"][at] for at in stack["frames"]] for stack in by_weight]
        frames = next(stack for stack in stacks if any(f["name"] == "outer" for f in stack))
        return {f["name"]: f["line"] for f in frames[::-1] if "inliner.c" in f.get("file", "")}

    def assert_inlined(self, found: dict[str, int]) -> None:
        source = Path(__file__).with_name("inliner.c").read_text().splitlines()
        self.assertEqual(list(found), ["main", "outer", "middle", "innermost"])
        for name in ["main", "outer", "middle"]:
            self.assertIn(f"the call in {name}", source[found[name] - 1])

    def test_inlined_calls_have_their_lines(self) -> None:
        self.assert_inlined(self.heaviest())
        self.assertEqual(list(self.heaviest("--no-inline")), ["main", "outer"])
        folded = self.stackwatch("report", "capture", "-f", "folded").stdout
        self.assertIn(";main;outer;middle;innermost ", folded)

    def test_a_frame_map_is_named_from_the_binary(self) -> None:
        self.stackwatch("report", "capture", "-f", "framemap", "-o", "map")
        self.assert_inlined(self.heaviest(source="map"))

    def test_debug_files_are_found_by_build_id_alone(self) -> None:
        copy = self.stage.add(self.program, "debug")
        other_id = self.program.read_bytes().replace(self.build_id(), bytes(20))
        self.program.write_bytes(other_id)
        self.assertEqual(self.heaviest(), {})
        self.assert_inlined(self.heaviest("--debug-dir", copy.parent))

    def build_id(self) -> bytes:
        notes = subprocess.check_output(["readelf", "-n", self.program], text=True)
        return bytes.fromhex(notes.split("Build ID: ")[1].split()[0])


if __name__ == "__main__":
    unittest.main()
