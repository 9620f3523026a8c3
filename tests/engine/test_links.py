"""The rules of sync for resources that link to others, share content or share ids."""

import json
import random

import pytest

import esx
from support.stores import lose_ledgers, write_plugin

# A site in one JSON file: each page has `text`, and may have `links`, an `id`, or be `down`.
SITE = """
import json

@esx.hookimpl
def discover():
    return [esx.Resource("/")]

@esx.hookimpl
def fetch(resource, known_version):
    with open(resource.source + "/site.json") as file:
        page = json.load(file).get(resource.uri)
    if page is None:
        return esx.Gone()
    if page.pop("down", False):
        raise esx.ItemError("503")
    version = json.dumps(page)
    if version == known_version:
        return esx.Unchanged()
    return esx.Content(resource, version.encode(), version=version)

@esx.hookimpl
def extract(content):
    page, uri = json.loads(content.read()), content.resource.uri
    fields = {"url": uri, "content": page["text"]}
    if "id" in page:
        yield esx.Document(page["id"], fields, verbatim_id=True)
    else:
        yield esx.Document(uri, fields, duplicate_key=page["text"])
    yield from map(esx.Resource, page.get("links", ()))
"""


@pytest.fixture
def visit(root, local, tmp_path):
    """Crawl these pages, and return the report and each document's text by its URL."""
    plugin = write_plugin(tmp_path / "site_hooks.py", SITE)

    def visit(pages, **options):
        (root / "site.json").write_text(json.dumps(pages))
        report = esx.crawl(root, plugins=[plugin], workers=1, **options)
        return report, {source["url"]: source["content"] for source in local.sources()}

    return visit


def page(text, *links, **more):
    return {"text": text, "links": links, **more}


def test_a_failed_page_costs_no_child_even_with_the_ledger_lost(visit, esx_home):
    pages = {"/": page("home", "/hub"), "/hub": page("hub", "/a"), "/a": page("leaf")}
    _, everything = visit(pages)
    pages["/hub"]["down"] = True
    report, found = visit(pages)
    assert (report.failed, found) == (1, everything)
    lose_ledgers(esx_home)
    assert visit(pages)[1] == everything
    del pages["/a"]
    assert set(visit(pages)[1]) == {"/", "/hub"}


def test_shared_content_is_one_document_that_survives_while_any_page_has_it(visit):
    pages = {"/": page("home", "/long", "/b"), "/long": page("same"), "/b": page("same")}
    assert visit(pages)[1] == {"/": "home", "/b": "same"}
    del pages["/b"]
    pages["/long"]["down"] = True
    assert "same" in visit(pages)[1].values()
    pages["/long"]["down"] = False
    assert visit(pages)[1] == {"/": "home", "/long": "same"}


def test_a_copy_that_is_met_before_its_original_counts_as_skipped(visit):
    report, found = visit({"/": page("home", "/long"), "/long": page("x", "/b"), "/b": page("x")})
    assert found == {"/": "home", "/b": "x"}
    assert (report.indexed, report.skipped, report.deleted) == (2, 1, 0)


def test_pages_that_all_turn_identical_overwrite_nothing_until_confirmed(visit):
    pages = {"/": page("home", *"abcdef")} | {name: page(name) for name in "abcdef"}
    _, everything = visit(pages)
    notice = {uri: page("Back soon") for uri in pages}
    report, found = visit(notice)
    assert (report.failed, found) == (7, everything)
    assert visit(pages)[0].ok
    assert visit(notice, allow_mass_delete=True)[1] == {"/": "Back soon"}


def test_two_pages_with_one_id_are_reported_and_the_survivor_takes_it(visit):
    pages = {"/": page("home", "/a"), "/a": page("first", id="x"), "/b": page("second", id="x")}
    visit(pages)
    pages["/"] = page("home", "/b", "/a")
    for _ in range(2):
        report, found = visit(pages)
        assert (report.failed, found["/a"]) == (1, "first")
        assert "same id" in report.failures[0].reason
    del pages["/a"]
    report, found = visit(pages)
    assert (report.ok, found) == (True, {"/": "home", "/b": "second"})


def expected(pages):
    reached, waiting = set(), ["/"]
    while waiting:
        if (uri := waiting.pop()) in pages and uri not in reached:
            reached.add(uri)
            waiting += pages[uri]["links"]
    longest_first = sorted(reached, key=lambda uri: (len(uri), uri), reverse=True)
    return {uri: text for text, uri in {pages[uri]["text"]: uri for uri in longest_first}.items()}


@pytest.mark.parametrize("seed", range(3))
def test_a_site_that_changes_at_random_is_followed_exactly(visit, local, esx_home, seed):
    chance, uris = random.Random(seed), ["/", *(f"/{letter}" for letter in "abcdefg")]

    def any_page():
        return page(chance.choice("pqrstuv"), *chance.sample(uris, chance.randint(1, 3)))

    pages = {uri: any_page() for uri in uris}
    for _ in range(8):
        pages[chance.choice(uris)] = any_page()
        pages.pop(chance.choice(uris[1:] + [""] * 7), None)
        mishap = chance.choice(["ledger", "index", "outage", None, None])
        if mishap == "ledger":
            lose_ledgers(esx_home)
        elif mishap == "index":
            local.drop()
        elif mishap == "outage":
            down = chance.choice(sorted(pages))
            visit(pages | {down: pages[down] | {"down": True}})
        report, found = visit(pages)
        assert (report.ok, found) == (True, expected(pages))


def test_the_shortest_address_holds_shared_content_however_it_came_to_be_shared(visit):
    pages = {"/": page("home", "/a", "/bb", "/ccc"), "/a": page("same"), "/bb": page("same")}
    visit(pages | {"/ccc": page("other")})
    pages |= {"/a": page("new"), "/ccc": page("same")}
    report, found = visit(pages)
    assert found == {"/": "home", "/a": "new", "/bb": "same"}
    assert report.ok


def test_a_document_stays_while_the_heir_to_its_id_cannot_be_read(visit):
    pages = {"/": page("home", "/a"), "/a": page("text", id="x"), "/b": page("text", id="x")}
    visit(pages)
    pages["/"] = page("home", "/a", "/b")
    visit(pages)
    del pages["/a"]
    assert "text" in visit(pages | {"/b": pages["/b"] | {"down": True}})[1].values()
    report, found = visit(pages)
    assert (report.ok, found) == (True, {"/": "home", "/b": "text"})
    assert (report.indexed, report.unchanged, report.skipped) == (1, 1, 1)
