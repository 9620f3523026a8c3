"""Find the browser, and say what to install if it is missing."""

import os
import shutil
from importlib.util import find_spec

from esx import Job, UsageError, full_path, pip_install

_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "microsoft-edge",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)


def find(job: Job) -> str | None:
    """The browser's path. With None, Playwright looks for the one that it downloads itself."""
    if find_spec("playwright") is None:
        raise UsageError(f"web.render needs another package: {pip_install('esx-core[browser]')}")
    if not (named := job.settings.browser.path):
        return next(filter(None, map(shutil.which, _NAMES)), None)
    if path := shutil.which(full_path(named, job.folder) if os.path.dirname(named) else named):
        return path
    raise UsageError(f"Setting web.browser.path: {named} is not a program.")
