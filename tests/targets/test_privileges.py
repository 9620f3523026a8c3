"""Crawls by a user with the documented role, on servers that forbid expensive queries."""

import pytest

import esx
from support.stores import lose_ledgers, numbered, write_tree


@pytest.fixture(params=["elasticsearch", "opensearch"])
def server(request, secured_cluster):
    return secured_cluster(request.param)


@pytest.fixture
def crawl(server, tmp_path):
    write_tree(tmp_path / "files", numbered(4))

    def crawl(index, **options):
        to = f"{server.as_user('crawler')}/{index}"
        return esx.crawl(str(tmp_path / "files"), to=to, name="files", workers=1, **options)

    return crawl


def test_the_documented_role_is_enough_for_a_jobs_whole_life(server, crawl, tmp_path, esx_home):
    name, settings = server.new_name(), {"fs.filename_as_id": True}
    assert crawl(name, settings=settings).indexed == 4
    # So that reading the stamps back takes several pages of a scroll.
    server.request("PUT", f"/{name}/_settings", {"max_result_window": 2})
    (tmp_path / "files/0000.txt").unlink()
    write_tree(tmp_path / "files", {"0001.txt": "edited"})
    lose_ledgers(esx_home)
    report = crawl(name, settings=settings)
    assert report.ok and (report.indexed, report.unchanged, report.deleted) == (1, 2, 1)
    assert server.count(name) == 3
    with pytest.raises(esx.UsageError, match="403"):
        crawl(f"{name}-forbidden")


def test_a_template_applies_though_the_user_cannot_read_it(server, crawl):
    name = server.new_name()
    content = {"type": "text", "analyzer": "own"}
    template = {
        "settings": {"number_of_shards": 2, "analysis.analyzer.own.tokenizer": "standard"},
        "mappings": {"properties": {"content": content}},
    }
    server.request(
        "PUT", f"/_index_template/{name}", {"index_patterns": [name], "template": template}
    )
    assert crawl(name).ok
    [(index, about)] = server.request("GET", f"/{name}*?flat_settings").items()
    assert (index, about["mappings"]["properties"]["content"]) == (f"{name}_1", content)
    assert about["settings"]["index.number_of_shards"] == "2" and server.count(name) == 4


def test_another_tools_documents_are_noticed(server, crawl, tmp_path):
    name = server.new_name()
    theirs = {"file": {"filename": "0.txt"}, "path": {"real": "/elsewhere/0.txt"}}
    server.request("PUT", f"/{name}/_doc/1", theirs)
    assert crawl(name).ok
    theirs["path"]["real"] = str(tmp_path / "files/0.txt")
    server.request("PUT", f"/{name}/_doc/2", theirs)
    with pytest.raises(esx.UsageError, match="at least 1 of another tool's"):
        crawl(name)
