"""Real pages in the Chromium that is installed, at the sizes that people use."""

import shutil
from contextlib import contextmanager
from importlib.util import find_spec

from tests.support import require

SIZES = {
    "phone": {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True},
    "desktop": {"viewport": {"width": 1280, "height": 800}},
}
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def chromium():
    """A running browser, which takes a second to start: share it among a module's tests."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    require(program, "needs Chromium on PATH")
    require(find_spec("playwright"), "needs Playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def new_page(browser, size="desktop", **options):
    """A Playwright page with storage of its own. `options` are those of `Browser.new_context`.

    The test fails if a script throws, or if the page's security policy had to block something.
    """
    faults = []
    with browser.new_context(**SIZES[size], **options) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults, faults
