"""What a migration's body, or a target's template, does to the mapping and settings."""

import re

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


def count(cluster, name, query):
    return cluster.request("POST", f"/{name}/_count", {"query": query})["count"]


def test_a_new_analyzer_also_reads_the_queries(run, write, one_cluster, aliased):
    field = {"type": "text", "analyzer": "whitespace", "search_analyzer": "keyword"}
    mappings = {"properties": {"a": field, "b": field}}
    alias, _ = aliased(one_cluster, {"1": {"a": "Blue", "b": "Blue"}}, mappings=mappings)
    given = {"a": {"analyzer": "simple"}, "b": {"analyzer": "simple", "search_analyzer": "stop"}}
    body = write({"mappings": {"properties": given}})
    result = run("migrate", f"{one_cluster.url}/{alias}", "--body", body)
    assert result.returncode == 0 and "search_analyzer keyword" in result.stderr, result
    assert count(one_cluster, alias, {"match": {"a": "Blue"}}) == 1
    assert about(one_cluster, alias)["mappings"]["properties"]["b"]["search_analyzer"] == "stop"


def test_a_kindred_type_reads_values_as_before(run, write, one_cluster, aliased):
    old = {
        "at": {"type": "date", "format": "epoch_second"},
        "n": {"type": "short", "null_value": 0},
    }
    documents = {"1": {"at": 1_700_000_000, "n": None}}
    alias, _ = aliased(one_cluster, documents, mappings={"properties": old})
    body = write(
        {"mappings": {"properties": {"at": {"type": "date_nanos"}, "n": {"type": "long"}}}}
    )
    assert run("migrate", f"{one_cluster.url}/{alias}", "--body", body).returncode == 0
    assert count(one_cluster, alias, {"range": {"at": {"gte": "2023", "format": "yyyy"}}}) == 1
    assert count(one_cluster, alias, {"term": {"n": 0}}) == 1


def test_a_field_outside_properties_is_refused(migrate):
    result = migrate({"mappings": {"name": {"analyzer": "simple"}}})
    assert result.returncode == 2 and 'name inside "properties"' in result.stderr


def test_an_alias_still_rolls_over_after_migrations(run, write, one_cluster, fill):
    alias = one_cluster.new_name()
    fill(one_cluster, 2, f"{alias}-000001", aliases={alias: {"is_write_index": True}})
    for kind in ("integer", "short"):
        body = write({"mappings": {"properties": {"n": {"type": kind}}}})
        assert run("migrate", f"{one_cluster.url}/{alias}", "--body", body).returncode == 0
    rolled = one_cluster.request("POST", f"/{alias}/_rollover")["new_index"]
    assert re.fullmatch(rf"{alias}-\d{{13}}-000002", rolled) and one_cluster.count(alias) == 2


def test_a_template_adds_its_rules_to_those_of_the_source(run, one_cluster, fill):
    source = fill(one_cluster, 1, mappings={"dynamic_templates": OLD["dynamic_templates"]})
    target, url = one_cluster.new_name(), one_cluster.url
    dates = {"dates": {"match": "*_at", "mapping": {"type": "date"}}}
    template = {
        "index_patterns": [target],
        "template": {"mappings": {"dynamic_templates": [dates]}},
    }
    one_cluster.request("PUT", f"/_index_template/{target}", template)
    assert run("reindex", "-f", f"{url}/{source}", "-t", f"{url}/{target}").returncode == 0
    rules = about(one_cluster, target)["mappings"]["dynamic_templates"]
    assert rules == [dates, *OLD["dynamic_templates"]]


@pytest.fixture
def merge(run, one_cluster, fill):
    """Copy two indices, each given as its documents and the mapping of `v`, into one."""

    def merge(*sources, target=None):
        names = [fill(one_cluster, d, mappings={"properties": {"v": v}}) for d, v in sources]
        target, url = target or one_cluster.new_name(), one_cluster.url
        return run("reindex", "-f", f"{url}/{','.join(names)}", "-t", f"{url}/{target}"), target

    return merge


def test_sources_that_read_a_date_differently_are_refused(merge):
    formats = {"1": "dd/MM/yyyy", "2": "MM/dd/yyyy"}
    result, _ = merge(
        *(({id: {"v": "01/02/2020"}}, {"type": "date", "format": f}) for id, f in formats.items())
    )
    assert result.returncode == 2 and "v another format" in result.stderr


def test_the_sub_fields_of_every_source_arrive(merge, one_cluster):
    _, target = merge(*(({id: {"v": "x"}}, TEXT | {"fields": {id: KEYWORD}}) for id in "ab"))
    assert set(about(one_cluster, target)["mappings"]["properties"]["v"]["fields"]) == {"a", "b"}


@pytest.mark.parametrize(("second", "code"), [("a", 1), ("b", 0)])
def test_shared_ids_are_noticed_in_a_target_that_has_others(merge, one_cluster, fill, second, code):
    sources = (({id: {"v": "x"}}, KEYWORD) for id in ("a", second))
    result, _ = merge(*sources, target=fill(one_cluster, 5))
    assert (result.returncode, "share an id" in result.stderr) == (code, bool(code)), result


def test_a_crawls_analyzers_are_left_out_where_they_cannot_be_built(run, one_cluster, fill, proxy):
    analysis = {"analyzer": {name: {"tokenizer": "standard"} for name in ("esx_words", "mine")}}
    own = {"type": "text", "analyzer": "esx_words"}
    fields = {
        "a": own | {"fields": {"words": own, "raw": KEYWORD}},
        "b": TEXT | {"analyzer": "mine"},
    }
    source = fill(one_cluster, 1, mappings={"properties": fields}, settings={"analysis": analysis})
    target, front = one_cluster.new_name(), proxy(one_cluster.url)
    reason = "Unknown tokenizer type [pattern] for [esx_words]"
    refuse = status(400, "illegal_argument_exception", reason)
    front.inject(refuse, method="PUT", when=lambda request: b"esx_words" in request.body)
    result = run("reindex", "-f", f"{one_cluster.url}/{source}", "-t", f"{front.url}/{target}")
    assert result.returncode == 0, result
    new = about(one_cluster, target)["mappings"]["properties"]
    assert (new["a"], new["b"]) == (TEXT | {"fields": {"raw": KEYWORD}}, fields["b"])


def test_a_crawled_index_is_copied_to_any_build(esx, run, one_cluster, cluster, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "a.txt").write_text("Tide tables")
    source, target = f"{one_cluster.url}/{one_cluster.new_name()}", cluster.new_name()
    assert esx("crawl", notes, "--to", source).returncode == 0
    result = run("reindex", "-f", source, "-t", f"{cluster.url}/{target}")
    assert result.returncode == 0, result
    assert cluster.count(target) == 1
