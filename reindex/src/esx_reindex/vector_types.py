"""Elasticsearch and OpenSearch each have a type of their own for vectors."""

import logging

from esx.cluster import Json, Refusal
from esx_reindex.vectors import VECTOR_TYPES

_SPACES = {
    "l2_norm": "l2",
    "cosine": "cosinesimil",
    "dot_product": "innerproduct",
    "max_inner_product": "innerproduct",
}
_SIMILARITIES = {space: similarity for similarity, space in _SPACES.items()}
# Takes any value, and keeps it in `_source`.
_UNINDEXED = {"type": "object", "enabled": False}


def refused_type(refusal: Refusal) -> str | None:
    """The type of vector that a server says it does not have."""
    return next((kind for kind in VECTOR_TYPES if f"type [{kind}]" in refusal.reason), None)


def without_types(definition: Json, lacking: set[str], name: str) -> Json:
    """Give each field of these types the other server's type, or failing that no index at all."""
    settings = dict(definition["settings"])

    def converted(mapping: Json, prefix: str) -> Json:
        if mapping.get("type") in lacking:
            mapping = _counterpart(mapping, settings) or _UNINDEXED
            if mapping is _UNINDEXED or mapping["type"] in lacking:
                unsearchable.append(prefix[:-1])
                return _UNINDEXED
            if mapping["type"] == "knn_vector":
                settings["index.knn"] = True
        if fields := mapping.get("properties"):
            inner = {key: converted(field, f"{prefix}{key}.") for key, field in fields.items()}
            return mapping | {"properties": inner}
        return mapping

    unsearchable: list[str] = []
    mappings = converted(definition["mappings"], "")
    if unsearchable:
        logging.getLogger("esx").warning(
            "This server has no type for the vectors %s. In %s they are kept, but not searchable.",
            ", ".join(unsearchable),
            name,
        )
    return {"settings": settings, "mappings": mappings}


def _counterpart(field: Json, settings: Json) -> Json | None:
    element = field.get("element_type", field.get("data_type", "float"))
    if element not in ("float", "byte"):
        return None
    if field["type"] == "dense_vector" and "dims" in field:
        space = _SPACES.get(field.get("similarity", ""), "l2")
        method = {"name": "hnsw", "engine": "lucene", "space_type": space}
        other = {"type": "knn_vector", "dimension": field["dims"], "method": method}
        return other | ({"data_type": element} if element == "byte" else {})
    if field["type"] == "knn_vector" and "dimension" in field:
        space = field.get("space_type") or field.get("method", {}).get("space_type")
        space = space or settings.get("index.knn.space_type", "l2")
        if space not in _SIMILARITIES:
            return None  # Another measure would find other neighbours.
        other = {"type": "dense_vector", "dims": field["dimension"], "index": True}
        other["similarity"] = _SIMILARITIES[space]
        return other | ({"element_type": element} if element == "byte" else {})
    return None
