"""Find every record behind a landing page, a collection, a search or a static STAC catalogue."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from esx import Incomplete, ItemError
from esx.http import HttpError
from esx_csw.api.client import Client, Json, Reply, Request, query_of, with_query
from esx_csw.api.features import is_stac_collection, stac_collection_of
from esx_csw.settings import CswSettings

# A server that never stops offering a next page is left after so many without a new record.
_MOST_USELESS_PAGES = 8
# People paste the address of some page of a listing, as their browser shows it.
_POSITIONS = ("offset", "startindex", "page", "token", "next", "limit", "f")
# Two addresses may give one record, with other links.
_SAID = ("properties", "geometry", "title", "description", "extent")
_LISTS_IN_A_BODY = ("collections", "ids", "bbox")


class ApiRecord(NamedTuple):
    """`scope` tells it from a different record with the same id in another collection."""

    uri: str
    scope: str
    id: str
    data: bytes

    @property
    def version(self) -> str:
        return hashlib.sha256(self.scope.encode() + self.data).hexdigest()[:32]


Found = Iterator[ApiRecord | Incomplete]


def is_api(reply: Reply) -> bool:
    values = reply.values
    if any(isinstance(values.get(key), list) for key in ("features", "collections")):
        return True
    leads_on = any(map(reply.links, ("data", "items", "search")))
    return leads_on or "stac_version" in values or values.get("type") == "Feature"


class Walk:
    """One listing. It gives each record once, and an Incomplete for whatever it may have missed."""

    def __init__(self, client: Client, settings: CswSettings) -> None:
        self._client, self._settings = client, settings
        self._typed = {k: v for k, v in query_of(client.url).items() if k.lower() not in _POSITIONS}
        self._query = dict(self._typed)
        if settings.filter:
            self._query |= {"filter": settings.filter, "filter-lang": "cql2-text"}
        self._visited: set[str] = set()
        self._found_collection = False
        self._contents_by_id: dict[tuple[str, str], int] = {}
        #: The URI of each record, by its scope and id.
        self.seen: dict[tuple[str, str], str] = {}
        #: A record may exist at its address, and yet be no part of what the source names.
        self.is_selective = bool(self._query)

    def start(self) -> Reply:
        """Ask for the source itself."""
        url = self._client.url
        json_format = {"f": "json"} if "f" in query_of(url) else {}
        if urlsplit(url).path.rstrip("/").endswith(("/items", "/search")):
            return self._first_page(Request(with_query(url, json_format)))
        return self._client.send(Request(with_query(url, self._typed | json_format)))

    def records(self, reply: Reply) -> Found:
        values = reply.values
        if isinstance(values.get("features"), list):
            yield from self._listing(reply, "features")
        elif isinstance(values.get("collections"), list):
            yield from self._listing(reply, "collections")
        elif values.get("type") == "Feature" or is_stac_collection(values):
            uri = self._client.address(reply.request.url)
            if query_of(reply.request.url).keys() - {"f"}:
                uri += f"#{stac_collection_of(values)}/{_quoted(values.get('id'))}"
            yield from self._record(values, uri)
            if is_stac_collection(values):
                yield from self._contents(reply)
        else:
            yield from self._contents(reply)

    def _contents(self, reply: Reply) -> Found:
        """What a catalogue or collection leads to, by the best way that it offers."""
        try:
            searches = [] if is_stac_collection(reply.values) else reply.links("search")
            collections = reply.links("data")[:1]
            if "stac_version" in reply.values and (page := self._search(reply, searches)):
                yield from self._listing(page, "features")
                for link in collections:
                    listed = self._client.send(reply.follow(link))
                    yield from self._listing(listed, "collections", with_items=False)
            elif items := reply.links("items"):
                yield from self._listing(self._first_page(reply.follow(items[0])), "features")
            elif collections:
                listed = self._client.send(reply.follow(collections[0]))
                yield from self._listing(listed, "collections")
            else:
                yield from self._static(reply)
        except ItemError as error:
            yield self._gap(reply, error)

    def _search(self, reply: Reply, links: list[Json]) -> Reply | None:
        requests = sorted(map(reply.follow, links), key=lambda request: request.body is not None)
        try:
            return self._first_page(requests[0]) if requests else None
        except HttpError as error:
            # Some servers search only within a collection.
            if _is_refusal(error) and reply.links("data"):
                return None
            raise

    def _static(self, reply: Reply) -> Found:
        """A STAC catalogue that is only files. One that nothing links to is no part of it."""
        links = [*reply.links("item"), *reply.links("child")]
        if links and self._settings.filter:
            raise ItemError("csw.filter needs an API to apply it, and this catalogue is only files")
        self.is_selective |= bool(links)
        self._visited.add(reply.request.url)
        waiting = deque(links)
        with ThreadPoolExecutor(self._settings.concurrency, "esx-csw") as pool:
            while waiting:
                batch = [waiting.popleft() for _ in range(min(len(waiting), 100))]
                for found in pool.map(partial(self._linked, reply), batch):
                    if isinstance(found, Incomplete):
                        yield found
                    elif found.request.url not in self._visited:
                        self._visited.add(found.request.url)
                        yield from self.records(found)
        for link in reply.links("next")[:1]:
            if (
                following := self._client.send(reply.follow(link))
            ).request.url not in self._visited:
                yield from self._static(following)

    def _linked(self, reply: Reply, link: Json) -> Reply | Incomplete:
        try:
            found = self._client.send(reply.follow(link))
            if not is_api(found):
                raise ItemError("it is no record and no catalogue")
        except ItemError as error:
            return Incomplete("", f"{self._client.address(link['href'])}: {error}")
        return found

    def _first_page(self, request: Request) -> Reply:
        """Ask for a listing in each way that it may take, until one is accepted."""
        settings = self._settings
        plain = query_of(request.url) | self._query
        queries = [plain | {"limit": str(settings.page_size)}, plain]
        attempts = [Request(with_query(request.url, query)) for query in queries]
        # To POST to `items` would be to create a record.
        if urlsplit(request.url).path.rstrip("/").endswith("/search") or request.body is not None:
            posts = [Request(with_query(request.url, {}), _body(query)) for query in queries]
            method = "POST" if request.body is not None else settings.method
            attempts = {"GET": attempts, "POST": posts, "auto": attempts + posts}[method]
        refusals = []
        for attempt in attempts:
            try:
                return self._client.send(attempt)
            except HttpError as error:
                if not _is_refusal(error):
                    raise
                refusals.append(error)
        # "Method not allowed" says the least.
        raise min(refusals, key=lambda error: bool(error.response and error.response.status == 405))

    def _listing(self, page: Reply, member: str, *, with_items: bool = True) -> Found:
        """Follow the `next` links of a list of features or collections."""
        first, keys, promised, useless = page, set[Any](), 0, 0
        try:
            while True:
                if not isinstance(entries := page.values.get(member), list):
                    raise ItemError(f"the server sent a page without {member}")
                promised, before = max(promised, _matched(page.values)), len(keys)
                for entry in entries:
                    if not isinstance(entry, dict) or entry.get("id") in (None, ""):
                        raise ItemError(f"one of its {member} has no id")
                    if (key := (stac_collection_of(entry), str(entry["id"]))) not in keys:
                        keys.add(key)
                        yield from self._entry(first, page, entry, member, with_items)
                useless = 0 if len(keys) > before else useless + 1
                links = page.links("next")
                if not links or (useless and 0 < promised <= len(keys)):
                    break
                if useless >= _MOST_USELESS_PAGES:
                    fault = "repeats its pages" if entries else "keeps offering empty pages"
                    raise ItemError(f"the server {fault}")
                page = self._client.send(page.follow(links[0]))
        except ItemError as error:
            yield self._gap(first, f"after {len(keys):,} {member}: {error}")
            return
        if member == "collections" and with_items and keys and not self._found_collection:
            yield self._gap(first, "none of its collections holds records. Name one, to read it")
        if len(keys) < promised:
            yield self._gap(
                first,
                f"the catalogue promised {promised:,} records but gave {len(keys):,} distinct ones:"
                " it may have changed meanwhile, or limit how far it pages",
            )

    def _entry(self, first: Reply, page: Reply, entry: Json, member: str, items: bool) -> Found:
        base, name = self._client.address(first.request.url).rstrip("/"), _quoted(entry["id"])
        if member == "collections":
            if is_stac_collection(entry):
                yield from self._record(entry, f"{base}/{name}")
            # An API may offer map features and coverages beside its records.
            if items and (is_stac_collection(entry) or _holds_records(entry)):
                yield from self._items_of(Reply(Request(f"{base}/{name}"), entry), page)
            return
        collection = _quoted(stac_collection_of(entry))
        if base.endswith(f"/{collection}/items" if collection else "/items"):
            yield from self._record(entry, f"{base}/{name}")
        elif base.endswith("/search") and collection:
            root = base.removesuffix("/search")
            yield from self._record(entry, f"{root}/collections/{collection}/items/{name}")
        else:
            yield from self._record(entry, f"{base}#{collection}/{name}")

    def _items_of(self, collection: Reply, page: Reply) -> Found:
        self._found_collection = True
        try:
            links = collection.links("items")
            # Both standards fix this path, so a collection in a list need not link to it.
            url = page.follow(links[0]).url if links else f"{collection.request.url}/items"
            yield from self._listing(self._first_page(Request(url)), "features")
        except ItemError as error:
            yield self._gap(collection, error)

    def _record(self, values: Json, uri: str) -> Iterator[ApiRecord]:
        scope, name = stac_collection_of(values), str(values.get("id"))
        said = [values.get(member) for member in _SAID]
        content = hash(json.dumps(said, sort_keys=True))
        if self._contents_by_id.setdefault((scope, name), content) != content:
            if "/items/" not in uri or uri.endswith("json"):
                # Nothing makes the ids in a static catalogue unique.
                top = self._client.address(self._client.url).rpartition("/")[0]
                scope = uri.removeprefix(f"{top}/")
            elif not scope:
                scope = uri.rpartition("/items/")[0].rpartition("/")[2]
        if (scope, name) not in self.seen:
            self.seen[scope, name] = uri
            yield ApiRecord(uri, scope, name, encoded(values))

    def _gap(self, reply: Reply, reason: object) -> Incomplete:
        return Incomplete("", f"{self._client.address(reply.request.url)}: {reason}")


def encoded(values: Json) -> bytes:
    return json.dumps(values, sort_keys=True).encode()


def _quoted(name: object) -> str:
    return quote(str(name), safe=":", errors="surrogatepass")


def _holds_records(collection: Json) -> bool:
    kind = collection.get("itemType") or ("record" if collection.get("type") == "Catalog" else "")
    return str(kind).lower() in ("record", "catalog")


def _is_refusal(error: HttpError) -> bool:
    return error.response is not None and error.response.status in (400, 405, 413, 422, 501)


def _matched(page: Json) -> int:
    context = page.get("context")
    count = page.get("numberMatched", context.get("matched") if isinstance(context, dict) else 0)
    return int(str(count)) if str(count).isdecimal() else 0


def _body(query: dict[str, str]) -> Json:
    """A STAC search's parameters, as its POST takes them."""
    body: Json = {key: value for key, value in query.items() if key != "f"}
    body |= {key: query[key].split(",") for key in _LISTS_IN_A_BODY if key in query}
    try:
        body |= {"bbox": list(map(float, body["bbox"]))} if "bbox" in body else {}
        return body | ({"limit": int(body["limit"])} if "limit" in body else {})
    except ValueError:
        raise ItemError("its bbox must be numbers, with commas between them") from None
