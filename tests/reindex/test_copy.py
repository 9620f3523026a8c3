"""Copies without a script."""

import json
import signal
import threading
import time

import pytest
import urllib3

from esx import UsageError
from esx_reindex.address import parse_address
from support.proxy import bulk_items, lose_reply, reject_items, rewrite, status

PAGE = {"method": "POST", "path": "^/_search/scroll"}


def copy(run, origin, source, target, *more, to=None):
    urls = ["-f", f"{origin.url}/{source}", "-t", f"{(to or origin).url}/{target}"]
    return run("reindex", *urls, "--json", *more)


def written(proxy):
    return [item.id for request in proxy.forwarded for item in bulk_items(request)]


def test_a_missing_target_gets_the_mapping_settings_and_documents(run, cluster, fill):
    mappings = {"_meta": {"a": 1}, "properties": {"n": {"type": "keyword"}}}
    analysis = {"analyzer": {"mine": {"tokenizer": "standard"}}}
    source = fill(cluster, 900, shards=3, mappings=mappings, settings={"analysis": analysis})
    cluster.request("PUT", f"/{source}/_block/write")
    target = cluster.new_name()
    result = copy(run, cluster, f"{source}/old_type", f"{target}/new_type", "-z", "-m", "true")
    assert result.returncode == 0, result
    assert [result.json[key] for key in ("expected", "read", "acknowledged")] == [900] * 3
    assert cluster.documents(target) == cluster.documents(source)
    about = cluster.request("GET", f"/{target}")[target]
    assert about["mappings"] == mappings
    settings = about["settings"]["index"]
    assert (settings["number_of_shards"], settings["analysis"]) == ("3", analysis)
    assert "blocks" not in settings


@pytest.mark.parametrize("order", [1, -1])
def test_between_two_servers_names_carry_over(run, two_clusters, fill, order):
    origin, other = two_clusters[::order]
    stem = other.new_name()
    try:
        names = [fill(origin, 30, f"{stem}-{end}") for end in "ab"]
        assert copy(run, origin, f"{stem}-*", "", to=other).returncode == 0
        assert [other.documents(name) for name in names] == [origin.documents(names[0])] * 2
    finally:
        origin.request("DELETE", f"/{stem}-a,{stem}-b?ignore_unavailable=true")


@pytest.mark.parametrize("scripted", [False, True])
def test_values_arrive_digit_for_digit(run, cluster, fill, write, scripted):
    source, target = fill(cluster, mappings={"enabled": False}), cluster.new_name()
    values = ["1.10", "0.1234567890123456789012345", "123456789012345678901234567890", "1E+400"]
    cluster.request("PUT", f"/{source}/_doc/a", f'{{\n "v": [{",".join(values)}], "t": "é😀"\r\n}}')
    script = write("def index(item, o): return [{'index': {'_id': item['_id']}}, item['_source']]")
    result = copy(run, cluster, source, target, *[script] * scripted)
    assert result.returncode == 0, result
    assert cluster.documents(target) == cluster.documents(source)
    assert (
        ",".join(values)
        in urllib3.request("GET", f"{cluster.url}/{target}/_source/a").data.decode()
    )


@pytest.mark.parametrize("scripted", [False, True])
def test_half_a_surrogate_pair_arrives(run, cluster, fill, write, scripted):
    cut = {"cut\udc00": ["half \ud83d", "\ude00\ud83d😀", "\\ud83d", "\\\ud83d", 1.5]}
    source = fill(cluster, {"1": cut, "2": {"whole": "😀"}}, mappings={"enabled": False})
    script = write("def index(item, o): return [{'index': {'_id': item['_id']}}, item['_source']]")
    target, more = cluster.new_name(), [script] * scripted
    assert copy(run, cluster, source, target, *more, "--dry-run").returncode == 0
    assert copy(run, cluster, source, target, *more).returncode == 0
    assert cluster.documents(target) == {"1": cut, "2": {"whole": "😀"}}


def test_children_keep_their_routing(run, one_cluster, fill):
    join = {"type": "join", "relations": {"parent": "child"}}
    mappings = {"_routing": {"required": True}, "properties": {"j": join}}
    family = {"p": {"j": "parent"}, "c": {"j": {"name": "child", "parent": "p"}}}
    source = fill(one_cluster, family, shards=3, mappings=mappings, routing=lambda id: "p")
    target = one_cluster.new_name()
    assert copy(run, one_cluster, source, target).returncode == 0
    query = {"query": {"has_child": {"type": "child", "query": {"match_all": {}}}}}
    [hit] = one_cluster.request("POST", f"/{target}/_search", query)["hits"]["hits"]
    assert (hit["_id"], hit["_routing"]) == ("p", "p")


def test_a_stored_field_outside_source_is_carried_over(run, cluster, fill):
    fields = {
        "attachment": {"type": "binary", "store": True},
        "a.b": {"type": "long", "store": True},
    }
    mappings = {"_source": {"excludes": ["attachment", "a"]}, "properties": fields}
    source = fill(
        cluster, {"1": {"attachment": "aGk=", "a": {"b": [1, 2]}, "n": 1}}, mappings=mappings
    )
    target = fill(cluster)
    assert copy(run, cluster, source, target).returncode == 0
    assert cluster.documents(target) == {"1": {"attachment": "aGk=", "a": {"b": [1, 2]}, "n": 1}}


