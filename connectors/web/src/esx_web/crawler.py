"""List and fetch a site's pages. This is the half that runs in the main process.

`Gone` and `Skipped` delete a page's document, so they are given only on proof that it should go.
A page that robots.txt or a login keeps from us may still exist, so its document stays.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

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
from esx.http import Declined, Fetcher, HttpError, Response
from esx_web import canonical, kinds, sections, sitemaps, urls
from esx_web.redirects import AccessDenied, Disallowed, MovedAway, Redirects
from esx_web.robots import Robots
from esx_web.scope import Scope
from esx_web.settings import WebSettings
from esx_web.versions import PageVersion

Fetched = Content | Unchanged | Gone | Skipped | Incomplete

_REMEMBERED_CANONICALS = 4096
_LONGEST_RETRY_AFTER = 120


@dataclass
class _Site:
    scope: Scope
    is_seed_read: bool = False
    seed_fetched: threading.Event = field(default_factory=threading.Event)


class Crawler:
    """The `discover` and `fetch` of all of a job's seeds, for one pass.

    A seed is fetched before anything else of its site, because its redirect decides the scope.
    The scope is then written into each page's version. That tells the workers which links to
    follow, and has every page read again when the scope changes.

    A page that names another as canonical is left out only after that page has been fetched and
    found indexable. Otherwise both could be lost.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._settings: WebSettings = job.settings
        self._fetcher = _fetcher(job)
        self._robots = Robots(self._fetcher, job.settings.robot_name, obey=job.settings.robots)
        self._sites = {seed: _Site(Scope(seed, "", job)) for seed in job.sources}
        self._check_canonical = lru_cache(_REMEMBERED_CANONICALS)(self._fetch_canonical)

    def close(self) -> None:
        self._fetcher.close()
        for site in self._sites.values():
            site.seed_fetched.set()

    def discover(self, seed: str) -> Iterator[Resource | Incomplete | Memo]:
        if not self._robots.allows(seed):
            raise Unavailable(_forbidden(seed))
        yield Resource(seed)
        # The seed's redirect decides which host's sitemaps count, and which of their entries.
        site = self._sites[seed]
        site.seed_fetched.wait()
        if not site.is_seed_read:
            yield Incomplete("", "the seed could not be read")
        elif self._settings.sitemaps:
            yield from sitemaps.listed(
                site.scope, self._fetcher, self._robots, self._job.memo(seed)
            )

    def seed_fetched(self, seed: str, *, is_read: bool) -> None:
        self._sites[seed].is_seed_read = is_read
        self._sites[seed].seed_fetched.set()

    def fetch(self, resource: Resource, known_version: str | None) -> Fetched:
        url, site = resource.uri, self._sites[resource.source]
        if "sitemap" in resource.meta:
            # A ledger from 0.1.0 may still have one queued as a resource. It is not a page.
            return Skipped("a sitemap")
        known, is_seed = PageVersion.decode(known_version), url == resource.source
        if is_seed:
            # The scope stays as it was, should the seed fail.
            self._set_scope(site, known.landing, known.folder)
        elif site.scope.excludes(url):
            return Skipped("matches web.excludes")
        elif site.scope.keys.mask(url) != url:
            return Skipped("0.1.0 stored this URL with its key; it is now indexed without")
        elif not site.scope.keys.can_restore(url):
            return Incomplete(url, "no page that was read gave its key", expected=True)
        elif not site.scope.contains(url):
            return Incomplete(url, "outside the crawl's scope", expected=True)
        try:
            found = self._visit(resource, known, site)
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
            return Content(resource, b"", url=str(target), version=version.encode() or None)
        except Declined as declined:
            media_type = declined.response.media_type
            if known_version is not None:
                return Content(resource, b"", parsed=Parsed(media_type=media_type))
            found = Skipped(kinds.unwanted(media_type))
        if is_seed and known_version is None and isinstance(found, Gone | Skipped):
            raise ItemError(found.reason)
        return found

    def _visit(self, resource: Resource, known: PageVersion, site: _Site) -> Fetched:
        is_seed = resource.uri == resource.source
        if (known.landing, known.folder) != (site.scope.landing, site.scope.folder):
            known = known._replace(page="")
        found, target = self._get(resource, known, site.scope)
        if isinstance(found, Gone):
            return found
        if is_seed:
            folder = known.folder
            if isinstance(found, Content) and not self._settings.includes:
                folder = sections.folder_of(found)
            self._set_scope(site, target, folder)
        scope = site.scope
        named = canonical.named_by(found, scope) if isinstance(found, Content) else known.canonical
        canonical_version = ""
        # At the limit on depth, the canonical page might never be reached.
        if named and not is_seed and resource.depth != self._settings.max_depth:
            former = known.canonical_version if named == known.canonical else ""
            canonical_version, ends_at = self._check_canonical(named, former, scope)
            if ends_at == (target or resource.uri):
                named = canonical_version = ""
        page = found.version or known.page
        version = PageVersion(page, scope.landing, scope.folder, target, named, canonical_version)
        if isinstance(found, Content):
            found.version = version.encode()
            return found
        if bool(canonical_version) != bool(known.canonical_version):
            # The page is unchanged, but its canonical page has come or gone: download it again.
            return self._visit(resource, version._replace(page=""), site)
        return Unchanged(None if version == known else version.encode())

    def _get(
        self, resource: Resource, known: PageVersion, scope: Scope
    ) -> tuple[Content | Unchanged | Gone, str]:
        """What a request gave, and where its redirects led."""
        if not self._robots.allows(resource.uri):
            raise Disallowed(resource.uri)
        redirects = Redirects(resource.uri, scope, self._robots)
        try:
            found = self._fetcher.fetch(
                Resource(scope.keys.for_request(resource.uri)),
                known.page or None,
                accept=_is_readable,
                on_redirect=redirects.check,
            )
        except HttpError as error:
            if error.response and error.response.status == 204:
                raise AccessDenied("HTTP 204 No Content") from None
            if error.response and error.response.status in (401, 403):
                status = f"HTTP {error.response.status} {error.response.reason}".rstrip()
                advice = _login_advice(redirects.target or resource.uri, scope)
                raise AccessDenied(f"{status}; {advice}") from None
            raise
        redirects.check_return()
        if isinstance(found, Content):
            found.resource, found.url = resource, redirects.target or resource.uri
            if redirects.target:
                is_new = bool(known.page) and redirects.target != known.target
                redirects.check_arrival(found.data or b"", is_new_for_known_page=is_new)
        return found, redirects.target

    def _fetch_canonical(self, url: str, former: str, scope: Scope) -> tuple[str, str]:
        """A canonical page's version, if it is indexable, and where it redirects."""
        if not scope.keys.can_restore(url):
            return former, ""
        try:
            found, target = self._get(Resource(url), PageVersion(former), scope)
        except (Disallowed, MovedAway, Declined):
            return "", ""
        except (AccessDenied, HttpError, Unavailable):
            return former, ""
        if isinstance(found, Unchanged):
            return found.version or former, target
        if isinstance(found, Content) and canonical.is_indexable(found, scope):
            return found.version or "", target
        return "", target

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


def _login_advice(url: str, scope: Scope) -> str:
    if urls.host(url) == urls.host(scope.seed):
        return "a login goes in web.auth or web.headers"
    return f"web.auth and web.headers go only to the seed's host, so start at {origin_of(url)}"


def _is_readable(response: Response) -> bool:
    return response.status != 204 and kinds.is_readable(response.media_type)


def _forbidden(url: str) -> str:
    return (
        f"{origin_of(url)}/robots.txt disallows {url}."
        " If the site is yours, use --set web.robots=false"
    )
