"""Sign in through the form that `web.login` names, and again when the session has expired."""

import re
import threading
from collections import Counter, deque
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlencode

from esx import Content, EsxError, ItemError, Job, Unavailable
from esx.http import Cookies, Fetcher, HttpError, Response, asks_for_password, names_a_login
from esx_web import kinds, login_forms, logouts, shells, urls
from esx_web.doubts import Doubt
from esx_web.login_forms import LoginForm
from esx_web.settings import Login

T = TypeVar("T")

_MOST_TRIES = 6
# Sites lock an account that signs in too often.
_MOST_IN_VAIN = 3
_TESTS_AT_ONCE = 5
_MOST_TESTS = 30
# After so many in a row, it is clear that a part of a site never offers to sign out.
_MOST_WITHOUT_LOGOUT = 3
_SIGNED_OUT = rb"(?i)session (?:has )?(?:expired|timed out)|(?:please|must|to) (?:log|sign) ?in"
_REFUSALS = (400, 401, 403, 422)
_REFUSED = (
    r"(?i)\b(?:invalid|incorrect|wrong|bad|unknown) (?:user|log ?in|e-?mail|password|credentials)"
    r"|(?:password|credentials) (?:is |are |was )?(?:invalid|incorrect|wrong)"
    r"|(?:log ?in|sign.?in|authentication) (?:has )?failed|account (?:is|has been) locked"
)


