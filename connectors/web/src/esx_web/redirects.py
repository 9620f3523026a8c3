"""Decide which redirects to follow."""

from esx import ItemError, origin_of
from esx.http import Response, Robots, asks_for_password, is_login_or_notice, names_a_login
from esx_web import urls
from esx_web.scope import Scope


class AccessDenied(Exception):
    """The page may well exist, but this visitor is not shown it."""


class SignedOut(AccessDenied):
    """The visitor is asked to sign in."""


class DataDenied(ItemError):
    """A page's scripts were refused their data, as they would be once a session has expired."""


class Disallowed(Exception):
    """robots.txt forbids the URL in the message."""


class MovedAway(Exception):
    """The page has moved for good to the URL in the message, which is out of scope."""


class SeedMoved(Exception):
    """A seed that was crawled before now leads to the URL in the message, and to another scope."""


class Redirects:
    """The redirects of one request. `check` raises at the first that must not be followed."""

    def __init__(self, url: str, scope: Scope, robots: Robots, *, is_known_seed: bool) -> None:
        self._url = url
        self._scope = scope
        self._robots = robots
        self._is_known_seed = is_known_seed
        self.is_permanent = True
        self._detour: AccessDenied | None = None
        #: Where those followed so far have led; empty if back to the start.
        self.target = ""

    def check(self, response: Response) -> None:
        target = urls.resolve(response.location or "")
        # A query is not shown, since that of a login may hold a ticket.
        shown = (response.location or "").partition("?")[0]
        if target is None:
            raise AccessDenied(f"redirects to {shown}, which is not a valid URL")
        target = self._scope.keys.mask(target)
        if self._scope.is_logout(target):
            raise AccessDenied(f"redirects to {shown}, which would sign the crawler out")
        is_permanent = response.status in (301, 308)
        self.is_permanent &= is_permanent
        is_inside = self._scope.contains(target)
        if is_login_or_notice(target, self._url) and not (is_inside and is_permanent):
            self._detour = SignedOut(f"redirects to {shown}, which looks like a login or a notice")
            # If its only sign is a parameter such as ?next=, it may just set a cookie and return.
            if not is_inside or names_a_login(target):
                raise self._detour
        if self._url == self._scope.seed:
            is_inside = (
                is_inside or is_permanent or urls.is_same_site(self.target or self._url, target)
            )
            # If it always led elsewhere, the way there may well pass other hosts.
            is_settled = self._is_known_seed and urls.is_same_site(self._url, self._scope.home)
            if is_inside and is_settled and not urls.is_same_site(self._url, target):
                raise SeedMoved(target)
        if not is_inside:
            if self.is_permanent:
                raise MovedAway(target)
            raise AccessDenied(f"redirects for now to {shown}, outside the crawl's scope")
        if not self._robots.allows(target):
            raise Disallowed(target)
        self.target = "" if target == self._url else target

    def check_return(self) -> None:
        """After the last redirect: raise if they led to a login, or led a known seed astray."""
        if self._detour and self.target:
            raise self._detour
        if self._is_known_seed and self.target and not _keeps_scope(self._scope, self.target):
            raise SeedMoved(self.target)

    def check_arrival(self, page: bytes, *, is_new_for_known_page: bool) -> None:
        """Raise if the redirects ended at a login form.

        Some sites have a password box on every page, so it counts only if the URL looks like a
        login too, or if a known page has begun to redirect there temporarily.
        """
        is_odd = is_new_for_known_page and not self.is_permanent
        if (is_odd or is_login_or_notice(self.target, self._url)) and asks_for_password(page):
            raise SignedOut(
                f"redirects to {self.target.partition('?')[0]}, which asks for a password"
            )


def _keeps_scope(scope: Scope, landing: str) -> bool:
    """Whether a seed's new redirect leaves it the site that the user has been crawling."""
    if not (urls.is_same_site(scope.home, landing) or urls.is_same_site(scope.seed, landing)):
        return False
    if scope.contains(scope.home + landing[len(origin_of(landing)) :], documents=False):
        return True
    # A seed such as /latest, which led to /v1/, may go on to /v2/, though not up to /.
    was_alias = not urls.path(scope.landing or scope.seed).startswith(urls.path(scope.seed))
    return was_alias and not scope.main_folder.startswith(urls.folder(urls.path(landing)))
