import base64
import getpass
import hashlib
import json
import os
import subprocess
import zipfile
from datetime import UTC, datetime

import pytest
from fs.trees import export, listing, write

import esx_fs
from esx import Content, Parsed, UsageError, crawl
from esx.config.assemble import assemble
from support.programs import WINDOWS, posix_only

OFFICE = 'xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"'
ODT = "application/vnd.oasis.opendocument.text"


def write_odt(path):
    path.parent.mkdir(parents=True)
    with zipfile.ZipFile(path, "w") as odt:
        odt.writestr("mimetype", ODT)
        odt.writestr(
            "content.xml",
            f'<office:document-content {OFFICE} xmlns:text="urn:oasis:names:tc:opendocument:'
            'xmlns:text:1.0"><office:body><office:text><text:p>Quarterly figures</text:p>'
            "</office:text></office:body></office:document-content>",
        )
        odt.writestr(
            "meta.xml",
            f'<office:document-meta {OFFICE} xmlns:dc="http://purl.org/dc/elements/1.1/"'
            ' xmlns:meta="urn:oasis:names:tc:opendocument:xmlns:meta:1.0"><office:meta>'
            "<dc:title>Budget</dc:title><dc:creator>Ada Moss</dc:creator>"
            "<dc:date>2013-04-04T15:21:35</dc:date><meta:keyword>money</meta:keyword>"
            "<meta:keyword>plans</meta:keyword></office:meta></office:document-meta>",
        )
    os.utime(path, (1386855978, 1386855978))


def md5(path):
    return hashlib.md5(os.fsencode(path)).hexdigest()


def birth_time(path):
    if WINDOWS:
        return int(path.stat().st_ctime)
    return int(subprocess.run(["stat", "-c", "%W", path], capture_output=True).stdout or 0)


def test_a_document_has_every_field_of_the_manual(root, source, tmp_path):
    write_odt(path := root / "my dir/other/Plan.ODT")
    began = datetime.now(UTC).replace(microsecond=0)
    document = export(source, tmp_path)[1]["Plan.ODT"]
    is_local = source == root.as_posix()
    assert datetime.fromisoformat(document["file"].pop("indexing_date")) >= began
    created = document["file"].pop("created")
    # Where a disk or a server does not tell, it is the time of the last change.
    if is_local and (born := birth_time(path)):
        assert int(datetime.fromisoformat(created).timestamp()) == born
    elif not is_local:
        assert created == document["file"]["last_modified"]
    assert document["file"] == {
        "filename": "Plan.ODT",
        "extension": "odt",
        "content_type": ODT,
        "last_modified": "2013-12-12T13:46:18.000Z",
        "filesize": path.stat().st_size,
        "indexed_chars": 10_000_000,
        "url": f"{root.as_uri() if is_local else source}/my%20dir/other/Plan.ODT",
    }
    assert document["path"] == {
        "real": str(path),
        "virtual": "my dir/other",
        "root": md5(root),
        "encoded": md5(path.parent),
    }
    assert document["meta"].pop("date").startswith("2013-04-04T15:21:35")
    assert document["meta"] == {
        "title": "Budget",
        "author": "Ada Moss",
        "keywords": ["money", "plans"],
    }
    assert (document["content"].strip(), document["type"]) == ("Quarterly figures", "doc")
    assert document.keys() == {"file", "path", "meta", "content", "type", "esx"}


def test_the_mapping_serves_the_manuals_searches(root, index_on_each):
    index = index_on_each
    write_odt(root / "a/My Plan.odt")
    write(root, ["other.txt"])
    assert index.crawl(root, **{"elasticsearch.type": "My Type"}).ok
    for query in (
        {"term": {"file.filename": "My Plan.odt"}},
        {"term": {"file.content_type": ODT}},
        {"term": {"path.virtual": "a"}},
        {"match": {"meta.author": "moss"}},
        {"query_string": {"query": "quarterly"}},
        {"range": {"file.last_modified": {"gte": 1386855978000}}},
        {"range": {"meta.date": {"gte": "2013-01-01"}}},
    ):
        assert [hit["_source"]["file"]["extension"] for hit in index.search(query)] == ["odt"]
    assert len(index.search({"term": {"type": "My Type"}})) == 2


def test_a_mapping_made_first_is_used(root, index):
    content = {"type": "text", "analyzer": "french"}
    mappings = {"properties": {"content": content, "attachment": {"type": "binary"}}}
    index.cluster.request("PUT", f"/{index.name}", {"mappings": mappings})
    index.crawl(write(root, {"a.txt": "les chevaux"}), store_source=True)
    [hit] = index.search({"match": {"content": "cheval"}})
    assert base64.b64decode(hit["_source"]["attachment"]) == b"les chevaux"


