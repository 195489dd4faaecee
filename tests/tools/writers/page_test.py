"""The page's timeline, flame graph and table, and the address that keeps their state."""

import unittest

import known
import page
from page import element, labelled, lane

FUNCTIONS = "#functions button"


class Profile(page.Case):
    def setUp(self) -> None:
        super().setUp()
        self.page = self.export("html")
        self.browser.open(self.page)

    def test_totals(self) -> None:
        self.assertEqual((self.chosen(), self.widths()["parse"]), (150, 20))
        self.assertEqual(self.texts(".box")[0], "all1.5 s")
        self.assertTrue(self.text("functions").startswith("33.3%500 ms33.3%500 mswait_for_lock"))
        self.assertRegex(self.text("health"), known.BUILD_ID)

    def test_hostile_names_stay_text(self) -> None:
        self.assertEqual(self.text("verdict"), f"stuck in {known.SHOWN}")
        self.assertIn("</script>\"';\\x0a\\x1b (101)", self.text("rows"))
        self.type("search", "onerror")
        self.assertIn(known.SHOWN, self.text("detail"))

    def test_search_is_for_text_unless_asked(self) -> None:
        self.browser.press("/")
        self.browser.call("Input.insertText", text="[truncated]")
        self.assertEqual(self.text("matches"), "Matched: 10 samples, 6.7%.")
        self.browser.drag(element("regex"))
        self.type("search", "scan|PARSE")
        self.assertEqual(self.text("matches"), "Matched: 40 samples, 26.7%.")
        self.assertEqual(len(self.texts(".match")), 3)
        self.type("search", "[31m")
        self.assertEqual(self.text("matches"), "That is not a regular expression.")

    def test_matches_show_on_the_timeline(self) -> None:
        before = [self.colour(1, across, 0.95) for across in (0.1, 0.4)]
        self.type("search", "render")
        self.assertEqual(self.colour(1, 0.1, 0.95), before[0])
        self.assertNotEqual(self.colour(1, 0.4, 0.95), before[1])

    def test_a_match_below_the_fold_comes_into_view(self) -> None:
        self.browser.open(self.export("html", source=self.scene("crash")))
        self.type("search", "check_row")
        on_top = "(r => document.elementFromPoint(r.x + 2, r.y + 9)?.textContent)"
        box = "document.querySelector('.match').getBoundingClientRect()"
        self.assertRegex(self.browser.value(f"{on_top}({box})"), "^check_row")

    def test_escape_clears_the_search_and_keeps_the_zoom(self) -> None:
        self.browser.drag(labelled(".box", "parse"))
        self.type("search", "scan")
        self.browser.press("Escape")
        self.assertEqual((self.fields("search"), self.texts(".match")), ([""], []))
        self.assertEqual(self.widths()["parse"], 100)

    def test_zoom_by_mouse(self) -> None:
        self.browser.drag(labelled(".box", "parse"))
        self.assertEqual(self.widths(), dict.fromkeys(["all", "app", "main", "parse", "scan"], 100))
        self.browser.drag(element("unzoom"))
        self.assertEqual(self.widths()["parse"], 20)

    def test_zoom_by_keyboard(self) -> None:
        self.browser.value(f"{element('flame')}.focus()")
        self.browser.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
        self.assertEqual(self.widths()["parse"], 100)
        self.assertIn("300 ms, 30 samples, 20.0% · parse", self.text("detail"))
        self.browser.press("Escape")
        self.assertEqual(self.widths()["parse"], 20)

    def test_range_cuts_long_samples(self) -> None:
        self.browser.drag(lane(0), 0.595, 0.395)  # periods 40 to 59
        self.assertEqual((self.widths()["render"], self.widths()["wait_for_lock"]), (50, 50))
        self.browser.drag(lane(0), 0.1, 0.2, button="right")
        self.assertEqual(self.chosen(), 20)
        self.choose("from", "0.55")
        self.assertEqual(self.chosen(), 5)
        self.choose("to", "0.45")
        self.assertEqual((self.fields("from", "to"), self.chosen()), (["0.45", "0.55"], 10))
        self.browser.drag(element("whole"))
        self.assertEqual(self.chosen(), 150)

    def test_by_thread_and_state(self) -> None:
        self.choose("group", "state")
        self.assertEqual((self.widths()["on CPU"], self.widths()["blocked"]), (67, 33))
        self.browser.drag(labelled(".row button", "app"))
        self.assertEqual(self.chosen(), 100)
        self.choose("state", "2")
        self.assertEqual(self.chosen(), 50)

    def test_reload_links_and_back(self) -> None:
        def shown() -> object:
            controls = self.fields("from", "to", "state", "search")
            return controls, self.widths(), self.text("matches"), self.texts(FUNCTIONS)

        steps = [shown()]
        for step in [
            lambda: self.choose("to", "0.6"),
            lambda: self.choose("state", "0"),
            lambda: self.browser.drag(labelled(".box", "parse")),
            lambda: (self.type("search", "sc"), self.type("search", "scan")),
        ]:
            step()
            self.assertNotIn(shown(), steps)
            steps.append(shown())
        link = self.browser.value("location.hash")
        self.browser.reload()
        self.assertEqual(shown(), steps[-1])
        self.browser.visit_and_return(self.export("json"))
        self.assertEqual(shown(), steps[-1])
        for earlier in reversed(steps[:-1]):
            self.browser.go(-1)
            self.assertEqual(shown(), earlier)
        self.browser.open(self.page.rename(self.dir / "sent.html"), link)
        self.assertEqual(shown(), steps[-1])

    def test_an_address_made_for_another_page(self) -> None:
        self.browser.open(self.page, "#fault=9&path=1e9&func=-1&to=1e99&left=x&sort=y&link=3")
        self.assertEqual(self.chosen(), 150)

    def test_the_table_sorts_and_has_every_function(self) -> None:
        self.browser.drag(element("sort-total"))
        self.assertEqual(self.texts(FUNCTIONS)[0], "main")
        self.browser.drag(element("sort-total"))
        self.assertEqual(self.texts(FUNCTIONS)[0], "[truncated]")
        self.browser.open(self.export("html", source=self.make_capture("more", known.PERIOD_NS, 2)))
        self.assertEqual(len(self.texts(FUNCTIONS)), 20)
        self.browser.drag(element("more"))
        self.assertGreater(len(self.texts(FUNCTIONS)), 35)

    def test_an_event_changes_the_timeline_and_the_header(self) -> None:
        self.browser.open(self.export("html", source=self.scene("events")))
        self.assertEqual(self.texts(".row .name"), ["app (100)"])
        self.choose("event", "page-faults")
        self.assertEqual(self.texts(".row .name"), ["loader (101)"])
        self.assertRegex(self.text("summary"), "^10 samples of page-faults · 1 thread ")
        self.choose("event", "")
        namesakes = ["75.0%75.0%polllibapp.so", "25.0%25.0%polllibother.so"]
        self.assertEqual(self.texts("#functions tr"), namesakes)

    def test_a_page_of_some_samples_says_so(self) -> None:
        self.browser.open(self.export("html", "--state", "blocked"))
        self.assertIn("made with --state blocked,", self.browser.value("document.body.innerText"))
        self.browser.open(self.export("html", "--tid", "9"))
        self.assertEqual(self.text("chosen"), "No samples match.")

    def test_a_large_profile_draws_few_boxes(self) -> None:
        large = self.make_capture("large", known.PERIOD_NS, 20_000)
        self.browser.open(self.export("html", source=large))
        self.assertEqual(self.chosen(), 20_150)
        self.assertLess(len(self.texts(".box")), 5000)


if __name__ == "__main__":
    unittest.main()
