import pytest

from esx import Clash, IndexPlan, Outcome, Plan, Unavailable, UsageError
from support.proxy import cut, lose_reply, rewrite, status

FILE = {"properties": {"name": {"type": "keyword"}, "size": {"type": "long"}}}
MAPPINGS = {
    "_source": {"excludes": ["attachment"]},
    "properties": {"content": {"type": "text"}, "title": {"type": "text"}, "file": FILE},
}
PLAN = Plan(index=IndexPlan(MAPPINGS, {"number_of_replicas": 0}, meta={"version": 3}))
THEIRS = {"content": {"type": "text", "analyzer": "simple"}}


def mapping_of(cluster, name):
    [about] = cluster.request("GET", f"/{name}/_mapping").values()
    return about["mappings"]


def test_a_new_index_stands_behind_an_alias(cluster, writer):
    name = cluster.new_name()
    job = writer(f"{cluster.url}/{name}", PLAN)
    job.write(job.put("a"), job.put("b", guarded=True))
    job.target.finish(complete=True)
    assert cluster.request("GET", f"/{name}/_count")["count"] == 2
    assert list(cluster.request("GET", f"/_alias/{name}")) == [f"{name}_1"]
    mapping = mapping_of(cluster, name)
    assert mapping["_meta"]["version"] == 3
    assert mapping["_source"] == MAPPINGS["_source"]
    assert mapping["properties"]["file"] == FILE
    stamp = {"owner", "index", "truncated", "resource", "language", "length"}
    stamp |= {"readers", "reader_rules"}
    assert set(mapping["properties"]["esx"]["properties"]) == stamp
    assert (job.ids(), job.target.routed_indices()) == (["a", "b"], [])


def test_a_users_mapping_is_only_completed(cluster, writer):
    name = cluster.new_name()
    properties = THEIRS | {"file": {"properties": {"size": {"type": "integer"}}}}
    cluster.request("PUT", f"/{name}", {"mappings": {"_meta": {"a": 1}, "properties": properties}})
    before = mapping_of(cluster, name)
    writer(cluster.url, PLAN, name=name, read_only=True)
    assert mapping_of(cluster, name) == before
    writer(cluster.url, PLAN, name=name)
    mapping = mapping_of(cluster, name)
    assert mapping["_meta"]["a"] == 1
    assert mapping["properties"]["content"] == THEIRS["content"]
    assert mapping["properties"]["file"]["properties"] == {
        "name": {"type": "keyword"},
        "size": {"type": "integer"},
    }


def test_a_strict_mapping_gains_only_the_stamp(cluster, writer):
    name = cluster.new_name()
    cluster.request("PUT", f"/{name}", {"mappings": {"dynamic": "strict", "properties": THEIRS}})
    job = writer(cluster.url, PLAN, name=name)
    good, bad = job.write(job.put("a", {"content": "x"}), job.put("b", {"title": "x"}))
    assert good == Outcome()
    assert "strict" in bad.error
    assert set(mapping_of(cluster, name)["properties"]) == {"content", "esx"}


@pytest.mark.parametrize("kind", ["_index_template", "_template"])
@pytest.mark.parametrize("suffix", ["*", ""])
def test_a_template_is_respected(cluster, writer, kind, suffix):
    name = cluster.new_name()
    body = {"mappings": {"properties": THEIRS}, "settings": {"number_of_replicas": 2}}
    body = {"template": body} if kind == "_index_template" else body
    cluster.request("PUT", f"/{kind}/{name}", {"index_patterns": [name + suffix], **body})
    writer(cluster.url, PLAN, name=name)
    about = cluster.request("GET", f"/{name}")[f"{name}_1"]
    assert about["mappings"]["properties"]["content"] == THEIRS["content"]
    assert about["mappings"]["properties"]["file"] == FILE
    assert about["settings"]["index"]["number_of_replicas"] == "2"


