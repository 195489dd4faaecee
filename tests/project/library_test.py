"""What a host sees of the library: its headers, its exports and how it is linked."""

import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import BINARY_DIR, SOURCE_DIR

LIBRARY = Path(sys.argv.pop(1))
INCLUDE = SOURCE_DIR / "include"
HEADERS = sorted(INCLUDE.glob("stackwatch/*.h"))
EXPORTS = SOURCE_DIR / "cmake/exported-symbols.txt"
PUBLIC_NAMES = [line.partition("@")[0] for line in EXPORTS.read_text().split()]
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", f"-I{INCLUDE}"]


def readelf(option: str) -> str:
    return subprocess.check_output(["readelf", "--wide", option, LIBRARY], text=True)


class Library(unittest.TestCase):
    def test_each_header_compiles_alone_and_twice(self) -> None:
        self.assertTrue(HEADERS)
        for header in HEADERS:
            source = f"#include <stackwatch/{header.name}>\n" * 2
            for compiler in ["gcc", "clang"]:
                for language, standard in [("c", "c11"), ("c++", "c++17")]:
                    flags = [*STRICT, f"-std={standard}", "-fsyntax-only", "-x", language, "-"]
                    subprocess.run([compiler, *flags], input=source, text=True, check=True)

    def test_cpp_links_to_every_export_through_the_headers(self) -> None:
        self.assertTrue(PUBLIC_NAMES)
        source = "".join(f"#include <stackwatch/{header.name}>\n" for header in HEADERS)
        source += "".join(f"auto *volatile use_{name} = &{name};\n" for name in PUBLIC_NAMES)
        command = ["g++", *STRICT, "-o", "/dev/null", "-x", "c++", "-", "-x", "none", LIBRARY]
        subprocess.run(command, input=source + "int main() {}", text=True, check=True)

    def test_exports_are_as_listed(self) -> None:
        subprocess.run([SOURCE_DIR / "scripts/check-exports", LIBRARY, EXPORTS], check=True)

    def test_the_static_library_defines_only_our_own_names(self) -> None:
        command = ["nm", "--extern-only", "--defined-only", LIBRARY.with_name("libstackwatch.a")]
        # symbolize/demangle.c says why it stands in for this table of libiberty's, as a weak name.
        listing = subprocess.check_output(command, text=True).replace(" V _sch_istable\n", "\n")
        names = re.findall(r"^\w+ \w (\w+)$", listing, re.M)
        others = {name for name in names if not name.startswith("swi_")}
        self.assertEqual(others, set(PUBLIC_NAMES))

    def test_needs_nothing_that_would_change_the_host(self) -> None:
        needed = set(re.findall(r"\(NEEDED\).*\[(\w+)", readelf("--dynamic")))
        self.assertIn("libc", needed)
        self.assertLessEqual(needed, {"ld", "libc", "libdl", "libpthread", "liblz4", "liblzma"})

    def test_a_plugin_keeps_its_own_compressor(self) -> None:
        cache = (BINARY_DIR / "CMakeCache.txt").read_text()
        if "STACKWATCH_EMBED_COMPRESSORS:BOOL=ON" not in cache:
            self.skipTest("this build links the shared compressors")
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

        def build(name: str, source: str, *options: str | Path) -> Path:
            command = ["cc", "-shared", "-fPIC", "-o", folder / name, "-xc", "-", "-xnone", *options]
            subprocess.run(command, input=source, text=True, check=True)
            return folder / name

        for name, file in ("lz4", "liblz4.so.1"), ("lzma", "liblzma.so.5"):
            with self.subTest(name):
                if f"STACKWATCH_EMBEDS_{name}:INTERNAL=1" not in cache:
                    self.skipTest(f"there is no lib{name}.a to take in")
                own = build(file, "int newer;", f"-Wl,-soname,{file}")
                source = "extern int newer; int *uses = &newer;"
                plugin = build("plugin.so", source, own, "-Wl,-rpath,$ORIGIN")
                script = "import ctypes, sys; [ctypes.CDLL(path) for path in sys.argv[1:]]"
                subprocess.run([sys.executable, "-I", "-c", script, LIBRARY, plugin], check=True)

    def test_binds_at_load_and_stays_loaded(self) -> None:
        self.assertRegex(readelf("--dynamic"), r"Flags: NOW NODELETE")
        self.assertIn("soname: [libstackwatch.so.0]", readelf("--dynamic"))

    def test_can_be_unwound_and_wants_no_executable_stack(self) -> None:
        self.assertIn("GNU_EH_FRAME", readelf("--segments"))
        self.assertRegex(readelf("--segments"), r"GNU_STACK.* RW ")


if __name__ == "__main__":
    unittest.main()
