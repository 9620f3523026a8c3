"""Keep a Chromium running for the threads that fetch pages, and replace it when it fails."""

import asyncio
import logging
import os
import re
import threading
from contextlib import suppress

import psutil
from playwright.async_api import Browser, Error, Playwright, async_playwright

from esx import ItemError, Job, Unavailable
from esx.workers import ThreadPool
from esx_web.browser import program
from esx_web.browser.requests import PageRequests
from esx_web.browser.tab import Crashed, Snapshot, Tab
from esx_web.settings import WebSettings

log = logging.getLogger("esx")

_MOST_TABS = 4
_REQUEST_THREADS = 32
_TIME_TO_START = 60
_TIME_TO_CLOSE = 5
_BETWEEN_WEIGHINGS = 0.3
_ARGUMENTS = (
    # No address resolves, not even a numeric one. So whatever `Tab` does not answer goes nowhere:
    # sockets, prefetches, and the browser's own updates and reports.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-gpu",
    # This replaces Playwright's list. The first two, which nobody sees, take a second for each tab.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,HttpsUpgrades,MediaRouter,"
    "HttpsFirstBalancedModeAutoEnable,AvoidCorsURLLoaderRestartOnRedirect,PaintHolding",
)
# Other variables may hold passwords, and the browser runs a stranger's code.
_VARIABLES = r"(?i)PATH|HOME|TMPDIR|TE?MP|LD_LIBRARY_PATH|SNAP\w*|SYSTEMROOT|\w*APPDATA|USERPROFILE"


class Chromium:
    """Playwright belongs to one event loop, so that runs on a thread of its own.

    Only `load` and `close` are for other threads.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._settings: WebSettings = job.settings
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._process: psutil.Process | None = None
        #: Why the browser cannot start. One try is enough for a pass.
        self._fault: str | None = None
        self._idle: list[Tab] = []
        self._room = asyncio.Semaphore(_MOST_TABS)
        self._starting = asyncio.Lock()
        self._threads = ThreadPool(_REQUEST_THREADS)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run, name="esx-browser", daemon=True).start()
        self._watch = asyncio.run_coroutine_threadsafe(self._limit_memory(), self._loop)

    def load(self, requests: PageRequests) -> Snapshot:
        return asyncio.run_coroutine_threadsafe(self._load(requests), self._loop).result()

    def close(self) -> None:
        with suppress(Error, TimeoutError):
            asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result(3 * _TIME_TO_CLOSE)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._threads.close()

    def _run(self) -> None:
        self._loop.run_forever()
        self._loop.close()

    async def _load(self, requests: PageRequests) -> Snapshot:
        async with self._room:
            # The crash may have been another page's doing.
            with suppress(Crashed):
                return await self._try(requests, is_last=False)
            try:
                return await self._try(requests, is_last=True)
            except Crashed as crash:
                raise ItemError(f"the browser {crash}") from None

    async def _try(self, requests: PageRequests, *, is_last: bool) -> Snapshot:
        browser = await self._running()
        tab = self._idle.pop() if self._idle else Tab(self._job, self._threads)
        try:
            snapshot = await tab.load(browser, requests)
        except (Crashed, ItemError):
            answers = await tab.close()
            if not answers and browser is self._browser:
                self._kill()
            if answers or is_last:
                raise
            raise Crashed("stopped answering") from None
        if browser is self._browser:
            self._idle.append(tab)
        return snapshot

    async def _running(self) -> Browser:
        async with self._starting:
            if self._fault:
                raise Unavailable(self._fault)
            if self._browser is None or not self._browser.is_connected():
                self._kill()
                try:
                    async with asyncio.timeout(_TIME_TO_START):
                        self._browser = await self._start()
                except (Error, TimeoutError) as error:
                    self._fault = _why_not_started(str(error))
                    raise Unavailable(self._fault) from None
            return self._browser

    async def _start(self) -> Browser:
        has_sandbox = self._settings.browser.sandbox
        if has_sandbox and hasattr(os, "geteuid") and os.geteuid() == 0:
            has_sandbox = False
            if self._playwright is None:
                log.warning("Chromium has no sandbox for root. Prefer to crawl as another user.")
        # It may have been Playwright's own process that failed.
        await self._stop_playwright()
        self._playwright = await async_playwright().start()
        memory = f"--js-flags=--max-old-space-size={self._job.limits.memory >> 20}"
        browser = await self._playwright.chromium.launch(
            executable_path=program.find(self._job),
            args=[*_ARGUMENTS, memory],
            env={
                name: value for name, value in os.environ.items() if re.fullmatch(_VARIABLES, name)
            },
            chromium_sandbox=has_sandbox,
            handle_sigint=False,
        )
        session = await browser.new_browser_cdp_session()
        processes = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
        own = {child.pid: child for child in psutil.Process().children(recursive=True)}
        self._process = own.get(next(each["id"] for each in processes if each["type"] == "browser"))
        return browser

    async def _limit_memory(self) -> None:
        """The limit that V8 is given leaves out buffers, WebAssembly and the document."""
        while True:
            await asyncio.sleep(_BETWEEN_WEIGHINGS)
            for process in _descendants(self._process):
                with suppress(psutil.Error):
                    used = process.memory_info()
                    if used.rss - getattr(used, "shared", 0) > self._job.limits.memory:
                        process.kill()

    def _kill(self) -> None:
        process, self._process, self._browser = self._process, None, None
        self._idle.clear()
        for each in [process, *_descendants(process)] if process else ():
            with suppress(psutil.Error):
                each.kill()

    async def _stop_playwright(self) -> None:
        if self._playwright:
            with suppress(Error, OSError):
                await asyncio.wait_for(self._playwright.stop(), _TIME_TO_CLOSE)

    async def _stop(self) -> None:
        self._fault = "stopped before it finished"
        if self._browser:
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(self._browser.close(), _TIME_TO_CLOSE)
        self._kill()
        await self._stop_playwright()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)


def _descendants(process: psutil.Process | None) -> list[psutil.Process]:
    try:
        return process.children(recursive=True) if process else []
    except psutil.Error:
        return []


def _why_not_started(error: str) -> str:
    if "Executable doesn't exist" in error:
        return "web.render needs Chromium: apt install chromium, or set web.browser.path"
    if re.search(r"(?i)no usable sandbox|sandboxing failed|sandbox helper|new namespace", error):
        return (
            "Chromium's sandbox does not work here. Allow user namespaces, or for a site that you"
            " trust set web.browser.sandbox=false"
        )
    said = re.findall(r"\[err\] (.+)", error) or error.splitlines()[:1] or ["it did not answer"]
    return f"Chromium did not start: {said[-1][:200]}"
