"""Fetch feeds, so that no host holds up another."""

import hashlib
import re
import threading
from pathlib import Path

from msgspec import Struct, json
from msgspec.structs import replace

from esx import Content, Gone, ItemError, Job, Resource, Skipped, Unchanged, is_http
from esx.http import Fetcher, HttpError
from esx_rss import addresses
from esx_rss.reply import Polled, Version
from esx_rss.subscriptions import Subscriptions

_ACCEPT = (
    "application/atom+xml, application/rss+xml, application/rdf+xml;q=0.9,"
    " application/xml;q=0.9, text/xml;q=0.9, */*;q=0.5"
)
# A host that leaves this many requests in a row unanswered is left alone until the next pass.
_SILENCES = 32


class _Host(Struct):
    turn: threading.Semaphore
    silences: int = 0


class Poller:
    def __init__(self, job: Job) -> None:
        self._secrets = job.secrets
        self._largest = job.limits.download_size
        self._subscriptions = job.shared(Subscriptions)
        self._per_host = job.settings.per_host
        self._connections = threading.Semaphore(job.settings.concurrency)
        self._hosts: dict[str, _Host] = {}
        # A feed that fails is soon polled again anyway, so little is gained by waiting for it.
        self._fetcher = Fetcher(
            job, per_host=self._per_host, headers={"Accept": _ACCEPT}, retries=1, max_wait=5
        )

    def close(self) -> None:
        self._fetcher.close()

    def poll(self, resource: Resource, known_version: str | None) -> Content | Unchanged | Skipped:
        feed = self._subscriptions.of(resource)
        listed = resource.uri in self._subscriptions.feeds
        if (
            listed
            and resource.depth
            and resource.uri not in self._subscriptions.uris[resource.source]
        ):
            return Skipped("a page or a list names it, but it is also a source by itself")
        url = feed.url if listed else self._with_keys_of(feed.url, resource.uri)
        scope = addresses.identify(feed.first_url) if feed.first_url else resource.uri
        known = Version.decode(known_version)
        shaping = json.encode([feed.name, feed.first_url and scope])
        settings = hashlib.sha256(shaping).hexdigest()[:8]
        validators = known.validators if known and known.settings == settings else None
        local = listed and not is_http(url)
        found = self._read(url, validators) if local else self._download(url, validators)
        if isinstance(found, Unchanged):
            assert known
            version = found.version and Version(settings, found.version, known.is_page).encode()
            return Unchanged(version)
        polled = Polled(
            name=feed.name,
            scope=scope,
            version=Version(settings, found.version or ""),
            secrets=self._secrets_of(feed.url),
            may_be_page=listed and (known is None or known.is_page),
        )
        # Unlike the resource that was asked for, this one is never stored.
        found.resource = replace(resource, meta={"polled": polled})
        return found

    def _read(self, path: str, validators: str | None) -> Content | Unchanged:
        if Path(path).stat().st_size > self._largest:
            raise ItemError(f"larger than the limit of {self._largest} (limits.download_size)")
        data = Path(path).read_bytes()
        version = hashlib.sha256(data).hexdigest()[:24]
        if version == validators:
            return Unchanged()
        return Content(Resource(path), data, version=version)

    def _download(self, url: str, validators: str | None) -> Content | Unchanged:
        fresh = _Host(threading.Semaphore(self._per_host))
        host = self._hosts.setdefault(addresses.host_of(url), fresh)
        # The host's turn comes first, so that waiting for it takes nothing from other hosts.
        with host.turn, self._connections:
            if host.silences >= _SILENCES:
                raise ItemError(
                    f"not tried: its host left {_SILENCES} requests in a row unanswered"
                )
            try:
                found = self._fetcher.fetch(Resource(url), validators)
            except HttpError as error:
                host.silences = 0 if error.response else host.silences + 1
                raise
            host.silences = 0
        if isinstance(found, Gone):
            raise ItemError(f"{found.reason}; its entries stay in the index")
        if isinstance(found, Content) and found.parsed:
            raise ItemError(found.parsed.warning)
        return found

    def _with_keys_of(self, page: str, feed: str) -> str:
        """A private page may repeat its keys in its feed's URL, where they have been masked."""
        for name, key in addresses.keys_of(page, self._secrets).items():
            feed = feed.replace(f"{name}={addresses.MASK}", f"{name}={key}")
        return self._secrets.hide(re.sub("#.*", "", feed))

    def _secrets_of(self, url: str) -> list[str]:
        user, password = self._secrets.login(url) or (None, None)
        # With no password, the user's name is itself the token.
        return list(
            filter(None, [*addresses.keys_of(url, self._secrets).values(), password or user])
        )
