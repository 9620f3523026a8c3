"""Harvest one CSW endpoint: find how it likes to be asked, list it, and confirm what it lacks."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from urllib.parse import quote, unquote

from msgspec.structs import replace

from esx import Content, Gone, Incomplete, ItemError, Resource, Skipped, Unchanged
from esx.http import HttpError
from esx_csw.endpoint import Endpoint, RecordQuery, ResultPage, record_prefix
from esx_csw.paging import Paging, Span
from esx_csw.records import CSW, FGDC, GMD, MDB, CatalogueRecord, Refused
from esx_csw.settings import CswSettings

_OWN_TYPES = {CSW: [], MDB: ["mdb:MD_Metadata"], FGDC: []}


class Catalogue:
    """The harvest of one endpoint, for one pass.

    `connect` tries ways of asking until the server accepts one, and `harvest` reads every page.
    Pages shift while a catalogue is edited, so a record that the listing lacks may still exist:
    the engine passes each such record to `ask_again` before it deletes anything.

    Without a `schema`, it takes ISO where the server has it and Dublin Core elsewhere.
    """

    def __init__(self, endpoint: Endpoint, settings: CswSettings, schema: str | None) -> None:
        self._endpoint = endpoint
        self._settings = settings
        self._schema = schema
        self._prefix = record_prefix(endpoint.source)
        self._has_dublin_core = False
        # A record that was listed, to see whether the server can find any by identifier.
        self._listed_identifier: str | None = None
        self._finds_records: bool | None = None
        self._relisted: tuple[set[str], list[Incomplete]] | None = None
        self._lock = threading.Lock()

    def connect(self) -> None:
        """Raise ItemError unless the server accepts some way of asking."""
        self._query, self._first, self._first_page = self._negotiate()

    def harvest(self) -> Iterator[Resource | Incomplete]:
        for found in self._list(self._query, self._settings, self._first, self._first_page):
            if isinstance(found, Incomplete):
                yield found
            else:
                self._listed_identifier = self._listed_identifier or found.identifier
                yield Resource(self._uri(found), found.version, data=found.data)

    def ask_again(
        self, resource: Resource, known_version: str | None
    ) -> Content | Unchanged | Gone | Skipped:
        """What has become of a record that the listing lacked?"""
        query = self._query
        if not resource.uri.startswith(self._prefix):
            # It has no identifier to ask for.
            return Gone()
        identifier = unquote(resource.uri.removeprefix(self._prefix))
        try:
            record = self._record(query, identifier)
        except (Refused, HttpError) as error:
            # GeoNetwork says this of a record that is no longer published.
            if _is_not_allowed(error) and identifier not in self._relist(query):
                return Gone("the catalogue no longer publishes it")
            raise
        if record is None:
            if not self._can_find(query) and identifier in self._relist(query):
                raise ItemError("the catalogue lists it only at times, and cannot find it by id")
            return Gone("the catalogue no longer has it")
        if query.filter and identifier not in self._relist(query):
            return Skipped("it does not match csw.filter")
        if record.version == known_version:
            return Unchanged()
        return Content(resource, record.data, version=record.version)

    def _list(
        self, query: RecordQuery, settings: CswSettings, first: Span, page: ResultPage
    ) -> Iterator[CatalogueRecord | Incomplete]:
        """The records, and then why they may not be all."""
        paging = Paging(partial(self._page, query), settings)
        yield from paging.records(first, page)
        if gaps := paging.gaps():
            yield from gaps
        elif paging.may_be_capped:
            yield from self._list_from_the_end(query, paging.seen, page.records)

    def _list_from_the_end(
        self, query: RecordQuery, seen: set[str], first_records: list[CatalogueRecord]
    ) -> Iterator[CatalogueRecord | Incomplete]:
        """The listing is whole only if reading backwards meets what was read forwards."""
        read = partial(self._page, query._replace(is_descending=True))
        first = Span(1, self._settings.page_size)
        # One page at a time, so that they arrive in order.
        paging = Paging(read, replace(self._settings, concurrency=1, limit=None))
        with suppress(ItemError):
            for record in paging.records(first, read(*first)) if query.sort_by else ():
                if record.key not in seen:
                    yield record
                    continue
                ignores_order = record.key == first_records[0].key
                if not (ignores_order or paging.has_faults):
                    return
                break
        yield Incomplete(
            "",
            f"the catalogue stops counting at {len(seen):,} records, and may have more than could"
            " be read; harvest it in parts, with a job and a csw.filter for each",
        )

    def _uri(self, record: CatalogueRecord) -> str:
        if record.identifier:
            return self._prefix + quote(record.identifier, safe=":")
        return f"{self._endpoint.source}#{record.version}"

    def _negotiate(self) -> tuple[RecordQuery, Span, ResultPage]:
        settings = self._settings
        first = Span(settings.start, min(settings.page_size, settings.limit or settings.page_size))
        refusals: dict[RecordQuery, Refused] = {}
        queries, methods = list(self._queries()), {"GET", "POST"}
        for query in queries:
            try:
                if query.method in methods:
                    return query, first, self._page(query, *first)
            except Refused as refusal:
                refusals[query] = refusal
            except ItemError:
                if query.method == queries[0].method:
                    raise
                # POST was only a fallback, so the refusal of GET is the fault to report.
                methods.remove(query.method)
        # The page may be too large, or hold a record that the server cannot write.
        with suppress(Refused):
            return queries[0], Span(first.start, 1), self._page(queries[0], first.start, 1)
        # The plainest request has the most telling answer.
        raise refusals[next(query for query in refusals if not query.sort_by)]

    def _queries(self) -> Iterator[RecordQuery]:
        """The ways of asking, best first. Unsorted pages may overlap, so those come last."""
        settings = self._settings
        methods = ["GET", "POST"] if settings.method == "auto" else [settings.method]
        schemas = [self._schema] if self._schema else self._offered()
        for schema in schemas:
            # csw:Record matches every record, also those that have no ISO form.
            types = ["csw:Record", *_OWN_TYPES.get(schema, ["gmd:MD_Metadata"])]
            types = types[::-1] if self._schema and schema not in _OWN_TYPES else types
            types = [settings.type_names] if settings.type_names else types
            for is_sorted, method, name in itertools.product((True, False), methods, types):
                key = "dc:identifier" if name == "csw:Record" else "apiso:Identifier"
                yield RecordQuery(schema, name, key if is_sorted else None, method, settings.filter)

    def _offered(self) -> list[str]:
        try:
            offered = self._endpoint.schemas()
        except (Refused, HttpError) as error:
            # A harvest can do without capabilities, but not without a reply of any kind.
            if isinstance(error, HttpError) and error.response is None:
                raise
            offered = []
        self._has_dublin_core = CSW in offered or not offered
        if not offered:
            return [GMD, CSW]
        return [next((schema for schema in (GMD, MDB) if schema in offered), CSW)]

    def _page(self, query: RecordQuery, start: int, size: int) -> ResultPage:
        page = self._endpoint.page(query, start, size)
        if not self._has_dublin_core or query.schema == CSW or page.next_record is None:
            return page
        # GeoNetwork counts the records that have no ISO form, and leaves them out.
        end = min(start + size, (page.matched or 0) + 1)
        end = min(end, page.next_record) if page.next_record > start else end
        if len(page.records) < end - start:
            plain = self._endpoint.page(query._replace(schema=CSW), start, end - start)
            records = {record.key: record for record in plain.records}
            written = {record.key: record for record in page.records}
            # If the two pages disagree, the Dublin Core one may hold records of other positions,
            # which must not replace their ISO forms.
            if written.keys() <= records.keys():
                return page._replace(records=list((records | written).values()))
        return page

    def _record(self, query: RecordQuery, identifier: str) -> CatalogueRecord | None:
        record = self._endpoint.record(identifier, query.schema, query.method)
        if record is None and self._has_dublin_core and query.schema != CSW:
            return self._endpoint.record(identifier, CSW, query.method)
        return record

    def _can_find(self, query: RecordQuery) -> bool:
        """Whether GetRecordById works here, tried on a record that is known to exist.

        Some servers answer "not found" for every identifier, which must not delete anything.
        """
        with self._lock:
            if self._finds_records is None:
                self._finds_records = bool(
                    self._listed_identifier and self._record(query, self._listed_identifier)
                )
            return self._finds_records

    def _relist(self, query: RecordQuery) -> set[str]:
        """The identifiers in a second listing: the first may have skipped a record."""
        with self._lock:
            if self._relisted is None:
                brief = query._replace(element_set="brief")
                settings = replace(self._settings, start=1, limit=None)
                first = Span(1, settings.page_size)
                try:
                    found = list(self._list(brief, settings, first, self._page(brief, *first)))
                    keys = {each.key for each in found if isinstance(each, CatalogueRecord)}
                    self._relisted = keys, [each for each in found if isinstance(each, Incomplete)]
                except ItemError as error:
                    self._relisted = set(), [Incomplete("", str(error))]
        listed, gaps = self._relisted
        if gaps:
            raise ItemError(f"kept, since a second listing was incomplete: {gaps[0].reason}")
        return listed


def _is_not_allowed(error: Refused | HttpError) -> bool:
    if isinstance(error, Refused):
        return error.not_allowed
    return error.response is not None and error.response.status == 403
