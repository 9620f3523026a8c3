"""Harvest one endpoint: find how it likes to be asked, list it, and confirm what it lacks."""

import itertools
import threading
from collections.abc import Iterator
from functools import partial
from urllib.parse import quote, unquote

from esx import Content, Gone, Incomplete, ItemError, Job, Resource, Skipped, Unavailable, Unchanged
from esx.http import Fetcher
from esx_csw.endpoint import Endpoint, Page, Query, record_prefix
from esx_csw.paging import Paging, Span
from esx_csw.records import CSW, GMD, Record, Refused
from esx_csw.settings import CswSettings


class Catalogues:
    """A job's endpoints, for one pass."""

    def __init__(self, job: Job) -> None:
        settings: CswSettings = job.settings
        login = (settings.username, settings.password) if settings.username else None
        self._fetcher = Fetcher(job, per_host=settings.concurrency, login=login)
        self.by_source = {
            source: Catalogue(Endpoint(job, self._fetcher, source), settings, job.prepared.schema)
            for source in job.sources
        }

    def close(self) -> None:
        self._fetcher.close()


class Catalogue:
    """Without a `schema`, it takes ISO where the server has it and Dublin Core elsewhere."""

    def __init__(self, endpoint: Endpoint, settings: CswSettings, schema: str | None) -> None:
        self._endpoint = endpoint
        self._settings = settings
        self._schema = schema
        self._prefix = record_prefix(endpoint.source)
        self._query: Query | None = None
        self._relisted: tuple[set[str], list[Incomplete]] | None = None
        self._relisting = threading.Lock()

    def harvest(self) -> Iterator[Resource | Incomplete]:
        settings = self._settings
        first = Span(settings.start, min(settings.page_size, settings.limit or settings.page_size))
        try:
            query, page = self._negotiate(first)
        except ItemError as error:
            raise Unavailable(f"{self._endpoint.source}: {error}") from None
        self._query = query
        paging = Paging(partial(self._page, query), first, settings.limit, settings.concurrency)
        for record in paging.records(page):
            yield Resource(self._uri(record), record.version, data=record.data)
        yield from paging.gaps()

    def ask_again(
        self, resource: Resource, known_version: str | None
    ) -> Content | Unchanged | Gone | Skipped:
        """What has become of a record that the listing lacked?"""
        query = self._query
        if query is None:
            raise ItemError("the catalogue could not be listed")
        if not resource.uri.startswith(self._prefix):
            # It has no identifier to ask for.
            return Gone()
        identifier = unquote(resource.uri.removeprefix(self._prefix))
        answers = (self._endpoint.record(identifier, s, query.method) for s in self._schemas(query))
        record = next(filter(None, answers), None)
        if record is None:
            return Gone("the catalogue no longer has it")
        if query.filter and identifier not in self._relist(query):
            return Skipped("it does not match csw.filter")
        if record.version == known_version:
            return Unchanged()
        return Content(resource, record.data, version=record.version)

    def _uri(self, record: Record) -> str:
        if record.identifier:
            return self._prefix + quote(record.identifier, safe=":")
        return f"{self._endpoint.source}#{record.version}"

    def _schemas(self, query: Query) -> list[str]:
        return [query.schema] if self._schema or query.schema == CSW else [query.schema, CSW]

    def _negotiate(self, first: Span) -> tuple[Query, Page]:
        refusals: list[tuple[Query, Refused]] = []
        for query in self._queries():
            try:
                return query, self._page(query, *first)
            except Refused as refusal:
                refusals.append((query, refusal))
            except ItemError:
                # Such as a redirect of the POST that was only a last resort.
                if not refusals or query.method == refusals[0][0].method:
                    raise
                break
        # The plainest request has the most telling answer.
        raise next((refusal for query, refusal in refusals if not query.sort_by), refusals[0][1])

    def _queries(self) -> Iterator[Query]:
        """The ways of asking, best first. Unsorted pages may overlap, so those come last."""
        settings = self._settings
        methods = ["GET", "POST"] if settings.method == "auto" else [settings.method]
        schemas = [self._schema] if self._schema else self._offered()
        for method, schema in itertools.product(methods, schemas):
            types = ["csw:Record"] if schema == CSW else ["csw:Record", "gmd:MD_Metadata"]
            types = [settings.type_names] if settings.type_names else types
            for is_sorted, name in itertools.product((True, False), types):
                key = "dc:identifier" if name == "csw:Record" else "apiso:Identifier"
                yield Query(schema, name, key if is_sorted else None, method, settings.filter)

    def _offered(self) -> list[str]:
        try:
            offered = self._endpoint.schemas()
        except ItemError as error:
            # Capabilities are a convenience, unless the server itself is away.
            if not isinstance(error, Refused) and not getattr(error, "response", None):
                raise
            offered = []
        return [GMD] if GMD in offered else [CSW] if offered else [GMD, CSW]

    def _page(self, query: Query, start: int, size: int) -> Page:
        page = self._endpoint.page(query, start, size)
        # GeoNetwork counts records that have no ISO form, and leaves them out.
        last = (page.matched or 0) + 1
        reach = page.next_record if (page.next_record or 0) > start else last
        has_holes = len(page.records) < min(reach or 0, start + size, last) - start
        if has_holes and CSW in self._schemas(query)[1:]:
            plain = self._endpoint.page(query._replace(schema=CSW), start, size)
            records = {record.key: record for record in plain.records}
            written = {record.key: record for record in page.records}
            # Other ids mean other positions, whose records may well have an ISO form.
            if written.keys() <= records.keys():
                return page._replace(records=list((records | written).values()))
        return page

    def _relist(self, query: Query) -> set[str]:
        """What matches the filter, by a second listing: the first may have skipped a record."""
        with self._relisting:
            if self._relisted is None:
                read = partial(self._page, query._replace(element_set="brief"))
                first = Span(1, self._settings.page_size)
                paging = Paging(read, first, None, self._settings.concurrency)
                try:
                    self._relisted = {r.key for r in paging.records(read(*first))}, paging.gaps()
                except ItemError as error:
                    self._relisted = set(), [Incomplete("", str(error))]
        matching, gaps = self._relisted
        if gaps:
            raise ItemError(f"cannot tell whether it still matches the filter: {gaps[0].reason}")
        return matching
