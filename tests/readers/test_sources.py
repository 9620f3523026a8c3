"""The readers that each kind of source gives."""

import grp
import os
import pwd
import zipfile
from types import SimpleNamespace

import psutil
import pytest
from fs.conftest import openssh, over_ssh, user_home  # noqa: F401
from fs.trees import write
from readers.people import ALICE, BOB, STAFF, alice, anybody, bob, carol, give, set_acl

import esx
from esx import Reader
from support.stores import write_plugin, write_tree

PAGES = {
    "/": '<title>Home</title>text <a href="/more">more</a>',
    "/more": "<title>More</title>other text",
    "/feed.xml": (
        200,
        {"Content-Type": "application/xml"},
        '<rss version="2.0"><channel><item><title>text</title></item></channel></rss>',
    ),
}


@pytest.mark.parametrize(
    ("connector", "url", "settings", "public"),
    [
        ("web", "http://{}/", {}, 2),
        ("web", "http://ann:secret-word@{}/", {}, 0),
        ("web", "http://{}/", {"web.headers": {"X-Team": "blue"}}, 0),
        ("rss", "http://{}/feed.xml", {}, 1),
        ("rss", "http://{}/feed.xml?token=0a1b2c3d4e5f", {}, 0),
    ],
)
def test_only_what_was_fetched_without_credentials_is_public(
    local, site, connector, url, settings, public
):
    url = url.format(site(PAGES).url.removeprefix("http://"))
    assert local.crawl(url, connector=connector, settings=settings).ok
    assert len(local.search(None)) > 0
    assert len(local.search(anybody)) == len(local.search(Reader.of_account("root"))) == public


def test_an_open_feed_is_not_public_with_articles_that_need_another_feeds_login(local, site):
    members = site(PAGES).url
    item = f"<item><title>open</title><link>{members}/more</link></item>"
    feed = site({"/": (200, {}, f'<rss version="2.0"><channel>{item}</channel></rss>')}).url
    feeds = [{"url": feed}, {"url": members.replace("//", "//ann:secret-word@") + "/feed.xml"}]
    settings = {"rss.feeds": feeds, "rss.full_text": True}
    assert esx.crawl(connector="rss", name="docs", settings=settings, workers=1).ok
    assert (len(local.search(None, "other")), len(local.search(anybody, "other"))) == (1, 0)


def test_a_page_does_not_turn_public_because_its_job_has_lost_its_token(local, site):
    web = site({"/": lambda asked: "text" if "authorization" in asked.headers else 401})
    local.crawl(web.url, connector="web", settings={"web.auth.token": "secret-word"})
    assert not local.crawl(web.url, connector="web").ok
    assert (len(local.search(None)), len(local.search(anybody))) == (1, 0)


def test_a_page_is_public_again_when_its_job_no_longer_names_readers(local, site):
    url = site(PAGES, etag=True).url
    for readers, public in ((None, 2), (["group:staff"], 0), (None, 2)):
        local.crawl(url, connector="web", settings={"access.readers": readers})
        assert len(local.search(anybody)) == public


def test_files_over_ssh_go_by_their_modes_and_their_folders(local, top, root, over_ssh):  # noqa: F811
    user, group = pwd.getpwuid(1).pw_name, grp.getgrgid(2).gr_name
    write(top, dict.fromkeys(["docs/a.txt", "docs/hr/b.txt", "docs/c.txt", "x/d.txt"], "text"))
    (root / "link.txt").symlink_to("../x/d.txt")
    give(root / "hr", 0o750, gid=2)
    give(root / "c.txt", 0o604, gid=62001)
    give(top / "x", 0o705, gid=2)
    owner, member = Reader(user, ()), Reader("ann", (group,))

    def crawl():
        report = local.crawl(over_ssh(root), settings={"fs.follow_symlinks": True})
        assert report.ok, report
        return report

    crawl()
    # Nobody can tell who is in a group without a name, which c.txt keeps out.
    assert local.shown(owner) == ["a.txt", "link.txt"]
    assert local.shown(member) == ["a.txt", "b.txt"]
    assert local.shown(anybody) == ["a.txt"]
    give(top, 0o750, gid=2)
    assert crawl().indexed == 0
    assert (local.shown(owner), local.shown(member)) == ([], ["a.txt", "b.txt"])


