"""Live migrations, and their ways of ending badly."""

import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from esx import Duration, crawl
from esx.settings.builtin import ElasticsearchSettings
from support.cluster import ClusterError
from support.proxy import bulk_items, delay, lose_reply, rewrite, status

AS_KEYWORD = {
    "settings": {"number_of_shards": 2},
    "mappings": {"properties": {"n": {"type": "keyword"}}},
}
BLOCK = {"path": "_block/write"}


@pytest.fixture
def migrate(run):
    return lambda cluster, alias, *more: run("migrate", f"{cluster.url}/{alias}", "--json", *more)


def behind(cluster, alias):
    return list(cluster.request("GET", f"/_alias/{alias}"))


def takes_writes(cluster, name):
    return "error" not in cluster.request("PUT", f"/{name}/_doc/probe", {}, check=False)


def assert_as_it_was(cluster, alias, old):
    assert behind(cluster, alias) == [old] and takes_writes(cluster, alias)
    assert list(cluster.request("GET", f"/{alias}*")) == [old]


def before(change):
    def act(request, forward):
        change()
        return forward(request)

    return act


def test_writes_made_at_any_stage_arrive(migrate, cluster, aliased, proxy, write):
    alias, old = aliased(cluster, 3000, shards=3)
    faulty = proxy(cluster.url)

    def change(first):
        lines = [{"index": {"_id": f"new{first}"}}, {"n": -1}]
        lines += [{"update": {"_id": str(first)}}, {"doc": {"n": -2}}]
        lines += [{"delete": {"_id": str(n)}} for n in range(first + 1, 3000, 97)]
        return before(lambda: cluster.request("POST", f"/{alias}/_bulk", lines))

    faults = [faulty.inject(change(0), path="_bulk", nth=6), faulty.inject(change(5), **BLOCK)]
    result = migrate(faulty, alias, "--body", write(AS_KEYWORD))
    assert result.returncode == 0 and all(fault.fired for fault in faults), result
    [new] = behind(cluster, alias)
    documents = cluster.documents(alias)
    assert new == result.json["new_index"] and documents == cluster.documents(old)
    assert (documents["new5"], documents["5"], "6" in documents) == ({"n": -1}, {"n": -2}, False)
    about = cluster.request("GET", f"/{new}")[new]
    assert about["mappings"]["properties"] == AS_KEYWORD["mappings"]["properties"]
    assert cluster.request("GET", f"/{alias}/_doc/5")["_version"] == 2
    assert result.json["blocked_seconds"] > 0
    assert takes_writes(cluster, alias) and not takes_writes(cluster, old)


def test_a_busy_writer_loses_nothing_and_a_reader_sees_no_change(migrate, cluster, aliased):
    alias, _ = aliased(cluster, 1000, shards=2)
    expected, done = {}, threading.Event()

    def keep_writing():
        rng = random.Random(0)
        while not done.wait(0.005):
            id, source = f"w{rng.randrange(40)}", rng.choice([None, {"w": rng.random()}])
            try:
                cluster.request("PUT" if source else "DELETE", f"/{alias}/_doc/{id}", source)
            except ClusterError as error:
                assert error.status in (403, 404)
            else:
                expected[id] = source

    def keep_reading():
        totals = set()
        while not done.wait(0.005):
            totals.add(cluster.request("GET", f"/{alias}/_count?q=n:*")["count"])
        return totals

    with ThreadPoolExecutor() as pool:
        writer, reader = pool.submit(keep_writing), pool.submit(keep_reading)
        try:
            result = migrate(cluster, alias, "--rate", 1500)
        finally:
            done.set()
    writer.result()
    assert result.returncode == 0 and result.json["caught_up"] and reader.result() == {1000}, result
    found = {id: source for id, source in cluster.documents(alias).items() if id[0] == "w"}
    assert found == {id: source for id, source in expected.items() if source}


