"""Crawls by a user with the documented role, on servers that forbid expensive queries."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import esx
from esx import Outcome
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


def test_jobs_that_start_together_share_one_index_with_its_template(server, writer):
    name = server.new_name()
    template = {"mappings": {"properties": {"code": {"type": "keyword"}}}}
    server.request(
        "PUT", f"/_index_template/{name}", {"index_patterns": [name], "template": template}
    )

    def start(number):
        job = writer(server.as_user("crawler"), name=name, source=f"/{number}")
        return job.write(job.put(str(number)))

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(start, range(4))) == [[Outcome()]] * 4
    [(index, about)] = server.request("GET", f"/{name}*").items()
    assert (index, server.count(name)) == (f"{name}_1", 4)
    assert about["mappings"]["properties"]["code"] == {"type": "keyword"}


def test_the_documented_role_may_search(server, crawl, esx):
    name = server.new_name()
    crawl(name)
    url = f"{server.as_user('crawler')}/{name}"
    result = esx("search", "0002.txt", "--in", url, env={"ESX_CA_CERT": server.ca_file})
    assert result.returncode == 0 and "0002.txt" in result.stdout, result


def test_an_index_that_is_ready_needs_no_manage_privilege(secured_cluster, writer):
    server = secured_cluster("elasticsearch")
    name = server.new_name()
    writer(server.url, name=name)
    job = writer(server.as_user("writer"), name=name, named=True)
    assert job.write(job.put("a")) == [Outcome()]
    job.target.finish(complete=True)
    assert job.ids() == ["a"]
