"""Answer what a page asks for, within the crawl's rules, and note what it did not get."""

import json
import re
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from esx import Content, EsxError, ItemError, Job, origin_of
from esx.http import Cookies, Fetcher, Response, Robots, asks_for_password, is_login_or_notice
from esx_web import kinds, urls
from esx_web.browser.cache import Cache
from esx_web.scope import Scope

_DATA = ("XHR", "Fetch")
# Workers and preflight requests come as "Other". Pictures, fonts and beacons hold no text, and a
# frame is crawled as a page of its own.
_NEEDED = ("Script", "Other", "Preflight", *_DATA)
_ICON = r"(?i)\.(?:ico|png|svg|gif|jpe?g|webp)$"
_EVENTS = "text/event-stream"
# POST is how GraphQL and many search services are read.
_METHODS = ("GET", "HEAD", "POST", "OPTIONS")
_NOT_PASSED_ON = ("user-agent", "accept-encoding", "host", "connection", "content-length")
_MOST_REQUESTS = 2000
_MOST_RELOADS = 2
_MOST_ROUNDS = 50
# Two parts of a page may ask for the same, and one that was refused may try again.
_MOST_REPEATS = 3
ADVICE = "If the page can do without, add that to web.excludes"


class Request(NamedTuple):
    #: As the DevTools protocol names it, or "Frame".
    kind: str
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None

    @property
    def asked(self) -> tuple[str, str, bytes | None]:
        return self.method, self.url, self.body


class Miss(NamedTuple):
    """Something that a page had to do without. It may or may not have needed it."""

    #: The same in every pass.
    name: str
    reason: str
    is_data: bool = False
    #: The server's answer; 0 if it was not asked.
    status: int = 0
    is_excluded: bool = False

    @property
    def is_withheld(self) -> bool:
        """Whether it is data that may well exist."""
        return self.is_data and self.status not in (404, 410)


@dataclass(frozen=True)
class Network:
    """What the requests of all pages go through."""

    job: Job
    fetcher: Fetcher
    robots: Robots
    cache: Cache


