"""Fetch feeds, so that no host holds up another."""

import hashlib
import os
from typing import TYPE_CHECKING

from msgspec import json

from esx import Content, Gone, Incomplete, ItemError, Job, Resource, Skipped, Unchanged, is_http
from esx_rss import addresses
from esx_rss.reply import FeedVersion, Polled
from esx_rss.settings import Feed
from esx_rss.subscriptions import Subscriptions

if TYPE_CHECKING:
    from esx.http import Fetcher

Polling = Content | Unchanged | Skipped | Incomplete

_ACCEPT = (
    "application/atom+xml, application/rss+xml, application/rdf+xml;q=0.9,"
    " application/xml;q=0.9, text/xml;q=0.9, application/feed+json;q=0.8, */*;q=0.5"
)
# A host that leaves this many requests in a row unanswered is left alone until the next pass.
_MOST_UNANSWERED = 32


class Poller:
    """Fetches a feed's URL or file, and tells the worker that reads it what it needs to know.

    A feed's version holds a hash of its own settings beside its validators, so that a change to
    one feed's `name` has that feed read again, and no other.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._secrets = job.secrets
        self._largest = job.limits.download_size
        self._subscriptions = job.shared(Subscriptions)

    def poll(self, resource: Resource, known_version: str | None) -> Polling:
        feed = self._subscriptions.of(resource)
        listed = resource.uri in self._subscriptions.feeds
        if (
            listed
            and resource.depth
            and resource.uri not in self._subscriptions.uris[resource.source]
        ):
            return Skipped("a page or a list names it, but it is also a source by itself")
        address = resource.meta.get("url", resource.uri)
        url = feed.url if listed else self._with_keys_of(feed.url, address)
        if not listed and not self._secrets.keys_of(feed.url).can_restore(address):
            return Incomplete(resource.uri, "no page that was read gave its key", expected=True)
        scope = self._scope(feed, resource.uri, listed=listed)
        known = FeedVersion.decode(known_version)
        shaping = json.encode([feed.name, feed.first_url and scope, *feed.categories])
        settings = hashlib.sha256(shaping).hexdigest()[:8]
        validators = known.validators if known and known.settings == settings else None
        local = listed and not is_http(url)
        found = self._read(url, validators) if local else self._download(url, validators)
        if isinstance(found, Unchanged):
            assert known
            version = found.version and FeedVersion(settings, found.version, known.is_page).encode()
            return Unchanged(version)
        found.context = polled = Polled(
            name=feed.name,
            categories=feed.categories,
            scope=scope,
            version=FeedVersion(settings, found.version or ""),
            secrets=self._secrets_of(feed.url),
            may_be_page=listed and (known is None or known.is_page),
            is_one_of_logins=listed and bool(addresses.user_suffix(feed.url)),
        )
        found.resource = resource
        if self._job.settings.full_text:
            from esx_rss import articles

            articles.attach(found, polled, self._job)
        return found

    def _scope(self, feed: Feed, uri: str, *, listed: bool) -> str:
        """The feed's part of its entries' ids, which stays as 0.1.0 made it."""
        if feed.first_url:
            return addresses.former_identity(feed.first_url)
        if not is_http(uri):
            return uri
        source = addresses.former_identity(self._secrets.reveal(feed.url))
        if listed:
            return source + addresses.user_suffix(feed.url)
        # 0.1.0 masked only those keys that it knew in the page's URL, and then added its hash.
        if addresses.MASK in source and "#" in uri:
            return self._secrets.found.restore(uri)
        return self._secrets.reveal(self._with_keys_of(feed.url, uri))

    def _read(self, path: str, validators: str | None) -> Content | Unchanged:
        if os.stat(path).st_size > self._largest:
            raise ItemError(f"larger than the limit of {self._largest} (limits.download_size)")
        with open(path, "rb", buffering=0) as file:
            data = file.read()
        version = hashlib.sha256(data).hexdigest()[:24]
        if version == validators:
            return Unchanged()
        return Content(Resource(path), data, version=version)

    def _download(self, url: str, validators: str | None) -> Content | Unchanged:
        found = self._job.shared(_new_fetcher).fetch(Resource(url), validators)
        if isinstance(found, Gone):
            raise ItemError(f"{found.reason}; its entries stay in the index")
        if isinstance(found, Content) and found.parsed:
            raise ItemError(found.parsed.warning)
        return found

    def _with_keys_of(self, page: str, feed: str) -> str:
        """A private page may repeat its keys in its feed's URL, where they have been masked."""
        return self._secrets.keys_of(page).for_request(feed.partition("#")[0])

    def _secrets_of(self, url: str) -> list[str]:
        user, password = self._secrets.login(url) or (None, None)
        # With no password, the user's name is itself the token.
        return list(filter(None, [*self._secrets.keys_of(url).values, password or user]))


def _new_fetcher(job: Job) -> "Fetcher":
    # Slow to import, and feeds in files need none.
    from esx.http import Fetcher

    return Fetcher(
        job,
        per_host=job.settings.per_host,
        overall=job.settings.concurrency,
        headers={"Accept": _ACCEPT},
        # A feed that fails is soon polled again anyway, so little is gained by waiting for it.
        retries=1,
        max_wait=5,
        max_unanswered=_MOST_UNANSWERED,
    )
