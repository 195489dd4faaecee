"""The manual's programs build and run, its links lead somewhere, and the man page and the
completion know what the command does."""

import re
import subprocess
import unittest

import harness

ROOT = harness.SOURCE_DIR
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = ["inspect", "run", "report", "dump", "group", "syscalls", "list", "doctor"]


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


class Manual(unittest.TestCase):
    def test_every_whole_program_builds_and_runs(self):
        programs = [
            (page, code)
            for page in PAGES
            for code in re.findall(r"```c\n(.*?)```", page.read_text(), flags=re.S)
            if "int main(" in code
        ]
        self.assertGreaterEqual(len(programs), 4)
        for page, code in programs:
            with self.subTest(page=page.name), harness.Stage() as stage:
                source, program = stage.root / "example.c", stage.root / "example"
                source.write_text(code)
                flags = ["-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-L{stage.libraries}"]
                subprocess.run(["cc", *flags, "-pthread", source, "-o", program, "-lstackwatch"], check=True)
                program.chmod(0o755)
                if "pmu.h" in code:
                    continue  # needs privilege; tests/trace runs examples/syscalls.c
                done = stage.run([program])
                self.assertEqual((done.returncode, done.stderr), (0, ""))
                self.assertTrue(done.stdout or list(stage.work.glob("hang-*.log")))

    def test_links_lead_to_pages_and_headings(self):
        for page in PAGES:
            for target in re.findall(r"\]\(([^):]+)\)", prose(page)):
                with self.subTest(page=page.name, target=target):
                    path, _, anchor = target.partition("#")
                    linked = page.parent / path if path else page
                    self.assertTrue(linked.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(linked))

    def test_the_readme_lists_every_page(self):
        for page in PAGES[1:]:
            self.assertIn(f"(docs/{page.name})", PAGES[0].read_text())

    def test_the_demo_shows_both_trees_and_a_hang(self):
        with harness.Stage() as stage:
            for name in ("one_shot", "hang"):
                stage.add(harness.BINARY_DIR / "examples" / name, "work/examples")
            shown = stage.run([stage.add(ROOT / "examples/demo.sh"), stage.work], check=True).stdout
            self.assertRegex(shown, r"(?s)spinning:.*rebuild_index.*on a mutex:.*look_up_row")
            self.assertRegex(shown, r"verdict: +main stalled .*\(db_lock\), held by worker-2")
            log = re.search(r"frame map attached: (.*)", shown)[1]
            folded = stage.run([stage.command, "report", log, "--format", "folded"], check=True)
            self.assertRegex(folded.stdout, r"(?m)^reader;.*;look_up_row;")


def schema_rows():
    """The table of docs/formats.md, as table/fault_schema.c has it."""
    source = (ROOT / "table/fault_schema.c").read_text()
    marks = {"STRING": "*{}*", "SIGNED": "± {}"}
    for part in reversed(re.findall(r"#define ROW .*?#undef ROW", source, flags=re.S)):
        fields = re.findall(r"\b(NUMBER|SIGNED|STRING|STACK|THREAD|ENUM|FLAG)\(([\w.]+)", part)
        shown = ", ".join(marks.get(kind, "{}").format(name) for kind, name in fields)
        lists = ", ".join(re.findall(r"&(\w+)}", part))
        row = re.findall(r"FIELDS\(\s*(\w+)", part)[0]
        yield f"| {row} | {shown} | {lists} |"


class Formats(unittest.TestCase):
    def test_the_manual_has_every_stored_field_in_order(self):
        lines = (ROOT / "docs/formats.md").read_text().splitlines()
        rows = list(schema_rows())
        self.assertGreater(len(rows), 5)
        self.assertEqual([row for row in rows if row not in lines], [])


class CommandHelp(unittest.TestCase):
    def test_the_man_page_has_every_command_and_option(self):
        page = (ROOT / "tools/share/stackwatch.1").read_text().replace("\\-", "-")
        overview = output_of(harness.STACKWATCH, "--help")
        self.assertEqual(re.findall(r"^  (\w+)  +\w", overview, flags=re.M), COMMANDS)
        for command in COMMANDS:
            section = page.split(f".SS {command}\n")[1].split("\n.S")[0]
            for option in re.findall(r"--[a-z-]+", output_of(harness.STACKWATCH, command, "-h")):
                self.assertIn(option, section + "--help", command)

    def offers(self, *words):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _stackwatch "$1"; echo "${COMPREPLY[@]}" """
        completion = ROOT / "tools/share/stackwatch.bash"
        return set(output_of("bash", "-c", script, completion, harness.STACKWATCH, *words).split())

    def test_completion(self):
        self.assertEqual(self.offers(""), {*COMMANDS, "--help", "--version"})
        self.assertEqual(self.offers("run", "--hang"), {"--hang-after", "--hang-threads"})
        self.assertEqual(self.offers("report", "--format", "p"), {"pprof", "perf"})
        self.assertIn("bash", self.offers("run", "--", "bas"))
        self.assertEqual(self.offers("run", "--", "ls", "--h"), set())


if __name__ == "__main__":
    unittest.main()
