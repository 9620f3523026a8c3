import shutil

import pytest

FIRST, SECOND = "Zq8vT3nLp0Xw7Ke2RbY4uHs6", "Mw5cJ9dFa1Gy6Ut3QeN8xKo2"
SPELLINGS = ["/f?token={}", "/private/{}/feed.xml"]


def post(guid, title):
    return f"<guid>{guid}</guid><title>{title}</title>"


def ids(index):
    return set(index.cluster.documents(index.name))


@pytest.mark.parametrize("name", [None, "job"])
@pytest.mark.parametrize("path", SPELLINGS)
def test_a_new_key_keeps_the_ids_of_a_feeds_entries(rss, site, index, esx_home, path, name):
    def poll(key, *titles):
        file = f'<enclosure url="http://feeds.test/a.mp3?token={key}"/>'
        items = (post(number, title) + file for number, title in enumerate(titles))
        host.routes[path.format(key)] = rss(*items)
        report = index.poll(host.url + path.format(key), name=name)
        assert (report.ok, index.titles) == (True, sorted(titles))
        return report

    host = site({})
    poll(FIRST, "a", "b")
    before = ids(index)
    poll(SECOND, "a", "b", "c")
    assert poll(SECOND, "a", "b", "c").indexed == 0
    poll(SECOND, "a2", "b", "c")
    shutil.rmtree(esx_home)
    poll(SECOND, "a2", "b2", "c")
    poll(FIRST, "a2", "b2", "c")
    assert before < ids(index)


@pytest.mark.parametrize("name", [None, "job"])
@pytest.mark.parametrize("order", [(FIRST, SECOND), (SECOND, FIRST)])
def test_private_feeds_that_began_alike_never_overwrite_each_other(rss, site, index, name, order):
    host = site({f"/f?token={key}": rss(post(1, "welcome"), post(2, key[0])) for key in order})
    for key in (FIRST, SECOND):
        index.poll(f"{host.url}/f?token={key}", name=name)
    assert index.titles == ["M", "Z", "welcome"]
    for key in order:
        host.routes[f"/f?token={key}"] = rss(post(1, f"hello {key[0]}"), post(2, key[0]))
    for key in order * 2:
        report = index.poll(f"{host.url}/f?token={key}", name=name)
        assert (report.ok, report.notices) == (True, [])
    assert (index.titles, report.indexed) == (["M", "Z", "hello M", "hello Z"], 0)


@pytest.mark.parametrize("second", ["bob", "caroline"])
def test_a_second_login_doubles_nothing_and_loses_nothing(rss, site, index, second):
    def poll(*users):
        urls = [host.url.replace("//", f"//{user}:secret-word@") + "/f" for user in users]
        report = index.poll(urls, name="job")
        assert report.ok
        return report

    host = site({"/f": rss("a", "b")})
    poll("alice")
    before = ids(index)
    poll("alice", second)
    assert (ids(index), poll("alice", second).indexed) == (before, 0)
    host.routes["/f"] = rss(post("a", "a2"), "b", "c")
    poll("alice", second)
    assert index.titles == ["a2", "b", "c"]
    for users in (["alice"], ["alice", second]):
        poll(*users)
        assert index.titles == ["a2", "b", "c"]
    host.routes["/f"] = lambda request: rss(post("a", request.headers["Authorization"]), "b", "c")
    poll("alice", second)
    assert len(index.titles) == len(set(index.titles)) == 4


@pytest.mark.parametrize(("typed", "name"), [("/page", None), ("/page", "job"), ("", "job")])
def test_a_feed_may_get_a_new_url_while_the_ledger_is_lost(rss, site, index, esx_home, typed, name):
    host, found = site({}), []
    for path in ("/old", "/new"):
        link = f'<html><link rel=alternate type="application/rss+xml" href="{path}">'
        host.routes.update({"/page": link, path: rss("a", "b")})
        assert index.poll(host.url + (typed or path), name=name).ok
        found.append(ids(index))
        shutil.rmtree(esx_home)
    assert found[0] == found[1]


@pytest.mark.parametrize("name", [None, "job"])
def test_two_feeds_keep_an_entry_that_they_share(rss, site, index, name):
    host = site({"/all": rss("a", "b"), "/some": rss("a")})
    index.poll(f"{host.url}/all", name=name)
    index.poll([f"{host.url}/some", *([f"{host.url}/all"] if name else [])], name=name)
    assert index.titles == ["a", "a", "b"]
