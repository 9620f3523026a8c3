import pytest

from esx.cluster import modern_date_format, modern_mappings

OLD = {
    "_default_": {"_all": {"enabled": False}, "properties": {"tag": {"type": "long"}}},
    "doc": {
        "_source": {"excludes": ["raw"], "compress": True},
        "dynamic_templates": [{"t": {"match": "s_*", "mapping": {"type": "string"}}}],
        "properties": {
            "body": {"type": "string", "store": "yes", "boost": 2.0, "include_in_all": False},
            "tag": {"type": "string", "index": "not_analyzed", "index_name": "label"},
            "code": {"type": "string", "analyzer": "not_analyzed"},
            "raw": {"type": "string", "index": "no"},
            "boost": {"type": "long", "index": "not_analyzed"},
            "day": {"type": "date", "format": "dateOptionalTime||YYYY-MM-dd'Y'HH:mmZZ"},
            "file": {
                "properties": {"name": {"type": "string", "fields": {"n": {"type": "string"}}}}
            },
        },
    },
    "folder": {"properties": {"file": {"properties": {"depth": {"type": "integer"}}}}},
}
KEYWORD = {"type": "keyword", "ignore_above": 8191}
MODERN = {
    "_source": {"excludes": ["raw"]},
    "dynamic_templates": [{"t": {"match": "s_*", "mapping": {"type": "text"}}}],
    "properties": {
        "body": {"type": "text", "store": True},
        "tag": KEYWORD,
        "code": KEYWORD,
        "raw": {"type": "text", "index": False},
        "boost": {"type": "long"},
        "day": {"type": "date", "format": "date_optional_time||yyyy-MM-dd'Y'HH:mmXXX"},
        "file": {
            "properties": {
                "name": {"type": "text", "fields": {"n": {"type": "text"}}},
                "depth": {"type": "integer"},
            }
        },
    },
}


def test_old_mappings_become_modern_and_modern_ones_stay():
    assert modern_mappings(OLD) == MODERN
    assert modern_mappings(MODERN) == MODERN
    shape = {"properties": {"at": {"type": "geo_shape", "tree": "quadtree", "precision": "1m"}}}
    assert modern_mappings({"_doc": shape}) == {"properties": {"at": {"type": "geo_shape"}}}


def test_every_server_accepts_the_translation(cluster):
    name = cluster.new_name()
    cluster.request("PUT", f"/{name}", {"mappings": modern_mappings(OLD)})
    cluster.request("PUT", f"/{name}/_doc/1?refresh=true", {"day": "2020-12-31Y23:00+01:00"})
    query = {"range": {"day": {"gte": "2020-12-31T22:00:00Z", "lte": "2020-12-31T22:00:00Z"}}}
    assert cluster.request("POST", f"/{name}/_count", {"query": query})["count"] == 1


@pytest.mark.parametrize(
    ("old", "modern"),
    [
        ("basicTTimeNoMillis", "basic_t_time_no_millis"),
        ("strict_date_time||epoch_millis", "strict_date_time||epoch_millis"),
        ("xxxx-'W'ww", "YYYY-'W'ww"),
        ("YYYY-'W'ww", "YYYY-'W'ww"),
        ("dd/MM/YYYY", "dd/MM/yyyy"),
    ],
)
def test_date_formats(old, modern):
    assert modern_date_format(old) == modern
