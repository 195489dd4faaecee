"""Builds consumer.c outside the checkout in each way that users can, and runs it unprivileged."""

import os
import platform
import shlex
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness import BINARY_DIR, SOURCE_DIR, Stage

HERE = Path(__file__).parent
CONSUMER = HERE / "consumer.c"
FAULTY = HERE / "faulty.c"
NO_STAGED_LIBRARIES = {"LD_LIBRARY_PATH": ""}


def run(*command: str | Path, cwd: Path | None = None, **env: str) -> str:
    result = subprocess.run(
        command, cwd=cwd, env={**os.environ, **env}, capture_output=True, text=True, check=False
    )
    if result.returncode:
        raise AssertionError(f"{shlex.join(map(str, command))}\n{result.stdout}{result.stderr}")
    return result.stdout


def copy_sources(to: Path) -> Path:
    """The working tree as it stands, committed or not, without its builds."""

    def unwanted(folder: str, names: list[str]) -> list[str]:
        builds = [name for name in names if Path(folder, name, "CMakeCache.txt").exists()]
        return [".git", "out", *builds]

    return shutil.copytree(SOURCE_DIR, to, ignore=unwanted)


def stacks_at_the_fault(log: str) -> str:
    """The frames of a log, less those of its call trees, which start with a count."""
    return "\n".join(line for line in log.splitlines() if line.startswith("  #"))


