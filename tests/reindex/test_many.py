"""Many indices at once, what comes with them, selecting, hosted ends, and calls from Python."""

import json

import pytest
from msgspec import Raw

from esx import UsageError
from esx.cluster import Cluster, Connection
from esx_reindex import migrate, reindex, templates
from esx_reindex.naming import TargetNames
from esx_reindex.selection import Fields
from support.proxy import status
from support.sigv4 import Gateway


def aliases_of(cluster, pattern):
    found = cluster.request("GET", f"/{pattern}/_alias")
    return {name: about["aliases"] for name, about in found.items()}


def test_a_pattern_is_copied_index_by_index(run, cluster, fill):
    stem = cluster.new_name()
    for name, kind in (("a", "long"), ("b", "keyword")):
        mappings = {"properties": {"n": {"type": kind}}}
        aliases = {f"{stem}-logs-all": {"is_write_index": name == "b"}}
        fill(cluster, 3, f"{stem}-logs-{name}", mappings=mappings, aliases=aliases)
    ends = "-f", f"{cluster.url}/{stem}-logs-*", "-t", f"{cluster.url}/{stem}-copy-*"
    assert run("reindex", *ends).returncode == 0
    assert cluster.count(f"{stem}-copy-a") == cluster.count(f"{stem}-copy-b") == 3
    mappings = cluster.request("GET", f"/{stem}-copy-*/_mapping").values()
    assert {m["mappings"]["properties"]["n"]["type"] for m in mappings} == {"long", "keyword"}
    assert not any(aliases_of(cluster, f"{stem}-copy-*").values())
    assert run("reindex", *ends, "--aliases").returncode == 0
    assert aliases_of(cluster, f"{stem}-copy-*") == {
        f"{stem}-copy-{name}": {f"{stem}-copy-all": {"is_write_index": name == "b"}}
        for name in "ab"
    }


def test_a_star_stands_for_what_the_source_matched():
    assert TargetNames("a-*-x-*,-a-old*", "b-*.*")("a-1-x-2") == "b-1.2"
    assert TargetNames("one,two", "old-*")("two") == "old-two"
    with pytest.raises(UsageError, match="as many"):
        TargetNames("a-*-*", "b-*")("a-1-2")
    with pytest.raises(UsageError, match="Both a-1 and b-1"):
        TargetNames("a-*,b-*", "c-*").check_distinct(["a-1", "b-1"])


def test_a_copy_never_joins_the_alias_of_its_original(one_cluster, aliased, tmp_path):
    alias, index = aliased(one_cluster, 3)
    url, file = one_cluster.url, tmp_path / "d.ndjson"
    report = reindex(f"{url}/{index}", f"{url}/{one_cluster.new_name()}", aliases=True)
    assert "twice" in report.problems[0]
    assert reindex(f"{url}/{alias}", file).ok
    assert migrate(f"{url}/{alias}").switched
    one_cluster.request("DELETE", f"/{index}")
    assert reindex(file, url).ok
    assert one_cluster.count(index) == one_cluster.count(alias) == 3


def add_templates(cluster, stem, pattern, **options):
    part = {"template": {"mappings": {"properties": {"n": {"type": "short"}}}}}
    cluster.request("PUT", f"/_component_template/{stem}", part)
    template = {"index_patterns": [pattern], "composed_of": [stem], **options}
    cluster.request("PUT", f"/_index_template/{stem}", template)


def remove_templates(cluster, stem):
    for kind in ("_index_template", "_component_template"):
        cluster.request("DELETE", f"/{kind}/{stem}")


def test_a_data_stream_stays_one(one_cluster, tmp_path):
    cluster, url, file = one_cluster, one_cluster.url, tmp_path / "d.ndjson"
    stem = cluster.new_name()
    add_templates(cluster, stem, f"{stem}-logs-*", data_stream={})
    for n in range(2):
        cluster.request("POST", f"/{stem}-logs-a/_doc", {"@timestamp": "2020-01-01", "n": n})
        cluster.request("POST", f"/{stem}-logs-a/_rollover")
    documents = cluster.documents(f"{stem}-logs-a")
    assert reindex(f"{url}/{stem}-logs-*", f"{url}/{stem}-copy-*").ok
    assert reindex(f"{url}/{stem}-logs-*", file, templates=True).ok
    cluster.request("DELETE", f"/_data_stream/{stem}-logs-a")
    remove_templates(cluster, stem)
    assert reindex(file, url, templates=True).ok
    assert cluster.request("GET", f"/_component_template/{stem}")
    for name in (f"{stem}-copy-a", f"{stem}-logs-a"):
        [backing] = cluster.request("GET", f"/{name}").values()
        assert backing["data_stream"] == name and cluster.documents(name) == documents
        assert backing["mappings"]["properties"]["n"] == {"type": "short"}


def test_templates_cross_to_another_server_on_request(two_clusters, fill):
    here, there = two_clusters
    stem = there.new_name()
    add_templates(here, stem, f"{stem}-*")
    try:
        fill(here, 2, f"{stem}-a")
        assert reindex(f"{here.url}/{stem}-*", there.url).targets == [f"{stem}-a"]
        assert "composed_of" not in str(
            there.request("GET", f"/_index_template/{stem}", check=False)
        )
        assert reindex(f"{here.url}/{stem}-*", there.url, templates=True).ok
    finally:
        here.request("DELETE", f"/{stem}-a")
        remove_templates(here, stem)
    later = there.request("GET", f"/{fill(there, 1, f'{stem}-b')}/_mapping")
    assert later[f"{stem}-b"]["mappings"]["properties"]["n"] == {"type": "short"}


