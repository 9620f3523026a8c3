"""Copies through an indexer.py, with the examples that the manual gives."""

from datetime import date
from pathlib import Path

import pytest

from esx import UsageError
from esx.cluster import Index
from esx_reindex.sharding import read_sharding
from support.proxy import lose_reply

EXAMPLES = Path(__file__).parents[2] / "examples" / "reindex"
DAYS = [
    "2013-12-31T23:59:59",
    "2014-01-01",
    "2014-02-28T12:00:00",
    "2014-12-31T23:59:59.999",
    "2015-01-01",
]


@pytest.fixture
def copy(run):
    def copy(cluster, source, target, *more):
        urls = ["-f", f"{cluster.url}/{source}", "-t", f"{cluster.url}/{target}"]
        return run("reindex", *urls, "-c", 1, "--json", *more)

    return copy


@pytest.fixture
def tweets(cluster, fill, write, copy):
    """Run an example with its indices renamed; return the result and the ids in each month."""
    documents = {
        str(n): {"date": day, "created_at": day, "user": "Garbin" if n % 2 else "Ann"}
        for n, day in enumerate(DAYS)
    }
    fields = {"user": {"type": "keyword"}, "date": {"type": "date"}, "created_at": {"type": "date"}}
    source, stem = fill(cluster, documents, mappings={"properties": fields}), cluster.new_name()

    def tweets(example, extra=""):
        text = (EXAMPLES / example).read_text().replace("tweets_", stem)
        result = copy(cluster, f"{source}/old_type", "", write(text + extra))
        assert result.returncode == 0, result
        for about in cluster.request("GET", f"/{stem}*").values():
            assert about["mappings"] == {"properties": fields}
        return result, {h["_id"]: h["_index"].removeprefix(stem) for h in cluster.hits(f"{stem}*")}

    return tweets


def test_the_example_that_routes_by_month(tweets):
    _, months = tweets("by_month.py")
    assert months == {"0": "201312", "1": "201401", "2": "201402", "3": "201412", "4": "201501"}


def test_the_example_with_a_query(tweets):
    assert tweets("one_user.py")[1] == {"1": "201401", "3": "201412"}


def test_the_sharded_example_makes_twelve_shards_and_includes_the_last_day(tweets):
    result, months = tweets("sharded.py")
    assert sorted(months) == ["1", "2", "3"]
    assert (len(result.json["shards"]), result.json["outside_shards"]) == (12, 2)
    assert "2 documents outside every shard" in result.stderr


def test_a_query_combines_with_shards(tweets):
    result, months = tweets("sharded.py", "query = {'term': {'user': 'Ann'}}")
    assert (sorted(months), result.json["outside_shards"]) == (["2"], 2)


@pytest.mark.parametrize("plain", [False, True])
def test_the_example_that_looks_things_up(
    one_cluster, fill, write, copy, proxy, plain, monkeypatch
):
    media = fill(one_cluster, {"m": {"name": "Up", "id": 1, "year": 2009}})
    people = fill(one_cluster, {str(n): {"favoriteMovieIDs": ["m", "gone"]} for n in range(30)})
    text = (EXAMPLES / "favourite_movies.py").read_text().replace('"media"', repr(media))
    text = text.replace("async ", "").replace("await ", "") if plain else text
    monkeypatch.setenv("ESX_API_KEY", "a2V5cw==")
    guarded, target = proxy(one_cluster.url, api_key="a2V5cw=="), one_cluster.new_name()
    result = copy(guarded, people, target, "-m", "true", write(text))
    assert result.returncode == 0, result
    found = [person["faveMovies"] for person in one_cluster.documents(target).values()]
    assert found == [[{"name": "Up", "id": 1}]] * 30


def test_a_script_drops_and_fans_out_and_keeps_routing(one_cluster, fill, write, copy, proxy):
    source, target = fill(one_cluster, 3, routing=lambda id: f"r{id}"), one_cluster.new_name()
    script = write("""
        def index(item, options):
            return [{"index": {"_type": "old"}}, item["_source"]] * item["_source"]["n"] or None
    """)
    faulty = proxy(one_cluster.url)
    faulty.inject(lose_reply(), path="_bulk", nth=1)
    result = copy(faulty, source, target, script)
    assert [result.json[key] for key in ("read", "dropped", "acknowledged")] == [3, 1, 3]
    assert sorted(hit["_routing"] for hit in one_cluster.hits(target)) == ["r1", "r2", "r2"]


def test_an_error_names_its_line_and_document_and_spares_the_rest(one_cluster, fill, write, copy):
    script = write("""
        def index(item, options):
            n = item["_source"]["n"]
            item["_source"]["inverse"] = 1 / n
            if n == 1:
                return [item["_source"]]
            if n == 2:
                return [{"index": {"_index": "Not Valid"}}, {}]
            return [{"index": {"_id": n}}, {"bad": object()} if n == 3 else item["_source"]]
    """)
    target = one_cluster.new_name()
    result = copy(one_cluster, fill(one_cluster, 5), target, script)
    reasons = {failure["id"]: failure["reason"] for failure in result.json["failures"]}
    assert result.returncode == 1 and list(one_cluster.documents(target)) == ["4"]
    assert "line 3: ZeroDivisionError" in reasons["0"] and "not an action" in reasons["1"]
    assert "Not Valid" in reasons["2"] and "as JSON" in reasons["3"]
    assert len(Path(result.json["log"]).read_text().splitlines()) == 4


