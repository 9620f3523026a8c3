"""An export has every guard that an index has."""

import json
import shutil

import pytest

import esx
from support.stores import lose_ledgers, numbered, write_plugin, write_tree


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.ndjson"


def exported(out, field):
    return sorted(json.loads(line)["_source"][field].strip() for line in out.open())


@pytest.mark.parametrize("ledger_is_lost", [False, True])
@pytest.mark.parametrize("status", [401, 500])
def test_pages_that_fail_keep_their_earlier_lines(site, out, esx_home, status, ledger_is_lost):
    links = "".join(f'<a href="/{name}"></a>' for name in "abc")
    server = site({"/": f"<p>home{links}"} | {f"/{name}": f"<p>{name}" for name in "abc"})
    assert esx.crawl(server.url, connector="web", to=out, workers=1).indexed == 4
    server.routes |= {"/a": status, "/b": "<p>new", "/c": 404}
    for _ in range(2):
        if ledger_is_lost:
            lose_ledgers(esx_home)
        report = esx.crawl(server.url, connector="web", to=out, workers=1)
        assert (report.exit_code, report.indexed) == (1, 2)
        assert exported(out, "body") == ["a", "home", "new"]
        assert esx.status()[0].documents == 3


def test_a_disk_that_is_unmounted_leaves_the_earlier_file(root, out, tmp_path):
    code = """
    @esx.hookimpl(wrapper=True)
    def discover(source):
        mounted = os.listdir(source + "/disk")
        return [*([esx.Volume(source + "/disk/")] if mounted else []), *(yield)]
    """
    options = {"to": out, "workers": 1, "plugins": [write_plugin(tmp_path / "mount.py", code)]}
    write_tree(root, numbered(9) | numbered(2, "disk/"))
    esx.crawl(root, **options)
    before = out.read_bytes()
    shutil.rmtree(root / "disk")
    (root / "disk").mkdir()
    (root / "0000.txt").unlink()
    assert [esx.crawl(root, **options).withheld for _ in range(2)] == [2, 2]
    assert out.read_bytes() == before
    assert esx.crawl(root, **options, allow_mass_delete=True).ok
    assert len(exported(out, "content")) == 8


def test_an_export_that_would_shrink_by_more_than_half_needs_confirming(root, out):
    write_tree(root, numbered(1) | numbered(30, "old/"))
    esx.crawl(root, to=out, workers=1)
    shutil.rmtree(root / "old")
    assert esx.crawl(root, to=out, workers=1).withheld == 30
    assert len(exported(out, "content")) == 31
    out.unlink()
    assert esx.crawl(root, to=out, workers=1).ok
    assert len(exported(out, "content")) == 1


def test_an_export_of_a_feed_holds_what_the_feed_has_now(root, out):
    for title in ("one", "two"):
        item = f"<item><guid>{title}</guid><title>{title}</title></item>"
        write_tree(root, {"feed.xml": f'<rss version="2.0"><channel>{item}</channel></rss>'})
        assert esx.crawl(root / "feed.xml", connector="rss", to=out, workers=1).ok
        assert exported(out, "title") == [title]
