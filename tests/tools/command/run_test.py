"""stackwatch run leaves the program as it was, and says when it cannot record it."""

import json
import shutil
import signal
import unittest

import staged


class Run(staged.Case):
    fixtures = ("command_static", "command_inliner")

    def environment(self, *options: str, **variables: str) -> dict[str, str]:
        listed = self.stackwatch("run", *options, "env", "-0", env=variables).stdout
        return dict(entry.split("=", 1) for entry in listed.split("\0") if entry)

    def test_stdio_and_status_are_the_programs(self) -> None:
        script = "cat; echo err >&2; exit 7"
        done = self.stackwatch("run", "--", "sh", "-c", script, input="in", status=7)
        self.assertEqual((done.stdout, done.stderr), ("in", "err\n"))
        self.stackwatch("run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)

    def test_statuses_of_a_shell(self) -> None:
        self.assert_refused(127, "no-such: command not found", "run", "no-such")
        self.assert_refused(126, "Permission denied", "run", self.write("plain", b"data"))
        self.assert_refused(126, "Is a directory", "run", "/")
        self.assertFalse((self.work / "stackwatch.capture").exists())
        self.assert_refused(127, "interpreter", "run", self.write("lost", b"#!/no/such\n", 0o755))

    def test_options_become_variables(self) -> None:
        options = "-o out --freq 250 --engine timer --fault-dir logs --hang-after 9000"
        found = self.environment(*options.split(), "--hang-threads=a*,b", "--fault-syscalls")
        expected = {
            "OUTPUT": str(self.work / "out"),
            "FREQ": "250",
            "ENGINE": "timer",
            "FAULT_DIR": str(self.work / "logs"),
            "HANG_AFTER": "9000",
            "HANG_THREADS": "a*,b",
            "FAULT_SYSCALLS": "1",
        }
        self.assertEqual({name: found[f"STACKWATCH_{name}"] for name in expected}, expected)
        self.assertTrue((self.work / "logs").is_dir())

    def test_other_settings_of_the_loader_are_kept(self) -> None:
        found = self.environment(LD_PRELOAD="libm.so.6", ASAN_OPTIONS="verbosity=0")
        self.assertRegex(found["LD_PRELOAD"], r"^libm\.so\.6:/.*/libstackwatch-preload\.so$")
        self.assertEqual(found["ASAN_OPTIONS"], "verbosity=0:verify_asan_link_order=0")

    def test_the_capture_is_private_and_never_a_link(self) -> None:
        self.stackwatch("run", "true", umask=0)
        self.assertEqual((self.work / "stackwatch.capture").stat().st_mode & 0o777, 0o600)
        target = self.write("target", b"kept", 0o666)
        (self.work / "link").symlink_to(target)
        self.assert_refused(1, "symbolic link", "run", "-o", "link", "true")
        self.assertEqual(target.read_bytes(), b"kept")

    def test_only_a_chosen_capture_must_be_writable(self) -> None:
        self.assert_refused(1, "cannot write no/out", "run", "-o", "no/out", "true")
        self.work.chmod(0o555)
        done = self.stackwatch("run", "echo", "ran")
        self.assertEqual(done.stdout, "ran\n")
        self.assertIn("running without a capture", done.stderr)

    def test_programs_that_cannot_be_entered(self) -> None:
        static = self.stage.fixture("command_static")
        script = self.write("script", b"#! %s -x\n" % bytes(static), 0o755)
        for program in [static, script]:
            self.assertIn(f"{static} is statically linked", self.stackwatch("run", program).stderr)
        image = bytearray(static.read_bytes()[:4096])
        image[18:20] = b"\xfe\xfe"  # e_machine
        alien = self.write("alien", bytes(image), 0o755)
        done = self.stage.run([self.stage.command, "run", alien], errors="replace")
        self.assertIn("another architecture", done.stderr)

    def test_an_install_path_that_the_loader_cannot_spell(self) -> None:
        moved = self.stage.root / "a b:c"
        for folder in [self.stage.command.parent, self.stage.libraries]:
            shutil.move(folder, moved / folder.relative_to(self.stage.root))
        self.stage.command = moved / "bin" / "stackwatch"
        places = {"XDG_RUNTIME_DIR": str(self.work)}
        done = self.stackwatch("run", self.stage.fixture("command_inliner"), env=places)
        self.assertEqual(done.stderr, "")
        report = self.stackwatch("report", "stackwatch.capture", "--format", "json")
        self.assertGreater(json.loads(report.stdout)["samples"], 10)


if __name__ == "__main__":
    unittest.main()