class WaysIn(unittest.TestCase):
    def setUp(self) -> None:
        os.umask(0o022)
        self.stage = self.enterContext(Stage())
        self.root = self.stage.root / "outside"
        self.root.mkdir()

    def run_unprivileged(self, *command: str | Path) -> str:
        result = self.stage.run(command, env=NO_STAGED_LIBRARIES)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return str(result.stdout)

    def assert_samples(self, *programs: Path) -> None:
        for program in programs:
            self.assertEqual(self.run_unprivileged(program), "the stack is whole\n")

    def assert_logs_faults(self, program: Path, names_owners: bool, *arguments: str) -> None:
        logs = self.stage.work
        result = self.stage.run([program, logs, *arguments], env=NO_STAGED_LIBRARIES)
        self.assertEqual(result.returncode, -signal.SIGSEGV, result.stderr)
        hang, crash = (next(logs.glob(f"{kind}-*")).read_text() for kind in ["hang", "crash"])
        for log in logs.glob("*.log"):
            log.unlink()
        self.assertRegex(hang, r"\nsignature: hang: \w+ in want_lock < main\n")
        self.assertRegex(hang, r"\(hold_lock\+.*\n.*\(holder_main\+")
        self.assertEqual("held by" in hang, names_owners, hang)
        self.assertRegex(crash, r"\nsignature: crash: SIGSEGV .* in store_nowhere < main\n")
        self.assertNotIn("[truncated]", stacks_at_the_fault(hang) + stacks_at_the_fault(crash))

    def assert_command_records(self, prefix: Path) -> None:
        """`run` works only if the command finds the preload library, and that finds ours."""
        command = prefix / "bin/stackwatch"
        self.run_unprivileged(command, "run", "-o", "capture", "--", "sleep", "0.5")
        folded = self.run_unprivileged(command, "report", "capture", "--format", "folded")
        self.assertIn("nanosleep", folded)

    def install_and_move(self, build: Path = BINARY_DIR) -> Path:
        run("cmake", "--install", build, "--prefix", self.root / "installed")
        return (self.root / "installed").rename(self.root / "moved")

    def build_by_pkg_config(
        self, prefix: Path, cc: str = "cc", static: bool = False, source: Path = CONSUMER
    ) -> Path:
        folder = next(prefix.rglob("stackwatch.pc")).parent
        query = ["--cflags", "--libs", *["--static"] * static, "stackwatch"]
        flags = shlex.split(run("pkg-config", *query, PKG_CONFIG_PATH=str(folder)))
        flags.append("-static" if static else f"-Wl,-rpath,{folder.parent}")
        run(cc, "-O2", "-pthread", "-o", self.root / source.stem, source, *flags)
        return self.root / source.stem

    def copy_app(self, name: str) -> Path:
        app = shutil.copytree(HERE / name, self.root / "app")
        shutil.copy(CONSUMER, app)
        return app

    def cmake(self, source: Path, *options: str) -> Path:
        build = self.root / "build"
        run("cmake", "-S", source, "-B", build, "-G", "Ninja", *options)
        run("ninja", "-C", build, "-j2")
        return build

    def test_pkg_config(self) -> None:
        prefix = self.install_and_move()
        self.assert_samples(self.build_by_pkg_config(prefix))
        self.assert_command_records(prefix)

    def test_find_package(self) -> None:
        prefix = self.install_and_move()
        build = self.cmake(self.copy_app("cmake_app"), f"-DCMAKE_PREFIX_PATH={prefix}")
        self.assert_samples(build / "with_shared", build / "with_static")

    def test_fetch_content(self) -> None:
        origin = copy_sources(self.root / "origin")
        run("git", "init", "--initial-branch=main", cwd=origin)
        run("git", "add", ".", cwd=origin)
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        run("git", *author, "commit", "--no-gpg-sign", "--message=Copy", cwd=origin)
        # With link-time optimization, as Ubuntu and Fedora build their packages.
        options = ["-DCMAKE_C_FLAGS=-flto=auto", "-DSTACKWATCH_CHECKS=ON"]
        options.append(f"-DSTACKWATCH_URL={origin.as_uri()}")
        build = self.cmake(self.copy_app("cmake_app"), *options)
        self.assert_samples(build / "with_shared", build / "with_static")

    def test_gn(self) -> None:
        app = self.copy_app("gn_app")
        stackwatch = copy_sources(app / "third_party/stackwatch")
        # The app needs a toolchain. It gets a copy under another name, and ours is taken away.
        (stackwatch / "gn").rename(app / "tools")
        (app / "tools/BUILDCONFIG.gn").write_text('set_default_toolchain("//tools:toolchain")\n')
        (app / ".gn").write_text('buildconfig = "//tools/BUILDCONFIG.gn"\n')
        run("gn", "gen", "out", '--args=cflags_extra="-O0"', cwd=app)
        run("ninja", "-C", app / "out", "-j2")
        run("chmod", "-R", "a+rX", app / "out")  # an older gn keeps its folders to their owner
        self.assert_samples(app / "out/with_shared", app / "out/with_static")

    def test_static(self) -> None:
        prefix = self.install_and_move()
        program = self.build_by_pkg_config(prefix, static=True)
        self.assertNotIn("INTERP", run("readelf", "--segments", program))
        self.assert_samples(program)
        faulty = self.build_by_pkg_config(prefix, static=True, source=FAULTY)
        self.assert_logs_faults(faulty, names_owners=True)

    def test_musl(self) -> None:
        # Debian's musl-gcc has no kernel headers. Lend it those, and none of glibc's.
        kernel = self.root / "kernel"
        kernel.mkdir()
        for folder in ["linux", "asm-generic", f"{platform.machine()}-linux-gnu/asm"]:
            (kernel / Path(folder).name).symlink_to(Path("/usr/include", folder))
        options = ["-DSTACKWATCH_COMMAND=OFF", "-DSTACKWATCH_WERROR=ON", "-DBUILD_TESTING=OFF"]
        options += ["-DCMAKE_C_COMPILER=musl-gcc", f"-DCMAKE_C_FLAGS=-isystem {kernel}"]
        prefix = self.install_and_move(self.cmake(SOURCE_DIR, "-DCMAKE_BUILD_TYPE=Debug", *options))
        for static in [False, True]:
            self.assert_samples(self.build_by_pkg_config(prefix, "musl-gcc", static))
            faulty = self.build_by_pkg_config(prefix, "musl-gcc", static, FAULTY)
            self.assert_logs_faults(faulty, names_owners=False)
            self.assert_logs_faults(faulty, True, "recursive")

    def test_deb(self) -> None:
        run("cpack", "--config", BINARY_DIR / "CPackConfig.cmake", "-B", self.root)
        package = next(self.root.glob("stackwatch_*.deb"))
        depends = run("dpkg-deb", "--field", package, "Depends")
        for needed in ["libc6", "liblz4-1", "libunwind8", "libdw1", "libsqlite3-0", "libzstd1"]:
            self.assertIn(needed, depends)
        run("dpkg-deb", "--extract", package, self.root / "unpacked")
        self.assert_samples(self.build_by_pkg_config(self.root / "unpacked/usr"))
        self.assert_command_records(self.root / "unpacked/usr")


if __name__ == "__main__":
    unittest.main()
