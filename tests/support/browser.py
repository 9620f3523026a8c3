"""Debian's Chromium, driven by Playwright, for tests that look at a page."""

from collections.abc import Iterator
from contextlib import contextmanager

from support.downloads import is_root
from support.programs import require


@contextmanager
def chromium() -> Iterator:
    """A Playwright `Browser` that can reach loopback only. Without Chromium the test skips."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=require("chromium"),
            chromium_sandbox=not is_root(),
            args=[
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
                "--no-proxy-server",
                "--disable-gpu",
            ],
        )
        try:
            yield browser
        finally:
            browser.close()
