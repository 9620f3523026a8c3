"""Vectors follow their documents, and nothing is embedded twice."""

import json
import math
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from embed.conftest import NOTES, TOY, Library, prose
from framework.dask_cluster import DaskCluster
from fs.trees import wait_for

from esx import Service, UsageError, crawl, search

BOOK = prose(1500)


def cached(home):
    [file] = home.glob("jobs/*/cache/vectors.sqlite")
    with closing(sqlite3.connect(file)) as database:
        return database.execute("SELECT count(*) FROM vectors").fetchone()[0]


def test_only_what_is_new_is_embedded_and_what_is_gone_leaves_the_cache(library, esx_home):
    library.write({"book.txt": "\n\n".join(BOOK), "twin.txt": "\n\n".join(BOOK)})
    report = library.crawl(embed=True)
    assert (
        report.embedded == len(library.embedded) == len(set(library.embedded)) == cached(esx_home)
    )

    (library.folder / "twin.txt").unlink()
    library.write({"book.txt": "\n\n".join([*BOOK[:700], "A ship came in.", *BOOK[700:]])})
    library.crawl()
    assert 1 <= len(library.embedded) <= 3
    assert "A ship came in." in library.search("voyage")[0].passage

    (library.folder / "book.txt").rename(library.folder / "pets/novel.txt")
    library.write({"copy.txt": NOTES["clinic.txt"]})
    assert library.crawl(restart=True).indexed == 5
    assert library.embedded == []
    assert library.found("voyage")[0] == "novel.txt"

    (library.folder / "pets/novel.txt").unlink()
    library.write({"garage.txt": "A hound guards the yard."}).crawl()
    assert library.found("voyage") == library.found("automobile") == []
    assert set(library.found("puppy")) == {"garage.txt", "rex.md"}
    assert cached(esx_home) == 3


def test_a_job_keeps_its_choice_and_its_vectors_through_the_loss_of_its_state(library, esx_home):
    library.crawl()
    assert library.embedded == [] and library.found("automobile") == []
    library.crawl(embed=True)
    assert len(library.embedded) == 3

    for file in esx_home.glob("jobs/*/ledger*"):
        file.unlink()
    library.write({"port.txt": "A ship is due."}).crawl(plugins=[])
    assert library.embedded == ["A ship is due."]

    next(esx_home.glob("jobs/*/embed.json")).write_text("")
    with pytest.raises(UsageError, match="--embed or --no-embed"):
        library.crawl()

    shutil.rmtree(esx_home / "jobs")
    with pytest.raises(UsageError, match="has vectors of toy_model, but its plugin is not known"):
        library.crawl(plugins=[])
    library.write({"vet.txt": "The puppy is well."}).crawl(restart=True)
    assert library.embedded == ["The puppy is well."]
    assert library.found("automobile") == ["garage.txt"]

    library.crawl(embed=False)
    library.write({"new.txt": "A sedan."}).crawl()
    assert library.embedded == [] and library.found("automobile") == []
    assert list(esx_home.glob("jobs/*/cache/vectors*")) == []


def test_a_second_target_takes_the_vectors_that_the_first_has(library, tmp_path):
    library.crawl(embed=True)
    library.write({"port.txt": "A ship is due."}).crawl(embed=True, to=tmp_path / "out.ndjson")
    assert library.embedded == ["A ship is due."]
    assert (tmp_path / "out.ndjson").read_text().count('"vector":') == 4


def test_a_search_by_meaning_alone_says_what_it_cannot_see(library, esx):
    library.crawl(embed=True)
    assert not search("car", mode="meaning").left_out
    library.crawl(name="plain")
    found = search("car", mode="meaning")
    assert (len(found), found.left_out, search("car").left_out) == (3, True, False)
    assert "without vectors" in esx("search", "car", "--mode", "meaning").stderr


