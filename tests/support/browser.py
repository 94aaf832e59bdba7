"""A check of a report's HTML file in real Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

needs_browser = pytest.mark.skipif(
    not any(map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"])),
    reason="Chromium is not installed",
)


@contextmanager
def opened(path, plots):
    """Open the file offline, and yield the browser's tab.

    This asserts that the file needs no other file, runs no script, fits the window, and shows this many plots.
    """
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    requests, complaints = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        # The page's content security policy is bypassed, so that the test shows the escaping to be enough by itself.
        tab = browser.new_page(offline=True, bypass_csp=True)
        tab.on("request", lambda request: requests.append(request.url))
        for event in ("console", "dialog", "pageerror"):
            tab.on(event, lambda complaint: complaints.append(complaint))
        tab.goto(path.as_uri())
        assert tab.locator("script, td *").count() == 0
        assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 500)") == [True] * plots
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        yield tab
    assert (requests, complaints) == ([path.as_uri()], [])
