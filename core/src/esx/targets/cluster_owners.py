"""The query for one job's documents in a cluster.

A cluster may forbid what it calls expensive queries, which include `prefix` and `range` on a
keyword. So the owners that begin with a prefix are first listed, and then asked for by name.
"""

from collections.abc import Callable, Iterable, Iterator

from esx.cluster import Json

#: Dynamic mapping, as after a copy into a bare index, makes text with a keyword sub-field.
OWNER_FIELDS = ("esx.owner", "esx.owner.keyword")
_PAGE = 1000
# The server's default for index.max_terms_count.
_MOST_TERMS = 65_536


def owner_field(mappings: Json) -> str:
    """The field under which an index with this mapping holds each owner whole."""
    owner = mappings.get("properties", {}).get("esx", {}).get("properties", {}).get("owner", {})
    return OWNER_FIELDS[owner.get("type", "keyword") != "keyword"]


def list_owners(search: Callable[[Json], Json], field: str, prefixes: Iterable[str]) -> list[str]:
    """The owners that the prefixes stand for. One that does not end in ":" is a whole owner."""
    return [
        owner
        for prefix in prefixes
        for owner in (_starting_with(search, field, prefix) if prefix.endswith(":") else [prefix])
    ]


def owned_by(owners: Iterable[str]) -> Json:
    names = sorted(set(owners))
    clauses = [
        {"terms": {field: names[start : start + _MOST_TERMS]}}
        for start in range(0, len(names), _MOST_TERMS)
        for field in OWNER_FIELDS
    ]
    return {"bool": {"should": clauses, "minimum_should_match": 1}} if names else {"match_none": {}}


def _starting_with(search: Callable[[Json], Json], field: str, prefix: str) -> Iterator[str]:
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