def test_a_document_created_again_or_rerouted_is_current(migrate, one_cluster, aliased, proxy):
    alias, old = aliased(one_cluster, 3, settings={"gc_deletes": "-1"})
    one_cluster.request("PUT", f"/{alias}/_doc/0?version=50&version_type=external", {"n": 0})
    lines = [{"delete": {"_id": "0"}}, {"index": {"_id": "0"}}, {"n": 7}]
    lines += [{"index": {"_id": "1", "routing": "elsewhere"}}, {"n": 8}]
    faulty = proxy(one_cluster.url)

    def change():
        one_cluster.request("PUT", f"/{alias}_*,-{old}/_settings", {"gc_deletes": "1m"})
        one_cluster.request("POST", f"/{alias}/_bulk", lines)

    faulty.inject(before(change), **BLOCK)
    assert migrate(faulty, alias).returncode == 0
    assert one_cluster.documents(alias) == {"0": {"n": 7}, "1": {"n": 8}, "2": {"n": 2}}


def test_every_alias_moves_with_its_filter_and_routing(migrate, cluster, aliased):
    narrow = {"filter": {"term": {"n": 1}}, "routing": "r", "is_write_index": True}
    alias, old = aliased(cluster, 5, narrow, mappings={"properties": {"o": {"type": "nested"}}})
    cluster.request("PUT", f"/{old}/_doc/nested", {"o": [{"a": 1}, {"a": 2}]})
    cluster.request("PUT", f"/{old}/_alias/{alias}-all")
    aliases = cluster.request("GET", f"/{old}/_alias")[old]
    new = migrate(cluster, alias).json["new_index"]
    assert cluster.request("GET", f"/{new}/_alias")[new] == aliases
    assert (cluster.count(alias), cluster.count(f"{alias}-all")) == (1, 6)


def test_a_template_cannot_show_readers_both_indices(migrate, one_cluster, aliased, proxy):
    alias, _ = aliased(one_cluster, 5)
    template = {"index_patterns": [f"{alias}_*"], "template": {"aliases": {alias: {}}}}
    one_cluster.request("PUT", f"/_index_template/{alias}", template)
    faulty, seen = proxy(one_cluster.url), []
    faulty.inject(before(lambda: seen.append(one_cluster.count(alias))), **BLOCK)
    assert migrate(faulty, alias).returncode == 0 and seen == [5]


def test_pipelines_are_kept_but_not_run_twice(migrate, one_cluster, aliased):
    pipeline = one_cluster.new_name()
    processors = [{"append": {"field": "passes", "value": "x"}}]
    one_cluster.request("PUT", f"/_ingest/pipeline/{pipeline}", {"processors": processors})
    settings = {"default_pipeline": pipeline, "final_pipeline": pipeline}
    alias, _ = aliased(one_cluster, 1, settings=settings)
    assert migrate(one_cluster, alias).returncode == 0 and takes_writes(one_cluster, alias)
    assert [d["passes"] for d in one_cluster.documents(alias).values()] == [["x", "x"]] * 2


def test_what_a_script_drops_is_deleted(migrate, one_cluster, aliased, proxy, write):
    alias, _ = aliased(one_cluster, 4, routing=lambda id: "r")
    script = write("""
        def index(item, options):
            n = item["_source"]["n"]
            action = {"index": {"_index": options.index, "_id": item["_id"]}}
            return [] if n % 2 else [action, {"m": n}]
    """)
    lines = [
        {"index": {"_id": "0", "routing": "r"}},
        {"n": 9},
        {"delete": {"_id": "3", "routing": "r"}},
    ]
    lines += [{"index": {"_id": "1", "routing": "r"}}, {"n": 8}]
    faulty = proxy(one_cluster.url)
    faulty.inject(before(lambda: one_cluster.request("POST", f"/{alias}/_bulk", lines)), **BLOCK)
    assert migrate(faulty, alias, script, "-c", 2).json["dropped"] == 1
    assert one_cluster.documents(alias) == {"1": {"m": 8}, "2": {"m": 2}}


@pytest.mark.parametrize("action", [{"_id": "other"}, {"routing": "other"}])
def test_a_script_must_keep_id_and_routing(migrate, one_cluster, aliased, write, action):
    alias, old = aliased(one_cluster, 2)
    script = write(f"def index(item, options): return [{{'index': {action}}}, {{}}]")
    result = migrate(one_cluster, alias, script, "-c", 1)
    assert result.returncode == 1 and "id and routing" in result.stderr
    assert_as_it_was(one_cluster, alias, old)


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_rejected_document_leaves_the_alias_alone(migrate, cluster, aliased, write, flags):
    alias, old = aliased(cluster, {str(n): {"n": "x" if n == 7 else str(n)} for n in range(10)})
    body = write({"mappings": {"properties": {"n": {"type": "long"}}}})
    result = migrate(cluster, alias, "--body", body, *flags)
    assert result.returncode == 1 and [f["id"] for f in result.json["failures"]] == ["7"]
    assert_as_it_was(cluster, alias, old)