class SignIn:
    """The session that `web.login` gives, for one pass.

    An expired session may show as a login form, a redirect, a 403 or even a 404, which would delete
    the page. So no such answer is believed until the session is known to be good. A *private*
    page, one that is shown only to those who are signed in, tells that for one request. Until
    such a page is known, the only way is to sign in again.

    It may also show as the page that anyone gets, with less text. Such a page is *anonymous*: it
    links to the login, where those of a good session offer to sign out. If it has no such link,
    the only sign is that it lacks that offer.
    """

    def __init__(self, job: Job, fetcher: Fetcher) -> None:
        self._job = job
        self._login: Login = job.settings.login
        self._fetcher = fetcher
        self._url = urls.resolve(self._login.url or "", job.sources[0]) or ""
        self._lock = threading.Lock()
        self._form: LoginForm | None = None
        self._fault: str | None = None
        self._private_page: str | None = None
        #: The latest pages that were shown, any of which may be private.
        self._shown: deque[str] = deque(maxlen=_TESTS_AT_ONCE)
        self._tests_left = _MOST_TESTS
        self._has_seen_logout = False
        self._did_reply_offer_logout = False
        #: The pages that offer to sign out, even before their scripts run.
        self._offering: set[str] = set()
        #: By part of the site, since its last page with that offer.
        self._believed_without_logout: Counter[str] = Counter()
        self._in_vain: Counter[Doubt] = Counter()
        #: Each sign-in makes a new jar, and none is changed afterwards.
        self.cookies = Cookies()

    def ask(
        self, url: str | None, get: Callable[[], T], doubt_of: Callable[[T], Doubt | None]
    ) -> T:
        """`get()`, again while its answer may be due to an expired session.

        `url` is what it asks for, if that may serve to test the session later.
        """
        with self._lock:
            if self._fault or self._form is None:
                self._sign_in()
        is_renewed = False
        for _ in range(_MOST_TRIES):
            used, answer = self.cookies, get()
            if (doubt := doubt_of(answer)) is None:
                self._shown.extend([url] if url else [])
                if is_renewed:
                    self._in_vain.clear()
                return answer
            with self._lock:
                if used is self.cookies:
                    if self._is_good(doubt, is_renewed=is_renewed):
                        if url and doubt is Doubt.NO_LOGOUT:
                            self._believed_without_logout[_part_of_site(url)] += 1
                        return answer
                    self._renew()
                    is_renewed = True
        raise ItemError("the session of web.login expired each time that it was asked for")

    def is_form(self, page: bytes) -> bool:
        """Whether a page has the login form, as none has for those who are signed in."""
        return self._form is not None and self._form.is_on(page)

    def doubt_of(self, page: bytes) -> Doubt | None:
        """Less sure than `is_form`: a reason to look at the session, and no more."""
        has_sign = asks_for_password(page) or re.search(_SIGNED_OUT, page)
        if self.is_form(page) or (has_sign and not shells.has_prose(page)):
            return Doubt.OTHER
        return Doubt.ANONYMOUS if self._has_seen_logout and self._is_anonymous(page) else None

    def note_page(self, page: Content, *, was_signed_in: bool) -> bool:
        """Return whether it offers to sign out. `was_signed_in` says that it did in the last pass.

        Some sites give no sign of refusing a password, but that their pages stay anonymous.
        """
        if not kinds.is_page(data := page.read(), page.headers.get("content-type", "")):
            return False
        if logouts.is_offered(data):
            self._has_seen_logout = True
            return True
        if was_signed_in and not self._has_seen_logout and self._is_anonymous(data):
            self._fault = self._job.redact(
                f"web.login failed: {page.resource.uri} now links to the login, where it offered to"
                " sign out. Check the password; if the site has changed, run again with --restart"
            )
            raise Unavailable(self._fault)
        return False

    def note_offer(self, url: str) -> None:
        self._offering.add(url)
        self._believed_without_logout[_part_of_site(url)] = 0

    def expects_logout(self, url: str, *, was_signed_in: bool) -> bool:
        """Whether a page that does not offer to sign out is a reason to look at the session."""
        believed = self._believed_without_logout[_part_of_site(url)]
        return was_signed_in or (bool(self._offering) and believed < _MOST_WITHOUT_LOGOUT)

    def _is_anonymous(self, page: bytes) -> bool:
        own = urls.path(self._url)
        leads_to_login = asks_for_password(page) or any(
            names_a_login(target) or (own != "/" and target.partition("?")[0].endswith(own))
            for target in logouts.targets(page)
        )
        return leads_to_login and not logouts.is_offered(page)

    def is_login_page(self, url: str) -> bool:
        return names_a_login(url) or (self._form is not None and url == self._form.page)

    def _is_good(self, doubt: Doubt, *, is_renewed: bool) -> bool:
        """Whether the session holds. `is_renewed` says that a new one got the same answer."""
        while self._private_page is None and self._shown and self._tests_left:
            self._tests_left -= 1
            if not self._shows(url := self._shown.pop(), Cookies()):
                self._private_page = url
        if self._private_page:
            return self._shows(self._private_page, self.cookies.copy())
        self._in_vain[doubt] += is_renewed
        return is_renewed or self._in_vain[doubt] >= _MOST_IN_VAIN

    def _renew(self) -> None:
        self._sign_in()
        if self._private_page and not self._shows(self._private_page, self.cookies.copy()):
            # It has gone, or needs more than a session.
            self._private_page = None

    def _shows(self, url: str, cookies: Cookies) -> bool:
        response = self._fetcher.request(
            "GET",
            urls.split_route(url)[0],
            follow=lambda _: False,
            accept=lambda response: response.media_type in kinds.HTML,
            cookies=cookies,
        )
        if response.status >= 500 or response.status == 429:
            response.raise_for_status()
        if url in self._offering and not logouts.is_offered(response.data):
            return False
        return response.ok and not self.doubt_of(response.data)

    def _sign_in(self) -> None:
        """A failure stands for the rest of the pass, so that a wrong password is sent only once."""
        if self._fault is None:
            try:
                self.cookies = self._submit()
                return
            except EsxError as error:
                self._fault = self._job.redact(f"web.login failed: {error}")
        raise Unavailable(self._fault)

    def _submit(self) -> Cookies:
        jar = Cookies()
        page = self._request("GET", self._url, jar)
        if not page.ok and not asks_for_password(page.data):
            page.raise_for_status()
        form = login_forms.find(page)
        if not self._is_trusted(action := form.action):
            raise ItemError(
                f"the form would send the password to {action.partition('?')[0]}."
                " If that is right, give a page of that host as web.login.url"
            )
        body = urlencode(
            form.filled(self._login), encoding=form.encoding, errors="xmlcharrefreplace"
        )
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Referer": page.url}
        before = jar.copy()
        reply = self._request("POST", action, jar, headers | form.origin_header, body.encode())
        # Where it leads afterwards is no matter, even if that page is missing.
        if reply.url == action and not reply.location and reply.status not in _REFUSALS:
            reply.raise_for_status()
        if form.is_on(reply.data) or self._is_refusal(reply, has_new_cookie=jar != before):
            raise ItemError(f"{form.page} did not accept {self._login.username} with that password")
        if not jar:
            raise ItemError(f"{form.page} set no cookie, so there is no session")
        self._form = form
        self._did_reply_offer_logout = logouts.is_offered(reply.data)
        self._has_seen_logout |= self._did_reply_offer_logout
        return jar

    def _is_refusal(self, reply: Response, *, has_new_cookie: bool) -> bool:
        if reply.status in _REFUSALS:
            return True
        if logouts.is_offered(reply.data):
            return False
        if self._did_reply_offer_logout or (not has_new_cookie and self._is_anonymous(reply.data)):
            return True
        if shells.has_prose(reply.data):
            return False
        text = shells.look_at(reply.data, reply.headers.get("content-type", "")).text
        return re.search(_REFUSED, text) is not None

    def _request(
        self,
        method: str,
        url: str,
        jar: Cookies,
        headers: dict[str, str] | None = None,
        body: bytes | None = None,
    ) -> Response:
        response = self._fetcher.request(
            method, url, headers=headers, body=body, follow=self._is_trusted, cookies=jar
        )
        response.raise_for_challenge()
        if response.location and method == "GET":
            raise HttpError(
                f"{url} leads to {response.location.partition('?')[0]}."
                " If that is where you sign in, give it as web.login.url"
            )
        return response

    def _is_trusted(self, url: str) -> bool:
        """Only the hosts that the user named see the password, and never with less encryption."""
        named = (self._url, *self._job.sources)
        return any(urls.is_same_site(each, url) for each in named)


def _part_of_site(url: str) -> str:
    """Its top folder. A manual or an app with another layout usually has its own."""
    top, slash, _ = urls.path(url).strip("/").partition("/")
    return top if slash else ""
