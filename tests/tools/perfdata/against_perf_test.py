"""Records with perf, and holds each sample's stack to what `perf script` shows."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness
from reading import KERNEL, TRUNCATED, Frame, Profile, read

FIXTURES = harness.BINARY_DIR / "fixtures"
DWARF = ["--call-graph", "dwarf"]
COPY_ENDED = 2**64 - 1  # perf's last frame where ours is [truncated]

# An address, a symbol and a module, as perf prints them.
PerfFrame = tuple[int, str, str]


def same_frame(ours: Frame, theirs: PerfFrame) -> bool:
    """Names may differ by alias, so user frames go by place. perf's unwinder subtracts 1."""
    address, symbol, module = theirs
    if ours.flags & KERNEL:
        return symbol in (ours.label, "[unknown]") or ours.offset != address
    if module == "[unknown]":
        return not ours.path
    named_alike = "workload" not in module or symbol in (ours.label, "[unknown]") or "@" in symbol
    # Older perfs print an offset in the file, and newer ones the address in the process.
    same_place = ours.offset - address in (0, 1) or ours.pc - address in (0, 1)
    return ours.path == module and same_place and named_alike


class AgainstPerf(unittest.TestCase):
    def setUp(self) -> None:
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.data = self.home / "perf.data"

    def perf(self, *arguments: str | Path) -> subprocess.CompletedProcess[bytes]:
        env = {**os.environ, "HOME": str(self.home), "DEBUGINFOD_URLS": ""}
        return subprocess.run(["perf", *arguments], env=env, capture_output=True, timeout=200)

    def record(self, program: Path, *options: str, piped: bool = False) -> None:
        events = [] if "-e" in options else ["-e", "cpu-clock"]
        if os.geteuid():
            events.append("--user-callchains")
        output = "-" if piped else self.data
        done = self.perf("record", "-F", "1000", *events, *options, "-o", output, program)
        if done.returncode and re.search(rb"paranoid|[Pp]ermi|not found for kernel", done.stderr):
            harness.skip("perf may not record here")
        if b"unknown switch `z'" in done.stderr:
            harness.skip("this perf cannot compress")
        self.assertEqual(done.returncode, 0, done.stderr)
        if piped:
            self.data.write_bytes(done.stdout)

    def script(self) -> dict[tuple[int, int, str], list[PerfFrame]]:
        fields = "tid,time,event,ip,sym,dso"
        done = self.perf("script", "--no-inline", "--ns", "-F", fields, "-i", self.data)
        self.assertEqual(done.returncode, 0, done.stderr)
        samples: dict[tuple[int, int, str], list[PerfFrame]] = {}
        for line in done.stdout.decode().splitlines():
            if head := re.fullmatch(r" *(-?\d+) +(\d+)\.(\d+): +(\S+): *", line):
                frames = samples.setdefault((int(head[1]), int(head[2] + head[3]), head[4]), [])
            elif frame := re.fullmatch(r"\t *([0-9a-f]+) (.*) \((.*)\)", line):
                if int(frame[1], 16) != COPY_ENDED:
                    frames.append((int(frame[1], 16), frame[2], frame[3]))
        return samples

    def compare(self, program: str, *options: str, piped: bool = False) -> Profile:
        self.record(FIXTURES / program, *options, piped=piped)
        profile, theirs = read(self.data, piped, self.home), self.script()
        self.assertEqual({(s.tid, s.time, s.event) for s in profile.samples}, set(theirs))
        self.assertGreater(len(theirs), 200)
        differing = []
        for sample in profile.samples:
            ours = [frame for frame in sample.frames if frame.label != TRUNCATED]
            other = theirs[sample.tid, sample.time, sample.event]
            if len(ours) != len(other) or not all(map(same_frame, ours, other)):
                differing.append((sample.labels, other))
        print(f"{self.id()}: {len(theirs) - len(differing)} of {len(theirs)} agree")
        self.assertLessEqual(len(differing), len(theirs) / 100, differing[:3])
        return profile

    def assert_mostly_whole(self, profile: Profile) -> None:
        whole = [s for s in profile.samples if "spin" in s.labels and TRUNCATED not in s.labels]
        self.assertGreater(len(whole), 0.9 * len(profile.samples))

    def test_frame_pointers(self) -> None:
        self.compare("perfdata_workload_fp", "-g")

    def test_dwarf(self) -> None:
        self.assert_mostly_whole(self.compare("perfdata_workload", *DWARF))

    def test_two_events(self) -> None:
        profile = self.compare("perfdata_workload_fp", "-g", "-e", "cpu-clock,task-clock")
        self.assertEqual(len({sample.event for sample in profile.samples}), 2)

    def test_compressed(self) -> None:
        self.assert_mostly_whole(self.compare("perfdata_workload", *DWARF, "-z"))

    def test_pipe(self) -> None:
        self.assert_mostly_whole(self.compare("perfdata_workload", *DWARF, piped=True))

    def test_a_replaced_binary_gives_names_only_from_perfs_copy(self) -> None:
        program = Path(shutil.copy(FIXTURES / "perfdata_workload", self.home / "program"))
        self.record(program, *DWARF)
        program.unlink()
        shutil.copy(FIXTURES / "perfdata_workload_fp", program)
        self.assert_mostly_whole(read(self.data, home=self.home))
        profile = read(self.data)
        labels = {f.label for s in profile.samples for f in s.frames if f.path == str(program)}
        self.assertEqual({label.partition("+")[0] for label in labels}, {"program"})
        self.assertIn(f"truncated in {program}", " ".join(profile.warnings))

    def test_a_debug_file_alone_gives_names(self) -> None:
        program = Path(shutil.copy(FIXTURES / "perfdata_workload_fp", self.home / "program"))
        self.record(program, "-g", "--no-buildid-cache")
        frames = (frame for sample in read(self.data).samples for frame in sample.frames)
        build_id = next(frame.build_id for frame in frames if frame.path == str(program))
        debug = self.home / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
        debug.parent.mkdir(parents=True)
        subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
        program.unlink()
        report = [harness.STACKWATCH, "report", self.data, "--format", "folded"]
        env = {**os.environ, "HOME": str(self.home)}
        self.assertNotIn(b"leaf_work", subprocess.check_output(report, env=env))
        named = subprocess.check_output([*report, "--debug-dir", self.home], env=env)
        self.assertIn(b";descend;descend;leaf_work", named)


if __name__ == "__main__":
    if not shutil.which("perf"):
        harness.skip("perf is not installed")
    unittest.main()
