"""One document, read through a Searcher."""

from contextlib import closing

import pytest
from formats.documents import pdf

import esx
import esx_reindex
from esx import ReadRequest, SearchFilter, UsageError

FILLER = "Nothing of note stands on this line 🌊.\n" * 3000
BOOK = f"One otter.\n{FILLER}The Otters' café, by the\nweir.\n{FILLER}Last otter."


@pytest.fixture(params=["local", "cluster"])
def searcher(request, tmp_path):
    (folder := tmp_path / "river").mkdir()
    (folder / "book.txt").write_text(BOOK, encoding="utf-8")
    (folder / "paper.pdf").write_bytes(pdf("Herons stand.", "", "Newts wait.", "Eels slide."))
    to = "local"
    if request.param == "cluster":
        cluster = request.getfixturevalue("one_cluster")
        to = f"{cluster.url}/{cluster.new_name()}"
    assert esx.crawl(folder, to=to, workers=1).ok
    with closing(esx.open_searcher(name="river")) as searcher:
        yield searcher


def reader(searcher, word):
    [hit] = searcher.search(esx.SearchRequest(word))
    return hit, lambda **options: searcher.read(ReadRequest(hit.id, **options))


def test_a_long_text_is_read_in_ranges_that_lead_from_match_to_match(searcher):
    hit, read = reader(searcher, "weir")
    parts = [read(query="otter", start=0, length=50_000)]
    while parts[-1].more:
        parts.append(read(query="otter", start=parts[-1].end, length=50_000))

    assert "".join(part.text for part in parts) == BOOK
    assert [BOOK[a:b] for part in parts for a, b in part.matches] == ["otter", "Otters", "otter"]
    assert (parts[0].previous_match, parts[0].next_match) == (None, BOOK.index("Otters"))
    assert (parts[-1].previous_match, parts[-1].next_match) == (BOOK.index("Otters"), None)

    phrase = read(query='"cafe by the weir"', length=2000)
    assert [BOOK[a:b] for a, b in phrase.matches] == ["café, by the\nweir"]
    around = read(query="cafe", length=2000)
    assert around.start < around.focus == BOOK.index("café") < around.end <= around.start + 2000
    shown = read(query="otter", passage="…Otters' café, by the weir. Nothing…", length=2000)
    assert shown.focus == BOOK.index("Otters")
    assert (shown.title, shown.location, shown.date) == (hit.title, hit.location, hit.date)


def test_pages_are_read_alone_and_only_what_the_filter_allows(searcher):
    hit, read = reader(searcher, "newts")

    third = read(pages=(3, 3))

    assert (third.text.strip(), third.pages, third.more) == ("Newts wait.", 4, False)
    assert ([section.page for section in third.sections], third.link) == ([3], hit.link)
    assert read(pages=(3, 99)).text.split() == ["Newts", "wait.", "Eels", "slide."]
    assert read(pages=(2, 2)).text.strip() == ""
    with pytest.raises(UsageError, match="last page"):
        read(pages=(5, 5))
    assert read(filter=SearchFilter(types=("pdf",)), index=hit.index)
    assert read(filter=SearchFilter(types=("txt",))) is None
    assert read(index="another") is None
    assert searcher.read(ReadRequest("no such id")) is None


def test_a_link_to_a_document_outlasts_a_migration(tmp_path, one_cluster):
    (folder := tmp_path / "river").mkdir()
    (folder / "note.txt").write_text("otter")
    to = f"{one_cluster.url}/{one_cluster.new_name()}"
    assert esx.crawl(folder, to=to, workers=1).ok
    with closing(esx.open_searcher(name="river")) as searcher:
        hit, read = reader(searcher, "otter")
        esx_reindex.migrate(to, body={"mappings": {"properties": {"new": {"type": "keyword"}}}})
        moved = read(index=hit.index)
        assert (moved.text, moved.index != hit.index) == ("otter", True)
        assert read(index="another_1") is None


def test_another_jobs_document_is_not_read(tmp_path):
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "note.txt").write_text(name)
        esx.crawl(tmp_path / name, name=name, settings={"elasticsearch.index": "both"}, workers=1)
    [hit] = esx.search("theirs")

    with closing(esx.open_searcher(name="ours")) as searcher:
        assert searcher.read(ReadRequest(hit.id)) is None
