"""The job files of FSCrawler 2.10 and 3."""

import io
import json
import os
import shutil
import struct
import zipfile
from pathlib import Path

import pypdf
import pytest
from formats.documents import pdf
from fs.trees import export, write

import esx_fs
from esx import UsageError, crawl
from esx.config.assemble import assemble
from esx.config.jobfile import parse_assignments
from support.programs import posix_only


@pytest.fixture
def job_file(tmp_path):
    """Writes `jobs/papers/_settings.yaml`. The root comes from the environment."""

    def job_file(text):
        return write(tmp_path, {"jobs/papers/_settings.yaml": text}) / "jobs/papers/_settings.yaml"

    return job_file


@pytest.fixture(autouse=True)
def root_in_environment(root, monkeypatch):
    monkeypatch.setenv("FSCRAWLER_FS_URL", str(root))


@pytest.fixture
def settle(job_file):
    return lambda text, *options: assemble(
        file=job_file(text), overrides=parse_assignments(options)
    )[0]


@pytest.fixture
def run(job_file, tmp_path):
    """Runs a job. Gives each document by the last part of its URI."""

    def run(text):
        out = tmp_path / "out.ndjson"
        report = crawl(job_file=job_file(text), to=out, workers=1)
        assert report.ok, report
        documents = [json.loads(line)["_source"] for line in out.read_bytes().splitlines()]
        return {Path(document["esx"]["resource"]).name: document for document in documents}

    return run


@pytest.mark.parametrize(
    "text", ["", "# nothing yet\n", "fs:\n  # url: x\n  hash_algorithm: SHA-256"]
)
def test_a_job_without_a_name_is_named_for_its_folder(settle, root, text):
    job = settle(text)
    assert (job.name, job.sources) == ("papers", (root.as_posix(),))


def test_a_folder_of_settings_is_a_job(root, tmp_path, esx):
    write(root, ["a.txt", "b.log"])
    parts = {"fs.yaml": "fs: {excludes: ['*.log']}", "target.json": '{"to": "local"}'}
    write(tmp_path / "jobs/papers/_settings", parts)
    for job in ("papers", tmp_path / "jobs/papers"):
        report = esx("run", job, "--config_dir", "jobs", "--loop", 1, "--restart", "--json").json
        assert (report["job"], report["indexed"]) == ("papers", 1)


def test_setup_writes_a_job_that_runs_and_list_shows_it(root, esx, user_home):
    write(root, ["a.txt"])
    assert esx("run", "--setup").returncode == esx("run", "--setup", "notes").returncode == 0
    assert "esx serve" in esx("run", "notes", "--rest").stderr
    listed = esx("run", "--list")
    assert (listed.returncode, listed.stdout.split()) == (0, ["fscrawler", "notes"])
    assert esx("run", "notes", "--loop", 1, "--to", "local", "--json").json["indexed"] == 1
    (file := user_home / ".fscrawler/notes/_settings.yaml").write_text("name: mine")
    assert esx("run", "--setup", "notes").returncode == 2 and file.read_text() == "name: mine"


def test_the_environment_fills_in_what_the_file_leaves_out(settle, monkeypatch):
    variables = {
        "NAME": "letters",
        "FS_EXCLUDES": "*.tmp, old",
        "FS_UPDATE_RATE": "3h",
        "FS_OCR_ENABLED": "false",
        "TAGS_METAFILENAME": "tags.json",
        "ELASTICSEARCH_API_KEY": "aWQ6a2V5",
        "ELASTICSEARCH_BULK_SIZE": "7",
        "VERSION": "3.0",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"FSCRAWLER_{name}", value)
    job = settle("fs: {update_rate: '${RATE:=5m}'}")
    assert (job.name, job.settings.excludes, job.settings.update_rate) == (
        "letters",
        ("*.tmp", "old"),
        300,
    )
    assert (job.extract.ocr, job.sections["tags"].meta_filename) == (False, "tags.json")
    assert (job.elasticsearch.api_key, job.elasticsearch.bulk_size) == ("aWQ6a2V5", 7)
    assert assemble(["."])[0].settings.excludes == ()
    monkeypatch.setenv("FSCRAWLER_FS_ULR", "x")
    with pytest.raises(UsageError, match="FSCRAWLER_FS_ULR names no setting"):
        settle("")


