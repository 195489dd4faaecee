"""Real programs, runtimes and allocators must do the same under stackwatch run as alone."""

import os
import shutil
import stat
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import harness

PROGRAMS = Path(__file__).parent / "programs"

PIPELINE = """
trap 'echo urgent' URG; trap 'echo user' USR1; kill -URG $$; kill -USR1 $$
seq 100000 | sort -r | gzip | gunzip | (read -r first; echo "$first"; cksum)
yes | head -1; echo "${PIPESTATUS[@]}"
for i in 1 2 3; do (exit $i) & wait $!; echo $?; done
diff <(echo a) <(echo b); timeout 0.05 sleep 60; echo $?; ls /proc/self/fd
"""

GIT = """
export GIT_{AUTHOR,COMMITTER}_{NAME=tester,EMAIL=tester@example.invalid,DATE='1000000000 +0000'}
cd "$(mktemp -dp .)" && git init -qb main && seq 20000 | split -l 500 && git add . &&
git commit -qm First && git repack -adq && git fsck && git grep -c 777 && git log --format=%H
"""

NODE = """
const {Worker} = require('worker_threads');
new Worker('require("worker_threads").parentPort.postMessage(6 * 7)', {eval: true})
    .on('message', answer => require('zlib').gzip(Buffer.alloc(1 << 22), (error, packed) => {
        const status = require('child_process').spawnSync('sh', ['-c', 'exit 3']).status;
        const waiting = setInterval(() => {}, 1000);
        process.on('SIGURG', () => clearInterval(waiting) || console.log(answer, packed, status));
        process.kill(process.pid, 'SIGURG');
    }));
"""


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.stage = self.enterContext(harness.Stage("hazard_host"))

    def need(self, program: str) -> str:
        return shutil.which(program) or self.skipTest(f"{program} is not installed")

    def library(self, name: str) -> str:
        path = subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        return path if os.path.isabs(path) else self.skipTest(f"{name} is not installed")

    def built(self, name: str) -> Path:
        return self.stage.add(harness.BINARY_DIR / "fixtures" / name)

    def same(self, command: harness.Command, **options: Any) -> str:
        """Returns the output, which must not depend on stackwatch or its engine."""

        def run(engine: str | None) -> tuple[int, str, str]:
            prefix = [str(self.stage.command), "run", "--freq", "1000"]
            prefix = [*prefix, "-o", engine, "--engine", engine, "--"] if engine else []
            done = self.stage.run([*prefix, *command], **options)
            return done.returncode, done.stdout, done.stderr

        with ThreadPoolExecutor() as pool:
            alone, *sampled = pool.map(run, [None, "auto", "timer"])
        self.assertEqual(alone[0], 0, alone)
        self.assertEqual(sampled, [alone, alone])
        self.assertEqual(list(self.stage.work.glob("*.log")), [])
        for capture in ("auto", "timer"):
            report = [self.stage.command, "report", self.stage.work / capture]
            subprocess.run(report, capture_output=True, check=True)
        return alone[1]


