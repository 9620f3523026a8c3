import json

import pytest

import esx
from esx import Content, Job, Parsed, Resource, Section
from esx.formats import TextCollector
from formats.documents import pdf, read, zipped
from support.stores import write_plugin

PAGES = [f"This is the whole of the text on page number {n}." for n in (1, 2, 3, 4)]


def spans(text, sections):
    """Each section's page, heading and text."""
    ends = [section.offset for section in sections[1:]] + [len(text)]
    return [
        (section.page, section.heading, text[section.offset : end].strip())
        for section, end in zip(sections, ends, strict=True)
    ]


def exported(tmp_path, edit="pass"):
    folder = tmp_path / "files"
    folder.mkdir()
    (folder / "a.pdf").write_bytes(pdf(*PAGES))
    code = "import esx\n@esx.hookimpl\ndef map(document):\n    text = document.fields['content']\n"
    code += f"    {edit}\n    document.fields['content'] = text\n"
    plugin = write_plugin(tmp_path / "edit.py", code)
    assert esx.crawl(folder, to=tmp_path / "out.ndjson", plugins=plugin, workers=1).ok
    source = json.loads((tmp_path / "out.ndjson").read_text().splitlines()[-1])["_source"]
    sections = [Section(**each) for each in source["esx"].get("sections", ())]
    return spans(source["content"], sections) if sections else []


def test_an_empty_page_has_no_section_and_shifts_no_number():
    parsed = read(pdf("one", "", "three"))
    assert spans(parsed.text, parsed.sections) == [(1, None, "one"), (3, None, "three")]


@pytest.mark.parametrize("cap", [2, 3, 4])
def test_no_section_starts_past_the_cap(cap):
    assert read(pdf("one", "two"), max_chars=cap).sections == [Section(0, page=1)]


def test_a_result_that_was_given_loses_the_sections_past_the_cap():
    given = Parsed("one two", sections=[Section(0, 1), Section(4, 2)])
    parsed = esx.parse(Content(Resource("a"), b"", parsed=given), Job(), max_chars=4)
    assert parsed.sections == [Section(0, 1)]


def test_a_members_pages_do_not_pass_for_the_archives():
    inner = zipped({"b.pdf": pdf("first", "second")})
    parsed = read(zipped({"a.txt": "plain", "in.zip": inner, "c.txt": "last"}))
    assert spans(parsed.text, parsed.sections) == [
        (None, "a.txt", "a.txt\nplain"),
        (None, "in.zip", "in.zip"),
        (None, "in.zip/b.pdf", "b.pdf"),
        (None, "in.zip/b.pdf, page 1", "first"),
        (None, "in.zip/b.pdf, page 2", "second"),
        (None, "c.txt", "c.txt\nlast"),
    ]


def test_a_page_goes_on_after_a_file_that_is_attached_to_it():
    out = TextCollector(Job(), None)
    out.section(page=7)
    with out.member("note.pdf"):
        out.section(page=1, anchor="top")
        out.write("inner")
    out.write("outer")
    assert out.result("").sections == [Section(0, 7, "note.pdf, page 1"), Section(6, 7)]


def test_sections_are_rolled_back_and_restored_with_their_text():
    out = TextCollector(Job(), 100)
    out.write("kept", [Section(0, heading="A")])
    mark = out.mark()
    out.write("first try", [Section(0, heading="B")])
    removed = out.roll_back(mark)
    out.write("second try")
    assert out.result("").sections == [Section(0, heading="A")]
    out.roll_back(mark)
    out.restore(removed)
    assert out.result("").sections == [Section(0, heading="A"), Section(5, heading="B")]
    assert out.remaining == 100 - len("kept\nfirst try")


def test_offsets_follow_the_cleaning_of_the_text():
    out = TextCollector(Job(), None)
    out.write("a\r\n\0b\r\nc", [Section(7, heading=" C \n c ")])
    parsed = out.result("")
    assert spans(parsed.text, parsed.sections) == [(None, "C c", "c")]


def test_text_past_the_most_sections_is_on_no_page(monkeypatch):
    monkeypatch.setattr("esx.formats.outline.MOST_SECTIONS", 2)
    parsed = read(pdf("a", "b", "c", "d"))
    assert spans(parsed.text, parsed.sections)[1:] == [(2, None, "b"), (None, None, "c\nd")]


def test_sections_are_stored_without_the_connector_asking(tmp_path):
    assert exported(tmp_path) == [(n, None, text) for n, text in enumerate(PAGES, 1)]


def test_pages_follow_a_plugin_that_edits_the_text(tmp_path):
    edit = "text = 'Preface\\n' + text.replace('number 2', 'two') + '\\nThe end'"
    assert exported(tmp_path, edit) == [
        (None, None, "Preface"),
        (1, None, PAGES[0]),
        (2, None, PAGES[1].replace("number 2", "two")),
        (3, None, PAGES[2]),
        (4, None, PAGES[3]),
        (None, None, "The end"),
    ]


def test_a_text_that_a_plugin_rewrites_throughout_has_no_pages(tmp_path):
    assert exported(tmp_path, "text = text.replace('the', 'a')") == []