@pytest.mark.parametrize(
    "rules", [{"excludes": ["attach*"]}, {"includes": ["n"]}, {"enabled": False}]
)
def test_a_field_that_would_be_lost_needs_consent(run, one_cluster, fill, rules):
    source = fill(one_cluster, {"1": {"attachment": "text", "n": 1}}, mappings={"_source": rules})
    target = one_cluster.new_name()
    refused = copy(run, one_cluster, source, target)
    assert refused.returncode == 2 and "attachment" in refused.stderr
    assert not one_cluster.exists(target)
    assert copy(run, one_cluster, source, target, "--accept-loss").returncode == 0
    assert one_cluster.count(target) == 1


def test_an_alias_is_read_through_its_filter_and_routing(run, cluster, fill):
    alias, target = cluster.new_name(), cluster.new_name()
    narrow = {alias: {"filter": {"range": {"n": {"lt": 10}}}, "search_routing": "0"}}
    mappings = {"properties": {"n": {"type": "long"}}}
    fill(cluster, 40, shards=3, mappings=mappings, aliases=narrow)
    fill(cluster, {"x": {"n": 99, "other": True}}, aliases={alias: {}})
    result = copy(run, cluster, alias, target)
    assert result.returncode == 0, result
    assert cluster.documents(target) == cluster.documents(alias)
    assert 1 < cluster.count(target) < 12


def test_sources_that_share_ids_do_not_pass_for_a_whole_copy(run, one_cluster, fill):
    sources = f"{fill(one_cluster, 5)},{fill(one_cluster, 5)}"
    result = copy(run, one_cluster, sources, one_cluster.new_name())
    assert result.returncode == 1 and "share an id" in result.stderr


def test_an_index_is_not_copied_onto_itself(run, cluster, aliased, proxy):
    alias, index = aliased(cluster, 3)
    for source, target in [(index, ""), (index, alias), (alias, index), (f"{alias}*", index)]:
        result = copy(run, cluster, source, target, to=proxy(cluster.url))
        assert result.returncode == 2 and "onto itself" in result.stderr


def test_a_data_stream_is_copied_into_another(run, one_cluster):
    stem = one_cluster.new_name()
    template = {"index_patterns": [f"{stem}-*"], "data_stream": {}}
    one_cluster.request("PUT", f"/_index_template/{stem}", template)
    one_cluster.request("POST", f"/{stem}-a/_doc", {"@timestamp": "2020-01-01"})
    one_cluster.request("PUT", f"/_data_stream/{stem}-b")
    for target in (f"{stem}-b", one_cluster.new_name()):
        assert copy(run, one_cluster, f"{stem}-a", target).returncode == 0
        assert one_cluster.documents(target) == one_cluster.documents(f"{stem}-a")


def test_a_rejected_document_is_on_record_and_fails_the_run(run, cluster, fill, tmp_path):
    documents = {str(n): {"n": "seven" if n == 7 else str(n)} for n in range(10)}
    source = fill(cluster, documents)
    target = fill(cluster, mappings={"properties": {"n": {"type": "long"}}})
    result = copy(run, cluster, source, target, "-l", tmp_path / "log")
    assert (result.returncode, result.json["failed"], cluster.count(target)) == (1, 1, 9)
    record = json.loads((tmp_path / "log").read_text())
    assert record["id"] == "7" and "seven" in record["reason"]


@pytest.mark.parametrize("which", [2, range(2, 999, 3)])
def test_a_lost_scroll_reply_loses_no_document(run, cluster, fill, proxy, which):
    source, target, faulty = fill(cluster, 300), cluster.new_name(), proxy(cluster.url)
    fault = faulty.inject(lose_reply(), **PAGE, nth=which)
    result = copy(run, faulty, source, target, "-q", 20)
    assert fault.fired and result.returncode == 0, result
    assert sorted(written(faulty)) == sorted(cluster.documents(source))


@pytest.mark.parametrize("gap", [{"timed_out": True}, {"_shards": {"total": 2, "failed": 1}}])
def test_a_partial_page_is_read_again(run, one_cluster, fill, proxy, gap):
    source, target, faulty = fill(one_cluster, 100), one_cluster.new_name(), proxy(one_cluster.url)
    empty = {"hits": {"total": {"value": 100}, "hits": []}}
    fault = faulty.inject(rewrite(lambda reply: reply | gap | empty), **PAGE, nth=1)
    assert copy(run, faulty, source, target, "-q", 20).returncode == 0
    assert fault.fired and one_cluster.count(target) == 100


def test_a_busy_target_is_waited_for(run, one_cluster, fill, proxy):
    source, target, faulty = fill(one_cluster, 50), one_cluster.new_name(), proxy(one_cluster.url)
    faulty.inject(reject_items(lambda item: item.position % 2), path="_bulk", times=2)
    faulty.inject(lose_reply(), path="_bulk", nth=3)
    assert copy(run, faulty, source, target).returncode == 0
    assert one_cluster.count(target) == 50


