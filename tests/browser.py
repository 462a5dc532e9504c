"""Real pages in the Chromium and Firefox that are installed, at the sizes that people use."""

import os
import re
import shutil
from contextlib import contextmanager
from importlib.util import find_spec
from unittest.mock import patch

from tests.support import require

SIZES = {
    "phone": {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True},
    "desktop": {"viewport": {"width": 1280, "height": 800}},
}
_SMALL_PHONE = {**SIZES["phone"], "viewport": {"width": 320, "height": 454}}  # less the browser's own bars
_ONLY_LOOPBACK = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def chromium():
    """A running browser, which takes a second to start: share it among a module's tests."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    require(program, "needs Chromium on PATH")
    require(find_spec("playwright"), "needs Playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", *_ONLY_LOOPBACK]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@contextmanager
def firefox(downloads):
    """Selenium's driver of a Firefox that looks up no host's name, and saves files in `downloads`."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver")
    require(program and driver, "needs Firefox and geckodriver on PATH")
    require(find_spec("selenium"), "needs Selenium")
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.preferences.update(
        {
            "network.dns.disabled": True,
            "network.trr.mode": 5,
            "network.proxy.type": 0,
            "network.captive-portal-service.enabled": False,
            "network.connectivity-service.enabled": False,
            "browser.download.folderList": 2,
            "browser.download.dir": str(downloads),
        }
    )
    with (
        patch.dict(os.environ, SE_AVOID_STATS="true", SE_OFFLINE="true", no_proxy="localhost,127.0.0.1"),
        webdriver.Firefox(options, webdriver.FirefoxService(executable_path=driver)) as browser,
    ):
        yield browser


@contextmanager
def new_page(browser, size="desktop", **options):
    """A Playwright page with storage of its own. `options` are those of `Browser.new_context`.

    The test fails if a script throws, or if the page's security policy had to block something.
    """
    faults = []
    with browser.new_context(**(SIZES | {"small phone": _SMALL_PHONE})[size], **options) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults, faults


class Pupil:
    """Someone at the play page, with a finger on a phone and a mouse otherwise. The page's clock is ours."""

    def __init__(self, page, size):
        self.page, self.touch = page, size != "desktop"

    def square(self, name):
        return self.page.locator(f"[data-square={name}]")

    def centre(self, name):
        box = self.square(name).bounding_box()
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def tap(self, *names):
        for name in names:
            (self.page.touchscreen.tap if self.touch else self.page.mouse.click)(**self.centre(name))

    def drag(self, origin, target):
        start, end = self.centre(origin), self.centre(target)
        if self.touch:
            session = self.page.context.new_cdp_session(self.page)
            for kind, points in [("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])]:
                session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        else:
            self.page.mouse.move(**start)
            self.page.mouse.down()
            self.page.mouse.move(**end, steps=2)
            self.page.mouse.up()

    def keys(self, keys):
        for key in keys.split():
            self.page.keyboard.press(key)

    def type(self, move):
        self.page.fill("#typed", move)
        self.keys("Enter")

    def button(self, label):
        return self.page.get_by_role("button", name=re.compile(rf"^{label}\b"))

    def press(self, label):
        """A deliberate press, too long after the last for a double tap."""
        self.page.clock.run_for(700)
        self.button(label).tap() if self.touch else self.button(label).click()

    def tap_twice(self, locator):
        box = locator.bounding_box()
        for _ in range(2):
            self.page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            self.page.clock.run_for(150)

    def wait(self):
        self.page.clock.run_for(10_000)

    def sees(self, text):
        self.page.get_by_text(text).wait_for()

    def piece(self, name):
        return self.square(name).get_attribute("aria-label").partition(", ")[2]

    def marked(self, style):
        return set(self.page.eval_on_selector_all(f".{style}", "all => all.map(one => one.dataset.square)"))

    def firsts(self):
        """Each puzzle's first attempt: solved, failed or empty."""
        return self.page.eval_on_selector_all("nav button", "all => all.map(one => one.className)")
