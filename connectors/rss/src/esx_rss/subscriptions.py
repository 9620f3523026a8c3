"""The feeds of a job, gathered from its settings, its sources and its OPML files."""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from esx import Job, Resource, describe, is_http, origin_of
from esx_rss import addresses, markup, opml
from esx_rss.settings import Feed

# A source is part of its documents' ids. A named job has just this one, so a feed keeps its ids
# when it moves between the job file and an OPML list. In an unnamed crawl, each typed address is a
# source, since nothing else tells one such crawl from another.
_SOURCE_OF_NAMED_JOBS = "feeds"
_WEB = "http:// or https://"


class Subscriptions:
    """The feeds that `plan` left in `job.prepared`, with each OPML file replaced by its members.

    It is made anew for each pass, since those files may change. `feeds` is keyed by resource URI,
    and its URLs are safe to show. `uris` and `faults` are keyed by source.
    """

    def __init__(self, job: Job) -> None:
        self.feeds: dict[str, Feed] = {}
        self.uris: dict[str, list[str]] = {}
        self.faults: defaultdict[str, list[str]] = defaultdict(list)
        self._secrets = job.secrets
        lists = {}
        folders: dict[str, str] = {}
        typed = [
            addresses.normal(self._secrets.reveal(feed.url, with_login=True), folders)
            for feed in job.prepared
        ]
        self._secrets.hide_all(typed, in_path=True)
        for feed, address in zip(job.prepared, typed, strict=True):
            source = _SOURCE_OF_NAMED_JOBS if job.named else self._source(feed.first_url, address)
            self.uris.setdefault(source, [])
            if _is_opml(address):
                lists[address] = source, feed
            else:
                self._add(source, feed, address)
        # Lists come last, so that a feed which is also named outright keeps its own settings.
        for path in sorted(lists):
            self._add_list(*lists[path], path)

    def of(self, resource: Resource) -> Feed:
        """The settings for a feed, which are its page's or list's if it was found there."""
        if feed := self.feeds.get(resource.uri):
            return feed
        meta = resource.meta
        if parent := self.feeds.get(meta.get("list", "")):
            return _member(parent, resource.uri, meta["name"], meta.get("categories", ()))
        return self.feeds.get(meta.get("page", "")) or Feed(resource.uri)

    def _source(self, first_url: str | None, address: str) -> str:
        source = _identity(first_url, addresses.identify) if first_url else _identity(address)
        address = addresses.normal(first_url) if first_url else address
        if is_http(address):
            if not first_url:
                source += addresses.user_suffix(self._secrets.hide(address, in_path=True))
            self._secrets.describe_label(source, address, addresses.former_identity(address))
        return source

    def _add(self, source: str, feed: Feed, address: str) -> None:
        if not is_http(address) and not os.path.isfile(address):
            return self._fault(source, f"{_identity(address)} is neither a file nor an {_WEB} URL")
        public = self._secrets.hide(address, in_path=True)
        uri = addresses.identify_normal(address) + addresses.user_suffix(public)
        if uri not in self.feeds:
            self.feeds[uri] = replace(feed, url=public)
            self.uris[source].append(uri)
        elif feed.categories:
            both = dict.fromkeys((*self.feeds[uri].categories, *feed.categories))
            self.feeds[uri] = replace(self.feeds[uri], categories=tuple(both))

    def _add_list(self, source: str, parent: Feed, path: str) -> None:
        try:
            listed = opml.outlines(markup.decode(Path(path).read_bytes()))
        except (OSError, SyntaxError) as error:
            return self._fault(source, f"{path} cannot be read as OPML: {describe(error)}")
        if not listed:
            self._fault(source, f"{path} lists no feed: none of its outlines has an xmlUrl")
        self._secrets.hide_all((addresses.normal(url) for url, *_ in listed), in_path=True)
        for url, name, categories in listed:
            # Lists come from other people, so they may not name local files.
            if is_http(address := addresses.normal(url)):
                self._add(source, _member(parent, address, name, categories), address)
            else:
                self._fault(
                    source, f"{path} lists {addresses.shown(url)}, which is not an {_WEB} URL"
                )

    def _fault(self, source: str, message: str) -> None:
        self.faults[source].append(message)


def by_origin(uris: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for uri in uris:
        groups[origin_of(uri)].append(uri)
    return list(groups.values())


def round_robin(uris: Iterable[str]) -> list[str]:
    """A URI from each host in turn, so that no host's feeds queue behind another's."""
    return [uri for turn in itertools.zip_longest(*by_origin(uris)) for uri in turn if uri]


def _member(parent: Feed, url: str, name: str | None, categories: Iterable[str]) -> Feed:
    categories = (*parent.categories, *categories)
    return replace(parent, url=url, name=name or parent.name, categories=categories, first_url=None)


def _identity(address: str, identify: Callable[[str], str] = addresses.identify_normal) -> str:
    usable = is_http(address) or os.path.exists(address)
    return identify(address) if usable else addresses.shown(address)


def _is_opml(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(8192).replace(b"\0", b"")
    except OSError:
        return False  # It is taken for a feed, whose poll reports the fault.
    return b"<opml" in head.lower() and opml.is_list(head.decode("latin-1"))
