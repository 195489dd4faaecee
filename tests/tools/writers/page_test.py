"""The HTML page in a real browser, used by mouse and keyboard."""

import json
import tempfile
import unittest

import known
from browser import Browser


def box(name: str) -> str:
    return f"[...document.querySelectorAll('.box')].find(b => b.textContent === {json.dumps(name)})"


def element(name: str) -> str:
    return f"document.getElementById('{name}')"


class Page(known.Case):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        home = cls.enterClassContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        cls.browser = Browser(known.need("chromium"), home)
        cls.addClassCleanup(cls.browser.close)

    def setUp(self) -> None:
        super().setUp()
        self.browser.open(self.export("html"))

    def tearDown(self) -> None:
        for trouble in ["Runtime.exceptionThrown", "Log.entryAdded"]:
            self.assertEqual(self.browser.seen(trouble), [])
        sent = self.browser.seen("Network.requestWillBeSent")
        requests = [entry["request"]["url"] for entry in sent]
        self.assertEqual([url for url in requests if not url.startswith(("file:", "data:"))], [])

    def text(self, name: str) -> str:
        return str(self.browser.value(f"{element(name)}.textContent"))

    def widths(self) -> dict[str, int]:
        """Each named box's share of the graph's width, in percent."""
        pairs = self.browser.value(
            "[...document.querySelectorAll('.box')]"
            ".map(b => [b.textContent, Math.round(parseFloat(b.style.width))])"
        )
        return dict(pairs)

    def choose(self, name: str, value: str) -> None:
        self.browser.value(
            f"{element(name)}.value = '{value}'; {element(name)}.dispatchEvent(new Event('change'))"
        )

    def test_totals(self) -> None:
        self.assertEqual(self.text("chosen"), "150 samples chosen.")
        self.assertEqual(self.widths()["parse"], 20)
        self.assertTrue(self.text("functions").startswith("33.3%33.3%wait_for_lock"))
        self.assertRegex(self.text("health"), known.BUILD_ID)

    def test_hostile_names_stay_text(self) -> None:
        self.assertEqual(self.text("verdict"), f"stuck in {known.SHOWN}")
        self.assertIn(known.SHOWN, self.widths())
        self.assertIn("</script>\"';\\x0a\\x1b (101)", self.text("rows"))
        self.assertEqual(self.browser.value("document.querySelectorAll('img, script').length"), 2)

    def test_search(self) -> None:
        self.browser.press("/")
        self.browser.call("Input.insertText", text="scan|PARSE")
        self.assertEqual(self.text("matches"), "Matched: 40 samples, 26.7%.")
        self.assertEqual(self.browser.value("document.querySelectorAll('.match').length"), 3)
        self.browser.value(f"{element('search')}.select()")
        self.browser.call("Input.insertText", text="[31m")  # no regular expression
        self.assertEqual(self.text("matches"), "Matched: 40 samples, 26.7%.")

    def test_zoom_by_mouse(self) -> None:
        self.browser.drag(box("parse"))
        self.assertEqual(self.widths(), dict.fromkeys(["all", "app", "main", "parse", "scan"], 100))
        self.browser.drag(element("unzoom"))
        self.assertEqual(self.widths()["parse"], 20)

    def test_zoom_by_keyboard(self) -> None:
        self.browser.value(f"{element('flame')}.focus()")
        self.browser.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
        self.assertEqual(self.widths()["parse"], 100)
        self.assertIn("30 samples, 20.0% · parse", self.text("detail"))
        self.browser.press("Escape")
        self.assertEqual(self.widths()["parse"], 20)

    def test_range_cuts_long_samples(self) -> None:
        self.browser.drag(element("lane"), 0.595, 0.395)  # periods 40 to 59
        self.assertEqual(self.text("chosen"), "20 samples chosen.")
        self.assertEqual((self.widths()["render"], self.widths()["wait_for_lock"]), (50, 50))
        self.choose("from", "0.55")
        self.assertEqual(self.text("chosen"), "5 samples chosen.")
        self.browser.drag(element("whole"))
        self.assertEqual(self.text("chosen"), "150 samples chosen.")

    def test_by_thread_and_state(self) -> None:
        self.choose("group", "state")
        self.assertEqual((self.widths()["on CPU"], self.widths()["blocked"]), (67, 33))
        self.browser.drag("document.querySelector('.row button')")
        self.assertEqual(self.text("chosen"), "100 samples chosen.")
        self.choose("state", "2")
        self.assertEqual(self.text("chosen"), "50 samples chosen.")

    def test_a_large_profile_draws_few_boxes(self) -> None:
        large = self.make_capture("large", known.PERIOD_NS, 20_000)
        self.browser.open(self.export("html", source=large))
        self.assertEqual(self.text("chosen"), "20,150 samples chosen.")
        self.assertLess(self.browser.value("document.querySelectorAll('.box').length"), 5000)

    def test_an_empty_choice(self) -> None:
        self.browser.open(self.export("html", "--tid", "9"))
        self.assertEqual(self.text("chosen"), "No samples match.")


if __name__ == "__main__":
    unittest.main()