def test_a_dry_run_and_a_bad_body_change_nothing(migrate, one_cluster, aliased, write):
    alias, old = aliased(one_cluster, 10)
    result = migrate(one_cluster, alias, "--body", write(AS_KEYWORD), "--dry-run")
    assert (result.returncode, result.json["documents"], result.json["switched"]) == (0, 10, False)
    for body in ({"properties": {}}, {"settings": {"no_such": 1}}):
        assert migrate(one_cluster, alias, "--body", write(body)).returncode == 2
    assert_as_it_was(one_cluster, alias, old)


def test_pages_that_stay_partial_prevent_the_switch(
    migrate, one_cluster, aliased, proxy, monkeypatch
):
    impatient = ElasticsearchSettings(retry_for=Duration("300ms"))
    monkeypatch.setattr("esx.cluster.connection.ElasticsearchSettings", lambda: impatient)
    (alias, old), faulty = aliased(one_cluster, 30), proxy(one_cluster.url)
    faulty.inject(rewrite(lambda reply: reply | {"timed_out": True}), path="scroll=")
    result = migrate(faulty, alias)
    assert result.returncode == 1 and "timed out" in result.stderr
    assert_as_it_was(one_cluster, alias, old)


def test_a_count_that_differs_prevents_the_switch(migrate, one_cluster, aliased, proxy):
    (alias, old), faulty = aliased(one_cluster, 30), proxy(one_cluster.url)

    def sabotage():
        new = next(item for r in faulty.forwarded for item in bulk_items(r)).meta["_index"]
        one_cluster.request("DELETE", f"/{new}/_doc/3")

    faulty.inject(before(sabotage), **BLOCK)
    result = migrate(faulty, alias)
    assert result.returncode == 1 and "29 documents, not 30" in result.stderr
    assert_as_it_was(one_cluster, alias, old)


@pytest.mark.parametrize("where", ["_block/write", "_aliases"])
def test_a_request_that_lands_after_the_limit_does_no_harm(migrate, cluster, aliased, proxy, where):
    (alias, old), faulty = aliased(cluster, 5), proxy(cluster.url)
    faulty.inject(delay(2.5), path=where, nth=1)
    result = migrate(faulty, alias, "--max-block", "500ms")
    assert result.returncode == 1 and "--max-block" in result.stderr, result
    assert_as_it_was(cluster, alias, old)


def test_the_block_is_lifted_though_aliases_cannot_be_changed(migrate, one_cluster, aliased, proxy):
    (alias, old), faulty = aliased(one_cluster, 5), proxy(one_cluster.url)
    faulty.inject(status(503), path="_aliases")
    assert migrate(faulty, alias, "--max-block", 1).returncode == 1
    assert behind(one_cluster, alias) == [old] and takes_writes(one_cluster, alias)


def test_a_swap_whose_reply_is_lost_still_counts(migrate, cluster, aliased, proxy):
    (alias, old), faulty = aliased(cluster, 5), proxy(cluster.url)
    faulty.inject(lose_reply(), path="_aliases", nth=1)
    result = migrate(faulty, alias)
    assert result.returncode == 0 and behind(cluster, alias) == [result.json["new_index"]], result
    assert cluster.count(alias) == 5 and not takes_writes(cluster, old)


@pytest.fixture
def interrupt(esx, proxy):
    """Signal a real run just after the server has carried out a request."""

    def interrupt(cluster, alias, how, path, *more):
        faulty = proxy(cluster.url)

        def act(request, forward):
            forward(request)
            process.send_signal(how)

        faulty.inject(act, path=path, nth=1)
        process = esx.start("migrate", f"{faulty.url}/{alias}", *more)
        return process.wait(60)

    return interrupt


def test_ctrl_c_lifts_the_block(interrupt, one_cluster, aliased):
    alias, old = aliased(one_cluster, 5)
    assert interrupt(one_cluster, alias, signal.SIGINT, "_block") == 130
    assert_as_it_was(one_cluster, alias, old)


