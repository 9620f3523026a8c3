"""The query for one job's documents in a cluster.

A cluster may forbid what it calls expensive queries, which include `prefix` and `range` on a
keyword. So the owners that begin with a prefix are first listed, and then asked for by name.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from esx.chunking import chunks
from esx.cluster import Json, Refusal

#: Dynamic mapping, as after a copy into a bare index, makes text with a keyword sub-field.
OWNER_FIELDS = ("esx.owner", "esx.owner.keyword")
_PAGE = 1000
# The server's default for index.max_terms_count.
MOST_TERMS = 65_536


def owner_field(mappings: Json) -> str:
    """The field under which an index with this mapping holds each owner whole."""
    owner = mappings.get("properties", {}).get("esx", {}).get("properties", {}).get("owner", {})
    return OWNER_FIELDS[owner.get("type", "keyword") != "keyword"]


def list_owners(search: Callable[[Json], Json], field: str, prefixes: Iterable[str]) -> list[str]:
    """The owners that the prefixes stand for. One that does not end in ":" is a whole owner."""
    return [
        owner
        for prefix in prefixes
        for owner in (
            values_starting_with(search, field, prefix) if prefix.endswith(":") else [prefix]
        )
    ]


def owned_by(owners: Iterable[str]) -> Json:
    names = sorted(set(owners))
    clauses = [
        {"terms": {field: some}} for some in chunks(names, MOST_TERMS) for field in OWNER_FIELDS
    ]
    return {"bool": {"should": clauses, "minimum_should_match": 1}} if names else {"match_none": {}}


def without_prefix_queries(query: Any, search: Callable[[Json], Json]) -> Any:
    """The query, with each `prefix` replaced by the first thousand values that it matches."""
    if isinstance(query, list):
        return [without_prefix_queries(clause, search) for clause in query]
    if not isinstance(query, dict):
        return query
    if "prefix" not in query:
        return {key: without_prefix_queries(value, search) for key, value in query.items()}
    [(field, prefix)] = query["prefix"].items()
    return {"terms": {field: list(islice(values_starting_with(search, field, prefix), _PAGE))}}


def tolerating_text(search: Callable[[Json], Json]) -> Callable[[Json], Json]:
    """A search that finds no values in a text field, where the server would refuse to list them."""

    def tolerant(body: Json) -> Json:
        try:
            return search(body)
        except Refusal as refusal:
            if "fielddata" not in str(refusal).lower():
                raise
            return {}

    return tolerant


def values_starting_with(search: Callable[[Json], Json], field: str, prefix: str) -> Iterator[str]:
    sources = [{"owner": {"terms": {"field": field}}}]
    last = prefix
    while True:
        page = {"composite": {"sources": sources, "size": _PAGE, "after": {"owner": last}}}
        reply = search({"size": 0, "track_total_hits": False, "aggs": {"owners": page}})
        buckets = reply.get("aggregations", {}).get("owners", {}).get("buckets", ())
        owners = [name for each in buckets if (name := each["key"]["owner"]).startswith(prefix)]
        yield from owners
        if len(owners) < _PAGE:
            return
        last = owners[-1]
