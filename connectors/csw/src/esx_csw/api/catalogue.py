"""Harvest one OGC API Records or STAC address, and confirm what its listing lacks."""

import threading
from collections.abc import Iterator

from esx import Content, Gone, Incomplete, ItemError, Resource, Skipped, Unchanged, origin_of
from esx.http import HttpError
from esx_csw.api.client import Client, Json, NotJson, Request
from esx_csw.api.features import stac_collection_of
from esx_csw.api.walk import ApiRecord, Walk, encoded, is_api
from esx_csw.settings import CswSettings


class ApiCatalogue:
    """The harvest of one address, for one pass. As with CSW, pages may shift while they are read,
    so a record that the listing lacks is deleted only after `ask_again`.
    """

    def __init__(self, client: Client, settings: CswSettings) -> None:
        self._client, self._settings = client, settings
        self._walk = Walk(client, settings)
        # A record that was listed, to see whether the server can find any by its address.
        self._listed: str | None = None
        self._finds_records: bool | None = None
        self._relisted: set[str] | str | None = None
        self._lock = threading.Lock()

    def connect(self) -> None:
        """Raise ItemError unless the source is such a catalogue."""
        self._first = self._walk.start()
        if not is_api(self._first):
            raise NotJson("the server sent JSON, but nothing of OGC API Records or STAC")

    def harvest(self) -> Iterator[Resource | Incomplete]:
        start, limit, position = self._settings.start, self._settings.limit, 0
        for found in self._walk.records(self._first):
            if isinstance(found, Incomplete):
                yield found
                continue
            position += 1
            if limit and position >= start + limit:
                reason = f"the harvest stopped at its limit of {limit:,} records"
                yield Incomplete("", reason, expected=True)
                return
            if position >= start:
                self._listed = found.uri
                meta = {"scope": found.scope, "id": found.id}
                yield Resource(found.uri, found.version, meta, found.data)
        if start > 1:
            yield Incomplete("", f"the harvest began at record {start:,}", expected=True)

    def ask_again(
        self, resource: Resource, known_version: str | None
    ) -> Content | Unchanged | Gone | Skipped:
        """What has become of a record that the listing lacked?"""
        uri, meta = resource.uri, resource.meta
        try:
            values = self._find(uri)
            is_certain = not self._walk.is_selective if values else self._can_find()
        except HttpError as error:
            if not (error.response and error.response.status in (400, 403, 405)):
                raise
            values, is_certain = None, False
        # A ledger that was rebuilt has no `meta`.
        known = meta or {"scope": stac_collection_of(values or {}), "id": (values or {}).get("id")}
        key = known["scope"], str(known["id"])
        if self._walk.seen.get(key, uri) != uri:
            return Gone("the catalogue has it at another address")
        if not is_certain:
            if uri not in self._relist():
                return Gone("the catalogue no longer lists it")
            if not values:
                raise ItemError("the catalogue lists it only at times, and cannot find it by id")
        if not values:
            return Gone("the catalogue no longer has it")
        record = ApiRecord(uri, *key, encoded(values))
        if record.version == known_version:
            return Unchanged()
        return Content(resource, record.data, version=record.version)

    def _find(self, uri: str) -> Json | None:
        """None if the server says that there is no such record, or if it cannot be asked."""
        if "#" in uri or "?" in uri or origin_of(uri) != origin_of(self._first.request.url):
            return None
        try:
            values = self._client.send(Request(uri)).values
        except HttpError as error:
            if error.response and error.response.status in (404, 410):
                return None
            raise
        if "id" not in values:
            raise ItemError("the server sent something else than the record asked for")
        return values

    def _can_find(self) -> bool:
        """Some servers answer "not found" for every record, which must not delete anything."""
        with self._lock:
            if self._finds_records is None:
                self._finds_records = bool(self._listed and self._find(self._listed))
            return self._finds_records

    def _relist(self) -> set[str]:
        """The URIs in a second listing: the first may have skipped a record."""
        with self._lock:
            if self._relisted is None:
                walk, uris = Walk(self._client, self._settings), set()
                try:
                    for found in walk.records(walk.start()):
                        if isinstance(found, Incomplete):
                            raise ItemError(found.reason)
                        uris.add(found.uri)
                    self._relisted = uris
                except ItemError as error:
                    self._relisted = f"kept, since a second listing was incomplete: {error}"
        if isinstance(self._relisted, str):
            raise ItemError(self._relisted)
        return self._relisted
