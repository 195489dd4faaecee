"""The page as a fault report, for the faults of known_faults.c."""

import json
import subprocess
import sys
import unittest

import harness
import page
from page import element, every, labelled, lane

HOSTILE = "</script><img src=x onerror=alert(1)><!--"
STACK = "#stack .function"
STALLED = (0xF0, 0x64, 0x5C, 0xFF)


class Faults(page.Case):
    def open(self, *scenes: str) -> None:
        first, *others = map(self.scene, scenes)
        self.browser.open(self.export("html", *others, source=first))

    def test_it_leads_with_what_the_log_holds(self) -> None:
        self.open("hang")
        fault = json.loads(self.export("json", source=self.dir / "hang").read_text())["faults"][0]
        self.assertEqual(self.text("verdict"), fault["verdict"])
        self.assertIn(fault["signature"], self.texts("#facts dd"))
        self.assertEqual(self.text("outcome"), "recovered after 3.5 s")
        self.assertEqual(
            self.texts("#context dt"), ["version", "−1.5 s", "after 2 s", "after 3.5 s"]
        )
        self.assertEqual(
            self.texts("#context dd")[:2], [f"1.4 {HOSTILE}", f"clicked {HOSTILE} (tid 100)"]
        )

    def test_each_link_of_the_chain_opens_its_stack(self) -> None:
        self.open("hang")
        self.assertEqual(
            self.texts(".link > b"),
            ["app (tid 100)watch “main loop”", "db (tid 101)", "helper (pid 900)another process"],
        )
        self.assertEqual(self.texts(".arrow b"), ["mutex db_lock", "pipe:[77]"])
        self.assertEqual(self.texts(STACK), ["nap", "main"])
        self.browser.drag(labelled(".link", "db"))
        self.assertEqual(self.texts("#stack dd"), [f"GET {HOSTILE}"])
        self.browser.drag(labelled(".link", "app"))
        self.browser.reload()
        self.assertEqual(self.texts(STACK), ["lookupinlined", "on_click", "main"])
        self.assertEqual(self.texts("#stack .source")[0], "row.h:7")

    def test_the_timeline_opens_on_the_stall(self) -> None:
        self.open("hang")
        self.assertEqual((self.fields("from", "to"), self.chosen()), (["59", "60"], 200))
        self.assertEqual(self.texts(".row .name")[:2], ["main loop: app (100)", "db (101)"])
        self.assertEqual(self.texts(".mark"), ["hang, 3.5 s"])
        read, poll, stall = (self.colour(0, across) for across in (0.15, 0.7, 0.95))
        self.assertEqual((stall, len({read, poll, stall})), (STALLED, 3))
        self.browser.mouse("mouseMoved", lane(0), 0.5)
        self.assertIn("next_event: blocked in poll()", self.text("hover"))

    def test_a_pool_is_one_row_and_one_box(self) -> None:
        self.open("hang")
        self.assertEqual(self.texts(".row .name")[2:], ["pool-* (200 threads)"])
        members = [f"pool-{n} ({110 + n})" for n in range(200)]
        self.assertEqual(self.texts("#thread optgroup option"), members)
        self.type("like", "pool-1?")
        self.assertEqual((self.chosen(), len(self.texts(".box"))), (10 * 100, 4))
        self.browser.press("Escape")
        self.browser.drag(every(".opener") + "[0]")
        self.assertEqual(self.texts(".member .name"), members)
        self.browser.value(f"{element('whole')}.focus()")
        self.browser.press("Tab", "Tab")
        self.assertEqual(self.browser.value("document.activeElement.id"), "search")

    def test_a_deadlock_is_drawn_as_a_cycle(self) -> None:
        self.open("deadlock")
        self.assertEqual(self.texts(".cycle .arrow b"), ["mutex accounts", "mutex journal"])
        self.assertEqual(self.text("outcome"), "at least 1 s, no recovery logged")

    def test_of_several_faults_the_crash_opens(self) -> None:
        self.open("deadlock", "crash")
        self.assertEqual((self.text("kind"), self.text("outcome")), ("crash", "SIGABRT"))
        self.assertIn(f"assertion · row > 0 {HOSTILE}", self.texts("#facts dd"))
        self.assertEqual(self.texts(STACK)[:2], ["fail", "check_rowinlined"])
        self.assertEqual(self.texts("#stack .repeats"), ["the 2 frames above, 38 more times"])
        self.browser.drag(every("#faults [aria-pressed=false]") + "[0]")
        self.assertEqual(self.text("kind"), "deadlock")
        self.browser.go(-1)
        self.assertEqual(self.text("kind"), "crash")

    def test_a_real_crash_of_python(self) -> None:
        if harness.SANITIZED:
            harness.skip("a sanitized preload library cannot enter python3")
        (self.dir / "job.py").write_text("import os\ndef give_up(): os.abort()\ngive_up()\n")
        command = [harness.STACKWATCH, "run", "--", sys.executable, "job.py"]
        subprocess.run(command, cwd=self.dir, capture_output=True, check=False, timeout=120)
        self.browser.open(self.export("html", source=next(self.dir.glob("crash-*.log"))))
        self.assertEqual(
            self.texts(".culprit .function, .culprit .source"), ["give_up", "job.py:2"]
        )

    def test_it_fits_a_phone(self) -> None:
        self.browser.resize(390, 800)
        self.addCleanup(self.browser.call, "Emulation.clearDeviceMetricsOverride")
        self.open("hang")
        self.assertLessEqual(self.browser.value("document.documentElement.scrollWidth"), 390)
        ticks = self.browser.value(
            f"{every('#axis span')}.map(e => e.getBoundingClientRect().toJSON())"
        )
        edges = [tick[side] for tick in ticks for side in ("left", "right")]
        self.assertGreaterEqual(len(ticks), 2)
        self.assertEqual([*edges, 390], sorted([*edges, 390]))


if __name__ == "__main__":
    unittest.main()
