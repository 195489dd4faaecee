"""A test case with the HTML page in a real browser, which it uses by mouse and keyboard."""

import json
import tempfile
from pathlib import Path
from typing import Any

import harness
import known
from browser import Browser


def element(name: str) -> str:
    return f"document.getElementById('{name}')"


def every(selector: str) -> str:
    return f"[...document.querySelectorAll({json.dumps(selector)})]"


def labelled(selector: str, text: str) -> str:
    """The first element that matches, and whose text starts so."""
    return f"{every(selector)}.find(e => e.textContent.startsWith({json.dumps(text)}))"


def lane(row: int) -> str:
    return f"{every('.row canvas')}[{row}]"


class Case(known.Case):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        home = cls.enterClassContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        cls.browser = Browser(known.need("chromium"), home)
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self) -> None:
        for trouble in ["Runtime.exceptionThrown", "Log.entryAdded"]:
            self.assertEqual(self.browser.seen(trouble), [])
        sent = self.browser.seen("Network.requestWillBeSent")
        requests = [entry["request"]["url"] for entry in sent]
        self.assertEqual([url for url in requests if not url.startswith(("file:", "data:"))], [])
        self.assertEqual(self.browser.value(f"{every('img, script')}.length"), 2)

    def scene(self, name: str) -> Path:
        """A capture of known_faults.c."""
        self.output_of(harness.BINARY_DIR / "fixtures" / "known_faults", name, name)
        return self.dir / name

    def text(self, name: str) -> str:
        return str(self.browser.value(f"{element(name)}.textContent"))

    def texts(self, selector: str) -> Any:
        return self.browser.value(f"{every(selector)}.map(e => e.textContent)")

    def fields(self, *names: str) -> list[str]:
        return [self.browser.value(f"{element(name)}.value") for name in names]

    def chosen(self) -> int:
        """The samples that the flame graph counts."""
        return int(self.text("chosen").split()[0].replace(",", ""))

    def widths(self) -> dict[str, int]:
        """Each named box's share of the graph's width, in percent."""
        width = "Math.round(parseFloat(e.parentNode.style.width))"
        return dict(self.browser.value(f"{every('.box span')}.map(e => [e.textContent, {width}])"))

    def colour(self, row: int, across: float, down: float = 0.2) -> tuple[int, ...]:
        """Of a row of the timeline, at shares of its width and height."""
        read = f"""canvas => {{
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
            copy.drawImage(canvas, 0, 0);
            return [...copy.getImageData(canvas.width * {across}, canvas.height * {down}, 1, 1).data];
        }}"""
        return tuple(self.browser.value(f"({read})({lane(row)})"))

    def choose(self, name: str, value: str) -> None:
        self.browser.value(
            f"{element(name)}.value = '{value}'; {element(name)}.dispatchEvent(new Event('change'))"
        )

    def type(self, name: str, text: str) -> None:
        self.browser.value(f"{element(name)}.focus(); {element(name)}.select()")
        self.browser.call("Input.insertText", text=text)