def test_options_for_java_are_read_as_the_environment_is(settle, monkeypatch):
    options = '-Xmx1g -DLOG_LEVEL=debug -Dname="my papers" -Dfs.update-rate=1m -Dfs.checksum=MD5'
    monkeypatch.setenv("FS_JAVA_OPTS", options)
    job = settle("fs.checksum: SHA-1")
    assert (job.name, job.settings.update_rate, job.settings.checksum) == ("my papers", 60, "sha1")
    monkeypatch.setenv("FS_JAVA_OPTS", "-Dfs.ulr=x")
    with pytest.raises(UsageError, match=r"-Dfs\.ulr in FS_JAVA_OPTS names no setting"):
        settle("")


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("fs.ocr.language: [eng, fra]", "fs.ocr.language: eng+fra"),
        ("fs.ocr.language: 'eng, fra'", "fs.ocr.language: eng+fra"),
        ("fs.ignore_above: 512M", "fs.ignore_above: 512mb"),
        ("provider: ftp\nserver.hostname: x", "fs.provider: ftp\nserver.hostname: x"),
        ("elasticsearch.nodes: ['http://x']", "elasticsearch.nodes: [{url: 'http://x'}]"),
        ("elasticsearch.urls: ${NODES}", "elasticsearch.urls: ['http://x', 'http://y']"),
        ("elasticsearch.index: ${UNSET:=${env:WORD}-1}", "elasticsearch.index: word-1"),
    ],
)
def test_other_ways_to_type_a_value_mean_the_same(settle, monkeypatch, typed, plain):
    monkeypatch.setenv("NODES", "http://x,http://y")
    monkeypatch.setenv("WORD", "word")
    one, other = settle(typed), settle(plain)
    for part in ("sources", "settings", "extract", "elasticsearch"):
        assert getattr(one, part) == getattr(other, part)


def test_names_with_a_tilde_are_excluded_unless_the_job_has_its_own_list(root, run):
    write(root, ["a.txt", "~draft.txt", "~old/b.txt"])
    assert sorted(run("")) == ["a.txt"]
    assert sorted(run("fs: {excludes: [a.txt]}")) == ["b.txt", "~draft.txt"]


@pytest.mark.parametrize(
    "keys", [("metaFilename", "staticMetaFilename"), ("meta_filename", "static-meta-filename")]
)
def test_tags_have_several_spellings(root, run, tmp_path, keys):
    write(root, {"a.txt": "pay", "t.json": '{"content": "HIDDEN"}'})
    write(tmp_path, {"jobs/all.yml": "external: {site: York}"})
    [document] = run(f"tags: {{{keys[0]}: t.json, {keys[1]}: ../all.yml}}").values()
    assert (document["content"], document["external"]) == ("HIDDEN", {"site": "York"})


@pytest.mark.parametrize(
    "text",
    [
        "fs: {provider: ssh}\nserver: {hostname: 127.0.0.1, port: 2, password: 'w0rd@{secret}'}",
        "fs.provider: SSH\nfs.providers.ftp.port: 3\n"
        "fs.providers.ssh: {hostname: 127.0.0.1, port: 2, password: w0rd}",
    ],
)
def test_a_provider_is_a_protocol(settle, text):
    job = settle(text, "fs.url=/docs")
    assert (job.sources, job.sections["server"].password) == (("ssh://127.0.0.1:2/docs",), "w0rd")


def test_ocr_keys_become_those_of_extract(settle):
    text = """
    fs:
      ocr.pdf_strategy: noocr
      ocr: {enabled: "false", language: eng+fra, path: /opt/t, data_path: /opt/d,
            page_seg_mode: 06, output_type: txt, preserve_interword_spacing: true}
    """
    ours = settle(text).extract
    assert (ours.ocr, ours.ocr_languages, ours.ocr_pdf) == (False, ("eng", "fra"), "never")
    assert (ours.ocr_path, ours.ocr_data, ours.ocr_segmentation) == ("/opt/t", "/opt/d", 6)
    assert settle("fs.ocr.pdf_strategy: ocr_and_text").extract.ocr_pdf == "always"


def test_ocr_that_is_enabled_does_not_insist_on_tesseract(settle, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert settle("fs.ocr.enabled: true").extract.ocr == "auto"
    assert settle("fs.ocr: {enabled: true, path: /opt/t}").extract.ocr is True


def test_an_option_wins_in_either_spelling_but_a_file_must_agree_with_itself(settle):
    assert settle("fs.ocr.enabled: false", "extract.ocr=auto").extract.ocr == "auto"
    assert settle("extract.ocr: auto", "fs.ocr.enabled=false").extract.ocr is False
    with pytest.raises(UsageError, match=r"fs.provider and server.protocol disagree"):
        settle("fs.provider: ssh\nserver.protocol: ftp")


def locked_pdf(password):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf("Kittiwake")))
    writer.encrypt(password)
    writer.write(out := io.BytesIO())
    return out.getvalue()


