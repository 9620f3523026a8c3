"""Vectors on real servers: existing indices, limits, refusals and copies."""

import shutil

import pytest
from embed.conftest import TOY, needing_vectors, prose

import esx
from esx_reindex import migrate, reindex
from support.proxy import rewrite, status


@pytest.mark.extended
def test_an_existing_index_gets_vectors_and_then_those_of_another_size(
    on_cluster, esx_home, monkeypatch, caplog
):
    library = on_cluster
    library.crawl()
    library.crawl(embed=True)
    assert library.found("automobile") == ["garage.txt"]

    # On another machine, the index alone names no code to run.
    shutil.rmtree(esx_home)
    assert not esx.search("automobile", target=library.to) and "plugin is not known" in caplog.text
    assert len(esx.search("automobile", target=library.to, settings={"embed.plugins": TOY})) == 1
    library.write({"port.txt": "A ship is due."}).crawl(restart=True)
    assert library.embedded == ["A ship is due."]

    monkeypatch.setenv("TOY_SIZE", "40")
    with pytest.raises(esx.UsageError, match="cannot be mixed"):
        library.crawl(settings={"embed.model": "small"})
    library.crawl(settings={"embed.model": "small"}, restart=True)
    assert library.found("voyage") == ["port.txt"]


def test_a_server_that_cannot_hold_vectors_is_refused_before_any_work(library, cluster, proxy):
    older = proxy(cluster.url)
    if cluster.flavor == "opensearch":
        older.inject(rewrite(lambda _: {"nodes": {"a": {"name": "a"}}}), path="_nodes/plugins")
    else:
        older.inject(
            rewrite(lambda about: about | {"version": about["version"] | {"number": "8.10.4"}}),
            path=r"^/(\?|$)",
        )
    name = cluster.new_name()
    with pytest.raises(esx.UsageError, match=r"cannot hold vectors: .*(k-NN plugin|8\.11)"):
        library.crawl(embed=True, to=f"{older.url}/{name}")
    assert library.logged() == [] and not cluster.exists(name)


@pytest.mark.extended
def test_a_text_of_ten_million_characters_is_found_to_its_end(library, one_cluster, monkeypatch):
    library.to = f"{needing_vectors(one_cluster).url}/{one_cluster.new_name()}"
    monkeypatch.setenv("TOY_SIZE", "16")
    text = "\n\n".join(prose(32_000))[:9_999_000] + "\n\nThe ship is here. " * 30
    report = library.write({"book.txt": text}).crawl(embed=True)
    assert len(library.embedded) > 10_000 and not (report.truncated or report.notices)
    assert "The ship is here." in library.search("voyage")[0].passage


@pytest.mark.extended
def test_passages_are_merged_before_any_text_is_given_up(on_cluster, cluster, proxy):
    library, small = on_cluster, proxy(cluster.url)
    library.crawl(embed=True, to=(to := f"{small.url}/{library.name}"))
    cluster.request("PUT", f"/{library.name}/_settings", {"mapping.nested_objects.limit": 150})
    small.inject(status(413), path="_bulk", larger_than=60_000)
    slides = "".join(
        f"# Slide {n}\n\n{'A ship.' if n == 333 else 'Words.'}\n\n" for n in range(400)
    )
    report = library.write({"slides.md": slides}).crawl(to=to)
    assert "neighbours were merged" in report.notices[0] and not report.truncated
    assert "A ship." in library.search("voyage")[0].passage


@pytest.mark.extended
def test_a_copy_a_dump_and_a_migration_carry_the_vectors(library, two_clusters, tmp_path, caplog):
    one, other = map(needing_vectors, two_clusters)
    first, second, third = (f"{each.url}/{each.new_name()}" for each in (one, other, one))
    library.crawl(embed=True, to=first)
    assert reindex(first, second).ok
    assert reindex(second, tmp_path / "dump.ndjson").ok
    assert reindex(tmp_path / "dump.ndjson", third).ok
    assert migrate(first, body={"settings": {"number_of_shards": 2}}).ok
    assert migrate(second, body={"settings": {"number_of_shards": 2}}, replace_index=True).ok
    for target in (first, second, third):
        [hit] = esx.search("automobile", target=target)
        assert hit.passage.startswith("The car")
    assert library.crawl(to=first).unchanged == 3 and library.embedded == []

    assert "words alone" not in caplog.text
    one.request("PUT", f"/{(plain := one.new_name())}", {"mappings": {"dynamic": False}})
    assert reindex(first, f"{one.url}/{plain}").ok and "words alone" in caplog.text


@pytest.mark.extended
def test_an_ingest_pipeline_runs_once_and_leaves_no_wrong_passage(library, one_cluster, site):
    cluster, name = needing_vectors(one_cluster), one_cluster.new_name()
    prefix = {"set": {"field": "description", "value": "News of the day: {{description}}"}}
    cluster.request("PUT", f"/_ingest/pipeline/{name}", {"processors": [prefix]})
    feed = '<rss version="2.0"><channel><item><guid>{0}</guid><description>{0}</description></item></channel></rss>'  # noqa: E501
    news, settings = (
        site({"/feed.xml": feed.format("A ship sank.")}),
        {"elasticsearch.pipeline": name},
    )
    options = {
        "connector": "rss",
        "to": f"{cluster.url}/{name}",
        "settings": settings,
        "workers": 1,
    }
    assert esx.crawl(f"{news.url}/feed.xml", **options).ok
    news.routes["/feed.xml"] = feed.format("A dog barked.")
    assert esx.crawl(f"{news.url}/feed.xml", embed=True, plugins=[TOY], **options).ok
    for query, text in [("voyage", "A ship sank."), ("puppy", "A dog barked.")]:
        [hit] = esx.search(query, target=options["to"])
        assert hit.passage == f"News of the day: {text}"
