"""The mapping of passages on a cluster, where each server has its own type for vectors."""

from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec

from esx.cluster import Cluster, Index, Json, Refusal, mapped_fields, path
from esx.embedding.model import Model
from esx.errors import UsageError
from esx.plan import Plan

PASSAGES = "esx.passages"
# By default a document may have 10,000, and the longest text that a reader gives has more.
_NESTED_LIMIT = "index.mapping.nested_objects.limit", 1_000_000
_NUMBER = {"type": "integer", "index": False}


class VectorField(NamedTuple):
    """How a field is searched, and whether the score then comes from a distance or a cosine."""

    search: Literal["elasticsearch", "opensearch", "script"]
    by_distance: bool

    @classmethod
    def of(cls, mappings: Json, model: Model) -> "VectorField | None":
        """A copy onto the other kind of server may have changed the field."""
        field = _mapped(mappings, model.field)
        if _size(field) != model.dimensions:
            return None
        if field["type"] == "dense_vector":
            return cls("elasticsearch", field.get("similarity") == "l2_norm")
        if "method" in field:
            return cls("opensearch", field["method"].get("space_type", "l2") == "l2")
        return cls("script", True)


def check_server(cluster: Cluster) -> None:
    """A user may not be allowed to ask these things. Then the mapping is what gets refused."""
    server, address = cluster.info(), cluster.connection.address
    if not server.opensearch and () < server.version < (8, 11):
        version = ".".join(map(str, server.version))
        raise UsageError(
            f"{address} cannot hold vectors: that needs Elasticsearch 8.11, not {version}."
        )
    if server.opensearch and not server.serverless:
        with suppress(Refusal):
            params = {"filter_path": "nodes.*.name,nodes.*.plugins.name"}
            reply = cluster.request("GET", "/_nodes/plugins", params=params)
            if reply.get("nodes") and "opensearch-knn" not in str(reply):
                raise UsageError(f"{address} cannot hold vectors: it lacks the k-NN plugin.")


def plan_for_vectors(cluster: Cluster, plan: Plan) -> Plan:
    """OpenSearch builds its graph of vectors only in an index that was created for one."""
    if not cluster.info().opensearch:
        return plan
    index = msgspec.structs.replace(plan.index, settings={"index.knn": True} | plan.index.settings)
    return msgspec.structs.replace(plan, index=index)


def with_free_field(model: Model, index: Index) -> Model:
    """A field keeps its size for good, so a model of another size gets a field beside it."""
    usual = _mapped(index.mappings, "vector")
    fits = not usual or _size(usual) == model.dimensions
    return msgspec.structs.replace(model, field="vector" if fits else f"vector_{model.dimensions}")


def map_vectors(cluster: Cluster, index: Index, model: Model) -> None:
    """Add the field if it is lacking, and record the model."""
    change: Json = {}
    if not (present := _mapped(index.mappings, model.field)):
        fields = {"start": _NUMBER, "end": _NUMBER, model.field: _field(cluster, index, model)}
        passages = {"type": "nested", "dynamic": False, "properties": fields}
        stamp = {"model": {"type": "keyword"}, "passage_count": _NUMBER, "passages": passages}
        change["properties"] = {"esx": {"properties": stamp}}
    elif _size(present) != model.dimensions:
        raise UsageError(
            f"{index.name} cannot hold vectors of {model.dimensions} dimensions in"
            f" {PASSAGES}.{model.field}, which is mapped otherwise. Use another index."
        )
    if Model.in_meta(index.meta) != model:
        change["_meta"] = index.meta | model.as_meta()
    try:
        if change:
            cluster.request("PUT", path(index.name, "_mapping"), change)
    except Refusal as refusal:
        raise UsageError(f"{index.name} cannot hold these vectors: {refusal}") from None
    if _NESTED_LIMIT[0] not in index.settings:
        # Where it is refused, the passages of a very long text are merged to fit.
        with suppress(Refusal):
            cluster.request("PUT", path(index.name, "_settings"), dict([_NESTED_LIMIT]))


def source_with_vectors(cluster: Cluster) -> Json | bool:
    """From 9.2 on, Elasticsearch leaves vectors out of `_source` unless it is asked."""
    server = cluster.info()
    hides = not server.opensearch and (server.serverless or server.version >= (9, 2))
    return {"exclude_vectors": False} if hides else True


def _mapped(mappings: Json, name: str) -> Json:
    return dict(mapped_fields(mappings)).get(f"{PASSAGES}.{name}", {})


def _size(field: Json) -> int | None:
    return field.get("dims", field.get("dimension"))


def _field(cluster: Cluster, index: Index, model: Model) -> Json:
    if cluster.info().opensearch:
        method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
        field = {"type": "knn_vector", "dimension": model.dimensions}
        return field | ({"method": method} if index.has("knn") else {})
    # Left to itself, the server rounds each dimension to a byte or a bit, which blurs the scores.
    field = {"type": "dense_vector", "dims": model.dimensions, "similarity": "cosine"}
    return field | {"index": True, "index_options": {"type": "hnsw"}}