@pytest.mark.parametrize("remote", [False, pytest.param(True, marks=pytest.mark.extended)])
def test_tags_from_behind_a_link_are_for_those_who_may_read_them(local, top, root, remote, request):
    write_tree(top, {"docs/a.txt": "text", "hr/pay.yml": "content: text of a secret"})
    (root / ".meta.yml").symlink_to("../hr/pay.yml")
    source = request.getfixturevalue("over_ssh")(root) if remote else root
    for mode, shown in ((0o700, []), (0o755, ["a.txt"])):
        give(top / "hr", mode)
        local.crawl(source)
        assert (local.shown(None, "secret"), local.shown(bob)) == (["a.txt"], shown)


@pytest.mark.parametrize("both", ["each.readers & staff", "staff & each.readers"])
def test_a_plugin_that_narrows_a_listing_keeps_the_files_lists(local, root, tmp_path, both):
    narrows = f"""
    @esx.hookimpl(wrapper=True)
    def discover():
        def narrowed(each, staff=esx.Readers.of("group:#{STAFF}")):
            each.readers = {both}
            return each

        return map(narrowed, (yield))
    """
    write_tree(root, {"a.txt": "text"})
    set_acl(root / "a.txt", 0o644, group=4, users={BOB: 0})
    assert local.crawl(plugins=[write_plugin(tmp_path / "narrows.py", narrows)]).ok
    assert [local.shown(each) for each in (alice, bob, carol)] == [["a.txt"], [], []]


def test_readers_on_a_link_are_refused_and_not_dropped(local, root, tmp_path):
    links = """
    @esx.hookimpl
    def extract(content):
        return [esx.Resource(content.resource.uri, readers=esx.Readers.of("group:hr"))]
    """
    write_tree(root, {"a.txt": "text"})
    assert local.crawl(plugins=[write_plugin(tmp_path / "links.py", links)]).failed == 1
    assert "document.readers" in esx.status()[0].failed[0].reason


def test_a_store_that_tells_no_rights_is_shown_to_nobody(local, root):
    with zipfile.ZipFile(root / "files.zip", "w") as archive:
        archive.writestr("a.txt", "text")
    assert local.crawl(f"zip://::file://{root}/files.zip").indexed == 1
    assert local.search(Reader.of_account("root")).total == 0


@pytest.mark.parametrize(
    ("kind", "options", "shown"),
    [("nfs4", "rw", 0), ("fuse.sshfs", "rw", 0), ("fuse", "default_permissions,allow_other", 1)],
)
def test_a_mount_whose_modes_do_not_decide_is_shown_to_nobody(
    local, root, monkeypatch, kind, options, shown
):
    write_tree(root, {"share/a.txt": "text"})
    mount = SimpleNamespace(mountpoint=str(root / "share"), fstype=kind, opts=options)
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])
    local.crawl()
    assert len(local.search(bob)) == shown


def test_a_user_who_gets_a_name_or_a_group_needs_no_crawl_and_no_read(local, root, monkeypatch):
    write_tree(root, {"mine.txt": "text", "ours.txt": "text"})
    give(root / "mine.txt", 0o600, ALICE)
    give(root / "ours.txt", 0o640, gid=62001)
    local.crawl()
    ann, groups = SimpleNamespace(pw_name="ann", pw_uid=ALICE, pw_gid=62009), [62009]
    by_name, by_id = pwd.getpwnam, pwd.getpwuid
    monkeypatch.setattr(pwd, "getpwnam", lambda name: ann if name == "ann" else by_name(name))
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: ann if uid == ALICE else by_id(uid))
    monkeypatch.setattr(os, "getgrouplist", lambda name, gid: groups)
    assert local.shown(esx.Reader.of_account("ann")) == ["mine.txt"]
    groups.append(62001)
    assert local.shown(esx.Reader.of_account("ann")) == ["mine.txt", "ours.txt"]
    assert local.crawl().indexed == 0
    assert local.shown(Reader("ann", ())) == ["mine.txt"]
