"""Finding the dependencies where headers and packages are not laid out as on Debian 12."""

import os
import platform
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import SOURCE_DIR

LLVM_PACKAGE = "installed libunwind-14-dev libunwind-14-dev:amd64 : libunwind-dev, libunwind-x.y-dev"
REAL_PACKAGE = "installed libunwind-dev libunwind-dev:amd64 : "


def run(*command: str | Path, **env: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=SOURCE_DIR, env={**os.environ, **env}, capture_output=True, text=True
    )


class Dependencies(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def configure(self, flags: str, wanted: str) -> subprocess.CompletedProcess[str]:
        off = {"LIBUNWIND", "LZ4", "LZMA", "DEMANGLER"} - {wanted}
        options = [f"-DSTACKWATCH_WITH_{name}=OFF" for name in off]
        options += [f"-DSTACKWATCH_WITH_{wanted}=ON", f"-DCMAKE_C_FLAGS={flags}"]
        options += ["-DSTACKWATCH_COMMAND=OFF", "-DBUILD_TESTING=OFF"]
        return run("cmake", "-S", ".", "-B", self.root / "build", "-G", "Ninja", *options)

    def test_llvms_libunwind_header_is_refused_by_name(self) -> None:
        (self.root / "libunwind.h").write_text("typedef struct unw_cursor_t unw_cursor_t;\n")
        result = self.configure(f"-I{self.root}", "LIBUNWIND")
        self.assertNotEqual(result.returncode, 0)
        self.assertRegex(" ".join(result.stderr.split()), "install libunwind-dev.*LLVM's libunwind")

    def test_the_demanglers_header_may_be_outside_its_folder(self) -> None:
        include = self.root / "include"
        include.mkdir()
        system = Path("/usr/include")
        headers = {path.name: path for path in [*system.glob("libiberty/*"), *system.iterdir()]}
        for name in headers.keys() - {"libiberty"}:
            (include / name).symlink_to(headers[name])
        folders = [run("cc", "-print-file-name=include").stdout.strip(), include]
        folders.append(system / f"{platform.machine()}-linux-gnu")
        flags = "-nostdinc " + " ".join(f"-isystem {folder}" for folder in folders)
        result = self.configure(flags, "DEMANGLER")
        self.assertEqual(result.returncode, 0, result.stderr)
        target = "CMakeFiles/stackwatch_objects.dir/symbolize/demangle.c.o"
        result = run("ninja", "-C", self.root / "build", target)
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertIn("cplus_demangle_v3_callback", run("nm", self.root / "build" / target).stdout)

    def install_libunwind(self, installed: str) -> str:
        """What ./dev says and asks of apt, with stand-ins for the package tools."""
        stand_ins = {"dpkg-query": f"echo '{installed}'", "apt-get": 'echo "apt-get $*" >&2'}
        for name, body in {**stand_ins, "sudo": 'exec "$@"'}.items():
            (self.root / name).write_text(f"#!/bin/sh\n{body}\n")
            (self.root / name).chmod(0o755)
        script = "source scripts/common.sh && install_packages <(echo libunwind-dev) 2>&1"
        return run("bash", "-c", script, PATH=f"{self.root}:{os.environ['PATH']}").stdout

    def test_dev_installs_the_real_libunwind_and_says_why(self) -> None:
        output = self.install_libunwind(LLVM_PACKAGE)
        self.assertIn("libunwind-14-dev is LLVM's libunwind", output)
        self.assertRegex(output, r"apt-get install .* libunwind-dev\n")
        self.assertEqual(self.install_libunwind(REAL_PACKAGE), "")


if __name__ == "__main__":
    unittest.main()