def test_store_source_is_a_stored_field_outside_the_source(root, index_on_each):
    data = bytes(range(256))
    index_on_each.crawl(write(root, {"a.bin": data}), store_source=True)
    [hit] = index_on_each.search({"match_all": {}}, stored_fields=["attachment"], _source=True)
    assert base64.b64decode(hit["fields"]["attachment"][0]) == data
    assert "attachment" not in hit["_source"]


def test_a_file_too_large_to_attach_keeps_its_text(root, tmp_path):
    with (write(root, {"a.txt": "word " * 40_000}) / "a.txt").open("ab") as file:
        file.truncate(65 * 2**20)
    report, documents = export(root, tmp_path, store_source=True)
    assert "attachment" not in documents["a.txt"] and "word" in documents["a.txt"]["content"]
    assert "fs.store_source takes files of up to 64mb" in report.warned[0].reason


def document(path, parsed=None, **settings):
    job = assemble([str(path)], overrides={f"fs.{k}": v for k, v in settings.items()})[0]
    [resource] = esx_fs.discover(path.as_posix(), job)
    resource.source = path.as_posix()
    content = Content(resource, location=resource.uri, parsed=parsed)
    return esx_fs.extract(content, job)[0].fields


@pytest.mark.parametrize(
    ("amount", "length", "recorded"),
    [
        ("10000", 10_000, 10_000),
        (5000, 5000, 5000),
        (0.0, 200_000, 10_000_000),
        ("80%", 160_000, 160_000),
        ("0.01%", 20, 20),
        ("100%", 200_000, 200_000),
        ("150%", 200_000, 300_000),
        ("-1", 200_000, None),
        (-1.0, 200_000, None),
    ],
)
def test_indexed_chars_is_a_count_a_share_or_everything(root, amount, length, recorded):
    fields = document(write(root, {"a.txt": "abcd " * 40_000}) / "a.txt", indexed_chars=amount)
    assert (len(fields["content"]), fields["file"].get("indexed_chars")) == (length, recorded)


@pytest.mark.parametrize(
    ("key", "value"), [("indexed_chars", "-2"), ("indexed_chars", "lots"), ("checksum", "CRC")]
)
def test_a_bad_value_names_its_setting(root, key, value):
    with pytest.raises(UsageError, match=f"Setting fs.{key}: expected"):
        listing(root, **{key: value})


@pytest.mark.parametrize(
    ("name", "known_as"),
    [("MD5", "md5"), ("SHA-1", "sha1"), ("SHA3-256", "sha3_256"), (True, "sha256")],
)
def test_checksum_takes_javas_names(root, name, known_as):
    fields = document(write(root, {"a.txt": "abc"}) / "a.txt", checksum=name)
    assert fields["file"]["checksum"] == hashlib.new(known_as, b"abc").hexdigest()


def test_size_and_content_can_be_left_out(root):
    path = write(root, {"a.txt": "abc"}) / "a.txt"
    assert "filesize" not in document(path, add_filesize=False)["file"]
    fields = document(path, index_content=False, checksum="MD5")
    assert fields.keys() == {"file", "path", "type"}
    assert (fields["file"]["filesize"], fields["file"]["content_type"]) == (3, "text/plain")
    assert fields["file"]["checksum"] == hashlib.md5(b"abc").hexdigest()


def test_a_file_given_up_on_is_indexed_by_name_alone(root):
    parsed = Parsed(warning="failed", traits=frozenset({"limited", "unread"}))
    everything = {"checksum": "MD5", "store_source": True, "json_support": True}
    fields = document(write(root, {"a.json": "{}"}) / "a.json", parsed, **everything)
    assert fields["file"]["filename"] == "a.json"
    assert "checksum" not in fields["file"] and "attachment" not in fields


@posix_only("Windows has no file modes")
def test_attributes_are_written_and_follow_a_chmod(root, source, index):
    path = write(root, ["a.txt"]) / "a.txt"
    owners = {"owner": getpass.getuser(), "group": path.group()}
    for mode in ("0640", "0755"):
        path.chmod(int(mode, 8))
        index.crawl(source, attributes_support=True)
        [found] = index.documents().values()
        assert found["attributes"] == owners | {"mode": mode, "permissions": int(mode)}


