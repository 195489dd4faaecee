"""Shows that each of the build's own checks can fail, and that it says why."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import SOURCE_DIR

ALLOCATES = "#include <stdlib.h>\nvoid *swi_get(void) { return malloc(1); }"


class Checks(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
        return path

    def compile(self, name: str, text: str, *flags: str) -> str:
        output = f"{self.write(name, text)}.o"
        subprocess.run(["cc", "-fPIC", *flags, "-o", output, self.root / name], check=True)
        return output

    def check(self, script: str, *arguments: str | Path) -> str:
        """Returns the complaint, which is empty just when the check passed."""
        command = [SOURCE_DIR / "scripts" / script, *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(bool(result.returncode), bool(result.stderr), result.stderr)
        return result.stderr

    def folder_order(self, name: str, line: str) -> str:
        self.write("include/stackwatch/public.h", "#include <stddef.h>")
        self.write("base/low.h", '#include "stackwatch/public.h"')
        self.write("api/high.c", '#include "base/low.h"')
        self.write(name, line)
        return self.check("check-folder-order", self.root, "base", "api")

    def signal_safety(self, sources: dict[str, str]) -> str:
        objects = [self.compile(name, text, "-c") for name, text in sources.items()]
        rules = SOURCE_DIR / "cmake/signal-safety.txt"
        return self.check("check-signal-safety", rules, "nm", *objects)

    def purity(self, source: str) -> str:
        sources = {
            "fault/text/a.c": source,
            "base/sort.c": "int swi_sort(void) { return 0; }",
            "process/tasks.c": "int swi_tasks(void) { return 0; }",
        }
        flags = ["-c", "-D_GNU_SOURCE", f"-I{SOURCE_DIR}"]
        objects = [self.compile(name, text, *flags) for name, text in sources.items()]
        return self.check("check-purity", SOURCE_DIR / "cmake/purity.txt", "nm", "objdump", *objects)

    def test_a_writer_may_compute_but_not_look_at_a_process(self) -> None:
        calls = "int {0}(void); int swi_write(void) {{ return {0}(); }}".format
        self.assertEqual(self.purity(calls("swi_sort")), "")
        self.assertIn("uses swi_tasks of", self.purity(calls("swi_tasks")))

    def test_a_writer_may_make_no_system_call(self) -> None:
        source = '#include "base/sys.h"\nint swi_write(void) { return swi_getpid(); }'
        self.assertIn("makes a system call", self.purity(source))

    def test_folders_in_order_pass(self) -> None:
        self.assertEqual(self.folder_order("api/other.c", '#include "api/high.h"'), "")

    def test_including_a_later_folder_fails(self) -> None:
        for line in ['#include "api/a.h"', "# include <tools/a.h>", '#include "../api/a.h"']:
            self.assertIn("base/bad.c:1: base/ may not", self.folder_order("base/bad.c", line))

    def test_a_public_header_may_not_include_internals(self) -> None:
        complaint = self.folder_order("include/stackwatch/bad.h", '#include "base/low.h"')
        self.assertIn("may not include base/low.h", complaint)

    def test_safe_calls_and_our_own_pass(self) -> None:
        length = "#include <string.h>\nsize_t swi_length(char *text) { return strlen(text); }"
        caller = 'long swi_length(char *); long swi_call(void) { return swi_length(""); }'
        self.assertEqual(self.signal_safety({"base/a.c": length, "fault/b.c": caller}), "")

    def test_malloc_on_the_fault_path_fails(self) -> None:
        self.assertIn("fault/a.c uses malloc", self.signal_safety({"fault/a.c": ALLOCATES}))

    def test_an_exception_covers_only_its_file_and_names(self) -> None:
        joins = "#include <pthread.h>\nint swi_join(pthread_t t) { return pthread_join(t, 0); }"
        self.assertEqual(self.signal_safety({"process/own_threads.c": joins}), "")
        self.assertIn("uses pthread_join", self.signal_safety({"base/other.c": joins}))
        self.assertIn("uses malloc", self.signal_safety({"process/own_threads.c": ALLOCATES}))

    def test_an_unreadable_object_fails(self) -> None:
        rules = SOURCE_DIR / "cmake/signal-safety.txt"
        self.assertIn("gone.o", self.check("check-signal-safety", rules, "nm", "gone.o"))

    def test_a_lost_or_new_export_fails(self) -> None:
        before = self.compile("before.c", "int sw_kept, sw_lost;", "-shared")
        after = self.compile("after.c", "int sw_kept, sw_new;", "-shared")
        names = self.root / "names.txt"
        self.check("check-exports", "--update", before, names)
        self.assertEqual(self.check("check-exports", before, names), "")
        self.assertIn("-sw_lost\n+sw_new\n", self.check("check-exports", after, names))


if __name__ == "__main__":
    unittest.main()