def test_static_passwords_open_files(root, run, monkeypatch):
    monkeypatch.setenv("SECOND", "sesame")
    write(root, {"a.pdf": locked_pdf("sesame"), "b.pdf": locked_pdf("0123")})
    static = "{values: [wrong, '${SECOND}'], value: 0123}"
    documents = run(f"passwords: {{provider: static, providers: {{static: {static}}}}}")
    assert [document["content"] for document in documents.values()] == ["Kittiwake"] * 2


@pytest.mark.parametrize("mirror", [False, True])
def test_password_files_open_files_and_are_never_indexed(root, run, tmp_path, mirror):
    files = {"q/a.pdf": "own", "q/r/b.pdf": "above", "c.pdf": "listed", "d.pdf": "own"}
    write(root, {name: locked_pdf(password) for name, password in files.items()})
    place = tmp_path / "keys" if mirror else root
    write(place, {"q/a.pdf.password": "own\r\n", "q/r/.password": "wrong", ".password": "above"})
    disk = f"disk: {{url: {place}}}," if mirror else ""
    providers = f"{{{disk} static: {{value: listed}}, chained: {{providers: [disk, static]}}}}"
    documents = run(f"fs.hidden: true\npasswords: {{provider: chained, providers: {providers}}}")
    assert {name: document["content"] for name, document in documents.items()} == {
        **dict.fromkeys(["a.pdf", "b.pdf", "c.pdf"], "Kittiwake"),
        "d.pdf": "",
    }


@pytest.mark.parametrize("name", ["sub/a.pdf.password", ".password"])
def test_a_new_password_file_is_tried_at_once(root, index, name):
    write(root, {"sub/a.pdf": locked_pdf("sesame")})
    index.crawl(root, password_files=True)
    write(root, {name: "sesame"})
    assert index.crawl(root, password_files=True).indexed == 1
    assert [document["content"] for document in index.documents().values()] == ["Kittiwake"]


@pytest.mark.parametrize(
    ("more", "content"),
    [("", "an invoice\n4012-88\nend"), ("index_content: false", None), ("indexed_chars: 2", "an")],
)
def test_only_text_that_matches_every_filter_is_indexed(root, run, more, content):
    files = {
        "both.txt": "an invoice\n4012-88\nend",
        "one.txt": "invoice 4012-88",
        "long.txt": "x" * 10**6,
    }
    write(root, files)
    filters = r"['.*invoice.*', '^4\d{3}-\d+$']"
    [(name, document)] = run(f"fs:\n  filters: {filters}\n  {more}").items()
    assert name == "both.txt"
    assert document.get("content") == content


def test_a_file_that_stops_matching_leaves_the_index(root, index):
    write(root, {"a.txt": "invoice", "b.txt": "invoice"})
    index.crawl(root, filters=["invoice"])
    write(root, {"a.txt": "letter"})
    assert index.crawl(root, filters=["invoice"]).ok and index.files() == ["b.txt"]


