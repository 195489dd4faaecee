"""Headless Chromium, driven over its DevTools pipe."""

import fcntl
import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--disable-back-forward-cache",  # so that Back loads the page again, and restores its fields
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
    "--window-size=1400,1100",
]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    """One tab. `events` collects what the page has logged, thrown and requested."""

    def __init__(self, program: str, profile_dir: str) -> None:
        their_input, our_output = os.pipe()
        our_input, their_output = os.pipe()

        def move_pipes() -> None:
            ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (their_input, their_output)]
            os.dup2(ends[0], 3)
            os.dup2(ends[1], 4)

        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        self._process = subprocess.Popen(
            [program, *FLAGS, *as_root, f"--user-data-dir={profile_dir}", "about:blank"],
            preexec_fn=move_pipes,
            close_fds=False,
            stderr=subprocess.DEVNULL,
        )
        os.close(their_input)
        os.close(their_output)
        self._input, self._output = our_input, our_output
        self._pending = b""
        self._session: dict[str, str] = {}
        self.events: list[Any] = []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")

    def _receive(self) -> Any:
        while b"\0" not in self._pending:
            if not select.select([self._input], [], [], 120)[0]:
                raise TimeoutError("the browser does not answer")
            block = os.read(self._input, 1 << 16)
            if not block:
                raise EOFError("the browser has gone")
            self._pending += block
        message, self._pending = self._pending.split(b"\0", 1)
        return json.loads(message)

    def call(self, method: str, **params: Any) -> Any:
        request = {"id": 1, "method": method, "params": params, **self._session}
        os.write(self._output, json.dumps(request).encode() + b"\0")
        while "id" not in (message := self._receive()):
            self.events.append(message)
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def open(self, page: Path, fragment: str = "") -> None:
        self._load("Page.navigate", url=page.resolve(strict=True).as_uri() + fragment)

    def reload(self) -> None:
        self._load("Page.reload")

    def _load(self, method: str, **params: Any) -> None:
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=0, y=0)  # so that nothing hovers
        self.events.clear()
        if "loaderId" not in self.call(method, **params) and "url" in params:
            return self.reload()  # only the fragment was new
        while not self._has_loaded():
            self.events.append(self._receive())

    def go(self, steps: int) -> None:
        """Back, or Forward, among the states of one page."""
        self.value(
            "new Promise(done => {"
            f"addEventListener('popstate', () => done(), {{once: true}}); history.go({steps})"
            "})"
        )

    def visit_and_return(self, other: Path) -> None:
        history = self.call("Page.getNavigationHistory")
        self.open(other)
        here = history["entries"][history["currentIndex"]]
        self._load("Page.navigateToHistoryEntry", entryId=here["id"])

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def _has_loaded(self) -> bool:
        """The page before may still report its own load, so only one after ours counts."""
        steps = [
            event["method"]
            for event in self.events
            if event["method"] == "Page.loadEventFired"
            or event["params"].get("frame", {}).get("url", "").startswith("file:")
        ]
        return steps[-2:] == ["Page.frameNavigated", "Page.loadEventFired"]

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def value(self, expression: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in answer:
            raise RuntimeError(answer["result"]["description"])
        return answer["result"].get("value")

    def mouse(self, kind: str, element: str, share: float, button: str = "none") -> None:
        """One event, at a share of an element's width."""
        box = self.value(
            f"(e => (e.scrollIntoView({{block: 'nearest'}}), e.getBoundingClientRect().toJSON()))({element})"
        )
        x, y = box["x"] + share * box["width"], box["y"] + box["height"] / 2
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button=button, clickCount=1)

    def drag(
        self, element: str, start: float = 0.5, end: float = 0.5, button: str = "left"
    ) -> None:
        """Drags between two shares of an element's width; by default, a click in its middle."""
        self.mouse("mousePressed", element, start, button)
        if start != end:
            self.mouse("mouseMoved", element, end, button)
        self.mouse("mouseReleased", element, end, button)

    def press(self, *keys: str) -> None:
        for key in keys:
            for kind in ["keyDown", "keyUp"]:
                code = KEY_CODES.get(key, 0)
                self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code)

    def close(self) -> None:
        os.close(self._output)  # the browser ends with its pipe
        self._process.wait(60)
        os.close(self._input)
