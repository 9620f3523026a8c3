"""Formats from plugins, connectors and other people's packages."""

import json
import shutil
import textwrap
from email.message import EmailMessage
from importlib.metadata import entry_points

import pytest

from esx import ItemError, Job, UsageError
from esx.formats import check, declared_xml_encoding, recipe, types
from esx.formats.registry import CORE_READERS
from esx.settings.builtin import ExtractSettings, Limits
from formats.documents import pdf, read, tarred, zipped

BACKWARDS = """
@hookimpl
def parse(content):
    if content.name.endswith(".rev"):
        return Parsed(content.read()[::-1].decode(), "text/x-backwards", title="Mirror")
"""
TABLE = b"\x03\x15\x03\x04" + bytes(60)


def source(code):
    return "from esx import Parsed, hookimpl\n" + textwrap.dedent(code)


@pytest.fixture
def plugin(tmp_path):
    def plugin(code):
        (tmp_path / "reader.py").write_text(source(code))
        return (str(tmp_path / "reader.py"),)

    return plugin


def mailed(name, data):
    message = EmailMessage()
    message["From"], message["Subject"] = "ada@example.org", "Weirs"
    message.set_content("See this.")
    message.add_attachment(data, "application", "octet-stream", filename=name)
    return message.as_bytes()


def test_a_plugins_format_is_read_at_any_depth(plugin):
    job = Job(plugins=plugin(BACKWARDS))
    alone = read(b"nomlas", "a.rev", job=job)
    assert (alone.text, alone.media_type, alone.title) == ("salmon", "text/x-backwards", "Mirror")

    inner = tarred({"deep/a.rev": b"nomlas", "b.pdf": pdf("trout")}, "gz")
    nested = read(zipped({"m.eml": mailed("c.tgz", inner)}), job=job)
    assert nested.text.endswith("deep/a.rev\nsalmon\nb.pdf\ntrout")
    assert (nested.media_type, nested.title, nested.warning) == (types.ZIP, None, None)


def test_a_connector_may_add_a_format(tmp_path, monkeypatch):
    (tmp_path / "backwards_connector.py").write_text(source(BACKWARDS))
    monkeypatch.syspath_prepend(tmp_path)
    job = Job(connector_module="backwards_connector")
    assert read(zipped({"a.rev": b"nomlas"}), job=job).text == "a.rev\nsalmon"


def test_a_plugins_text_is_capped(plugin):
    parsed = read(b"nomlas", "a.rev", job=Job(plugins=plugin(BACKWARDS)), max_chars=3)
    assert (parsed.text, parsed.truncated) == ("sal", True)


def test_a_plugin_may_look_at_a_file_and_pass(plugin, tmp_path, monkeypatch):
    code = """
    @hookimpl
    def parse(content):
        with open(content.path, "rb") as file:
            assert file.read() == content.read() and content.size == len(content.read())
    """
    job = Job(plugins=plugin(code))
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    members = {"a.txt": b"word " * 9000, "b.pdf": pdf("trout")}
    for data in zipped(members), tarred(members), tarred(members, "gz"):
        assert read(data, job=job) == read(data)
    assert list((tmp_path / "temporary").iterdir()) == []


def test_a_plugins_fault_is_a_warning_that_names_the_member(plugin):
    parsed = read(zipped({"a.rev": b"\xff", "b.txt": b"pike"}), job=Job(plugins=plugin(BACKWARDS)))
    assert "pike" in parsed.text
    assert parsed.warning.startswith("a.rev: cannot be read")


def test_a_wrong_answer_fails_the_item(plugin):
    job = Job(plugins=plugin("@hookimpl\ndef parse(content): return 'text'"))
    with pytest.raises(ItemError, match="parse gave str"):
        read(b"x", job=job)


def test_a_plugins_container_obeys_the_limits(plugin):
    code = """
    from esx.formats import read_attachment

    @hookimpl
    def parse(content):
        if content.head.startswith(b"BOX"):
            read_attachment(content.collector, "inner", content.read()[3:])
            return Parsed()
    """
    job = Job(plugins=plugin(code), limits=Limits(archive_depth=2))
    assert read(b"BOX" * 2 + pdf("trout"), job=job).text == "trout"
    assert "limits.archive_depth" in read(b"BOX" * 3 + pdf("trout"), job=job).warning


