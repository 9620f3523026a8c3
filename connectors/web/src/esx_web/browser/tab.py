"""Load one page after another in a tab, and tell when each is complete."""

import asyncio
import base64
from collections.abc import Awaitable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, TypeVar

from playwright.async_api import Browser, BrowserContext, CDPSession, Error

from esx import ItemError, Job, origin_of
from esx.http import USER_AGENT, Response
from esx.workers import ThreadPool
from esx_web import shells, stand_ins
from esx_web.browser.requests import PageRequests, Request

T = TypeVar("T")

# Time is counted in looks at the page, so that a busy machine gives the page longer.
_BETWEEN_LOOKS = 0.1
_LOOKS_WITHOUT_CHANGE = 4
_MOST_IDLE_LOOKS = 50
_MOST_LOOKS_AT_SPINNER = 150
_TIME_TO_CLOSE = 10
_TIME_TO_OPEN = 60
# Tall, for pages that load a part only once it comes into view.
_HEIGHT = 4000
# The body is handed over decoded and whole.
_NOT_PASSED_ON = ("content-encoding", "content-length", "transfer-encoding", "content-disposition")


class Crashed(Exception):
    """The tab or the browser is gone. The message continues "the browser ..."."""


class Snapshot(NamedTuple):
    html: bytes
    #: The address as the page's scripts left it.
    url: str
    is_docsify: bool
    #: The file that holds the page's text, if that is known.
    file: str
    look: shells.Look
    is_settled: bool


