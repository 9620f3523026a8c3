"""List and fetch a site's pages. This is the half that runs in the main process.

`Gone` and `Skipped` delete a page's document, so they are given only on proof that it should go.
A page that robots.txt or a login keeps from us may still exist, so its document stays.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from esx import (
    Content,
    Gone,
    Incomplete,
    ItemError,
    Job,
    Memo,
    Parsed,
    Resource,
    Skipped,
    Unavailable,
    Unchanged,
    UsageError,
    origin_of,
)
from esx.http import Declined, Fetcher, Response, Robots
from esx_web import canonical, kinds, sections, sitemaps
from esx_web.doubts import Doubt
from esx_web.redirects import AccessDenied, Disallowed, MovedAway, SeedMoved
from esx_web.scope import Scope
from esx_web.sessions import Session
from esx_web.settings import WebSettings
from esx_web.versions import PageContext, PageVersion
from esx_web.visitor import Visitor

if TYPE_CHECKING:
    from esx_web.browser.rendering import Renderer
    from esx_web.signing_in import SignIn

Fetched = Content | Unchanged | Gone | Skipped | Incomplete

_REMEMBERED_CANONICALS = 128
_LARGEST_CANONICAL = 2**20
_LONGEST_RETRY_AFTER = 120


@dataclass
class _Site:
    scope: Scope
    session: Session
    #: Why nothing of the site is fetched in this pass.
    fault: str | None = None
    is_seed_read: bool = False
    seed_fetched: threading.Event = field(default_factory=threading.Event)


class _Canonical(NamedTuple):
    """Its `version` is empty unless it is indexable. `content` is there if it was downloaded."""

    version: str = ""
    target: str = ""
    content: Content | None = None


class Crawler:
    """The `discover` and `fetch` of all of a job's seeds, for one pass.

    A seed is fetched before anything else of its site, because its redirect decides the scope.
    The scope is then written into each page's version. That tells the workers which links to
    follow, and has every page read again when the scope changes.

    A page that names another as canonical is left out only after that page has been fetched and
    found indexable, and `extract` has compared their texts. Otherwise either could be lost.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._settings: WebSettings = job.settings
        self._fetcher = _fetcher(job)
        self._robots = Robots(self._fetcher, job.settings.robot_name, obey=job.settings.robots)
        self._renderer = _renderer(job, self._fetcher, self._robots)
        sign_in = _sign_in(job, self._fetcher)
        self._sites = {seed: _Site(Scope(seed, "", job), Session(sign_in)) for seed in job.sources}
        self._check_canonical = lru_cache(_REMEMBERED_CANONICALS)(self._fetch_canonical)

    def close(self) -> None:
        self._fetcher.close()
        if self._renderer:
            self._renderer.close()
        for site in self._sites.values():
            site.seed_fetched.set()

    def discover(self, seed: str) -> Iterator[Resource | Skipped | Incomplete | Memo]:
        if not self._robots.allows(seed):
            raise Unavailable(_forbidden(seed))
        yield Resource(seed)
        # The seed's redirect decides which host's sitemaps count, and which of their entries.
        site = self._sites[seed]
        site.seed_fetched.wait()
        if not site.is_seed_read:
            yield Incomplete("", "the seed could not be read")
        elif self._settings.sitemaps:
            request = partial(self._get_sitemap, site.session)
            yield from sitemaps.listed(site.scope, request, self._robots, self._job.memo(seed))

    def _get_sitemap(self, session: Session, url: str, **options: Any) -> Response:
        def get() -> Response:
            return self._fetcher.request("GET", url, cookies=session.cookies(), **options)

        if (sign_in := session.sign_in) is None:
            return get()

        def doubt_of(reply: Response) -> Doubt | None:
            # Most sites have none, so a 404 is believed. One that used to work fails the run.
            is_refused = reply.status in (401, 403) or reply.location or sign_in.is_form(reply.data)
            return Doubt.OTHER if is_refused else None

        return sign_in.ask(None, get, doubt_of)

    def seed_fetched(self, seed: str, *, is_read: bool) -> None:
        self._sites[seed].is_seed_read = is_read
        self._sites[seed].seed_fetched.set()

    def fetch(self, resource: Resource, known_version: str | None) -> Fetched:
        url, site = resource.uri, self._sites[resource.source]
        if "sitemap" in resource.meta:
            # A ledger from 0.1.0 may still have one queued as a resource. It is not a page.
            return Skipped("a sitemap")
        known, is_seed = PageVersion.decode(known_version), url == resource.source
        former = _former_scope(resource, known_version) if is_seed else None
        if is_seed:
            # The scope stays as it was, should the seed fail.
            self._set_scope(site, (former or known).landing, (former or known).folder)
        elif site.fault:
            raise Unavailable(site.fault)
        elif site.scope.excludes(url):
            return Skipped("matches web.excludes")
        elif site.scope.is_logout(url):
            return Skipped("it would sign the crawler out")
        elif "#" in url and not self._settings.render:
            return Skipped("a route of an app, which needs web.render")
        elif site.scope.keys.mask(url) != url:
            return Skipped("0.1.0 stored this URL with its key; it is now indexed without")
        elif not site.scope.keys.can_restore(url):
            return Incomplete(url, "no page that was read gave its key", expected=True)
        elif not site.scope.contains(url):
            return Incomplete(url, "outside the crawl's scope", expected=True)
        try:
            found = self._visit(resource, known, site, is_known_seed=former is not None)
        except SeedMoved as target:
            site.fault = (
                f"the seed {url} now redirects to {target}, so nothing was changed."
                " If the site has moved, make that the seed"
            )
            raise Unavailable(site.fault) from None
        except Disallowed as place:
            if is_seed:
                raise Unavailable(_forbidden(str(place))) from None
            return Incomplete(url, f"robots.txt disallows {place}", expected=True)
        except AccessDenied as reason:
            if is_seed or known_version is not None:
                raise ItemError(str(reason)) from None
            return Incomplete(url, str(reason), expected=True, if_known=True)
        except MovedAway as target:
            # Not `Skipped`: `extract` gives it a likeness, by which the engine notices when many
            # pages suddenly redirect to one place, and keeps their documents.
            version = PageVersion(landing=site.scope.landing, folder=site.scope.folder)
            return Content(resource, b"", url=str(target), version=version.encode())
        except Declined as declined:
            media_type = declined.response.media_type
            if known_version is not None:
                return Content(resource, b"", parsed=Parsed(media_type=media_type))
            found = Skipped(kinds.unwanted(media_type))
        if is_seed and known_version is None and isinstance(found, Gone | Skipped):
            raise ItemError(found.reason)
        return found

    def _visit(
        self, resource: Resource, known: PageVersion, site: _Site, *, is_known_seed: bool = False
    ) -> Fetched:
        is_seed, was_read = resource.uri == resource.source, bool(known.page or known.rendering)
        if (known.landing, known.folder) != (site.scope.landing, site.scope.folder):
            known = known._replace(page="")
        reply = self._visitor(site, is_known_seed=is_known_seed).get(resource, known)
        found, target, is_rendered = reply.found, reply.target, bool(reply.rendering)
        if isinstance(found, Gone | Skipped):
            return found
        if is_seed:
            folder = "" if self._settings.includes else site.scope.folder
            if isinstance(found, Content) and not self._settings.includes:
                folder = sections.folder_of(found, folder if target == site.scope.landing else "")
            self._set_scope(site, target, folder)
        scope = site.scope
        named = canonical.named_by(found, scope) if isinstance(found, Content) else known.canonical
        other = _Canonical()
        # At the limit on depth, the canonical page might never be reached.
        if named and not is_seed and resource.depth != self._settings.max_depth:
            former = "" if isinstance(found, Content) else known.canonical_version
            other = self._check_canonical(named, former, resource.source)
            if other.target == (target or resource.uri):
                named, other = "", _Canonical()
        # A 304 need not repeat a cookie, and other pages may be shown only to those who have it.
        # Nor does it say anything of the data that a page's scripts load.
        page = "" if reply.gave_new_cookie or is_rendered else found.version or known.page
        version = PageVersion(
            page=page,
            landing=scope.landing,
            folder=scope.folder,
            target=target,
            canonical=named,
            canonical_version=other.version,
            rendering=reply.rendering,
            signed_in="1" if reply.is_signed_in else "",
        )
        if isinstance(found, Content):
            found.version = version.encode()
            found.context = PageContext(was_read, other.content, is_rendered, reply.anchor_prefix)
            return found
        if other.version != known.canonical_version:
            # The page is unchanged, but its canonical page is not: they must be compared again.
            return self._visit(resource, version._replace(page=""), site)
        return Unchanged(None if version == known else version.encode())

    def _fetch_canonical(self, url: str, former: str, seed: str) -> _Canonical:
        site = self._sites[seed]
        if site.scope.is_follow_only(url) or site.scope.is_logout(url):
            return _Canonical()
        if not site.scope.keys.can_restore(url):
            return _Canonical(former)
        try:
            found, target, *_ = self._visitor(site).get(Resource(url), PageVersion(former))
        except (Disallowed, MovedAway, Declined):
            return _Canonical()
        except (AccessDenied, ItemError, Unavailable):
            return _Canonical(former)
        if isinstance(found, Unchanged):
            return _Canonical(former, target)
        if isinstance(found, Content) and canonical.is_indexable(found, site.scope):
            content = found if found.size <= _LARGEST_CANONICAL else None
            return _Canonical(found.version or "", target, content)
        return _Canonical("", target)

    def _visitor(self, site: _Site, *, is_known_seed: bool = False) -> Visitor:
        return Visitor(
            self._fetcher, self._robots, site.scope, site.session, self._renderer, is_known_seed
        )

    def _set_scope(self, site: _Site, landing: str, folder: str) -> None:
        site.scope = Scope(site.scope.seed, landing, self._job, folder)


