"""Index a web site and the documents that it links to.

Fetching shares one interpreter with the engine, so all parsing is left to `extract`. Each hook
imports its own half: workers never load the HTTP client.
"""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

from esx import (
    Content,
    Document,
    Incomplete,
    Job,
    Memo,
    Plan,
    Resource,
    Secrets,
    Skipped,
    UsageError,
    hookimpl,
    origin_of,
)
from esx_web import fields, urls
from esx_web.scope import check_patterns
from esx_web.settings import Login, WebSettings

if TYPE_CHECKING:
    from esx_web.crawler import Crawler, Fetched

__all__ = ["Settings", "discover", "extract", "fetch", "locate", "plan"]

Settings = WebSettings

_HOSTS_AT_ONCE = 8
# Raise this when the same page would give another document, so that every page is read again.
_TEXT_REVISION = 5


def plan(job: Job) -> Plan:
    settings: WebSettings = job.settings
    check_patterns(settings)
    fields.check(settings.fields)
    fields.check_removals(settings.remove)
    typed = job.sources or job.secrets.hide_all(settings.urls)
    for source in typed:
        if "@" in source.partition("://")[2].partition("/")[0]:
            raise UsageError(f"{source} is also named with another login. Make a job for each.")
    seeds = [urls.seed(job.secrets.reveal(source)) for source in typed]
    _check_login(settings.login, seeds)
    if settings.render:
        from esx_web.browser import program

        program.find(job)
    hosts = len({origin_of(seed) for seed in seeds})
    return Plan(
        index=fields.index_plan(settings.fields),
        layout=fields.layout(settings.fields),
        sources=seeds,
        fingerprint=_TEXT_REVISION,
        account=lambda _: settings.auth.username or settings.login.username,
        site=True,
        open_sources=True,
        update_rate=settings.update_rate,
        fetch_threads=settings.concurrency * min(hosts, _HOSTS_AT_ONCE),
        max_depth=settings.max_depth,
        max_resources=settings.max_pages,
    )


def _check_login(login: Login, seeds: list[str]) -> None:
    if login == Login():
        return
    for name in ("url", "password"):
        if not getattr(login, name):
            raise UsageError(f"Setting web.login needs web.login.{name}.")
    if seeds and urls.resolve(login.url or "", seeds[0]) is None:
        raise UsageError("Setting web.login.url: expected an http or https URL, or a path.")


def locate(typed: str) -> str:
    url = urls.resolve(typed)
    return Secrets().keys_of("").mask(url + urls.route_in(typed) if url else typed)


@hookimpl
def discover(source: str, job: Job) -> Iterator[Resource | Skipped | Incomplete | Memo]:
    return job.shared(_crawler).discover(source)


@hookimpl
def fetch(resource: Resource, known_version: str | None, job: Job) -> "Fetched":
    return job.shared(_crawler).fetch(resource, known_version)


@hookimpl(wrapper=True, specname="fetch")
def announce_seed(resource: Resource, job: Job) -> Generator[None, Any, Any]:
    """`discover` waits for the seed's fetch, even if a plugin is the one to make it."""
    if resource.uri != resource.source:
        return (yield)
    is_read = False
    try:
        found = yield
        is_read = True
        return found
    finally:
        job.shared(_crawler).seed_fetched(resource.source, is_read=is_read)


@hookimpl
def extract(content: Content, job: Job) -> Iterator[Document | Resource | Memo]:
    from esx_web.reading import read

    return read(content, job)


def _crawler(job: Job) -> "Crawler":
    from esx_web.crawler import Crawler

    return Crawler(job)