class Tab:
    """Opening a tab costs as much as several pages, so it is emptied and used again.

    Requests are caught through the DevTools protocol, since Playwright's routes miss redirects.
    """

    _session: CDPSession

    def __init__(self, job: Job, threads: ThreadPool) -> None:
        self._job = job
        self._threads = threads
        self._context: BrowserContext | None = None
        self._frame = self._origin = ""
        self._requests: PageRequests | None = None
        self._awaited: set[str] = set()
        self._gone: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def load(self, browser: Browser, requests: PageRequests) -> Snapshot:
        """After an error, the tab must be closed."""
        await self._within(_TIME_TO_OPEN, self._empty() if self._context else self._open(browser))
        requests.start()
        self._requests, self._origin, self._awaited = requests, origin_of(requests.url), set()
        try:
            async with asyncio.timeout(self._job.limits.time):
                opened = await self._ask("Page.navigate", url=requests.url)
                if opened.get("errorText"):
                    raise ItemError(f"the browser cannot show it: {opened['errorText']}")
                snapshot = await self._settle(requests)
            self._requests = None
            # Or its scripts would run on while the tab waits.
            await self._evaluate("forget()")
            await self._ask("Page.navigate", url="about:blank")
        except TimeoutError:
            limit = self._job.limits.time
            raise ItemError(f"it was still loading after {limit} (limits.time)") from None
        finally:
            self._requests = None
        return snapshot

    async def close(self) -> bool:
        """Return whether the browser still answers."""
        try:
            if self._context:
                await asyncio.wait_for(self._context.close(), _TIME_TO_CLOSE)
        except (Error, TimeoutError):
            return False
        return self._context is not None

    async def _open(self, browser: Browser) -> None:
        self._context = await browser.new_context(
            user_agent=self._job.settings.user_agent or USER_AGENT,
            viewport={"width": 1280, "height": _HEIGHT},
            service_workers="block",
            accept_downloads=False,
            reduced_motion="reduce",
        )
        await self._context.add_init_script(_page_script())
        page = await self._context.new_page()
        page.on("crash", self._on_gone)
        page.on("close", self._on_gone)
        page.on("popup", _close)
        page.on("pageerror", self._on_error)
        page.on("websocket", self._on_socket)
        self._session = await self._context.new_cdp_session(page)
        self._session.on("Fetch.requestPaused", self._on_request)
        self._frame = (await self._session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        await self._session.send("Fetch.enable")

    async def _empty(self) -> None:
        """Pages come in no fixed order, so none may leave anything for the next."""
        everything = {"origin": self._origin, "storageTypes": "all"}
        await self._session.send("Storage.clearDataForOrigin", everything)
        await self._session.send("Network.clearBrowserCookies")
        await self._session.send("Network.clearBrowserCache")

    async def _settle(self, requests: PageRequests) -> Snapshot:
        """Wait until the page has its data, and its text is there and has stopped changing."""
        former, snapshot, unchanged, idle, most = None, None, 0, 0, _MOST_IDLE_LOOKS
        while idle < most:
            await asyncio.sleep(_BETWEEN_LOOKS)
            state = await self._evaluate("state()")
            if requests.fault:
                raise requests.fault
            if self._awaited:
                unchanged = 0
                continue
            idle += 1
            if state is None or state["text"] != former:
                former, snapshot, unchanged = state and state["text"], None, 0
            elif not state["is_busy"] and (unchanged := unchanged + 1) >= _LOOKS_WITHOUT_CHANGE:
                snapshot = snapshot or await self._snapshot(is_settled=True)
                if requests.moved_to or not snapshot.look.is_blank:
                    return snapshot
                # With a miss, it may be waiting for what will never come.
                if stand_ins.only_asks_to_wait(snapshot.look.text) and not requests.misses:
                    most = _MOST_LOOKS_AT_SPINNER
        return snapshot or await self._snapshot(is_settled=False)

    async def _snapshot(self, *, is_settled: bool) -> Snapshot:
        limit = self._job.limits.download_size
        if (found := await self._evaluate(f"snapshot({int(limit)})")) is None:
            raise ItemError("its scripts left no page that can be read")
        if found["html"] is None:
            raise ItemError(f"its scripts made it larger than {limit} (limits.download_size)")
        html = found["html"].encode()
        look = shells.look_at(html, shells.UTF8)
        return Snapshot(html, found["url"], found["is_docsify"], found["file"], look, is_settled)

    async def _evaluate(self, call: str) -> Any:
        """Call a function of `page.js`. The result is None if it throws."""
        parameters = {"expression": f"__esx.{call}", "returnByValue": True}
        try:
            reply = await self._ask("Runtime.evaluate", **parameters)
        except Crashed:
            if self._gone.done():
                raise
            return None  # The page is reloading.
        return reply["result"].get("value")

    async def _ask(self, method: str, **parameters: Any) -> Any:
        limit = self._job.limits.download_time
        try:
            return await self._within(limit, self._session.send(method, parameters), TimeoutError)
        except TimeoutError:
            raise ItemError(f"it hung the browser for {limit} (limits.download_time)") from None

    async def _within(
        self, seconds: float, call: Awaitable[T], if_late: type[Exception] = Crashed
    ) -> T:
        """A call to a tab that has crashed never returns, so that is watched for too."""
        task = asyncio.ensure_future(call)
        either: list[asyncio.Future[Any]] = [task, self._gone]
        try:
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                with suppress(Error):
                    return task.result()
            elif not self._gone.done():
                raise if_late("stopped answering")
            raise Crashed("crashed on it, perhaps for want of memory (limits.memory)")
        finally:
            task.cancel()

    def _on_gone(self, _: object) -> None:
        if not self._gone.done():
            self._gone.set_result(None)

    def _on_error(self, error: Error) -> None:
        if self._requests:
            self._requests.note_error(error.message)

    def _on_socket(self, socket: Any) -> None:
        if self._requests:
            self._requests.note_socket(socket.url)

    async def _on_request(self, event: dict[str, Any]) -> None:
        key, requests, awaited = event["requestId"], self._requests, self._awaited
        request = _request(event, self._frame)
        response = None
        if requests:
            if not requests.is_polling(request):
                awaited.add(key)
            response = await self._in_thread(requests, request)
        # The page may have left meanwhile, or the browser have gone.
        with suppress(Error):
            if response is None:
                # Unlike other reasons, this one leaves a page as it is if it tries to go elsewhere.
                refusal = {"requestId": key, "errorReason": "Aborted"}
                await self._session.send("Fetch.failRequest", refusal)
            else:
                await self._session.send("Fetch.fulfillRequest", _reply(key, response))
        awaited.discard(key)

    async def _in_thread(self, requests: PageRequests, request: Request) -> Response | None:
        future: Future[Response | None] = Future()

        def answer() -> None:
            if future.set_running_or_notify_cancel():
                future.set_result(requests.answer(request) if requests is self._requests else None)

        self._threads.submit(answer)
        return await asyncio.wrap_future(future)


def _request(event: dict[str, Any], main_frame: str) -> Request:
    sent, kind = event["request"], event["resourceType"]
    if kind == "Document" and event["frameId"] != main_frame:
        kind = "Frame"
    parts = (base64.b64decode(part.get("bytes", "")) for part in sent.get("postDataEntries", ()))
    return Request(kind, sent["method"], sent["url"], sent["headers"], b"".join(parts) or None)


def _reply(key: str, response: Response) -> dict[str, Any]:
    headers = [
        {"name": name, "value": value}
        for name, values in response.headers.items()
        for value in values.split("\n")
        if name not in _NOT_PASSED_ON
    ]
    return {
        "requestId": key,
        "responseCode": response.status,
        "responsePhrase": response.reason or "OK",
        "responseHeaders": headers,
        "body": base64.b64encode(response.data).decode(),
    }


async def _close(popup: Any) -> None:
    with suppress(Error):
        await popup.close()


@cache
def _page_script() -> str:
    return files("esx_web.browser").joinpath("page.js").read_text("utf-8")
