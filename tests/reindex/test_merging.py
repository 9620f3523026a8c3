"""What a migration's body, or a target's template, does to the mapping and settings."""

import pytest

from support.proxy import status

TEXT, KEYWORD = {"type": "text"}, {"type": "keyword"}
OLD = {
    "dynamic": "strict",
    "dynamic_templates": [{"ids": {"match": "*_id", "mapping": KEYWORD}}],
    "properties": {
        "name": {"type": "text", "analyzer": "own", "fields": {"raw": KEYWORD}},
        "code": {"type": "text", "analyzer": "own", "fields": {"words": TEXT}},
        "tag": KEYWORD,
        "spare": KEYWORD,
        "place": {"type": "geo_point"},
        "parts": {"type": "nested", "properties": {"size": {"type": "long"}, "kind": KEYWORD}},
    },
}
ANALYSIS = {
    "analyzer": {"own": {"tokenizer": "whitespace", "filter": ["short"]}},
    "filter": {"short": {"type": "length", "max": 9}},
}


def about(cluster, name):
    [found] = cluster.request("GET", f"/{name}").values()
    return found


@pytest.fixture
def shop(one_cluster, aliased):
    documents = {str(n): {"tag": "Blue Sky", "parts": [{"size": n}]} for n in range(5)}
    return aliased(one_cluster, documents, mappings=OLD, settings={"analysis": ANALYSIS})[0]


@pytest.fixture
def migrate(run, write, one_cluster, shop):
    return lambda body, *more: run(
        "migrate", f"{one_cluster.url}/{shop}", "--body", write(body), *more
    )


def test_a_body_changes_only_what_it_names(migrate, one_cluster, shop):
    fields = {
        "name": {"fields": {"exact": KEYWORD}},
        "code": KEYWORD,
        "spare": None,
        "parts.size": {"type": "double"},
        "parts": {"properties": {"note": TEXT}},
    }
    dates = {"dates": {"match": "*_at", "mapping": {"type": "date"}}}
    analysis = {
        "analyzer": {"own": {"filter": ["lowercase", "short"]}},
        "filter": {"short": {"type": "truncate", "length": 4}},
    }
    mappings = {"properties": fields, "dynamic_templates": [dates]}
    result = migrate({"mappings": mappings, "settings": {"analysis": analysis}})
    assert result.returncode == 0, result
    new = about(one_cluster, shop)
    parts = {"size": {"type": "double"}, "kind": KEYWORD, "note": TEXT}
    assert new["mappings"]["properties"] == {
        "name": {"type": "text", "analyzer": "own", "fields": {"raw": KEYWORD, "exact": KEYWORD}},
        "code": {"type": "keyword", "fields": {"words": TEXT}},
        "tag": KEYWORD,
        "place": {"type": "geo_point"},
        "parts": {"type": "nested", "properties": parts},
    }
    assert new["mappings"]["dynamic"] == "strict"
    assert new["mappings"]["dynamic_templates"] == [dates, *OLD["dynamic_templates"]]
    assert new["settings"]["index"]["analysis"] == {
        "analyzer": {"own": {"tokenizer": "whitespace", "filter": ["lowercase", "short"]}},
        "filter": {"short": {"type": "truncate", "length": "4"}},
    }
    by_tag = {"query": {"term": {"tag": "Blue Sky"}}}
    assert one_cluster.request("POST", f"/{shop}/_count", by_tag)["count"] == 5


def test_a_dry_run_shows_the_differences(migrate, one_cluster, shop):
    before = about(one_cluster, shop)
    fields = {"tag": TEXT, "spare": None, "price": {"type": "double"}}
    result = migrate(
        {"mappings": {"properties": fields}, "settings": {"number_of_shards": 2}}, "--dry-run"
    )
    assert [line for line in result.stderr.splitlines() if line[:2] in ("+ ", "- ", "~ ")] == [
        '+ field price: {"type": "double"}',
        '- field spare: {"type": "keyword"}',
        '~ field tag: {"type": "keyword"} -> {"type": "text"}',
        '~ setting index.number_of_shards: "1" -> "2"',
    ]
    assert about(one_cluster, shop) == before


def test_the_mapping_is_replaced_on_request(migrate, one_cluster, shop):
    assert (
        migrate({"mappings": {"properties": {"tag": TEXT}}}, "--replace-mappings").returncode == 0
    )
    mappings = about(one_cluster, shop)["mappings"]
    assert set(mappings["properties"]) == {"tag", "parts"} and "dynamic" not in mappings


@pytest.mark.parametrize("hidden", [False, True])
def test_a_targets_template_outranks_the_source(run, cluster, fill, proxy, hidden):
    mappings = {"properties": {"name": TEXT, "place": {"type": "geo_point"}}}
    source = fill(cluster, {"1": {"name": "a", "guessed": "b"}}, mappings=mappings)
    target, front = cluster.new_name(), proxy(cluster.url)
    strings = {"strings": {"match_mapping_type": "string", "mapping": KEYWORD}}
    theirs = {"properties": {"name": KEYWORD}, "dynamic_templates": [strings]}
    template = {"settings": {"number_of_shards": 3}, "mappings": theirs}
    cluster.request(
        "PUT", f"/_index_template/{target}", {"index_patterns": [target], "template": template}
    )
    if hidden:
        front.inject(status(403, "security_exception"), path="_template")
    result = run("reindex", "-f", f"{front.url}/{source}", "-t", f"{front.url}/{target}")
    assert result.returncode == 0, result
    new = about(cluster, target)
    assert new["mappings"]["properties"] == mappings["properties"] | {
        "name": KEYWORD,
        "guessed": KEYWORD,
    }
    settings = new["settings"]["index"]
    assert (settings["number_of_shards"], settings["number_of_replicas"]) == ("3", "0")


def test_a_data_stream_is_created_where_a_template_calls_for_one(run, one_cluster, fill):
    source, target = fill(one_cluster, {"1": {"@timestamp": "2026-01-01"}}), one_cluster.new_name()
    template = {"index_patterns": [target], "data_stream": {}}
    one_cluster.request("PUT", f"/_index_template/{target}", template)
    url = one_cluster.url
    result = run("reindex", "-f", f"{url}/{source}", "-t", f"{url}/{target}")
    assert result.returncode == 0, result
    assert about(one_cluster, target)["data_stream"] == target and one_cluster.count(target) == 1


def test_a_serverless_target_is_created_without_what_it_refuses(run, one_cluster, fill, proxy):
    source, target, front = fill(one_cluster, 2), one_cluster.new_name(), proxy(one_cluster.url)
    reason = (
        "Settings [index.number_of_replicas,index.number_of_shards] are not available when running"
        " in serverless mode"
    )
    refuse = status(400, "illegal_argument_exception", reason)
    fault = front.inject(refuse, method="PUT", when=lambda request: b"number_of" in request.body)
    result = run("reindex", "-f", f"{one_cluster.url}/{source}", "-t", f"{front.url}/{target}")
    assert result.returncode == 0 and fault.fired and one_cluster.count(target) == 2, result
