"""Copies arrive whole on strict servers, or fail: vectors, replicas that lag, and the sample."""

from dataclasses import replace

import pytest

from support.proxy import status

VECTOR = {"type": "dense_vector", "dims": 2, "similarity": "l2_norm"}
MAPPINGS = {"properties": {"v": VECTOR, "parts": {"type": "nested", "properties": {"v": VECTOR}}}}
DOCUMENTS = {str(n): {"n": n, "v": [n, 0.5], "parts": [{"v": [0.25, n]}]} for n in range(5)}


def with_vectors(cluster, name):
    reply = cluster.request("POST", f"/{name}/_search", {"_source": {"exclude_vectors": False}})
    return {hit["_id"]: hit["_source"] for hit in reply["hits"]["hits"]}


def edited(old, new):
    return lambda request, forward: forward(replace(request, body=request.body.replace(old, new)))


@pytest.fixture
def elasticsearch(secured_cluster, proxy):
    """The server, and a proxy that logs in with the documented role."""
    server = secured_cluster("elasticsearch")
    front = proxy(server.as_user("crawler"), upstream_ca=server.ca_file)
    # A full Elasticsearch refuses this user; the tests' own handler for `/` checks no privilege.
    front.inject(status(403, "security_exception", "[cluster:monitor/main]"), path="^/$")
    return server, front


def test_vectors_arrive_for_a_user_who_may_not_ask_the_version(run, elasticsearch, aliased, write):
    server, front = elasticsearch
    alias, _ = aliased(server, DOCUMENTS, mappings=MAPPINGS)
    assert "v" not in server.documents(alias)["1"]
    for script in ([], [write("query = {'_source': {'excludes': ['other']}}")]):
        target = server.new_name()
        result = run(
            "reindex", "-f", f"{front.url}/{alias}", "-t", f"{front.url}/{target}", *script
        )
        assert result.returncode == 0 and with_vectors(server, target) == DOCUMENTS, result
    result = run("migrate", f"{front.url}/{alias}")
    assert result.returncode == 0 and with_vectors(server, alias) == DOCUMENTS, result
    assert run("migrate", f"{front.url}/{alias}", "--rollback").returncode == 0


def test_vectors_that_the_server_rounds_still_count_as_whole(run, elasticsearch, fill, write):
    server, front = elasticsearch
    fields = {"v": {"type": "dense_vector", "dims": 2}, "words": {"type": "sparse_vector"}}
    documents = {"1": {"n": 1.10, "v": [0.1, 0.7], "words": {"a": 0.123456}}, "2": {"v": None}}
    source, target = fill(server, documents, mappings={"properties": fields}), server.new_name()
    script = write("""
        def index(item, options):
            return [{"index": {"_id": item["_id"]}}, item["_source"] | {"v": [1 / 3, 1 / 7]}]
    """)
    result = run("reindex", "-f", f"{front.url}/{source}", "-t", f"{front.url}/{target}", script)
    assert result.returncode == 0, result
    copied = with_vectors(server, target)["1"]
    assert copied["v"] == pytest.approx([1 / 3, 1 / 7])
    assert copied["words"] == pytest.approx({"a": 0.123456}, rel=0.01)


def test_a_source_that_withholds_its_vectors_is_refused(run, elasticsearch, aliased):
    server, front = elasticsearch
    (alias, old), target = aliased(server, DOCUMENTS, mappings=MAPPINGS), server.new_name()
    front.inject(edited(b'{"exclude_vectors":false}', b"true"), path="_search")
    copy = "reindex", "-f", f"{front.url}/{alias}", "-t", f"{front.url}/{target}"
    for result in (run(*copy), run("migrate", f"{front.url}/{alias}")):
        assert result.returncode == 2 and "without the vectors v" in result.stderr, result
    assert list(server.request("GET", f"/{alias}*")) == [old] and not server.exists(target)
    assert run(*copy, "--accept-loss").returncode == 0


def test_a_reader_can_copy_out(run, secured_cluster, one_cluster, fill, monkeypatch):
    server, target = secured_cluster("elasticsearch"), one_cluster.new_name()
    monkeypatch.setenv("ESX_FROM_CA_CERT", server.ca_file)
    source = f"{server.as_user('reader')}/{fill(server, 5)}"
    result = run("reindex", "-f", source, "-t", f"{one_cluster.url}/{target}")
    assert result.returncode == 0 and one_cluster.count(target) == 5, result


def test_a_document_that_arrives_changed_fails_the_copy_and_prevents_the_switch(
    run, one_cluster, aliased, proxy
):
    alias, old = aliased(one_cluster, {str(n): {"a": {"b": "kept"}, "n": n} for n in range(30)})
    front = proxy(one_cluster.url)
    front.inject(edited(b'"kept"', b"null"), path="_bulk")
    copy = "reindex", "-f", f"{front.url}/{alias}", "-t", f"{front.url}/{one_cluster.new_name()}"
    for result in (run(*copy), run("migrate", f"{front.url}/{alias}")):
        assert result.returncode == 1 and "field a.b of the document" in result.stderr, result
    assert list(one_cluster.request("GET", f"/{alias}*")) == [old]


def test_a_script_may_write_one_id_many_times(run, one_cluster, fill, write):
    source, target, url = fill(one_cluster, 200), one_cluster.new_name(), one_cluster.url
    script = write("""
        def index(item, options):
            return [{"index": {"_id": item["_source"]["n"] % 7}}, item["_source"]]
    """)
    result = run("reindex", "-f", f"{url}/{source}", "-t", f"{url}/{target}", script, "-c", 2)
    assert result.returncode == 0 and one_cluster.count(target) == 7, result


@pytest.fixture
def lagging(secured_cluster):
    """Two OpenSearch nodes, that pass segments to each other very slowly."""
    server = secured_cluster("opensearch")
    server.request("GET", "/_cluster/health?wait_for_nodes=2")
    throttle = "indices.recovery.max_bytes_per_sec"
    server.request("PUT", "/_cluster/settings", {"transient": {throttle: "5kb"}})
    yield server
    server.request("PUT", "/_cluster/settings", {"transient": {throttle: None}})


def test_replicas_that_lag_mislead_no_count(run, lagging, aliased):
    settings = {"number_of_replicas": 1, "replication.type": "SEGMENT"}
    alias, _ = aliased(lagging, 300, settings=settings, shards=2)
    url, target = lagging.as_user("crawler"), lagging.new_name()
    lagging.request("PUT", f"/{target}?wait_for_active_shards=all", {"settings": settings})
    result = run("reindex", "-f", f"{url}/{alias}", "-t", f"{url}/{target}")
    assert result.returncode == 0, result
    for _ in range(2):
        result = run("migrate", f"{url}/{alias}", "--json")
        assert result.returncode == 0 and result.json["documents"] == 300, result
