"""Count a cluster's matching documents by type, folder and year."""

from collections import Counter

from esx.cluster import Json
from esx.paths import folder_of
from esx.retrieval.cluster_fields import ClusterFields
from esx.retrieval.cluster_query import partitions
from esx.retrieval.view import FACET_SIZE
from esx.targets.fields import first_text


def facet_aggregations(fields: ClusterFields, most_folders: int) -> Json:
    counters: list[tuple[str, Json, Json]] = [
        ("type", own, {"terms": {"field": field, "size": 500}})
        for field, own in partitions(fields.types)
    ]
    years = {"calendar_interval": "year", "format": "yyyy", "min_doc_count": 1}
    counters += [
        ("year", own, {"date_histogram": {"field": field, **years}})
        for field, own in partitions(fields.dates)
    ]
    # A folder is stored as it lies in its source. One of its documents tells where that is.
    sample = {"sample": {"top_hits": {"size": 1, "_source": _links(fields)}}}
    sources = {"terms": {"field": fields.owner or "_index", "missing": "", "size": FACET_SIZE}}
    for field, own in partitions(fields.folders):
        folders = {"terms": {"field": field, "size": most_folders, "shard_size": 1000}}
        inner = {"sources": sources | {"aggs": sample}}
        counters.append(("folder", own, folders | {"aggs": inner}))
    return {
        f"{name} {number}": {"filter": own, "aggs": {"values": counter}}
        for number, (name, own, counter) in enumerate(counters)
    }


def read_facets(fields: ClusterFields, aggregations: Json) -> dict[str, Counter[str]]:
    facets: dict[str, Counter[str]] = {name: Counter() for name in ("type", "folder", "year")}
    for label, counted in aggregations.items():
        name = label.split()[0]
        if name != "folder":
            facets[name].update(bucket_counts(counted["values"]))
            continue
        for folder in counted["values"]["buckets"]:
            for source in folder["sources"]["buckets"]:
                sample = source["sample"]["hits"]["hits"][0].get("_source", {})
                if location := first_text(sample, *_links(fields)):
                    facets[name][folder_of(location)] += source["doc_count"]
    return facets


def bucket_counts(counted: Json) -> dict[str, int]:
    rows = counted.get("buckets", ())
    return {str(row.get("key_as_string", row["key"])): row["doc_count"] for row in rows}


def _links(fields: ClusterFields) -> list[str]:
    return [*(layout.link for layout in fields.layouts), "esx.resource"]