def test_a_script_that_crashes_its_process_names_the_document(one_cluster, fill, write, copy):
    script = write("import os\ndef index(item, options): item['_id'] == '2' and os._exit(3)")
    source = fill(one_cluster, 5)
    result = copy(one_cluster, source, one_cluster.new_name(), script)
    assert result.returncode == 1 and f"{source}/2" in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\ndef index(:", "line 2"),
        ("def indexer(item, options): pass", "none of index"),
        ("def index(item): pass", "index(item, options)"),
        ("query = {'query': {'trem': {}}}", "trem"),
        ("sharded = {'field': 'm', 'ranges': [{'gte': 1}]}", "does not map"),
        ("def index(i, o): return [{'index': {'_index': i['_index']}}, {}]", "onto itself"),
    ],
)
def test_a_wrong_script_is_refused(one_cluster, fill, write, copy, text, message):
    source, target = fill(one_cluster, 2), one_cluster.new_name()
    result = copy(one_cluster, source, target, write(text))
    assert result.returncode == 2 and message in result.stderr, result
    assert not one_cluster.exists(target) and one_cluster.count(source) == 2


def test_overlapping_ranges_read_each_document_once(one_cluster, fill, write, copy):
    ranges = [{"name": "low", "range": {"gte": 0, "lte": 5}}, {"gte": 3, "lt": 8}]
    script = write(f"sharded = {{'field': 'n', 'ranges': {ranges}}}")
    report = copy(one_cluster, fill(one_cluster, 10), one_cluster.new_name(), script).json
    assert ([shard["read"] for shard in report["shards"]], report["outside_shards"]) == ([6, 2], 2)


def test_a_dry_run_writes_nothing_and_a_script_cannot_spoil_the_json(esx, one_cluster, fill, write):
    script = write("""
        print("loading")
        def index(item, options):
            print("working")
            return [{"index": {"_id": item["_id"]}}, {"type": options.type}]
    """)
    source, target = (f"{one_cluster.url}/{fill(one_cluster, 50)}", one_cluster.new_name())
    urls = ["-f", source, "-t", f"{one_cluster.url}/{target}/kind"]
    result = esx("reindex", *urls, script, "--dry-run", "--json")
    assert [entry["source"] for entry in result.json["sample"]] == [{"type": "kind"}] * 5
    assert "working" in result.stderr and not one_cluster.exists(target)


def test_a_script_runs_in_several_processes(run, one_cluster, fill, write):
    script = write("""
        import os, time
        def index(item, options):
            time.sleep(0.01)
            return [{"index": {}}, {"pid": os.getpid()}]
    """)
    source, target = fill(one_cluster, 200), one_cluster.new_name()
    run("reindex", "-f", f"{one_cluster.url}/{source}", "-t", f"{one_cluster.url}/{target}", script)
    assert len({document["pid"] for document in one_cluster.documents(target).values()}) > 1


def shard_names(**sharded):
    index = Index("i", {"properties": {"at": {"type": "date"}}}, {}, {})
    return [window.name for window in read_sharding({"field": "at", **sharded}, [index]).windows]


def test_intervals():
    span = {"start": "2016-01-31", "end": date(2016, 3, 1)}
    assert shard_names(**span, interval="month") == ["2016-01-31", "2016-02-01", "2016-03-01"]
    assert [len(shard_names(**span, interval=each)) for each in ("day", "Week", 10)] == [31, 5, 4]
    for wrong in (
        {"interval": "year"},
        {"interval": 0},
        {"end": "01/02/2016"},
        {"end": "2015-01-01"},
    ):
        with pytest.raises(UsageError):
            shard_names(**span | wrong)


def test_a_number_that_json_cannot_hold_fails_its_document(run, one_cluster, fill, write):
    source, target = fill(one_cluster, 3, mappings={"dynamic": False}), one_cluster.new_name()
    one_cluster.request("PUT", f"/{source}/_doc/huge", '{"n": 3, "huge": 1e999}')
    script = write("""
        def index(item, options):
            ratio = [float("nan"), float("-inf"), None, None][item["_source"]["n"]]
            return [{"index": {"_id": item["_id"]}}, item["_source"] | {"a": {"b": [1, ratio]}}]
    """)
    ends = "-f", f"{one_cluster.url}/{source}", "-t", f"{one_cluster.url}/{target}"
    result = run("reindex", *ends, script, "-c", 1)
    assert result.returncode == 1, result
    assert "a.b[1] is nan" in result.stderr and "a.b[1] is -inf" in result.stderr
    assert sorted(one_cluster.documents(target)) == ["2", "huge"]