@pytest.mark.parametrize("where", ["embedded", "cluster"])
def test_it_also_says_so_where_one_index_has_documents_of_both_kinds(on_cluster, where, tmp_path):
    library = on_cluster
    library.to = library.to if where == "cluster" else "local"
    library.write({"empty.txt": ""}).crawl(embed=True)
    assert not search("car", target=library.to, mode="meaning").left_out
    (plain := tmp_path / "plain").mkdir()
    (plain / "van.md").write_text("A car for hire.")
    crawl(plain, to=library.to, workers=1, settings={"elasticsearch.index": library.name})

    assert search("car", target=library.to, mode="meaning").left_out
    assert not search("car", target=library.to, mode="meaning", type="txt").left_out
    assert not library.search("car", mode="meaning").left_out


def test_another_model_is_refused_until_a_restart_replaces_every_vector(
    library, monkeypatch, caplog
):
    library.crawl(embed=True)
    other = {"settings": {"embed.model": "other"}}
    with pytest.raises(UsageError, match=r"vectors of toy_model.* with other.* --restart"):
        library.crawl(**other)

    # The same name and code, and yet other vectors.
    monkeypatch.setenv("TOY_SALT", "pepper")
    assert library.found("automobile") == [] and library.found("car") == ["garage.txt"]
    assert "words alone" in caplog.text and "gives other vectors" in caplog.text
    report = library.write({"port.txt": "A ship is due."}).crawl(ok=False)
    assert "no longer gives the vectors" in report.problems[0] and library.embedded == []

    monkeypatch.setenv("TOY_SIZE", "40")
    library.crawl(restart=True, **other)
    assert len(library.embedded) == 4 and library.found("automobile") == ["garage.txt"]


def test_jobs_that_share_an_index_share_its_model_or_have_none(library, tmp_path):
    into = {"elasticsearch.index": "shared"}
    library.crawl(embed=True, settings=into)
    second = Library(tmp_path / "more", library.log).write({"taxi.txt": "A sedan, and brakes."})
    second.name = "more"
    with pytest.raises(UsageError, match="another job's"):
        second.crawl(restart=True, settings=into | {"embed.model": "other"})
    second.crawl(settings=into)
    assert second.embedded == [] and len(search("brakes")) == 2
    assert len(search("automobile")) == 1
    assert second.found("brakes", mode="meaning") == ["taxi.txt"]

    second.crawl(embed=True, settings=into, plugins=[TOY])
    assert len(search("automobile")) == 2 and second.found("automobile") == ["taxi.txt"]


def test_a_text_that_the_model_refuses_fails_alone_and_keeps_its_earlier_document(library):
    library.write({"port.txt": "A ship is due."}).crawl(embed=True)
    bad = {
        "port.txt": "A poison.",
        "twin.txt": "A poison.",
        "a.txt": "A puppy.",
        "z.txt": "A sedan.",
    }
    report = library.write(bad).crawl(ok=False)
    assert (report.indexed, report.failed) == (2, 2)
    assert "this text disagrees with me" in report.failures[0].reason
    assert library.search("voyage")[0].passage == "A ship is due."


def test_an_export_has_offsets_into_the_text_that_a_plugin_left(library, tmp_path, esx_home):
    plugin = tmp_path / "censor.py"
    plugin.write_text(
        "from esx import hookimpl\n@hookimpl\ndef map(document):\n"
        "    document.fields['content'] = '𝄞 ' + document.fields['content'].replace('e', '_')\n"
    )
    library.write({"book.txt": "\n\n".join(BOOK[:30]), "signs.txt": "a b c"})
    library.to = tmp_path / "out.ndjson"
    library.crawl(embed=True, plugins=[plugin, TOY])
    export = library.to.read_text("utf-8")
    sources = [json.loads(line)["_source"] for line in export.splitlines()]
    passages = [(each["content"], one) for each in sources for one in each["esx"]["passages"]]
    texts = [" ".join(text[one["start"] : one["end"]].split()) for text, one in passages]
    assert sorted([*texts, "𝄞 a b c"]) == sorted(library.embedded)
    assert all(math.hypot(*one["vector"]) == pytest.approx(1, abs=0.001) for _, one in passages)

    shutil.rmtree(esx_home)
    library.crawl(embed=True, plugins=[plugin, TOY])
    assert library.embedded == ["𝄞 a b c"]