XML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<order id="7" xmlns="urn:shop"><!-- rush --><buyer>Zoë</buyer>
<item>tea</item><item unit="kg">rice</item><note>keep <b>dry</b> please</note></order>"""
ORDER = {
    "id": "7",
    "buyer": "Zoë",
    "item": [{"$": "tea"}, {"unit": "kg", "$": "rice"}],
    "note": {"b": "dry", "$": "keep please"},
}


def test_an_xml_files_structure_is_its_document(root, index):
    write(root, {"a.xml": XML.encode("latin-1"), "b.xml": "<order><buyer></order>"})
    [failure] = index.crawl(root, xml_support=True).failures
    assert "not valid XML" in failure.reason and "line 1" in failure.reason
    [hit] = index.search({"match": {"item.$": "rice"}})
    assert hit["_source"].items() >= ORDER.items() and "file" not in hit["_source"]


def test_a_structure_may_stand_beside_the_files_own_fields(root, run):
    write(root, {"a.xml": XML.encode("latin-1"), "b.json": '{"_id": 1, "file": "mine"}'})
    documents = run("fs: {xml_support: true, json_support: true, add_as_inner_object: true}")
    assert {
        document["file"]["filename"]: document["object"] for document in documents.values()
    } == {
        "a.xml": ORDER,
        "b.json": {"_id": 1, "file": "mine"},
    }


def test_language_and_raw_metadata_are_written(root, index, job_file):
    page = (
        "<title>Le port</title><meta name=description content='Un avis'>"
        "<p>Le port restera fermé pendant trois jours à cause de la glace et du vent très fort."
    )
    write(root, {"a.html": page})
    crawl(job_file=job_file("fs: {lang_detect: true, raw_metadata: true}"), to=index.url, workers=1)
    [hit] = index.search({"term": {"meta.raw.dc:title.keyword": "Le port"}})
    meta = hit["_source"]["meta"]
    assert (meta["language"], meta["description"]) == ("fr", "Un avis")
    assert meta["raw"]["Content-Type"] == "text/html"


def test_folders_get_an_index_of_their_own_when_asked(root, source, index, job_file):
    def folders():
        documents = index.cluster.documents(second).values()
        return sorted((d["path"]["virtual"], d["file"]["filename"]) for d in documents)

    second = index.cluster.new_name()
    write(root, ["a.txt", "hr/2020/b.txt", "old/c.txt", "x/.fscrawlerignore"])
    file = job_file(f"fs.url: {source}\nelasticsearch.index_folder: {second}")
    assert crawl(job_file=file, to=index.url, workers=1).ok
    assert folders() == [("", "docs"), ("hr", "hr"), ("hr/2020", "2020"), ("old", "old")]
    assert len(index.documents()) == 3
    (root / "old").rename(root.parent / "away")
    report = crawl(job_file=file, to=index.url, workers=1)
    assert (report.indexed, report.deleted, len(folders())) == (0, 2, 3)
    root.rename(root.parent / "gone")
    root.mkdir()
    assert not crawl(job_file=file, to=index.url, workers=1).deleted


def test_the_index_of_folders_is_named_for_the_job(root, job_file, tmp_path):
    write(root, ["a.txt"])
    crawl(job_file=job_file("fs.index_folders: true"), to=tmp_path / "out.ndjson", workers=1)
    assert '"papers_folder"' in (tmp_path / "out.ndjson").read_text()


@pytest.mark.parametrize(
    ("mode", "readers"),
    [(0o644, ["user", "group", "everyone"]), (0o640, ["user", "group"]), (0o604, ["user"])],
)
@posix_only("Windows has no file modes")
def test_the_acl_says_who_may_read(root, source, tmp_path, mode, readers):
    (write(root, ["a.txt"]) / "a.txt").chmod(mode)
    attributes = export(source, tmp_path, acl_support=True)[1]["a.txt"]["attributes"]
    assert [entry["kind"] for entry in attributes["acl"]] == readers
    assert attributes["acl"][0] == {
        "principal": attributes["owner"],
        "kind": "user",
        "type": "ALLOW",
        "permissions": ["READ_DATA", "WRITE_DATA"],
    }


@posix_only("Windows has no POSIX ACLs")
def test_the_acl_follows_a_files_own_list(root, tmp_path):
    # The owner, user 4321, a group without rights, group 4322, the mask, and others.
    entries = [(1, 6, 0), (2, 6, 4321), (4, 0, 0), (8, 4, 4322), (16, 4, 0), (32, 0, 0)]
    packed = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(write(root, ["a.txt"]) / "a.txt", "system.posix_acl_access", packed)
    except (OSError, AttributeError):
        pytest.skip("this disk has no access control lists")
    acl = export(root, tmp_path, acl_support=True)[1]["a.txt"]["attributes"]["acl"]
    assert [(entry["principal"], entry["permissions"]) for entry in acl[1:]] == [
        ("4321", ["READ_DATA"]),
        ("4322", ["READ_DATA"]),
    ]


@pytest.mark.parametrize(
    "nodes",
    ["urls: ['http://127.0.0.1:1/']", "nodes: [{port: 1}]", "nodes: [{url: 'http://127.0.0.1:1'}]"],
)
def test_a_ca_and_a_path_prefix_become_our_own_settings(settle, nodes):
    cluster = settle(
        f"elasticsearch: {{{nodes}, path_prefix: /a/b/, ca_certificate: ca.crt}}"
    ).elasticsearch
    assert (cluster.urls, cluster.nodes, cluster.ca_cert) == (
        ("http://127.0.0.1:1/a/b",),
        (),
        "ca.crt",
    )


def test_keys_that_ask_for_what_esx_does_anyway_change_nothing(settle):
    text = """
    fs: {hash_algorithm: SHA-1, continue_on_error: false, lang_detect: false}
    elasticsearch: {bulk_operation: index, push_templates: "false", force_push_templates: true,
                    semantic_search: false}
    kibana: {push_dashboard: false, space: x}
    passwords: {provider: noop}
    rest:
    """
    assert settle(text).settings == settle("").settings
    assert settle(text).elasticsearch == settle("").elasticsearch


def test_large_downloads_wait_in_the_temp_dir(root, over_ssh, tmp_path):
    url = over_ssh(write(root, {"a.txt": "word " * 300_000}))
    plugin = (
        "import esx\n@esx.hookimpl\ndef map(document, content):\n"
        "    document.fields['at'] = content.location"
    )
    write(tmp_path, {"at.py": plugin})
    settings = {"fs.temp_dir": str(tmp_path / "scratch")}
    crawl(
        url,
        to=tmp_path / "o.ndjson",
        settings=settings,
        plugins=[str(tmp_path / "at.py")],
        workers=1,
    )
    assert f'"at":"{tmp_path}/scratch/' in (tmp_path / "o.ndjson").read_text()
    assert not list((tmp_path / "scratch").iterdir())


REFUSALS = {
    "rest: {enable_cors: true}": "Remove the section; esx serve",
    "fs.tika_config_path: t.xml": "extract.tika",
    "elasticsearch.semantic_search: 'true'": "Remove the key, and run with --embed",
    "fs.providers.ssh.hostname: files": "Setting fs.provider: choose ssh",
    "tags.meta_filename: hr/tags.yml": "tags.static_meta_filename",
    "elasticsearch.bulk_operation: create": "Use index",
    "kibana.space: x": "no dashboards",
    "fs.ocr.output_type: hocr": "Use txt",
    "fs.ocr.languge: eng": "Did you mean fs.ocr.language?",
    "fs.ocr.pdf_strategy: some": "expected auto or no_ocr",
    "fs.hash_algorithm: CRC": "expected MD5",
    "fs.continue_on_error: often": "expected true or false",
    "fs.filters: ['(']": "no regular expression",
    "passwords.provider: chained": "name disk, static or both",
    "passwords.colour: red": "Unknown setting passwords.colour",
    "tags.colour: red": "Unknown setting tags.colour",
}


@pytest.mark.parametrize(("text", "advice"), REFUSALS.items())
def test_a_key_that_is_refused_gets_what_to_use_instead(settle, text, advice):
    with pytest.raises(UsageError) as refusal:
        settle(text)
    assert advice in str(refusal.value) and "problems" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("kibana.push_dashboard: true", "no dashboards"),
        ("workplace_search.server: x", "esx serve"),
        ("fs.ocr: false", "such as fs.ocr.enabled"),
        ("fs.ocr.page_seg_mode: 2", "give no text"),
        ("fs.provider: [ssh, local]", "not a list"),
        ("fs.colour: {}", "Unknown setting fs.colour"),
        ("fs.filters: ['[a-z&&[^b]]']", "no &&"),
        ("fs.temp_dir: ${user.home}/x", "${user.home}, which is not set"),
        ("elasticsearch: {nodes: [{user: u}], path_prefix: x}", "elasticsearch.nodes.user"),
    ],
)
def test_nothing_is_passed_over_in_silence(settle, text, advice):
    with pytest.raises(UsageError) as refusal:
        settle(text)
    assert advice in str(refusal.value) and "problems" not in str(refusal.value)


def test_all_refusals_come_at_once(settle):
    with pytest.raises(UsageError, match=f"There are {len(REFUSALS)} problems") as refusal:
        settle("\n".join(REFUSALS))
    assert all(advice in str(refusal.value) for advice in REFUSALS.values())


def test_what_a_pass_would_refuse_is_listed_with_the_rest(settle):
    with pytest.raises(UsageError, match=r"3 problems.*rest.*[Tt]esseract.*not a valid index"):
        settle("rest.url: x\nfs.ocr.language: klingon\nelasticsearch.index: My Docs")


def test_a_wrong_place_for_tesseract_is_named(run):
    with pytest.raises(UsageError, match="none runs at /nowhere"):
        run("fs.ocr.path: /nowhere")
    if shutil.which("tesseract"):
        with pytest.raises(UsageError, match="no language in /nowhere"):
            run("fs.ocr.data_path: /nowhere")


def test_paths_serve_fscrawlers_queries(root, index_on_each):
    def found(query):
        return sorted(hit["_source"]["file"]["filename"] for hit in index.search(query))

    index = index_on_each
    write(root, ["HR/pay.txt", "HR/old pay/2020.txt", "HRX/a.txt"])
    assert index.crawl(root, virtual_path="file").ok
    assert found({"term": {"path.virtual": "/HR/pay.txt"}}) == ["pay.txt"]
    assert found({"range": {"file.created": {"gte": "2009"}}}) == ["2020.txt", "a.txt", "pay.txt"]
    assert found({"match": {"path.virtual.fulltext": "old"}}) == ["2020.txt"]
    assert found({"match": {"path.real.fulltext": "hrx"}}) == ["a.txt"]
    if has_path_tokenizer(index.cluster):
        for field, folder in (("virtual", "/HR"), ("real", f"{root}/HR")):
            assert found({"term": {f"path.{field}.tree": folder}}) == ["2020.txt", "pay.txt"]


def has_path_tokenizer(cluster):
    modules = cluster.request("GET", "/_nodes/plugins")["nodes"].values()
    return "analysis-common" in json.dumps([node["modules"] for node in modules])


def test_an_index_without_our_analyzer_still_gets_its_paths_mapped(root, index_on_each):
    index = index_on_each
    index.cluster.request("PUT", f"/{index.name}", {})
    assert index.crawl(write(root, ["My Files/a.txt"])).ok
    assert len(index.search({"term": {"path.virtual": "My Files"}})) == 1


def test_a_files_own_description_and_date_of_creation_are_written(root, run):
    info = "<</Subject(Tide tables)/CreationDate(D:20190102030405Z)/ModDate(D:20210304050607Z)>>"
    write(root, {"a.pdf": pdf("x", objects=[info], trailer="/Info 4 0 R")})
    with zipfile.ZipFile(root / "b.odt", "w") as odt:
        odt.writestr("mimetype", "application/vnd.oasis.opendocument.text")
        odt.writestr("content.xml", "<content/>")
        dates = (
            "<creation-date>2019-01-02T03:04:05Z</creation-date><date>2021-03-04T05:06:07Z</date>"
        )
        odt.writestr("meta.xml", f"<meta><description>Tide tables</description>{dates}</meta>")
    expected = {
        "description": "Tide tables",
        "created": "2019-01-02T03:04:05Z",
        "date": "2021-03-04T05:06:07Z",
    }
    assert [document["meta"] for document in run("").values()] == [expected] * 2


def test_a_plain_zero_keeps_no_text(root, run):
    write(root, {"a.txt": "private"})
    [document] = run("fs: {indexed_chars: 0, checksum: MD5}").values()
    assert document["content"] == "" and document["file"]["checksum"]


@pytest.mark.parametrize(
    ("patterns", "left"), [("*.log, *.tmp", ["a, b.txt"]), ("a, b*", ["c.log", "d.tmp"])]
)
def test_commas_separate_patterns_but_not_the_words_of_a_name(root, run, patterns, left):
    write(root, ["a, b.txt", "c.log", "d.tmp"])
    assert sorted(run(f"fs.excludes: '{patterns}'")) == left


@pytest.mark.parametrize(("given", "meaning"), [("true", "auto"), ("false", "never")])
def test_the_older_key_for_scans_is_honoured(settle, given, meaning):
    assert settle(f"fs.pdf_ocr: {given}").extract.ocr_pdf == meaning


def test_a_server_without_a_protocol_is_not_passed_over_in_silence(settle, caplog):
    settle("server.hostname: files")
    assert "set server.protocol" in caplog.text


def test_the_commas_of_a_choice_do_not_part_patterns(monkeypatch, tmp_path):
    monkeypatch.setenv("FSCRAWLER_FS_EXCLUDES", "*.{bak,tmp},old")
    values = {"fs": {"includes": "*.{doc,pdf},*.txt"}}
    assert esx_fs.translate(values, tmp_path / "job.yaml") == []
    assert values["fs"]["includes"] == ["*.{doc,pdf}", "*.txt"]
    assert values["fs"]["excludes"] == ["*.{bak,tmp}", "old"]