@pytest.mark.parametrize("direction", [1, -1])
def test_a_stream_template_of_one_server_suits_the_other(two_clusters, direction):
    here, there = two_clusters[::direction]
    stem = there.new_name()
    add_templates(here, stem, f"{stem}-*", data_stream={})
    ends = [Cluster(Connection.from_settings(url=end.url)) for end in (here, there)]
    try:
        templates.add_templates(ends[1], templates.templates_for(ends[0], [f"{stem}-a"]))
    finally:
        remove_templates(here, stem)
    [copied] = there.request("GET", f"/_index_template/{stem}")["index_templates"]
    assert "data_stream" in copied["index_template"]


@pytest.mark.parametrize("query", ["n:>=3", '{"query": {"range": {"n": {"gte": 3}}}}', "@FILE"])
def test_a_query_and_fields_select_without_a_script(run, one_cluster, fill, write, query):
    source = fill(one_cluster, {str(n): {"n": n, "x": {"a": n, "b": 0}} for n in range(5)})
    query = query.replace("FILE", str(write({"range": {"n": {"gte": 3}}})))
    url, target = one_cluster.url, one_cluster.new_name()
    ends = "-f", f"{url}/{source}", "-t", f"{url}/{target}"
    assert run("reindex", *ends, "--query", query, "--fields", "x,-x.b").returncode == 0
    assert one_cluster.documents(target) == {"3": {"x": {"a": 3}}, "4": {"x": {"a": 4}}}


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ("n", '{"n":1.10}'),
        ("a.b", '{"a":[{"b":null}],"a.b":[]}'),
        ("*.c", '{"a":[{"c":2},{"c":3}]}'),
        ("-a", '{"n":1.10}'),
        ("a,-a.c,-a.b", '{"a":[{},{},4]}'),
        ("z", "{}"),
    ],
)
def test_fields_are_chosen_at_any_depth_and_keep_their_digits(fields, kept):
    source = Raw(b'{"n": 1.10, "a": [{"b": null, "c": 2}, {"c": 3}, 4], "a.b": []}')
    assert bytes(Fields.read(fields).of(source)).decode() == kept


def test_a_server_without_scroll_is_copied_and_dumped(cluster, fill, proxy, tmp_path):
    alias, target, front = cluster.new_name(), cluster.new_name(), proxy(cluster.url)
    fill(cluster, 30, shards=2, aliases={alias: {"filter": {"range": {"n": {"lt": 20}}}}})
    front.inject(status(404), path="scroll")
    assert reindex(f"{front.url}/{alias}", f"{front.url}/{target}", query_size=3).ok
    assert cluster.documents(target) == cluster.documents(alias)
    assert reindex(f"{front.url}/{alias}", tmp_path / "d.ndjson", query_size=3).read == 20


def test_each_end_has_its_own_signature_and_headers(run, one_cluster, fill, aws):
    source, alias = fill(one_cluster, 3), one_cluster.new_name()
    old = Gateway(one_cluster.url, "AKIDSECOND", "us-east-1")
    with old, Gateway(one_cluster.url) as new:
        signed = "--set", "elasticsearch.aws_region=eu-west-1"
        theirs = "aws_region=us-east-1", "aws_profile=second", "headers.X-Tenant=blue"
        for command in (
            ["create-index", "--url", new.url, "--index", f"{alias}_1"],
            ["add-to-alias", "--url", new.url, "--index", f"{alias}_1", "--alias", alias],
            ["reindex", "-f", f"{old.url}/{source}", "-t", f"{new.url}/{alias}"]
            + [f"--from-set=elasticsearch.{each}" for each in theirs],
            ["migrate", f"{new.url}/{alias}"],
        ):
            result = run(*command, *signed)
            assert result.returncode == 0, result
    assert one_cluster.count(alias) == 3 and not old.refused + new.refused
    assert {request.headers["X-Tenant"] for request in old.requests} == {"blue"}
    assert {request.headers["X-Tenant"] for request in new.requests} == {None}


def test_python_gives_settings_and_a_body_as_values(one_cluster, aliased, proxy):
    alias, old = aliased(one_cluster, 3)
    url = f"{proxy(one_cluster.url, api_key='a2V5').url}/{alias}"
    body = {"mappings": {"properties": {"n": {"type": "keyword"}}}}
    report = migrate(url, body=body, settings={"api_key": "a2V5"})
    assert report.ok and report.documents == 3
    assert '"keyword"' in json.dumps(one_cluster.request("GET", f"/{alias}/_mapping"))
    assert migrate(url, rollback=True, settings={"api_key": "a2V5"}).new_index == old
    with pytest.raises(UsageError, match="no effect"):
        migrate(url, settings={"pipeline": "p"})
    with pytest.raises(UsageError, match="above zero"):
        reindex(url, url, concurrency=0)