class PageRequests:
    """The requests of one page, whose `shell` the crawler has fetched. Used from many threads.

    A `fault` fails the page. Whether its `misses` do is judged by what it shows in the end.
    """

    def __init__(self, network: Network, shell: Content, scope: Scope, cookies: Cookies) -> None:
        self._network = network
        self._shell = shell
        self._scope = scope
        self._cookies = cookies
        self._lock = threading.Lock()
        address, route = urls.split_route(shell.url or shell.resource.uri)
        self._address = network.job.secrets.reveal(scope.keys.for_request(address))
        self.url = self._address + route
        self.start()

    def start(self) -> None:
        """Forget an earlier try."""
        self.fault: EsxError | None = None
        self.misses: list[Miss] = []
        self.has_data = False
        #: Data that came with a 200, but looks like a notice or is cut short.
        self.odd_data: list[Miss] = []
        #: Where the page tried to send its visitor.
        self.moved_to = ""
        self._count = self._loads = 0
        self._answered: Counter[tuple[str, str, bytes | None]] = Counter()
        self._rounds: Counter[str] = Counter()
        self._under_way: Counter[str] = Counter()

    @property
    def polls(self) -> bool:
        """Whether it kept asking one address for more, until that was no longer waited for."""
        return any(rounds > _MOST_ROUNDS for rounds in self._rounds.values())

    def is_polling(self, request: Request) -> bool:
        """Whether the page merely asks again, so that nobody need wait for the answer."""
        is_repeat = self._answered[request.asked] >= _MOST_REPEATS
        return request.kind in _DATA and (is_repeat or self._rounds[_name(request)] > _MOST_ROUNDS)

    def is_closed(self, url: str) -> bool:
        """Whether the crawl must leave out a page that the app has switched to by itself."""
        is_seed = self._shell.resource.uri == self._scope.seed
        is_allowed = self._network.robots.allows(urls.split_route(url)[0])
        return not is_allowed or (self._scope.excludes(url) and not is_seed)

    def note_error(self, message: str) -> None:
        self.misses.append(Miss("error", f"a script failed: {' '.join(message.split())[:200]}"))

    def note_socket(self, url: str) -> None:
        name = url.partition("?")[0]
        self.misses.append(Miss(name, f"{name} is a WebSocket, which esx does not open"))

    def answer(self, request: Request) -> Response | None:
        """None refuses the request."""
        try:
            if request.kind == "Document":
                return self._document(request)
            if request.kind == "Stylesheet":
                # Styles hold no text, but bundlers give up on a page if one fails.
                headers = {"content-type": "text/css", "access-control-allow-origin": "*"}
                return Response(200, request.url, headers)
            is_icon = request.kind == "Other" and re.search(_ICON, urls.path(request.url))
            if request.kind not in _NEEDED or is_icon:
                return None
            if miss := self._refusal(request):
                self.misses.append(miss)
                return None
            return self._checked(request, self._script_or_data(request))
        except Exception as error:
            self.fault = self.fault or ItemError(f"it needs what did not load: {error}. {ADVICE}")
            return None

    def _document(self, request: Request) -> Response | None:
        self._loads += 1
        if self._loads == 1:
            return Response(200, request.url, self._shell.headers, self._shell.read())
        if request.url == self._address and request.method == "GET":
            # It may have set a cookie, and now expects the real page.
            return self._send(request) if self._loads <= 1 + _MOST_RELOADS else None
        self.moved_to = request.url
        return None

    def _refusal(self, request: Request) -> Miss | None:
        url, name, is_data = request.url, _name(request), request.kind in _DATA
        if self._scope.excludes(url):
            return Miss(name, f"{name} is excluded", is_excluded=True)
        if request.headers.get("Accept") == _EVENTS:
            return Miss(name, f"{name} is a stream of events, which esx does not open")
        if self._scope.is_logout(url):
            return Miss(name, f"{name} would sign the crawler out")
        if not self._scope.may_load(url):
            host = origin_of(url).partition("://")[2]
            reason = f"{name} is on another host; to allow that, add {host} to web.browser.hosts"
            return Miss(host, reason, is_data)
        if request.method not in _METHODS:
            return Miss(name, f"{request.method} {name} could change the site, so it was not sent")
        if not self._network.robots.allows(url):
            return Miss(name, f"robots.txt disallows {name}", is_data=True)
        return None

    def _script_or_data(self, request: Request) -> Response:
        # A page that asks again is waiting for a change.
        if request.method != "GET" or (request.kind in _DATA and request.asked in self._answered):
            response = self._send(request)
        else:
            cache = self._network.cache
            response = cache.get(request.url, request.headers, lambda: self._send(request))
        self._answered[request.asked] += 1
        return response

    def _send(self, request: Request) -> Response:
        """One hop. The browser asks anew for a redirect's target, which is then judged in turn."""
        name = _name(request)
        with self._lock:
            self._count += 1
            if self._count > _MOST_REQUESTS:
                raise ItemError(f"{name} came after {_MOST_REQUESTS:,} other requests")
            # Asking for the same again is not asking for more, however often it is done.
            self._rounds[name] += not (self._under_way[name] or request.asked in self._answered)
            self._under_way[name] += 1
            jar = self._cookies.copy()
        try:
            response = self._network.fetcher.request(
                request.method,
                request.url,
                headers=self._headers(request),
                body=request.body,
                follow=lambda _: False,
                accept=lambda response: response.media_type != _EVENTS,
                cookies=jar,
            )
        finally:
            with self._lock:
                self._under_way[name] -= 1
                self._cookies |= jar.received
        if response.location:
            response.headers["location"] = self._network.job.secrets.reveal(response.location)
        return response

    def _headers(self, request: Request) -> dict[str, str]:
        """The fetcher adds the user's headers, which the page's must not replace."""
        settings = self._network.job.settings
        if self._scope.is_own_host(request.url):
            theirs = [name.lower() for name in settings.headers]
            theirs += ["authorization"] if settings.auth.token or settings.auth.username else []
        else:
            # A browser would share them among the ports of a host.
            theirs = ["cookie"]
        left_out = (*_NOT_PASSED_ON, *theirs)
        return {k: value for k, value in request.headers.items() if k.lower() not in left_out}

    def _checked(self, request: Request, response: Response) -> Response | None:
        name, is_html = _name(request), response.media_type in kinds.HTML
        response.raise_for_challenge()
        if response.status >= 500 or response.status in (408, 429):
            response.raise_for_status()
        if response.location and not is_login_or_notice(response.location, request.url):
            return response
        if response.location or (is_html and self._is_login_form(response)):
            response = Response(401, name, {}, reason="(a login)")
        elif response.data and response.data == self._shell.data and request.url != self._address:
            # Hosts of apps answer any unknown path with the app's page.
            response = replace(response, status=404, reason="Not Found", data=b"")
        if response.status < 400:
            if request.kind in _DATA:
                self._note_data(name, response)
            return response
        reason = f"{name}: {response.status_line}"
        self.misses.append(Miss(name, reason, is_data=True, status=response.status))
        if request.kind == "Script":
            raise ItemError(reason)
        return response

    def _note_data(self, name: str, response: Response) -> None:
        self.has_data = True
        # A second try, as with a fresh token, makes up for a refusal.
        for miss in [each for each in self.misses if each.name == name and each.status == 401]:
            with suppress(ValueError):
                self.misses.remove(miss)
        if _is_odd(response):
            self.odd_data.append(Miss(name, f"{name} is a page, or damaged", is_data=True))

    def _is_login_form(self, response: Response) -> bool:
        is_signed_in = self._network.job.settings.login.url is not None
        return is_signed_in and asks_for_password(response.data)


def _is_odd(response: Response) -> bool:
    if response.data and response.media_type.endswith(("/json", "+json")):
        try:
            json.loads(response.data)
        except (ValueError, RecursionError):
            return True
    return re.match(rb"(?i)\s*<(?:!doctype )?html", response.data) is not None


def _name(request: Request) -> str:
    """Without the query, which may hold a key or the time."""
    return request.url.partition("?")[0]