def test_a_user_who_may_do_little_can_still_crawl(one_cluster, proxy, writer):
    name, front = one_cluster.new_name(), proxy(one_cluster.url)
    template = {"index_patterns": [f"{name}*"], "template": {"mappings": {"properties": THEIRS}}}
    one_cluster.request("PUT", f"/_index_template/{name}", template)
    front.inject(status(403, "security_exception"), path=r"^/$|_template|_refresh|_ingest|^/\*")
    job = writer(front.url, PLAN, name=name)
    assert job.write(job.put("a")) == [Outcome()]
    job.target.finish(complete=True)
    assert job.target.routed_indices() == []
    properties = mapping_of(one_cluster, name)["properties"]
    assert (properties["content"], properties["file"]) == (THEIRS["content"], FILE)


def test_a_leftover_is_taken_back_only_if_it_was_ours(one_cluster, writer):
    name = one_cluster.new_name()
    one_cluster.request("PUT", f"/{name}_1")
    job = writer(one_cluster.url, name=name)
    job.write(job.put("a"))
    one_cluster.request("DELETE", f"/{name}_2/_alias/{name}")
    assert writer(one_cluster.url, name=name).ids() == ["a"]
    assert list(one_cluster.request("GET", f"/_alias/{name}")) == [f"{name}_2"]


@pytest.mark.parametrize("plain", [False, True])
def test_an_index_dropped_in_mid_run_is_not_recreated(cluster, writer, plain):
    name = cluster.new_name()
    if plain:
        cluster.request("PUT", f"/{name}")
    job = writer(cluster.url, name=name)
    identity = job.target.identity(name)
    cluster.request("DELETE", f"/{name}" if plain else f"/{name}_1")
    with pytest.raises(Unavailable, match="deleted during the run"):
        job.write(job.put("a"))
    assert not cluster.exists(name)
    assert writer(cluster.url, name=name).target.identity(name) not in (None, identity)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("dynamic", [True, False])
def test_documents_copied_into_a_bare_index_are_still_ours(cluster, writer, dynamic, named):
    name = cluster.new_name()
    job = writer(cluster.url, name=name, named=named, read_only=True)
    cluster.request("PUT", f"/{name}", {"mappings": {"dynamic": dynamic}})
    cluster.request("PUT", f"/{name}/_doc/a", job.put("a").source)
    plan = Plan(index=IndexPlan(clash=Clash({"match_all": {}}, "")))
    job = writer(cluster.url, plan, name=name, named=named)
    cluster.request("PUT", f"/{name}/_doc/foreign", {"x": 1})
    job.write(job.put("b"))
    assert (job.ids(), job.target.count(name)) == (["a", "b"], 2)


def test_another_tools_documents_are_not_doubled(one_cluster, writer):
    name = one_cluster.new_name()
    one_cluster.request("PUT", f"/{name}/_doc/1", {"root": "data"})
    before = mapping_of(one_cluster, name)

    def plan(root):
        return Plan(index=IndexPlan(clash=Clash({"term": {"root": root}}, "Use a new index.")))

    with pytest.raises(UsageError, match=r"double\. Use a new index"):
        writer(one_cluster.url, plan("data"), name=name)
    assert mapping_of(one_cluster, name) == before
    job = writer(one_cluster.url, plan("elsewhere"), name=name)
    assert job.write(job.put("1", guarded=True)) == [Outcome()]


def test_an_index_that_must_exist_is_not_created(one_cluster, writer):
    name = one_cluster.new_name()
    with pytest.raises(UsageError, match="Create it first"):
        writer(one_cluster.url, Plan(index=IndexPlan(create=False)), name=name)
    assert not one_cluster.exists(name)


def test_writes_go_through_the_pipeline(one_cluster, writer):
    name = one_cluster.new_name()
    with pytest.raises(UsageError, match="no ingest pipeline"):
        writer(one_cluster.url, name=name, pipeline=name)
    processors = [{"set": {"field": "seen", "value": True}}]
    one_cluster.request("PUT", f"/_ingest/pipeline/{name}", {"processors": processors})
    job = writer(one_cluster.url, name=name, pipeline=name)
    job.write(job.put("a"))
    assert one_cluster.documents(name)["a"]["seen"] is True