def test_abort_lifts_the_block_that_a_killed_run_left(interrupt, migrate, one_cluster, aliased):
    alias, old = aliased(one_cluster, 5)
    interrupt(one_cluster, alias, signal.SIGKILL, "_block")
    assert not takes_writes(one_cluster, alias)
    assert migrate(one_cluster, alias, "--abort").json["recovered"]
    assert_as_it_was(one_cluster, alias, old)


@pytest.fixture
def move_house(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv("ESX_HOME", str(tmp_path / "elsewhere"))


def test_abort_works_on_another_machine(interrupt, migrate, cluster, aliased, move_house):
    alias, old = aliased(cluster, 5)
    interrupt(cluster, alias, signal.SIGKILL, "_block")
    move_house()
    assert migrate(cluster, alias, "--abort").json["recovered"]
    assert_as_it_was(cluster, alias, old)


@pytest.mark.parametrize("path", ["_block", "_aliases"])
def test_a_killed_rollback_is_put_right_on_another_machine(
    interrupt, migrate, one_cluster, aliased, move_house, path
):
    alias, old = aliased(one_cluster, 5)
    new = migrate(one_cluster, alias).json["new_index"]
    interrupt(one_cluster, alias, signal.SIGKILL, path, "--rollback")
    move_house()
    assert migrate(one_cluster, alias, "--abort").json["recovered"]
    assert takes_writes(one_cluster, alias)
    assert not migrate(one_cluster, alias, "--abort").json["recovered"]
    assert sorted(one_cluster.request("GET", f"/{alias}*")) == [old, new]


def test_rollback_works_on_another_machine(migrate, cluster, aliased, move_house):
    alias, old = aliased(cluster, 5)
    assert [migrate(cluster, alias).returncode for _ in range(2)] == [0, 0]
    move_house()
    assert [migrate(cluster, alias, "--rollback").returncode for _ in range(2)] == [0, 0]
    assert behind(cluster, alias) == [old] and takes_writes(cluster, alias)


def test_abort_spares_an_index_that_has_taken_writes(migrate, one_cluster, aliased):
    alias, old = aliased(one_cluster, 5)
    new = migrate(one_cluster, alias).json["new_index"]
    assert takes_writes(one_cluster, alias)
    by_hand = [{"remove": {"index": new, "alias": alias}}, {"add": {"index": old, "alias": alias}}]
    one_cluster.request("POST", "/_aliases", {"actions": by_hand})
    assert not migrate(one_cluster, alias, "--abort").json["recovered"]
    assert one_cluster.count(new) == 6


def test_a_new_index_deleted_midway_is_not_replaced_by_a_guess(
    migrate, one_cluster, aliased, proxy
):
    (alias, old), faulty = aliased(one_cluster, 5), proxy(one_cluster.url)
    delete = before(lambda: one_cluster.request("DELETE", f"/{alias}_*,-{old}"))
    faulty.inject(delete, path="_bulk", nth=1)
    result = migrate(faulty, alias, "-c", 1)
    assert result.returncode == 1 and "deleted" in result.stderr, result
    assert_as_it_was(one_cluster, alias, old)


@pytest.mark.parametrize("path", ["_block", "_aliases"])
def test_the_run_after_a_killed_one_migrates_once(interrupt, migrate, one_cluster, aliased, path):
    alias, old = aliased(one_cluster, 5)
    interrupt(one_cluster, alias, signal.SIGKILL, path)
    new = migrate(one_cluster, alias).json["new_index"]
    assert sorted(one_cluster.request("GET", f"/{alias}*")) == [old, new]
    assert behind(one_cluster, alias) == [new] and not takes_writes(one_cluster, old)
    assert migrate(one_cluster, alias, "--rollback").returncode == 0


def test_a_block_that_was_there_before_stays(migrate, one_cluster, aliased, write):
    alias, old = aliased(one_cluster, 5)
    one_cluster.request("PUT", f"/{old}/_block/write")
    for flag in ("--dry-run", "--abort"):
        assert migrate(one_cluster, alias, flag).returncode == 0
    assert not takes_writes(one_cluster, old)


def test_rollback_refuses_to_lose_writes_unless_forced(migrate, cluster, aliased):
    alias, old = aliased(cluster, 5)
    assert migrate(cluster, alias, "--rollback").returncode == 2
    new = migrate(cluster, alias).json["new_index"]
    cluster.request("DELETE", f"/{alias}/_doc/1")
    refused = migrate(cluster, alias, "--rollback")
    assert refused.returncode == 1 and "--force" in refused.stderr
    assert behind(cluster, alias) == [new] and takes_writes(cluster, alias)
    assert migrate(cluster, alias, "--rollback", "--force").returncode == 0
    assert behind(cluster, alias) == [old] and takes_writes(cluster, alias)
    assert not takes_writes(cluster, new)


def test_rollback_notices_a_write_just_before_its_block(migrate, one_cluster, aliased, proxy):
    (alias, _), faulty = aliased(one_cluster, 5), proxy(one_cluster.url)
    new = migrate(one_cluster, alias).json["new_index"]
    faulty.inject(before(lambda: takes_writes(one_cluster, alias)), **BLOCK)
    assert migrate(faulty, alias, "--rollback").returncode == 1
    assert behind(one_cluster, alias) == [new] and takes_writes(one_cluster, alias)


def test_a_plain_index_is_replaced_only_on_request(migrate, cluster, fill):
    name = fill(cluster, 5)
    refused = migrate(cluster, name)
    assert refused.returncode == 2 and "--replace-index" in refused.stderr
    assert migrate(cluster, name, "--dry-run").returncode == 0
    assert cluster.request("GET", f"/{name}*/_alias") == {name: {"aliases": {}}}
    new = migrate(cluster, name, "--replace-index").json["new_index"]
    assert behind(cluster, name) == [new] and cluster.count(name) == 5
    assert "deleted" in migrate(cluster, name, "--rollback").stderr


def test_without_sequence_numbers_changes_are_found_by_comparison(
    migrate, one_cluster, aliased, proxy, write
):
    (alias, old), faulty = aliased(one_cluster, 600), proxy(one_cluster.url)
    faulty.inject(
        rewrite(lambda about: about["version"].update(build_flavor="serverless")), path="^/$"
    )
    faulty.inject(status(410), path="_stats")
    faulty.inject(status(400), when=lambda request: b"seq_no" in request.body)
    # Only real serverless projects know this option.
    faulty.inject(
        lambda request, forward: forward(
            replace(request, body=request.body.replace(b'{"exclude_vectors":false}', b"true"))
        ),
        path="_search",
    )
    script = write("""
        def index(item, options):
            return [{"index": {}}, item["_source"]] if item["_source"]["n"] >= 0 else []
    """)
    lines = [{"index": {"_id": "new"}}, {"n": 1}, {"index": {"_id": "1"}}, {"n": 9}]
    lines += [{"delete": {"_id": "2"}}, {"index": {"_id": "3", "routing": "r"}}, {"n": 3}]
    lines += [{"index": {"_id": "4"}}, {"n": -1}]
    faulty.inject(before(lambda: one_cluster.request("POST", f"/{alias}/_bulk", lines)), **BLOCK)
    result = migrate(faulty, alias, script)
    assert result.returncode == 0 and "compared" in result.stderr, result
    assert one_cluster.documents(alias) | {"4": {"n": -1}} == one_cluster.documents(old)
    assert one_cluster.count(alias) == 599 and result.json["caught_up"] < 10


def test_a_crawl_finds_everything_unchanged_afterwards(migrate, cluster, write, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    for number in range(3):
        (folder / f"{number}.txt").write_text(f"note {number}")
    alias = cluster.new_name()
    assert crawl(str(folder), to=f"{cluster.url}/{alias}").indexed >= 3
    before = cluster.request("GET", f"/{alias}_1")[f"{alias}_1"]["mappings"]
    body = write({"mappings": {"properties": {"content": {"type": "text", "analyzer": "simple"}}}})
    result = migrate(cluster, alias, "--body", body)
    assert result.returncode == 0, result
    [after] = [about["mappings"] for about in cluster.request("GET", f"/{alias}").values()]
    assert (after["_meta"]["esx"], after["properties"]["esx"]) == (
        before["_meta"]["esx"],
        before["properties"]["esx"],
    )
    again = crawl(str(folder), to=f"{cluster.url}/{alias}")
    assert (again.indexed, again.deleted, again.failed) == (0, 0, 0) and again.unchanged >= 3
