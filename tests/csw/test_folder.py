import os

import pytest

from esx import UsageError, crawl


@pytest.mark.parametrize("root", ["gmd:MD_Metadata", "gmi:MI_Metadata"])
def test_an_iso_record_needs_no_mapping(records, folder, export, root):
    documents = export(folder(records.iso("a", "Wells", [(1, 2, 3, 4)], root=root)))[1]
    assert documents["a"] == {
        "id": "a",
        "title": "Wells",
        "abstract": "What it is about",
        "keywords": ["water", "soil"],
        "type": "dataset",
        "date": "2020-01-02",
        "created": "2020-01-02",
        "modified": "2021-03-04",
        "contacts": [{"organisation": "Survey Office", "email": "a@b.example", "role": "owner"}],
        "links": [{"url": "https://data.example/wms", "protocol": "OGC:WMS"}],
        "location": {"type": "envelope", "coordinates": [[1, 4], [3, 2]]},
    }


def test_each_record_gets_the_mapping_of_its_kind(records, folder, export):
    extra = (
        "<dc:description>About</dc:description><dc:subject>ice</dc:subject><dct:modified/>"
        "<dc:date>2006-03-26Z</dc:date><dc:creator>Ann</dc:creator>"
        '<dct:references scheme="WWW:LINK">https://data.example/b</dct:references>'
    )
    report, documents = export(folder(records.iso("a"), records.dc("b", extra=extra), "<other/>"))
    assert (report.indexed, report.skipped, report.warnings) == (2, 1, 1)
    assert documents["b"] == {
        "id": "b",
        "title": "A title",
        "abstract": "About",
        "keywords": ["ice"],
        "date": "2006-03-26",
        "contacts": [{"name": "Ann", "role": "creator"}],
        "links": [{"url": "https://data.example/b", "protocol": "WWW:LINK"}],
    }


def test_the_command_line_harvests_searches_and_explains(records, folder, esx):
    source = folder(records.iso("a", "Groundwater wells"), "<other/>")
    assert esx("crawl", "--connector", "csw", source, "--json").json["indexed"] == 1
    assert "Groundwater wells" in esx("search", "soil").stdout
    assert "no mapping applies to this <other>" in esx("why", "records", source / "001.xml").stdout


def test_a_saved_reply_gives_a_document_for_each_record(records, folder, export):
    inner = records.iso("a", "One") + "<!-- -->" + records.iso("b", "Two")
    reply = f"<GetRecordsResponse><SearchResults>{inner}</SearchResults></GetRecordsResponse>"
    documents = export(folder(reply) / "000.xml")[1]
    assert {key: fields["title"] for key, fields in documents.items()} == {"a": "One", "b": "Two"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_record_is_read_in_its_own_encoding(records, folder, export, encoding):
    declaration = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n'
    (folder() / "A.XML").write_text(declaration + records.dc("a", "Gewässer"), encoding)
    assert export(folder())[1]["a"]["title"] == "Gewässer"


def test_what_cannot_be_read_keeps_its_document(records, folder, harvest, tmp_path, monkeypatch):
    source = folder(*(records.dc(name) for name in "abcd"))
    for place in (source / "locked", tmp_path / "disk"):
        place.mkdir()
        (place / "x.xml").write_text(records.dc(place.name))
    (source / "linked").symlink_to(tmp_path / "disk")
    (source / "loop").symlink_to(source)
    (source / "dangling").symlink_to(tmp_path / "nothing")
    report = harvest(source)
    assert (report.ok, report.indexed) == (True, 6)

    def listdir(path, real=os.listdir):
        if os.path.samestat(os.stat(path), os.stat(source / "locked")):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "listdir", listdir)
    (tmp_path / "disk").rename(tmp_path / "away")
    (source / "000.xml").write_text("<csw:Rec")
    (source / "001.xml").unlink()
    report = harvest(source)
    assert (report.deleted, report.failed, len(report.problems)) == (1, 1, 2)
    assert "not well-formed XML" in report.failures[0].reason


def test_a_limit_counts_files_and_deletes_nothing(records, folder, harvest, export):
    source = folder(*(records.dc(name) for name in "abcde"))
    assert sorted(export(source, start=2, limit=2)[1]) == ["b", "c"]
    harvest(source)
    report = harvest(source, limit=1)
    assert (report.ok, report.deleted) == (True, 0)


def test_a_job_file_finds_its_folder_and_mapping_beside_itself(folder, tmp_path):
    folder("<r>a</r>")
    (tmp_path / "m.yml").write_text("namespaces: {}\nmappings: {id: {xpath: ., identifier: yes}}")
    (tmp_path / "job.yml").write_text("csw: {url: records, mapping: m.yml}")
    assert crawl(job_file=tmp_path / "job.yml", to="local").indexed == 1


def test_a_missing_folder_is_a_mistake(harvest, tmp_path):
    with pytest.raises(UsageError, match="neither a folder"):
        harvest(tmp_path / "nothing")
