"""Read vectors with their documents. Newer servers leave them out of `_source` unless asked."""

from collections.abc import Iterator

from esx.cluster import Cluster, Index, Json, Refusal, mapped_fields, search_index

VECTOR_TYPES = ("dense_vector", "sparse_vector", "rank_vectors", "knn_vector")
_WITH_VECTORS = {"exclude_vectors": False}


def vector_fields(index: Index) -> list[str]:
    return [
        name for name, field in mapped_fields(index.mappings) if field.get("type") in VECTOR_TYPES
    ]


def source_option(cluster: Cluster, index: Index, name: str, wanted: object = True) -> object:
    """The `_source` of a search through `name` that gives what is `wanted`, vectors included."""
    if wanted is False or not index.mappings.get("_source", {}).get("enabled", True):
        return False
    server = cluster.info()
    # A user may not be allowed to ask for the version, and a mapping may gain a vector later.
    may_hide = not server.opensearch and not () < server.version < (9, 2)
    if not (may_hide or vector_fields(index) or index.has("mapping.exclude_source_vectors")):
        return wanted
    try:
        search_index(cluster, name, {"size": 0, "_source": _WITH_VECTORS})
    except Refusal as refusal:
        if refusal.status != 400:
            raise
        return wanted
    if isinstance(wanted, dict):
        return _WITH_VECTORS | wanted
    return _WITH_VECTORS | ({} if wanted is True else {"includes": wanted})


def queries_for_vectors(index: Index) -> Iterator[tuple[str, Json]]:
    """Each vector field, and a query for the documents that have a value in it."""
    fields = mapped_fields(index.mappings)
    nested = [name for name, field in fields if field.get("type") == "nested"]
    for name in vector_fields(index):
        query: Json = {"exists": {"field": name}}
        if parents := [parent for parent in nested if name.startswith(f"{parent}.")]:
            query = {"nested": {"path": parents[-1], "query": query}}
        yield name, query
