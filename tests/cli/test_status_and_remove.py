import json
import shutil
import time

import pytest
from fs.trees import wait_for

from esx.escapes import shell_word
from support.programs import posix_only
from support.stores import ClusterStore, LocalStore, numbered, write_plugin, write_tree


@pytest.fixture
def docs(tmp_path):
    write_tree(tmp_path / "docs", numbered(3))
    return tmp_path / "docs"


def state(esx):
    result = esx("status", "--json")
    return result.json[0]["state"], result.returncode


def test_status_notices_a_source_or_an_index_that_is_gone(esx, docs, esx_home):
    esx("crawl", docs, "--name", "my docs")
    assert state(esx) == ("in sync", 0)
    docs.rename(docs.with_name("away"))
    assert state(esx) == ("source missing", 1)
    assert f"esx remove {shell_word('my docs')}" in esx("status").stdout
    docs.with_name("away").rename(docs)
    shutil.rmtree(esx_home / "local")
    assert state(esx) == ("index missing", 1)


def test_status_shows_a_run_that_could_not_begin(esx, docs, one_cluster, proxy):
    server = proxy(one_cluster.url)
    options = [
        "--to",
        f"{server.url}/{one_cluster.new_name()}",
        "--set",
        "elasticsearch.retry_for=1s",
    ]
    assert esx("crawl", docs, *options).returncode == 0
    server.close()
    assert esx("crawl", docs, *options).returncode == 1
    assert state(esx) == ("incomplete", 1)


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        ("kill", ("died", 1)),
        pytest.param("terminate", ("in sync", 0), marks=posix_only("Windows has no SIGTERM")),
    ],
)
def test_status_notices_a_service_that_died(esx, docs, tmp_path, end, expected):
    (tmp_path / "job.json").write_text(json.dumps({"to": "local", "fs": {"url": "docs"}}))
    service = esx.start("run", tmp_path / "job.json")
    while not (tmp_path / "job_stats.json").exists():
        time.sleep(0.05)
    wait_for(lambda: state(esx) == ("in sync", 0))
    assert "kept by a service" in esx("status").stdout
    getattr(service, end)()
    service.wait()
    assert state(esx) == expected
    esx("run", tmp_path / "job.json", "--loop", 1)
    assert state(esx) == ("in sync", 0)


def test_status_keeps_showing_what_an_earlier_run_cut(esx, docs):
    write_tree(docs, {"long.txt": "word " * 100})
    for _ in range(2):
        esx("crawl", docs, "--set", "fs.indexed_chars=50")
    shown = esx("status").stdout
    assert "4 documents, 1 cut" in shown
    assert "long.txt: its text was cut" in shown


def test_a_summary_groups_warnings_by_cause_each_with_its_cure(esx, docs, tmp_path):
    write_tree(docs, numbered(150))
    code = """
    @esx.hookimpl
    def map(content):
        content.warn(f"{content.name}: page {content.size} is blurred (scan it again)")
        if content.name == "0149.txt":
            content.warn("it is signed (ask for the key)")
    """
    result = esx("crawl", docs, "--plugin", write_plugin(tmp_path / "warn.py", code))
    common, rare = [line for line in result.stderr.splitlines() if line.startswith("warning")]
    assert "and 149 more: page" in common
    assert common.endswith("(scan it again)")
    assert rare.endswith("0149.txt: it is signed (ask for the key)")


@pytest.mark.parametrize("kind", ["local", "cluster"])
def test_remove_asks_and_then_deletes_only_that_jobs_documents(
    esx, docs, tmp_path, esx_home, request, kind
):
    store = (
        LocalStore(esx_home)
        if kind == "local"
        else ClusterStore(request.getfixturevalue("one_cluster"))
    )
    write_tree(tmp_path / "other", {"a.txt": "stays"})
    for folder in (docs, tmp_path / "other"):
        esx("crawl", folder, "--to", store.to, "--set", f"elasticsearch.index={store.name}")
    unanswered, declined = esx("remove", "docs"), esx("remove", "docs", input="n\n")
    assert (unanswered.returncode, declined.returncode) == (2, 1)
    assert "--yes" in unanswered.stderr
    assert "3 documents" in declined.stderr
    assert len(store.sources()) == 4
    assert esx("remove", "docs", input="y\n").returncode == 0
    assert store.texts(tmp_path / "other") == {"a.txt": "stays"}
    assert [job["name"] for job in esx("status", "--json").json] == ["other"]
    assert esx("remove", "other", "--keep-documents", "--yes").returncode == 0
    assert (len(store.sources()), list(esx_home.glob("jobs/*"))) == (1, [])


def test_remove_never_guesses_between_jobs_and_deletes_an_export(esx, docs, tmp_path, esx_home):
    esx("crawl", docs)
    esx("crawl", docs, "--to", "out.ndjson")
    assert "several jobs" in esx("remove", "docs", "--yes").stderr
    (export,) = [job for job in esx("status", "--json").json if job["target"].endswith("json")]
    assert esx("remove", export["id"], "--yes").returncode == 0
    assert not (tmp_path / "out.ndjson").exists()
    assert len(LocalStore(esx_home).sources()) == 3


def test_remove_keeps_what_another_job_shares_and_takes_what_was_routed(
    esx, docs, tmp_path, esx_home
):
    write_tree(tmp_path / "more", {"a.txt": "routed"})
    code = """
    @esx.hookimpl
    def map(document, content):
        if content.name == "a.txt":
            document.index = "elsewhere"
    """
    esx("crawl", docs)
    esx("crawl", docs, tmp_path / "more", "--plugin", write_plugin(tmp_path / "route.py", code))
    assert esx("remove", tmp_path / "more", "--yes").returncode == 0
    assert len(LocalStore(esx_home).sources()) == 3
    assert LocalStore(esx_home, "elsewhere").sources() == []


def test_remove_takes_the_password_from_the_jobs_file(esx, docs, tmp_path, one_cluster, proxy):
    store = ClusterStore(one_cluster)
    server = proxy(one_cluster.url, basic_auth=("ann", "tide-table"))
    cluster = {
        "urls": [server.url],
        "index": store.name,
        "username": "ann",
        "password": "tide-table",
    }
    (tmp_path / "job.json").write_text(
        json.dumps({"fs": {"url": "docs"}, "elasticsearch": cluster})
    )
    assert esx("run", "job.json", "--loop", 1).returncode == 0
    assert esx("remove", "job.json", "--yes").returncode == 0
    assert store.sources() == []


def test_remove_takes_no_near_name_and_forgets_an_unreadable_job(esx, docs, esx_home):
    esx("crawl", docs, "--name", "team@hq")
    assert esx("remove", "team-hq", "--yes").returncode == 2
    (ledger,) = esx_home.glob("jobs/*/ledger.sqlite")
    ledger.write_bytes(b"x" * 200)
    command = esx("status").stdout.partition("forget it: esx ")[2].split()
    assert esx(*command).returncode == 0
    assert esx("status", "--json").json == []


def test_a_removed_job_leaves_none_of_its_text_behind(esx, docs, esx_home):
    write_tree(docs, {"a.txt": "confidential"})
    esx("crawl", docs)
    esx("remove", "docs", "--yes")
    assert [path for path in esx_home.rglob("*") if "docs" in path.name] == []


def test_status_notices_an_export_that_another_job_replaced(esx, docs, tmp_path):
    write_tree(tmp_path / "other", numbered(1))
    for folder in (docs, tmp_path / "other"):
        esx("crawl", folder, "--to", "out.ndjson")
    assert [job["state"] for job in esx("status", "--json").json] == ["in sync", "outdated"]
