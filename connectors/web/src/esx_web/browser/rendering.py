"""Put what a page's scripts make in the place of the page, unless they lacked something."""

import hashlib
import html
import logging
import re
import threading
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from esx import Content, EsxError, Gone, ItemError, Job, Unavailable
from esx.http import Cookies, Fetcher, Robots, is_login_or_notice
from esx_web import kinds, shells, stand_ins, urls
from esx_web.browser.requests import Miss, Network, PageRequests, Scripts
from esx_web.redirects import DataDenied, SignedOut
from esx_web.scope import Scope

if TYPE_CHECKING:
    from esx_web.browser.chromium import Chromium
    from esx_web.browser.tab import Snapshot

log = logging.getLogger("esx")

_NOT_FOUND = (
    r"(?im)^\W*(?:(?:oops|sorry|error)\W*)*(?:404|(?:404\W*)?(?:(?:this|the|that) )?"
    r"(?:(?:page|route|article|post|document|seite|p[aá]gina) )?"
    r"(?:(?:was )?not found|(?:could not|couldn.t|cannot|can.t) be found|does(?: not|n.t) exist"
    r"|nicht gefunden|introuvable|non trouvée|no encontrada|não encontrada|non trovata))"
    r"(?:\W*404)?\W*$"
)
# A page that says more is about the error, rather than a case of it.
_LONGEST_NOT_FOUND = 200
_APOLOGY = (
    r"(?i)\berror\b|went wrong|failed to|(?:could not|couldn.t|cannot|unable to) (?:be )?"
    r"(?:load|fetch|connect)|try again"
)
_BLANK, _HAS_TEXT = "blank", "text"
_RESTART = "If that is how it should be, run again with --restart"


class Rendered(NamedTuple):
    found: Content | Gone
    #: For the page's version: whether it had text, and a hash of each thing that it did without.
    outcome: str = ""
    #: What comes before a heading's id in a fragment; None if the app has no way to name one.
    anchor_prefix: str | None = ""


class Renderer:
    """Chromium starts with the first page that needs it."""

    def __init__(self, job: Job, fetcher: Fetcher, robots: Robots) -> None:
        self._job = job
        self._network = Network(job, fetcher, robots, Scripts())
        self._chromium: Chromium | None = None
        self._is_closed = False
        self._lock = threading.Lock()
        self._mentioned: set[str] = set()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._chromium:
            self._chromium.close()

    def render(self, page: Content, scope: Scope, cookies: Cookies, former: str) -> Rendered | None:
        """None if it is not to be rendered. `former` is its last `outcome`."""
        content_type = page.headers.get("content-type", "")
        if page.parsed or not page.data or not kinds.is_page(page.data, content_type):
            return None
        is_shell = shells.is_shell(page.data, content_type)
        if not (is_shell or self._job.settings.render is True) or shells.is_challenge(page):
            return None
        requests = PageRequests(self._network, page, scope, cookies)
        try:
            snapshot = self._started().load(requests)
            return self._judge(page, requests, snapshot, former.split(), is_shell=is_shell)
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
        former: list[str],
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
            return Rendered(replace(page, data=refresh.encode(), headers=headers), _BLANK)
        if reached != requests.url and requests.is_closed(reached):
            return Rendered(
                Gone(f"its scripts lead to {reached.partition('?')[0]}, which is left out")
            )
        if is_shell and _says_not_found(look.text, misses):
            if page.resource.uri == page.resource.source:
                raise ItemError(_lacking("it says that it was not found", misses))
            return Rendered(Gone("its scripts say that it was not found"))
        if error := self._shortfall(look, misses, former, has_data=requests.has_data):
            raise error
        made = replace(page, data=snapshot.html, headers=headers, warnings=[])
        if look.is_blank:
            made.warn("its scripts were run, but made little or no text")
        if requests.polls or not snapshot.is_settled:
            made.warn("it never stopped changing, so it was indexed as it stood")
        self._mention(made, misses)
        marks = {_mark(miss) for miss in misses if not miss.is_excluded}
        outcome = " ".join([_BLANK if look.is_blank else _HAS_TEXT, *sorted(marks)])
        return Rendered(made, outcome, _anchor_prefix(snapshot))

    def _shortfall(
        self, look: shells.Look, misses: list[Miss], former: list[str], *, has_data: bool
    ) -> EsxError | None:
        """Why the page cannot be taken for complete.

        Apps probe for optional files and call on trackers, so a miss alone says nothing.
        """
        is_short = len(look.text) <= stand_ins.LONGEST
        wanted = [miss for miss in misses if not miss.is_excluded]
        if misses and look.is_blank:
            return ItemError(_lacking("it stayed empty", misses))
        if wanted and is_short and re.search(_APOLOGY, look.text) and not has_data:
            return ItemError(_lacking("it shows an error", wanted))
        is_signed_in = self._job.settings.login.url is not None
        for miss in wanted:
            is_all = miss.status and is_short and not has_data
            if is_all or (is_signed_in and miss.status in (401, 403)):
                advice = "If the page can do without, add that to web.excludes"
                return ItemError(f"{_lacking('it did not get its data', [miss])}. {advice}")
            if former and _mark(miss) not in former and (is_short or miss.is_data):
                return ItemError(f"{_lacking('it lacks what it had before', [miss])}. {_RESTART}")
        if look.is_blank and _HAS_TEXT in former:
            return ItemError(f"its scripts no longer make any text. {_RESTART}")
        return None

    def _mention(self, page: Content, misses: list[Miss]) -> None:
        for miss in misses:
            if miss.status or miss.is_excluded:
                continue
            if miss.is_data:
                page.warn(f"it may lack some text: {miss.reason}")
            elif miss.name not in self._mentioned:
                self._mentioned.add(miss.name)
                log.info("%s", self._job.redact(f"Rendered all the same: {miss.reason}."))


def _says_not_found(text: str, misses: list[Miss]) -> bool:
    """Raises if it says so of data that may well exist, as docsify does after any error."""
    if len(text) > _LONGEST_NOT_FOUND or not re.search(_NOT_FOUND, text):
        return False
    if withheld := [miss for miss in misses if miss.is_data and miss.status not in (404, 410)]:
        raise ItemError(_lacking("it did not get its data", withheld))
    return True


def _lacking(symptom: str, misses: list[Miss]) -> str:
    # An error in a script is most often the result of another miss.
    causes = sorted(misses, key=lambda miss: miss.name == "error")
    return ": ".join([symptom, "; ".join(miss.reason for miss in causes[:3])]).rstrip(": ")


def _mark(miss: Miss) -> str:
    return hashlib.blake2b(f"{miss.name} {miss.status}".encode(), digest_size=4).hexdigest()


def _anchor_prefix(snapshot: "Snapshot") -> str | None:
    route = snapshot.url.partition("#")[2]
    if not urls.is_route(route):
        return ""
    return f"{route.partition('?')[0]}?id=" if snapshot.is_docsify else None