def test_a_crawl_runs_a_script_once_in_each_process(esx, plugin, tmp_path):
    log = tmp_path / "runs.log"
    announce = f"import os\nprint(os.getpid(), file=open({str(log)!r}, 'a'), flush=True)\n"
    (tmp_path / "files").mkdir()
    (tmp_path / "files/a.zip").write_bytes(zipped({"a.rev": b"nomlas"}))

    esx("crawl", "files", "--plugin", *plugin(announce + BACKWARDS), "--to", "out.ndjson")

    assert "salmon" in (tmp_path / "out.ndjson").read_text()
    processes = log.read_text().split()
    assert len(processes) == len(set(processes)) > 1


def test_a_helper_named_parse_is_no_mistake(plugin):
    code = "def parse(content): return 1 / 0\n@hookimpl\ndef map(document): pass"
    assert read(b"pike", job=Job(plugins=plugin(code))).text == "pike"


def test_installing_or_removing_a_package_rereads_the_files_that_it_concerns(esx, tmp_path):
    files, site = tmp_path / "files", tmp_path / "site"
    files.mkdir()
    (files / "a.dbf").write_bytes(TABLE)
    (files / "b.zip").write_bytes(zipped({"b.dbf": TABLE}))
    (files / "c.txt").write_text("pike")
    metadata = site / "tables-1.dist-info"

    def crawl():
        return esx("crawl", files, "--json", env={"PYTHONPATH": str(site)}).json["indexed"]

    def hits():
        return len(esx("search", "lighthouse", "--name", "files", "--json").json)

    assert crawl() == 3
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: tables\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[esx.formats]\napplication/x-dbf = tables\n")
    (site / "tables.py").write_text(source("@hookimpl\ndef parse(): return Parsed('lighthouse')"))
    assert (crawl(), hits(), crawl()) == (2, 2, 0)
    shutil.rmtree(metadata)
    assert (crawl(), hits()) == (2, 0)


@pytest.mark.parametrize("name", [types.PDF, "application/*", ".rev"])
def test_another_package_is_asked_before_ours(name, tmp_path, monkeypatch):
    (tmp_path / "a_reader.py").write_text(source("@hookimpl\ndef parse(): return Parsed('mine')"))
    monkeypatch.syspath_prepend(tmp_path)
    standard = (types.PDF, "esx_formats.pdf")
    job = Job(formats=((name, "a_reader"), standard))
    assert read(pdf("ours"), "A.REV", job=job).text == "mine"
    assert read(b"pike", "a.txt", job=job).text == "pike"
    assert recipe(types.PDF, frozenset(), job) != recipe(types.PDF, frozenset(), Job())


@pytest.mark.parametrize("traits", [(), ("unread",), ("nested",), ("scan",)])
def test_the_standard_readers_add_nothing_to_a_stored_recipe(traits):
    assert recipe(types.PDF, frozenset(traits), Job(extract=ExtractSettings(ocr=False))) == {}


def test_the_core_alone_says_what_to_install():
    parsed = read(pdf("trout"), job=Job(formats=()))
    assert (parsed.text, parsed.traits) == ("", {"unread"})
    assert "install esx-formats" in parsed.warning
    for extract in ExtractSettings(ocr=True), ExtractSettings(tika="http://localhost"):
        with pytest.raises(UsageError, match="install esx-formats"):
            check(Job(formats=(), extract=extract))


def test_each_type_that_is_detected_has_its_reader():
    points = {point.name: point.module for point in entry_points(group="esx.formats")}
    for media_type, family in types.FAMILIES.items():
        assert family in CORE_READERS or points[media_type] == f"esx_formats.{family}"


def test_a_worker_reads_text_without_looking_for_readers(esx, plugin, tmp_path):
    code = """
    import sys

    @hookimpl
    def map(document):
        document.fields["loaded"] = list(sys.modules)
    """
    (tmp_path / "files").mkdir()
    (tmp_path / "files/a.txt").write_text("pike")

    esx("crawl", "files", "--plugin", *plugin(code), "--to", "out.ndjson")

    loaded = set(json.loads((tmp_path / "out.ndjson").read_text())["_source"]["loaded"])
    assert "esx.formats.plain" in loaded
    assert not loaded & {"importlib.metadata", "esx_formats"}


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (b"\n<?xml version='1.0' encoding = 'ISO-8859-2'?>", "iso-8859-2"),
        (b'<?xml version="1.0" encoding="UTF-16LE"?>', "utf-8"),
        (b'<?xml version="1.0"?><a encoding="base64"/>', None),
    ],
)
def test_a_declared_xml_encoding(data, encoding):
    assert declared_xml_encoding(data) == encoding
