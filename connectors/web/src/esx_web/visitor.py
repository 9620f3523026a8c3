"""Ask for one page as a browser would: with cookies, and through its redirects."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from esx import Content, Gone, ItemError, Resource, Skipped, Unchanged, origin_of
from esx.http import Cookies, Fetcher, HttpError, Response, Robots
from esx_web import kinds, urls
from esx_web.doubts import Doubt
from esx_web.redirects import AccessDenied, DataDenied, Disallowed, Redirects, SignedOut
from esx_web.scope import Scope
from esx_web.sessions import Session
from esx_web.versions import PageVersion

if TYPE_CHECKING:
    from esx_web.browser.rendering import Renderer
    from esx_web.signing_in import SignIn


class Reply(NamedTuple):
    found: Content | Unchanged | Gone | Skipped
    #: Where redirects led; empty if there were none.
    target: str
    gave_new_cookie: bool
    is_temporary_redirect: bool
    cookies: Cookies
    #: The `outcome` and `anchor_prefix` of rendering it. The first is empty if it was not.
    rendering: str = ""
    anchor_prefix: str | None = ""
    is_signed_in: bool = False


@dataclass(slots=True)
class Visitor:
    fetcher: Fetcher
    robots: Robots
    scope: Scope
    session: Session
    renderer: "Renderer | None"
    is_known_seed: bool = False

    def get(self, resource: Resource, known: PageVersion) -> Reply:
        if not self.robots.allows(urls.split_route(resource.uri)[0]):
            raise Disallowed(resource.uri)
        if self.session.sign_in:
            return self._get_signed_in(resource, known, self.session.sign_in)
        return self._rendered(self._download(resource, known), known)

    def _get_signed_in(self, resource: Resource, known: PageVersion, sign_in: "SignIn") -> Reply:
        is_login_page = resource.uri != resource.source and sign_in.is_login_page(resource.uri)

        def attempt() -> Reply | AccessDenied | DataDenied:
            try:
                reply = self._download(resource, known)
                if not (isinstance(reply.found, Content) and sign_in.is_form(reply.found.read())):
                    return _with_session(resource, self._rendered(reply, known), known, sign_in)
            except (AccessDenied, DataDenied) as refusal:
                return refusal
            if is_login_page and not reply.target and not known.page:
                return reply._replace(found=Skipped("the login page"))
            return SignedOut("the login form came in its place")

        url = None if is_login_page else resource.uri
        answer = sign_in.ask(url, attempt, lambda answer: _doubt_of(sign_in, answer, known))
        if isinstance(answer, SignedOut):
            # Unlike a 403, this is no proof that the page is closed to the user.
            raise ItemError(f"{answer}, even after signing in; check web.login, or exclude it")
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _rendered(self, reply: Reply, known: PageVersion) -> Reply:
        if not (self.renderer and isinstance(reply.found, Content)):
            return reply
        made = self.renderer.render(reply.found, self.scope, reply.cookies, known)
        if made is None:
            return reply
        found, outcome, prefix = made
        return reply._replace(found=found, rendering=outcome, anchor_prefix=prefix)

    def _download(self, resource: Resource, known: PageVersion) -> Reply:
        """A page that turns the crawler away is asked once more, with the cookies in reserve."""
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
        scope, (address, route) = self.scope, urls.split_route(resource.uri)
        redirects = Redirects(resource.uri, scope, self.robots, is_known_seed=self.is_known_seed)
        try:
            found = self.fetcher.fetch(
                Resource(scope.keys.for_request(address)),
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
            found.resource, found.url = resource, (target or address) + route
            if target:
                has_moved = bool(known.page) and target != known.target
                redirects.check_arrival(found.data or b"", is_new_for_known_page=has_moved)
        return Reply(found, target, is_new, bool(target) and not redirects.is_permanent, jar)


def _with_session(resource: Resource, reply: Reply, known: PageVersion, sign_in: "SignIn") -> Reply:
    is_signed_in = bool(known.signed_in)
    if isinstance(found := reply.found, Content):
        is_signed_in = sign_in.note_page(found, was_signed_in=is_signed_in)
    if is_signed_in and isinstance(found, Content | Unchanged) and not reply.rendering:
        sign_in.note_offer(resource.uri)
    return reply._replace(is_signed_in=is_signed_in)


def _doubt_of(sign_in: "SignIn", answer: Reply | Exception, known: PageVersion) -> Doubt | None:
    if isinstance(answer, Exception):
        return Doubt.LOGIN if isinstance(answer, SignedOut) else Doubt.DENIED
    if isinstance(answer.found, Gone):
        return Doubt.MISSING
    page = answer.found if isinstance(answer.found, Content) else None
    if page and (doubt := sign_in.doubt_of(page.read())):
        return doubt
    if answer.is_temporary_redirect:
        return Doubt.OTHER
    if not page or answer.is_signed_in:
        return None
    is_page = kinds.is_page(page.read(), page.headers.get("content-type", ""))
    is_expected = sign_in.expects_logout(page.resource.uri, was_signed_in=bool(known.signed_in))
    return Doubt.NO_LOGOUT if is_page and is_expected else None


def _raise_if_denied(response: Response | None, url: str, scope: Scope) -> None:
    if response is None or response.is_challenge:
        return
    if response.status == 204:
        raise AccessDenied("HTTP 204 No Content") from None
    if response.status in (401, 403):
        status = response.status_line
        raise AccessDenied(f"{status}; {_login_advice(url, scope)}") from None


def _login_advice(url: str, scope: Scope) -> str:
    if urls.host(url) == urls.host(scope.seed):
        return "a login goes in web.auth, web.login or web.headers"
    return f"web.auth and web.headers go only to the seed's host, so start at {origin_of(url)}"


def _is_readable(response: Response) -> bool:
    return response.status != 204 and kinds.is_readable(response.media_type)
