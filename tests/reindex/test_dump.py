"""Dumps and restores: whole or not at all, between both servers, and with elasticdump."""

import gzip
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from esx import EsxError, crawl
from esx_reindex import reindex
from esx_reindex.vector_types import without_types
from support.downloads import elasticdump
from support.programs import needed
from support.proxy import status

# Numbers that a double would change, line breaks, half a surrogate pair and a line separator.
AWKWARD = b'{\r\n"big":12345678901234567890123, "exact": 1.10,\n "text": "\\ud83d\xe2\x80\xa8"}'
STORED = {"mappings": {"enabled": False}}


def url(cluster, name=""):
    return f"{cluster.url}/{name}"


def routed(cluster, name):
    return {hit["_id"]: (hit.get("_routing"), hit["_source"]) for hit in cluster.hits(name)}


def about(cluster, name):
    return cluster.request("GET", f"/{name}?flat_settings=true")[name]


def lines(*ids, index="old"):
    return "".join(f'{{"_index":"{index}","_id":"{n}","_source":{{"n":{n}}}}}\n' for n in ids)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "dump.ndjson"


@pytest.mark.parametrize(("suffix", "direction"), [(".gz", 1), ("", -1)])
def test_a_restore_on_the_other_server_recreates_the_index(
    run, two_clusters, fill, tmp_path, suffix, direction
):
    here, there = two_clusters[::direction]
    name, file = there.new_name(), tmp_path / f"dump.ndjson{suffix}"
    mappings = {"dynamic": "false", "properties": {"n": {"type": "short"}}}
    aliases = {f"{name}-few": {"filter": {"range": {"n": {"lt": 3}}}}}
    fill(here, 50, name, shards=3, routing=lambda id: f"r{id}", mappings=mappings, aliases=aliases)
    try:
        here.request("PUT", f"/{name}/_doc/odd", AWKWARD)
        assert run("reindex", "-f", url(here, name), "-t", file).returncode == 0
        result = run("reindex", "-f", file, "-t", there.url, "--json")
        assert result.returncode == 0 and result.json["acknowledged"] == 51, result
        assert routed(there, name) == routed(here, name)
    finally:
        here.request("DELETE", f"/{name}")
    stored = there._http.request("GET", url(there, f"{name}/_source/odd")).data
    assert stored.split() == AWKWARD.split()
    restored = about(there, name)
    assert (restored["mappings"], restored["aliases"]) == (mappings, aliases)
    assert restored["settings"]["index.number_of_shards"] == "3"
    manifest = json.loads(Path(f"{file}.meta.json").read_text())
    assert manifest["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()


def test_vectors_cross_between_the_servers(run, two_clusters, fill, file):
    elastic, other = sorted(two_clusters, key=lambda cluster: cluster.flavor)
    vector = {"type": "dense_vector", "dims": 2, "index": True, "similarity": "l2_norm"}
    mappings = {"properties": {"v": vector, "in": {"type": "nested", "properties": {"v": vector}}}}
    documents = {str(n): {"v": [n, 0.5], "in": [{"v": [0.25, n]}]} for n in range(4)}
    source, middle = fill(elastic, documents, mappings=mappings), other.new_name()
    assert reindex(url(elastic, source), file).ok
    result = run("reindex", "-f", file, "-t", url(other, middle))
    assert result.returncode == 0 and other.documents(middle) == documents, result
    searchable = about(other, middle)["mappings"]["properties"]["v"]["type"] != "object"
    assert searchable == ("not searchable" not in result.stderr)

    # Back again, as a server with the k-NN plugin describes the index.
    assert reindex(url(other, middle), file).ok
    manifest = json.loads(Path(f"{file}.meta.json").read_text())
    definition = manifest["indices"][middle]
    definition["settings"]["index.knn"] = "true"
    definition["mappings"]["properties"]["v"] = {"type": "knn_vector", "dimension": 2}
    Path(f"{file}.meta.json").write_text(json.dumps(manifest))
    assert reindex(file, url(elastic, last := elastic.new_name())).ok
    nearest = {"knn": {"field": "v", "query_vector": [2.1, 0.5], "k": 1, "num_candidates": 4}}
    assert elastic.request("POST", f"/{last}/_search", nearest)["hits"]["hits"][0]["_id"] == "2"


def test_a_vector_keeps_its_measure_or_is_not_indexed():
    def converted(field, **settings):
        definition = {"settings": settings, "mappings": {"properties": {"v": field}}}
        other = without_types(definition, {field["type"]}, "name")
        return other["mappings"]["properties"]["v"], other["settings"]

    dense = {"type": "dense_vector", "dims": 2, "index": True, "similarity": "cosine"}
    knn = {"type": "knn_vector", "dimension": 2}
    method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
    assert converted(dense) == (knn | {"method": method}, {"index.knn": True})
    assert converted(knn | {"method": method})[0] == dense
    assert converted(knn, **{"index.knn.space_type": "cosinesimil"})[0] == dense
    assert converted(knn | {"space_type": "l1"})[0] == {"type": "object", "enabled": False}


def test_elasticdump_reads_our_dump_and_we_read_its(one_cluster, fill, tmp_path):
    with needed():
        peer = elasticdump()
    cluster, ours, theirs = one_cluster, tmp_path / "ours.ndjson.gz", tmp_path / "theirs.json"
    source = fill(cluster, 30, shards=2, routing=lambda id: f"r{id}")
    first, second = fill(cluster, shards=2), cluster.new_name()
    assert reindex(url(cluster, source), ours).ok
    for arguments in (
        [f"--input={ours}", "--fsCompress", f"--output={url(cluster, first)}"],
        [f"--input={url(cluster, source)}", f"--output={theirs}"],
    ):
        subprocess.run([peer, *arguments, "--quiet"], check=True)
    assert reindex(theirs, url(cluster, second)).ok
    assert routed(cluster, first) == routed(cluster, second) == routed(cluster, source)


def test_an_export_of_a_crawl_is_restored(one_cluster, file, tmp_path):
    (tmp_path / "a.txt").write_text("walrus")
    assert crawl(str(tmp_path / "a.txt"), to=str(file)).ok
    assert reindex(file, url(one_cluster, name := one_cluster.new_name())).ok
    assert [d["content"].strip() for d in one_cluster.documents(name).values()] == ["walrus"]


@pytest.mark.parametrize("suffix", ["", ".gz", ".bz2", ".xz"])
def test_a_cut_or_damaged_dump_is_never_a_success(run, one_cluster, fill, tmp_path, suffix):
    file, target = tmp_path / f"d.ndjson{suffix}", one_cluster.new_name()
    assert reindex(url(one_cluster, fill(one_cluster, 40)), file, query_size=10).ok
    whole = file.read_bytes()
    cut = whole[:-9] if suffix else b"".join(whole.splitlines(keepends=True)[:-1])
    for damaged in (whole[:-5] + bytes([whole[-5] ^ 1]) + whole[-4:], cut):
        file.write_bytes(damaged)
        result = run("reindex", "-f", file, "-t", url(one_cluster, target))
        assert result.returncode == 1 and "cut, damaged or changed" in result.stderr
    assert not one_cluster.exists(target)
    salvage = reindex(file, url(one_cluster, target), accept_loss=True)
    assert not salvage.ok and one_cluster.count(target) >= 30
    if suffix:
        Path(f"{file}.meta.json").unlink()
        assert "not whole" in reindex(file, url(one_cluster, target)).problems[0]


def test_a_dump_that_fails_leaves_the_earlier_one(one_cluster, fill, proxy, file, write):
    source, front = fill(one_cluster, 20), proxy(one_cluster.url)
    assert reindex(url(one_cluster, source), file, max_docs=3).read == 3
    script = write("def index(item, options): return [{'index': {}}, {'q': 1 / int(item['_id'])}]")
    before = {path: path.read_bytes() for path in file.parent.iterdir() if path.is_file()}
    assert reindex(url(one_cluster, source), file, script, concurrency=1).failed == 1
    front.inject(status(400), method="POST", path="^/_search/scroll")
    with pytest.raises(EsxError):
        reindex(url(front, source), file, query_size=5)
    assert {path: path.read_bytes() for path in file.parent.iterdir() if path.is_file()} == before


def test_a_dump_of_an_index_in_use_has_each_document_once(one_cluster, fill, proxy, file):
    source, front = fill(one_cluster, 20), proxy(one_cluster.url)

    def update_and_break(request, forward):
        one_cluster.request("PUT", f"/{source}/_doc/0?refresh=true", {"n": -1})

    front.inject(update_and_break, method="POST", path="^/_search/scroll", nth=2)
    assert reindex(url(front, source), file, query_size=5).ok
    ids = [json.loads(line)["_id"] for line in file.read_text().splitlines()]
    assert sorted(map(int, ids)) == list(range(20))


def test_a_restore_resumes(one_cluster, proxy, file):
    file.write_text(lines(*range(1000)))
    front, name = proxy(one_cluster.url), one_cluster.new_name()
    front.inject(status(403), path="_bulk", nth=3)
    with pytest.raises(EsxError):
        reindex(file, url(front, name), concurrency=1)
    arrived = one_cluster.count(name)
    front.forwarded.clear()
    report = reindex(file, url(front, name))
    assert report.ok and 0 < report.resumed == arrived and one_cluster.count(name) == 1000
    assert sum(r.body.count(b'{"index"') for r in front.forwarded) == 1000 - arrived


def test_a_bad_line_is_named_and_the_rest_go_on(run, one_cluster, fill, file):
    name = fill(one_cluster, mappings={"properties": {"n": {"type": "long"}}})
    odd = [
        '{"_id": "2", "_source": {"n": ',
        "",
        '{"n": 4}',
        '{"_id": 5, "routing": "x", "_source": {"n": 5}}',
        '{"_id": "6", "_source": {"n": "six"}}',
        '{"_source": {"n": 7}}',
        '{"_id": "8", "fields": {"_routing": "y"}, "_source": {"n": 8}}',
    ]
    file.write_text(lines(1) + "\n".join(odd), "utf-8-sig", newline="\r\n")
    result = run("reindex", "-f", file, "-t", url(one_cluster, name))
    assert result.returncode == 1
    assert [n for n in range(1, 9) if f"Failed line {n}" in result.stderr] == [2, 4, 6]
    found = {source["n"]: routing for routing, source in routed(one_cluster, name).values()}
    assert found == {1: None, 5: "x", 7: None, 8: "y"}


def test_lines_go_to_their_own_indices_unless_one_is_named(one_cluster, file):
    a, b, first = (one_cluster.new_name() for _ in range(3))
    file.write_text(lines(1, 2, index=a) + lines(3, index=b) + lines(4, index="_search"))
    assert len(reindex(file, one_cluster.url, dry_run=True).sample) == 3
    assert not one_cluster.exists(a)
    report = reindex(file, one_cluster.url)
    assert report.targets == [a, b] and [failure.line for failure in report.failures] == [4]
    assert reindex(file, url(one_cluster, first), max_docs=3).ok
    assert sorted(one_cluster.documents(first)) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("source", "target", "advice"),
    [
        ("absent.ndjson", "URL", "no such file"),
        ("wide.ndjson", "URL", "UTF-16"),
        ("wide.ndjson", "b.ndjson", "both files"),
        ("URL", "a.ndjson.zst", "a pipe"),
        ("URL", "no/folder/a.ndjson", "no such file or folder"),
        ("URL", "unheard-of://a/b.ndjson", "unheard-of"),
    ],
)
def test_a_file_that_will_not_do_is_refused(
    run, one_cluster, fill, tmp_path, monkeypatch, source, target, advice
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wide.ndjson").write_text(lines(1), "utf-16")
    index = url(one_cluster, fill(one_cluster))
    result = run("reindex", "-f", source.replace("URL", index), "-t", target.replace("URL", index))
    assert result.returncode == 2 and advice in result.stderr, result


def test_an_empty_index_travels_through_an_fsspec_url(one_cluster, fill):
    source = fill(one_cluster, name=f"{one_cluster.new_name()}.json", **STORED)
    place = f"memory://dumps/{source}.ndjson.gz"
    assert reindex(url(one_cluster, source), place).ok
    assert reindex(place, url(one_cluster, target := one_cluster.new_name())).ok
    assert about(one_cluster, target)["mappings"] == STORED["mappings"]


def test_scripts_work_in_both_directions(one_cluster, fill, file, write):
    script = write("""
        def index(item, options):
            n = item["_source"]["n"]
            return [{"index": {"_id": item["_id"]}}, {"n": n * 2}] if n not in (0, 2) else []
    """)
    source, target = fill(one_cluster, 5, routing=str), one_cluster.new_name()
    assert reindex(url(one_cluster, source), file, script, concurrency=1).dropped == 2
    report = reindex(file, url(one_cluster, target), script, concurrency=1)
    assert report.ok and report.dropped == 1
    assert routed(one_cluster, target) == {"3": ("3", {"n": 12}), "4": ("4", {"n": 16})}


def test_a_pipe_carries_a_dump_and_shows_when_it_was_cut(run, one_cluster, fill, proxy, esx, file):
    source, target, front = fill(one_cluster, 9), one_cluster.new_name(), proxy(one_cluster.url)
    whole = run("reindex", "-f", url(front, source), "-t", "-", "--manifest", file).stdout
    assert len([json.loads(line) for line in whole.splitlines()]) == 9
    restore = "reindex", "-f", "-", "-t", url(one_cluster, target)
    command = [sys.executable, "-m", "esx", *restore]
    subprocess.run(command, input=gzip.compress(whole.encode()), check=True)
    assert one_cluster.count(target) == 9
    changed = esx(*restore, "--manifest", file, input=whole.replace('"n": 3', '"n": 4'))
    assert changed.returncode == 1 and "checksum" in changed.stderr, changed
    front.inject(status(400), method="POST", path="^/_search/scroll")
    part = run("reindex", "-f", url(front, source), "-t", "-", "-q", 4).stdout
    assert "Failed line 4" in esx(*restore, input=part).stderr


def test_repeated_ids_are_noticed_among_documents_that_were_there(cluster, fill, file):
    target = fill(cluster, 20, shards=2)
    file.write_text(lines(1, 2, 30))
    assert reindex(file, url(cluster, target)).ok
    file.write_text(lines(1, 2, 31) + lines(2, index="other"))
    [problem] = reindex(file, url(cluster, target)).problems
    assert "only 3 of these 4" in problem and "share an id" in problem


@pytest.mark.parametrize("repeated", [(), (0,)])
def test_a_resumed_restore_counts_from_its_first_start(one_cluster, fill, proxy, file, repeated):
    file.write_text(lines(*range(400), *repeated))
    front, name = proxy(one_cluster.url), fill(one_cluster, 500)
    front.inject(status(403), path="_bulk", nth=2)
    with pytest.raises(EsxError):
        reindex(file, url(front, name), concurrency=1)
    report = reindex(file, url(front, name))
    assert report.resumed and report.ok == (not repeated)


@pytest.mark.parametrize(("before", "after"), [(".gz", ""), ("", ".gz")])
def test_a_dump_keeps_its_manifest_when_it_is_unpacked_or_compressed(
    one_cluster, fill, file, before, after
):
    mappings = {"properties": {"n": {"type": "short"}}, "dynamic": "false"}
    dumped, changed, target = (
        Path(f"{file}{before}"),
        Path(f"{file}{after}"),
        one_cluster.new_name(),
    )
    assert reindex(url(one_cluster, fill(one_cluster, 5, mappings=mappings)), dumped).ok
    text = (gzip.decompress if before else bytes)(dumped.read_bytes())
    packed = gzip.compress if after else bytes
    changed.write_bytes(packed(text.partition(b"\n")[2]))
    with pytest.raises(EsxError, match="cut, damaged or changed"):
        reindex(changed, url(one_cluster, target))
    changed.write_bytes(packed(text))
    assert reindex(changed, url(one_cluster, target)).ok
    assert about(one_cluster, target)["mappings"] == mappings


def test_a_pattern_does_not_pass_over_a_closed_index(cluster, fill, file):
    stem = cluster.new_name()
    for name in ("a", "b"):
        fill(cluster, 1, f"{stem}-{name}")
    cluster.request("POST", f"/{stem}-b/_close")
    try:
        with pytest.raises(EsxError, match=f"closed {stem}-b"):
            reindex(url(cluster, f"{stem}-*"), file)
        assert reindex(url(cluster, f"{stem}-*,-{stem}-b"), file).read == 1
    finally:
        cluster.request("DELETE", f"/{stem}-b")


def test_a_slip_in_a_selection_is_named(one_cluster, fill, file, caplog):
    source = url(one_cluster, fill(one_cluster, {"1": {"user": {"name": "a"}}}))
    with pytest.raises(EsxError, match="query is empty"):
        reindex(source, file, query=" ")
    reindex(source, file, fields="user,titel,-user.nmae")
    assert [m for m in caplog.messages if "maps no" in m] == [
        "The source maps no field titel.",
        "The source maps no field user.nmae.",
    ]


@pytest.mark.parametrize("options", [{"dry_run": True}, {"fields": "n"}])
def test_a_line_in_another_encoding_is_named(one_cluster, file, options):
    file.write_text(lines(1) + '{"_index":"old","_id":"2","_source":{"café":1}}\n', "cp1252")
    [failure] = reindex(file, url(one_cluster, one_cluster.new_name()), **options).failures
    assert (failure.line, failure.reason) == (2, "it is not in UTF-8")


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_file_of_blank_lines_is_empty(one_cluster, file, dry_run):
    file.write_text("\r\n", "utf-8-sig")
    assert "it is empty" in reindex(file, one_cluster.url, dry_run=dry_run).problems[0]


def test_a_mapping_that_was_edited_wrongly_is_named(one_cluster, fill, file):
    source = fill(one_cluster, 1)
    assert reindex(url(one_cluster, source), file).ok
    manifest = json.loads((place := Path(f"{file}.meta.json")).read_text())
    manifest["indices"][source]["mappings"] = {"properties": {"n": "long"}}
    place.write_text(json.dumps(manifest))
    with pytest.raises(EsxError, match="map each field with an object"):
        reindex(file, url(one_cluster, one_cluster.new_name()))