def test_lost_replies_change_no_outcome(one_cluster, proxy, writer):
    name, front = one_cluster.new_name(), proxy(one_cluster.url)
    faults = [
        front.inject(lose_reply(), method="PUT", nth=1),
        front.inject(lose_reply(), path="_bulk", nth=2),
    ]
    job = writer(front.url, name=name)
    job.write(job.put("a"))
    assert job.write(job.delete("a")) == [Outcome()]
    assert all(fault.fired for fault in faults)
    assert not one_cluster.exists(f"{name}_2")


@pytest.mark.parametrize("request_path", ["_refresh", "_search"])
def test_a_failed_shard_gives_no_count(one_cluster, proxy, writer, request_path):
    front = proxy(one_cluster.url)
    job = writer(front.url, name=one_cluster.new_name(), retry_for=0)
    front.inject(rewrite(lambda reply: reply["_shards"].update(failed=1)), path=request_path)
    with pytest.raises(Unavailable, match="shards"):
        job.target.count(job.index)


def test_a_named_job_finds_its_documents_among_many_owners(cluster, writer):
    name, routed = cluster.new_name(), cluster.new_name()
    job = writer(cluster.url, name=name, named=True)
    assert job.target.count(name) == 0
    owners = [job.job.owner(f"/{n}") for n in range(1100)] + ["a:before:0", "z:after:0"]
    stamps = [{"esx": {"owner": owner, "resource": "r"}} for owner in owners]
    lines = [line for stamp in stamps for line in ({"index": {}}, stamp)]
    cluster.request("POST", f"/{name}/_bulk", lines)
    job.write(job.put("a", index=routed))
    job.target.finish(complete=True)
    assert (job.target.count(name), len(job.ids())) == (1100, 1100)
    assert job.target.routed_indices() == [routed]


SERVERLESS = "Settings [{}] are not available when running in serverless mode"


def test_a_serverless_cluster_gets_an_index_without_what_it_refuses(one_cluster, proxy, writer):
    name, front = one_cluster.new_name(), proxy(one_cluster.url)
    front.inject(status(410, "api_not_available_exception"), path="^/_template")
    for word, reason in {
        b"number_of_": SERVERLESS.format("index.number_of_replicas,index.number_of_shards"),
        b"excludes": "Failed to parse mapping: Parameter [excludes] is not allowed in source",
    }.items():
        refuse = status(400, "illegal_argument_exception", reason)
        front.inject(refuse, method="PUT", when=lambda request, word=word: word in request.body)
    settings = {"number_of_replicas": 0, "number_of_shards": 2, "refresh_interval": "9s"}
    job = writer(front.url, Plan(index=IndexPlan(MAPPINGS, settings)), name=name)
    assert job.write(job.put("a")) == [Outcome()]
    about = one_cluster.request("GET", f"/{name}")[f"{name}_1"]
    assert about["mappings"]["properties"]["file"] == FILE
    assert about["settings"]["index"]["refresh_interval"] == "9s"


def test_a_probe_that_a_killed_run_left_is_not_taken_for_the_index(one_cluster, proxy, writer):
    name, front = one_cluster.new_name(), proxy(one_cluster.url)
    front.inject(status(403, "security_exception"), path="_template")
    front.inject(cut(), method="DELETE")
    with pytest.raises(Unavailable):
        writer(front.url, name=name, retry_for=0)
    assert list(one_cluster.request("GET", f"/{name}*")) == [name]
    job = writer(one_cluster.url, name=name)
    assert job.write(job.put("a")) == [Outcome()]
    assert list(one_cluster.request("GET", f"/{name}*")) == [f"{name}_1"]


@pytest.mark.parametrize("exists", [True, False])
def test_a_data_stream_is_refused(one_cluster, writer, exists):
    name = one_cluster.new_name()
    template = {"index_patterns": [f"{name}*"], "data_stream": {}}
    one_cluster.request("PUT", f"/_index_template/{name}", template)
    if exists:
        one_cluster.request("PUT", f"/_data_stream/{name}")
    with pytest.raises(UsageError, match="is a data stream"):
        writer(one_cluster.url, name=name)
