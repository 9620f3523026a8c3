"""Ask for one page as a browser would: with cookies, and through its redirects."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from esx import Content, Gone, Resource, Unchanged, origin_of
from esx.http import Cookies, Fetcher, HttpError, Response, Robots
from esx_web import kinds, urls
from esx_web.redirects import AccessDenied, Disallowed, Redirects
from esx_web.scope import Scope
from esx_web.sessions import Session
from esx_web.versions import PageVersion


class Reply(NamedTuple):
    found: Content | Unchanged | Gone
    #: Where redirects led; empty if there were none.
    target: str
    gave_new_cookie: bool
    is_temporary_redirect: bool


@dataclass(slots=True)
class Visitor:
    fetcher: Fetcher
    robots: Robots
    scope: Scope
    session: Session
    is_known_seed: bool = False

    def get(self, resource: Resource, known: PageVersion) -> Reply:
        """A page that turns the crawler away is asked once more, with the cookies in reserve."""
        if not self.robots.allows(resource.uri):
            raise Disallowed(resource.uri)
        sent = self.session.cookies()
        try:
            reply = self._ask(resource, known, sent.copy())
        except AccessDenied:
            if (more := self.session.with_reserve()) == sent:
                raise
            return self._ask(resource, known, more)
        if reply.is_temporary_redirect and (more := self.session.with_reserve()) != sent:
            with suppress(AccessDenied, HttpError):
                second = self._ask(resource, known, more)
                return reply if second.target else second
        return reply

    def _ask(self, resource: Resource, known: PageVersion, jar: Cookies) -> Reply:
        scope = self.scope
        redirects = Redirects(resource.uri, scope, self.robots, is_known_seed=self.is_known_seed)
        try:
            found = self.fetcher.fetch(
                Resource(scope.keys.for_request(resource.uri)),
                known.page or None,
                accept=_is_readable,
                on_redirect=redirects.check,
                cookies=jar,
            )
        except HttpError as error:
            _raise_if_denied(error.response, redirects.target or resource.uri, scope)
            raise
        finally:
            is_new = self.session.note(jar, for_all=resource.uri == scope.seed)
        redirects.check_return()
        target = redirects.target
        if isinstance(found, Content):
            found.resource, found.url = resource, target or resource.uri
            if target:
                has_moved = bool(known.page) and target != known.target
                redirects.check_arrival(found.data or b"", is_new_for_known_page=has_moved)
        return Reply(found, target, is_new, bool(target) and not redirects.is_permanent)


def _raise_if_denied(response: Response | None, url: str, scope: Scope) -> None:
    if response is None or response.is_challenge:
        return
    if response.status == 204:
        raise AccessDenied("HTTP 204 No Content") from None
    if response.status in (401, 403):
        status = f"HTTP {response.status} {response.reason}".rstrip()
        raise AccessDenied(f"{status}; {_login_advice(url, scope)}") from None


def _login_advice(url: str, scope: Scope) -> str:
    if urls.host(url) == urls.host(scope.seed):
        return "a login goes in web.auth or web.headers"
    return f"web.auth and web.headers go only to the seed's host, so start at {origin_of(url)}"


def _is_readable(response: Response) -> bool:
    return response.status != 204 and kinds.is_readable(response.media_type)