def test_entries_that_have_left_a_feed_get_vectors_and_lose_them(library, site):
    def feed(*texts):
        items = (f"<item><guid>{t}</guid><description>{t}</description></item>" for t in texts)
        return f'<rss version="2.0"><channel>{"".join(items)}</channel></rss>'

    def follow(**options):
        report = crawl(f"{news.url}/feed.xml", connector="rss", name="docs", workers=1, **options)
        assert report.ok, report

    news = site({"/feed.xml": feed("A ship sank.")})
    follow()
    news.routes["/feed.xml"] = feed("A dog barked.")
    follow(embed=True, plugins=[TOY])
    assert [hit.passage for hit in library.search("voyage")] == ["A ship sank."]
    follow(embed=False)
    assert not library.search("voyage") and len(library.search("sank")) == 1


def test_nothing_heavy_is_imported_without_the_flag(library):
    code = (
        "import sys, esx\n"
        f"assert esx.crawl({str(library.folder)!r}, workers=1).ok and esx.search('car')\n"
        "heavy = {'numpy', 'numkong', 'onnxruntime', 'tokenizers', 'esx_embed'}\n"
        "assert not heavy & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.extended
def test_a_slow_book_outlasts_the_time_limit_and_its_work_outlasts_a_kill(library, esx, esx_home):
    library.write({"book.txt": "\n\n".join(BOOK[:600])})
    command = ["crawl", library.folder, "--plugin", TOY, "--workers", 1, "--set", "limits.time=3s"]
    process = esx.start(*command, "--embed", env={"TOY_SECONDS": 0.15})
    assert any("passages" in line and "left" in line for line in process.stderr)
    process.send_signal(signal.SIGKILL)
    process.wait()
    kept = cached(esx_home)
    library.log.write_text("")

    report = esx(*command, "--json").json
    assert (
        report["ok"] and 0 < report["embedded"] == len(library.logged()) == cached(esx_home) - kept
    )
    assert kept >= 32
    assert esx("remove", "docs", "--yes").returncode == 0
    assert [file.name for file in esx_home.rglob("*") if "vector" in file.name] == []


@pytest.mark.extended
def test_a_damaged_cache_is_filled_again_from_the_index(library, esx_home):
    library.crawl(embed=True)
    next(esx_home.glob("jobs/*/cache/vectors.sqlite")).write_bytes(b"not a database" * 100)
    library.crawl(restart=True)
    assert library.embedded == [] and library.found("automobile") == ["garage.txt"]


@pytest.mark.extended
def test_a_dry_run_embeds_nothing_and_chooses_nothing(library):
    library.crawl()
    assert library.crawl(embed=True, dry_run=True).indexed == 3 and library.embedded == []
    assert library.crawl().unchanged == 3 and library.embedded == []


@pytest.mark.extended
def test_dask_workers_embed_and_the_cache_stays_here(library, tmp_path):
    with DaskCluster(tmp_path) as dask:
        dask.add_workers("one", env={"TOY_LOG": str(remote := tmp_path / "remote.log")})
        assert library.crawl(embed=True, dask=dask.address).embedded == 3
        library.crawl(restart=True, dask=dask.address)
    assert len(remote.read_text().splitlines()) == 3 and library.embedded == []
    assert library.found("automobile") == ["garage.txt"]


def test_a_watched_change_gets_its_vectors(library):
    reports = []
    options = {"name": library.name, "plugins": [TOY], "workers": 1, "embed": True}
    with Service(library.folder, on_report=reports.append, **options):
        wait_for(lambda: reports)
        for number, text in enumerate(["The ship left the harbour.", "A ship came in."], 1):
            library.write({f"sea{number}.txt": text})
            wait_for(lambda: sum(report.indexed for report in reports[1:]) == number)  # noqa: B023
        assert sorted(library.found("voyage", mode="meaning")[:2]) == ["sea1.txt", "sea2.txt"]
    assert [report.only_changes for report in reports] == [False, True, True]
