# SPDX-License-Identifier: Apache-2.0
"""Just enough of WebDriver to work a page in headless Chromium."""

import base64
import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, List, Optional

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CHROMEDRIVER = shutil.which("chromedriver")
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage"]
TAB, ENTER, DOWN, UP = "\ue004", "\ue007", "\ue015", "\ue013"


class Browser:
    def __init__(self) -> None:
        self.profile = tempfile.TemporaryDirectory(prefix="perfreel-browser-")
        self.driver = subprocess.Popen([str(CHROMEDRIVER), "--port=0"], stdout=subprocess.PIPE,
                                       stderr=subprocess.DEVNULL, text=True)
        self.session = ""
        try:
            self.port = next(int(found[1]) for line in self.driver.stdout or []
                             if (found := re.search(r"successfully on port (\d+)", line)))
            # Chromium refuses to start its sandbox as root.
            flags = FLAGS + ["--no-sandbox"] * (os.geteuid() == 0)
            self.session = "/" + self.call("", {"capabilities": {"alwaysMatch": {
                "goog:loggingPrefs": {"browser": "ALL"},
                "goog:chromeOptions": {"binary": CHROMIUM,
                                       "args": flags + [f"--user-data-dir={self.profile.name}"]},
            }}})["sessionId"]
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        try:
            if self.session:
                self.call("", method="DELETE")
        finally:
            self.driver.terminate()
            self.driver.communicate()
            self.profile.cleanup()

    def call(self, path: str, body: Optional[dict] = None, method: str = "POST") -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            connection.request(method, f"/session{self.session}{path}",
                               None if body is None else json.dumps(body))
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        if response.status != 200:
            raise RuntimeError(f"{path}: {value['message']}")
        return value

    def open(self, page: Path, fragment: str = "") -> None:
        self.call("/url", {"url": "about:blank"})
        self.call("/url", {"url": page.as_uri() + fragment})

    def settle(self) -> None:
        """Waits for the events that are due, such as that of a link which was just followed."""
        self.call("/execute/async", {
            "script": "requestAnimationFrame(() => setTimeout(arguments[0]))", "args": []})

    def emulate(self, width: int = 1280, height: int = 900, dark: bool = False) -> None:
        """A narrow screen is a phone's."""
        for command, parameters in [
                ("setDeviceMetricsOverride", {"width": width, "height": height,
                                              "mobile": width < 700, "deviceScaleFactor": 1}),
                ("setTouchEmulationEnabled", {"enabled": width < 700}),
                ("setEmulatedMedia", {"features": [{"name": "prefers-color-scheme",
                                                    "value": "dark" if dark else "light"}]})]:
            self.call("/goog/cdp/execute", {"cmd": f"Emulation.{command}", "params": parameters})

    def run(self, script: str, *args: Any) -> Any:
        return self.call("/execute/sync", {"script": script, "args": args})

    def each(self, selector: str, expression: str = "e.textContent") -> List[Any]:
        """The value of an expression for each element e that matches."""
        return self.run(f"return [...document.querySelectorAll(arguments[0])]"
                        f".map(e => {expression})", selector)

    def act(self, selector: str, action: str, body: dict) -> None:
        (element,) = self.call("/element", {"using": "css selector", "value": selector}).values()
        self.call(f"/element/{element}/{action}", body)
        self.settle()

    def click(self, selector: str) -> None:
        self.act(selector, "click", {})

    def type(self, selector: str, text: str) -> None:
        self.act(selector, "value", {"text": text})

    def drag(self, y: float, from_x: float, to_x: float, pointer: str = "mouse") -> None:
        first, *rest = [{"type": "pointerMove", "x": round(x), "y": round(y), "duration": 0}
                        for x in (from_x, (from_x + to_x) / 2, to_x)]
        self.call("/actions", {"actions": [{
            "type": "pointer", "id": pointer, "parameters": {"pointerType": pointer},
            "actions": [first, {"type": "pointerDown", "button": 0}, *rest,
                        {"type": "pointerUp", "button": 0}]}]})
        self.settle()

    def press(self, keys: str) -> None:
        """Sends keys to whatever has the focus."""
        for key in keys:
            self.call("/actions", {"actions": [{"type": "key", "id": "keys", "actions": [
                {"type": kind, "value": key} for kind in ("keyDown", "keyUp")]}]})
            self.settle()

    def navigate(self, where: str) -> None:
        """Goes "back" or "forward", or does a "refresh"."""
        self.call(f"/{where}", {})
        self.settle()

    def complaints(self) -> List[str]:
        """What the console got since the last call: exceptions, and requests that were blocked."""
        return [entry["message"] for entry in self.call("/se/log", {"type": "browser"})]

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("/screenshot", method="GET")))