class Programs(Case):
    def test_bash(self) -> None:
        self.assertIn("urgent\nuser\n", self.same(["bash", "-c", PIPELINE]))

    def test_git(self) -> None:
        self.need("git")
        self.assertRegex(self.same(["bash", "-c", GIT]), "[0-9a-f]{40}")

    def test_node(self) -> None:
        self.assertRegex(self.same([self.need("node"), "-e", NODE]), "^42 .* 3\n")

    def test_java(self) -> None:
        quick = ["-J-XX:TieredStopAtLevel=1", "-J-Xshare:auto"]
        command = [self.need("javac"), *quick, "-d", str(self.stage.work), f"{PROGRAMS}/Work.java"]
        subprocess.run(command, check=True)
        self.assertEqual(self.same([self.need("java"), "-Xmx64m", "Work"]), "1168810 21 3\n")

    def test_rust(self) -> None:
        program = self.stage.work / "program"
        command = [self.need("rustc"), "--edition=2021", "-o", str(program), f"{PROGRAMS}/work.rs"]
        subprocess.run(command, check=True)
        self.assertIn("true Some(3)", self.same([program]))

    def test_a_debugger_is_no_hang(self) -> None:
        gdb = self.need("gdb")
        run: harness.Command = [self.stage.command, "run", "--hang-after", "1500"]
        scene = [str(self.stage.fixture("hazard_host")), "_loops_until_the_end_of_input"]
        host = self.stage.start([*run, *scene], stdin=subprocess.PIPE)
        assert host.stdout
        host.stdout.readline()
        hold = [gdb, "-batch", "-nx", "-readnever", "-p", str(host.pid), "-ex", "shell sleep 2"]
        said = subprocess.run(hold, capture_output=True, text=True, check=False)
        if "detached" not in said.stdout:
            self.skipTest(said.stderr)
        time.sleep(0.2)
        self.assertEqual((host.communicate(timeout=60), host.returncode), (("", ""), 0))
        self.assertEqual(list(self.stage.work.glob("*.log")), [])

    def test_unshare(self) -> None:
        command = [self.need("unshare"), "-Urpf", "sh", "-c", "echo $$; id -u"]
        if self.stage.run(command).returncode:
            self.skipTest("no user namespace can be had here")
        self.assertEqual(self.same(command), "1\n0\n")

    @unittest.skipUnless(os.geteuid() == 0, "it needs root")
    def test_setpriv(self) -> None:
        command = [self.need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
        command += ["--reset-env"]  # or id would warn that it cannot add to root's capture
        self.assertEqual(self.same([*command, "id", "-u"], user=0, group=0), "65534\n")


class Runtimes(Case):
    def with_allocator(self, library: str) -> None:
        for scene in ("forks_while_allocating", "forks_twice_from_a_thread"):
            command: harness.Command = [self.stage.fixture("hazard_host"), scene]
            self.same(command, env={"LD_PRELOAD": self.library(library)})

    def test_jemalloc(self) -> None:
        self.with_allocator("libjemalloc.so.2")

    def test_tcmalloc(self) -> None:
        self.with_allocator("libtcmalloc_minimal.so.4")

    def test_address_sanitizer(self) -> None:
        program = self.built("hazard_asan")
        for scene in ("keeps_errno", "takes_over_sigurg", "lingers_in_the_loader"):
            self.same([program, scene])

    def test_exceptions_however_linked(self) -> None:
        for how in ("plain", "static_libgcc"):
            program = self.built(f"hazard_exceptions_{how}")
            self.assertEqual(self.same([program]), "caught 2000, destroyed 2002\n")
        for how in ("ours_first", "ours_last"):
            done = self.stage.run([self.built(f"hazard_exceptions_{how}")])
            self.assertEqual(done.stdout, "caught 2000, destroyed 2002\n", done.stderr)


class Privacy(Case):
    def test_files_are_private_and_hold_no_memory_or_environment(self) -> None:
        command: harness.Command = [self.built("hazard_secretive"), "S3CR3Tzq"[::-1]]
        for engine in ("auto", "timer"):
            run: harness.Command = [self.stage.command, "run", "-o", engine, "--engine", engine]
            self.stage.run([*run, *command], {"TOKEN": "S3CR3Tzq"}, umask=0)
        files = list(self.stage.work.iterdir())
        self.assertEqual(len(files), 4, files)
        word = b"S3CR3Tzq"
        turns = [word[i:] + word[:i] for i in range(len(word))]
        secrets = [form for turn in turns for form in (turn, turn[::-1].hex().encode())]
        for path in files:
            self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
            # A capture is compressed, so what it says is searched too.
            said = self.stage.run([self.stage.command, "report", "--format", "json", path]).stdout
            self.assertIn("hold_secret", said)
            stored = path.read_bytes() + said.encode()
            self.assertEqual([secret for secret in secrets if secret in stored], [], path.name)

    def test_a_childs_capture_is_not_written_through_a_link(self) -> None:
        script = '(ln -s target "out.$BASHPID"; exec "$0" keeps_errno); true'
        command: harness.Command = ["bash", "-c", script, self.stage.fixture("hazard_host")]
        self.stage.run([self.stage.command, "run", "-o", "out", *command], check=True)
        self.assertFalse((self.stage.work / "target").exists())

    @unittest.skipUnless(os.geteuid() == 0, "it needs root")
    def test_a_setuid_program_ignores_the_settings(self) -> None:
        # The loader would ignore LD_PRELOAD, so the program links the library by its full path.
        preload = self.stage.libraries / "libstackwatch-preload.so"
        program = self.stage.root / "program"
        source = "#include <sys/auxv.h>\nint main(void) { return !!getauxval(AT_SECURE); }"
        link = ["-Wl,--no-as-needed", preload, self.stage.libraries / "libstackwatch.so"]
        command = ["gcc", "-o", program, "-xc", "-", "-xnone", *link]
        command += [f"-Wl,-rpath,{preload.parent}"]
        subprocess.run(command, input=source, text=True, check=True)
        self.stage.work.chmod(0o777)
        os.chown(program, harness.NOBODY - 1, -1)
        for mode in (0o755, 0o4755):
            program.chmod(mode)
            capture = self.stage.work / f"{mode:o}"
            done = self.stage.run([program], {"STACKWATCH_OUTPUT": str(capture)})
            if mode & stat.S_ISUID and done.returncode == 0:
                self.skipTest("setuid has no effect here")
            self.assertEqual((done.stderr, capture.exists()), ("", not mode & stat.S_ISUID))


if __name__ == "__main__":
    unittest.main(verbosity=2)
