"""Put what a page's scripts make in the place of the page, unless they lacked something."""

import html
import logging
import threading
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from esx import Content, Gone, ItemError, Job, Unavailable
from esx.http import Cookies, Fetcher, Robots, is_login_or_notice
from esx_web import kinds, shells, stand_ins, urls
from esx_web.browser import completeness
from esx_web.browser.cache import Cache
from esx_web.browser.completeness import Outcome
from esx_web.browser.requests import Miss, Network, PageRequests
from esx_web.redirects import DataDenied, SignedOut
from esx_web.scope import Scope
from esx_web.versions import PageVersion

if TYPE_CHECKING:
    from esx_web.browser.chromium import Chromium
    from esx_web.browser.tab import Snapshot

log = logging.getLogger("esx")


class Rendered(NamedTuple):
    found: Content | Gone
    #: An encoded `Outcome`, for the page's version.
    outcome: str = ""
    #: What comes before a heading's id in a fragment; None if the app has no way to name one.
    anchor_prefix: str | None = ""


class Renderer:
    """Chromium starts with the first page that needs it."""

    def __init__(self, job: Job, fetcher: Fetcher, robots: Robots) -> None:
        self._job = job
        self._network = Network(job, fetcher, robots, Cache())
        self._chromium: Chromium | None = None
        self._is_closed = False
        self._lock = threading.Lock()
        self._mentioned: set[str] = set()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._chromium:
            self._chromium.close()

    def render(
        self, page: Content, scope: Scope, cookies: Cookies, known: PageVersion
    ) -> Rendered | None:
        """None if it is not to be rendered."""
        content_type = page.headers.get("content-type", "")
        if page.parsed or not page.data or not kinds.is_page(page.data, content_type):
            return None
        is_shell = shells.is_shell(page.data, content_type)
        if not (is_shell or self._job.settings.render is True) or shells.is_challenge(page):
            return None
        requests = PageRequests(self._network, page, scope, cookies)
        try:
            snapshot = self._started().load(requests)
            return self._judge(page, requests, snapshot, known, is_shell=is_shell)
        except ItemError as error:
            if any(miss.status in (401, 403, 404) for miss in requests.misses):
                raise DataDenied(str(error)) from None
            raise

    def _started(self) -> "Chromium":
        with self._lock:
            if self._is_closed:
                raise Unavailable("stopped before it finished")
            if self._chromium is None:
                from esx_web.browser.chromium import Chromium

                self._chromium = Chromium(self._job)
            return self._chromium

    def _judge(
        self,
        page: Content,
        requests: PageRequests,
        snapshot: "Snapshot",
        known: PageVersion,
        *,
        is_shell: bool,
    ) -> Rendered:
        look, misses = snapshot.look, list(dict.fromkeys(requests.misses))
        headers = page.headers | {"content-type": shells.UTF8}
        if requests.fault:
            raise requests.fault
        moved_to = requests.moved_to if len(look.text) <= stand_ins.LONGEST else ""
        reached = moved_to or snapshot.url
        if is_login_or_notice(reached, requests.url):
            raise SignedOut(f"its scripts lead to {reached.partition('?')[0]}, a login or a notice")
        if moved_to:
            # `extract` knows what to do with a page that only sends its visitors on.
            refresh = f'<meta http-equiv=refresh content="0;url={html.escape(moved_to)}">'
            return Rendered(
                replace(page, data=refresh.encode(), headers=headers), Outcome().encode()
            )
        if reached != requests.url and requests.is_closed(reached):
            return Rendered(
                Gone(f"its scripts lead to {reached.partition('?')[0]}, which is left out")
            )
        if completeness.lacks_file(snapshot.file, misses) or (
            is_shell and completeness.says_not_found(look.text, misses + requests.odd_data)
        ):
            if page.resource.uri == page.resource.source:
                raise completeness.failure("it says that it was not found", misses)
            return Rendered(Gone("its scripts say that it was not found"))
        if is_shell:
            completeness.check_for_error(look.text, misses)
        is_signed_in = self._job.settings.login.url is not None
        completeness.check(look, misses, has_data=requests.has_data, is_signed_in=is_signed_in)
        outcome, former = Outcome.of(look, misses), Outcome.decode(known.rendering)
        lost = completeness.compare(outcome, former, misses, has_data=requests.has_data)
        # A page that needed no rendering in the last pass came with its text.
        had_text = former.length > 0 if former else bool(known.page)
        completeness.check_not_emptied(had_text=had_text, has_text=outcome.length > 0)
        made = replace(page, data=snapshot.html, headers=headers, warnings=[])
        if look.is_blank:
            made.warn("its scripts were run, but made little or no text")
        if requests.polls or not snapshot.is_settled:
            made.warn("it never stopped changing, so it was indexed as it stood")
        self._mention(misses)
        for miss in dict.fromkeys([*(miss for miss in misses if miss.is_withheld), *lost]):
            made.warn(f"it may lack some text: {miss.reason}")
        return Rendered(made, outcome.encode(), _anchor_prefix(snapshot))

    def _mention(self, misses: list[Miss]) -> None:
        for miss in misses:
            if not (miss.is_data or miss.is_excluded or miss.name in self._mentioned):
                self._mentioned.add(miss.name)
                log.info("%s", self._job.redact(f"Rendered all the same: {miss.reason}."))


def _anchor_prefix(snapshot: "Snapshot") -> str | None:
    route = snapshot.url.partition("#")[2]
    if not urls.is_route(route):
        return ""
    return f"{route.partition('?')[0]}?id=" if snapshot.is_docsify else None