def _fetcher(job: Job) -> Fetcher:
    settings: WebSettings = job.settings
    auth, headers = settings.auth, dict(settings.headers)
    if auth.password and not auth.username:
        raise UsageError("Setting web.auth.password needs web.auth.username.")
    if auth.token:
        headers["Authorization"] = f"Bearer {auth.token}"
    if settings.user_agent:
        headers["User-Agent"] = settings.user_agent
    return Fetcher(
        job,
        per_host=settings.concurrency,
        delay=settings.delay,
        max_wait=_LONGEST_RETRY_AFTER,
        gives_up=True,
        headers=headers,
        login=(auth.username, auth.password) if auth.username else None,
    )


def _renderer(job: Job, fetcher: Fetcher, robots: Robots) -> "Renderer | None":
    if not job.settings.render:
        return None
    from esx_web.browser.rendering import Renderer

    return Renderer(job, fetcher, robots)


def _sign_in(job: Job, fetcher: Fetcher) -> "SignIn | None":
    if job.settings.login.url is None:
        return None
    from esx_web.signing_in import SignIn

    return SignIn(job, fetcher)


def _former_scope(seed: Resource, known_version: str | None) -> PageVersion | None:
    """The seed's version when it was last read, as far as the scope goes. None if it never was."""
    notes = (seed.memo or {}).get("notes") or [None]
    text = notes[-1] if known_version is None else known_version
    return None if text is None else PageVersion.decode(text)


def _forbidden(url: str) -> str:
    return (
        f"{origin_of(url)}/robots.txt disallows {url}."
        " If the site is yours, use --set web.robots=false"
    )