def test_a_source_without_sequence_numbers_is_sliced(run, cluster, fill, proxy):
    source, target, faulty = fill(cluster, 700, shards=2), cluster.new_name(), proxy(cluster.url)
    fault = faulty.inject(status(400), when=lambda request: b"_seq_no" in request.body)
    assert copy(run, faulty, source, target).returncode == 0
    assert fault.fired and sorted(written(faulty)) == sorted(cluster.documents(source))


def test_a_document_updated_before_its_part_is_read_still_arrives(run, one_cluster, fill, proxy):
    source, target, faulty = fill(one_cluster, 900), one_cluster.new_name(), proxy(one_cluster.url)

    def update(request, forward):
        one_cluster.request("PUT", f"/{source}/_doc/899?refresh=true", {"n": -1})
        return forward(request)

    faulty.inject(update, path="_bulk", nth=1)
    assert copy(run, faulty, source, target, "-c", 1).returncode == 0
    assert one_cluster.documents(target) == one_cluster.documents(source)


def test_reading_fewer_than_the_source_counts_fails_the_run(run, one_cluster, fill, proxy):
    source, faulty = fill(one_cluster, 10), proxy(one_cluster.url)
    more = rewrite(lambda reply: reply["hits"]["total"].update(value=11))
    faulty.inject(more, path=source, when=lambda request: b"track_total_hits" in request.body)
    result = copy(run, faulty, source, one_cluster.new_name())
    assert result.returncode == 1 and "counts 11" in result.stderr


def test_sizes_limit_and_rate_are_kept_to(run, one_cluster, fill, proxy):
    source, target = fill(one_cluster, 900, shards=2), one_cluster.new_name()
    watched = proxy(one_cluster.url)
    began = time.monotonic()
    more = ["-n", 555, "-b", 70, "-q", 50, "-s", "2m", "--rate", 600]
    assert copy(run, watched, source, target, *more).returncode == 0
    assert time.monotonic() - began > 555 / 600
    assert one_cluster.count(target) == 555
    assert max(len(bulk_items(request)) for request in watched.forwarded) == 70
    assert any(request.query.get("scroll") == "120000ms" for request in watched.forwarded)


def test_each_cluster_gets_its_own_credentials_and_ca(run, one_cluster, fill, proxy, monkeypatch):
    origin = proxy(one_cluster.url, tls=True, api_key="c2VjcmV0")
    other = proxy(one_cluster.url, tls=True, basic_auth=("ann", "p/ss@word"))
    source, target = fill(one_cluster, 5), one_cluster.new_name()
    monkeypatch.setenv("ESX_FROM_API_KEY", "c2VjcmV0")
    monkeypatch.setenv("ESX_FROM_CA_CERT", origin.ca_file)
    to = other.url.replace("://", "://ann:p%2Fss%40word@")
    urls = ["-f", f"{origin.url}/{source}", "-t", f"{to}/{target}"]
    result = run("reindex", *urls, "--ca-cert", other.ca_file)
    assert result.returncode == 0 and one_cluster.count(target) == 5


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_copy_resumes(esx, run, one_cluster, fill, proxy, how):
    source, faulty = fill(one_cluster, 2000), proxy(one_cluster.url)
    pattern, target, reached = f"{source}*", f"{source}-copy", threading.Event()
    faulty.inject(lambda request, forward: reached.set(), path="_bulk", nth=range(4, 999))
    process = esx.start(
        "reindex", "-f", f"{faulty.url}/{pattern}", "-t", f"{faulty.url}/{target}", "-c1"
    )
    assert reached.wait(60)
    process.send_signal(how)
    assert process.wait(30) == (130 if how == signal.SIGINT else -how)
    faulty.heal()
    result = copy(run, faulty, pattern, target)
    assert result.returncode == 0 and result.json["resumed"] >= 750, result
    assert sorted(written(faulty)) == sorted(one_cluster.documents(source))


def test_nothing_is_skipped_if_the_target_was_deleted_meanwhile(run, one_cluster, fill, proxy):
    source, target, faulty = fill(one_cluster, 900), one_cluster.new_name(), proxy(one_cluster.url)
    faulty.inject(status(403), path="_bulk", nth=3)
    assert copy(run, faulty, source, target, "-c", 1).returncode != 0
    one_cluster.request("DELETE", f"/{target}")
    assert copy(run, faulty, source, target).json["resumed"] == 0
    assert one_cluster.count(target) == 900


def test_addresses():
    address = parse_address("ann:a/b@search.test/old/type")
    assert (address.connection.urls, address.connection.login) == (
        ("http://search.test:9200",),
        ("ann", "a/b"),
    )
    assert (address.index, address.type) == ("old", "type")
    assert parse_address("https://search.test/").index is None
    with pytest.raises(UsageError, match="HOST"):
        parse_address("search.test/a//c")
