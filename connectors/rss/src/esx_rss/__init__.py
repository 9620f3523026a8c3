"""Index the entries of RSS, Atom and JSON feeds."""

import functools
import os
from collections.abc import Iterator

from msgspec.structs import asdict, replace

from esx import (
    Content,
    Document,
    Incomplete,
    IndexPlan,
    Job,
    Memo,
    Plan,
    PlanningJob,
    Resource,
    Skipped,
    Unchanged,
    UsageError,
    full_path,
    hookimpl,
    is_http,
)
from esx_rss import addresses, mapping, schedule
from esx_rss.settings import Feed, IndexSettings, RssSettings
from esx_rss.subscriptions import Subscriptions, by_origin, round_robin

Settings = RssSettings
SECTIONS = {"index": IndexSettings}
locate = addresses.identify

# Raise this when the same feed would give other documents, so that every feed is read again.
_TEXT_REVISION = 4
_MOST_WAITING = 4000
# More would only wait for the interpreter, which costs CPU time too.
_THREADS_FOR_FILES = 4
# Feeds that were added to an OPML file are noticed within this time.
_LONGEST_SLEEP = 900


def plan(job: PlanningJob) -> Plan:
    for source in job.sources:
        # The job would be named after it, password and all.
        if "://" not in source and not os.path.exists(source) and addresses.shown(source) != source:
            raise UsageError(f"Start {addresses.shown(source)} with http:// or https://.")
    feeds = (*job.settings.feeds, *map(Feed, job.sources))
    job.prepared = tuple(_with_full_path(feed, job.folder) for feed in feeds)
    if not job.prepared:
        raise UsageError("Name a feed: esx crawl --connector rss URL_OR_FILE, or set rss.feeds.")
    subscriptions = Subscriptions(job)
    if not subscriptions.feeds:
        raise UsageError(next(iter(subscriptions.faults.values()))[0])
    has_logins = any(job.secrets.login(feed.url) for feed in subscriptions.feeds.values())
    river = asdict(job.sections["index"])
    return Plan(
        index=IndexPlan(mapping.MAPPINGS),
        layout=mapping.LAYOUT,
        append_only=True,
        # An open feed may link to articles that are fetched with another feed's login.
        open_sources=not (job.settings.full_text and has_logins),
        first_seen="firstSeen",
        keep=job.settings.keep,
        fingerprint=_TEXT_REVISION,
        overrides={f"elasticsearch.{key}": value for key, value in river.items() if value},
        sources=round_robin(subscriptions.uris),
        update_rate=min(job.settings.update_rate, _LONGEST_SLEEP),
        next_visit=functools.partial(schedule.next_visit, job),
        fetch_threads=_fetch_threads(subscriptions, job.settings),
    )


def _fetch_threads(subscriptions: Subscriptions, settings: RssSettings) -> int:
    hosts = by_origin(filter(is_http, subscriptions.feeds))
    if not (hosts or settings.full_text):
        return _THREADS_FOR_FILES
    # However many threads wait for their turn at one host, enough are left for the rest.
    return settings.concurrency + min(max(map(len, hosts), default=0), _MOST_WAITING)


@hookimpl
def discover(source: str, job: Job) -> Iterator[Resource | Incomplete | Memo]:
    subscriptions = job.shared(Subscriptions)
    for fault in subscriptions.faults.get(source, ()):
        yield Incomplete(fault, fault)
    yield from map(Resource, round_robin(subscriptions.uris.get(source, ())))
    if job.settings.full_text:
        yield Memo({"has_tried_articles": True})


@hookimpl
def fetch(
    resource: Resource, known_version: str | None, job: Job
) -> Content | Unchanged | Skipped | Incomplete:
    from esx_rss.polling import Poller

    return job.shared(Poller).poll(resource, known_version)


@hookimpl
def extract(content: Content, job: Job) -> Iterator[Document | Resource | Incomplete | Memo]:
    from esx_rss.reading import read

    yield from read(content, job)


def _with_full_path(feed: Feed, folder: str | None) -> Feed:
    """A path in a job file starts at that file's folder."""
    if "://" in feed.url:
        return feed
    path = full_path(feed.url, folder)
    return replace(feed, url=path) if os.path.exists(path) or os.path.exists(feed.url) else feed