def test_memory_does_not_grow_with_a_files_size(root, source, tmp_path):
    with (write(root, {"huge.txt": "word " * 400_000}) / "huge.txt").open("ab") as file:
        file.truncate(500 * 10**6 if source == root.as_posix() else 160 * 10**6)
    plugin = tmp_path / "peak.py"
    plugin.write_text(
        "import esx, psutil\n"
        "@esx.hookimpl\n"
        "def map(document, content):\n"
        "    document.fields['spooled'] = content.location\n"
        "    document.fields['memory'] = psutil.Process().memory_info().rss\n"
    )
    out = tmp_path / "out.ndjson"
    settings = {"fs.checksum": "SHA-1", "fs.indexed_chars": 100_000, "limits.memory": "150mb"}
    report = crawl(source, to=out, settings=settings, plugins=[plugin], workers=1)
    found = json.loads(out.read_text())["_source"]
    assert (report.truncated, found["esx"]["truncated"], len(found["content"])) == (
        1,
        True,
        100_000,
    )
    with (root / "huge.txt").open("rb") as file:
        assert found["file"]["checksum"] == hashlib.file_digest(file, "sha1").hexdigest()
    assert found["memory"] < 150 * 10**6
    assert os.path.exists(found["spooled"]) == (source == root.as_posix())


def test_a_json_files_fields_are_the_document(root, index_on_each):
    own = {"file": "a name", "content": {"n": 1}, "path": [1, 2], "meta": True, "type": "Feature"}
    write(root, {"own.json": json.dumps(own), "plain.json": '{"title": "Caf\\u00e9"}'})
    assert index_on_each.crawl(root, json_support=True, filename_as_id=True).ok
    found = index_on_each.documents()
    for fields in found.values():
        del fields["esx"]
    assert found == {"own.json": own, "plain.json": {"title": "Café", "type": "doc"}}
    assert len(index_on_each.search({"term": {"type": "Feature"}})) == 1


def test_names_that_servers_reserve_make_way(root, index_on_each):
    write(root, {"a.json": '{"_id": {"$oid": "5f"}, "_index": "old", "_rev": "1"}'})
    report = index_on_each.crawl(root, json_support=True)
    [found] = index_on_each.documents().values()
    assert (found["esx_id"], found["esx_index"], found["_rev"]) == ({"$oid": "5f"}, "old", "1")
    assert "_id is indexed as esx_id" in report.warned[0].reason


def test_a_json_files_own_type_may_be_an_object(root, index):
    write(root, {"a.json": '{"type": {"code": 7}}'})
    assert index.crawl(root, json_support=True, **{"elasticsearch.type": "order"}).ok
    [found] = index.documents().values()
    assert (found["type"], found["esx_type"]) == ({"code": 7}, "order")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_json_may_be_saved_in_other_encodings(root, encoding):
    text = '{\r\n"title": "Le café de la crème brûlée est fermé cet été"}'
    fields = document(write(root, {"a.json": text.encode(encoding)}) / "a.json", json_support=True)
    assert fields["title"] == json.loads(text)["title"]


def test_invalid_json_fails_that_file_with_its_place(root, tmp_path):
    files = {"good.json": "{}", "comma.json": '{\n "a": 1,\n "b" 2}', "list.json": "[1]"}
    write(root, files | {"nan.json": '{"a":\n NaN}', "empty.json": ""})
    report, documents = export(root, tmp_path, json_support=True)
    reasons = {os.path.basename(note.uri): note.reason for note in report.failures}
    assert list(documents) == ["good.json"]
    assert "line 3, column 6" in reasons["comma.json"]
    assert "line 2, column 2" in reasons["nan.json"]
    assert "line 1, column 1" in reasons["empty.json"]
    assert "not a JSON object" in reasons["list.json"]


@pytest.mark.parametrize(
    "number", ["12345678901234567.89", "0.10000000000000001", "1e-999", "9" * 30, "2.5"]
)
def test_a_number_in_a_json_file_is_sent_unchanged(root, tmp_path, number):
    write(root, {"a.json": f'{{"sums": [{{"total": {number}}}]}}'})
    assert export(root, tmp_path, json_support=True)[0].ok
    assert f'"total":{number}}}' in (tmp_path / "export.ndjson").read_text()


def test_a_number_that_no_index_takes_fails_and_names_its_field(root, tmp_path):
    write(root, {"a.json": '{"sums": [{"total": -1e999}]}'})
    [failure] = export(root, tmp_path, json_support=True)[0].failures
    assert "sums.total" in failure.reason and "-1e999" in failure.reason


def test_a_repeated_key_in_a_json_file_is_a_warning(root, tmp_path):
    write(root, {"a.json": '{"same": 1, "same": 1, "note": "one", "note": "two"}'})
    assert "key note is repeated" in export(root, tmp_path, json_support=True)[0].warned[0].reason
