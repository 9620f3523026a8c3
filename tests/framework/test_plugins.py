"""Plugins: the examples, and the slips that a newcomer makes."""

import json
import plistlib
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from esx import UsageError, crawl

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "plugins"
TAGGER = "from esx import hookimpl\n@hookimpl\ndef map(document): document.fields['tag'] = 'x'\n"


@pytest.fixture
def export(notes, tmp_path, exported):
    """Crawl the notes with plugins, and give the records by file name."""

    def export(*plugins, **options):
        report = crawl(notes, to=tmp_path / "out.ndjson", plugins=plugins, workers=1, **options)
        assert report.ok, report
        records = exported(tmp_path / "out.ndjson").values()
        return {record["_source"]["file"]["filename"]: record for record in records}

    return export


def test_the_example_enriches(export):
    assert export(EXAMPLES / "enrich.py")["otters.txt"]["_source"]["words"] == 3


def test_the_example_drops_and_why_says_so(notes, esx):
    (notes / "plan.txt").write_text("CONFIDENTIAL: the weir.")
    assert crawl(notes, workers=1).indexed == 3

    report = crawl(notes, plugins=[EXAMPLES / "drop.py"], workers=1)

    assert (report.deleted, report.skipped, report.ok) == (1, 1, True)
    assert "marked confidential" in esx("why", "notes", notes / "plan.txt").stdout


def test_the_example_routes_on_a_real_cluster(notes, one_cluster, script):
    own, routed = one_cluster.new_name(), one_cluster.new_name()
    plugin = script((EXAMPLES / "route.py").read_text().replace('"invoices"', repr(routed)))
    (notes / "Invoice-7.txt").write_text("Seven fish.")
    options = {"to": f"{one_cluster.url}/{own}", "plugins": [plugin], "workers": 1}

    assert crawl(notes, **options).ok
    assert (one_cluster.count(own), one_cluster.count(routed)) == (2, 1)
    (notes / "Invoice-7.txt").unlink()
    assert crawl(notes, **options).deleted == 1
    assert (one_cluster.count(own), one_cluster.count(routed)) == (2, 0)


def test_the_example_adds_a_format(notes, export):
    (notes / "app.plist").write_bytes(plistlib.dumps({"Owner": "Zoë"}, fmt=plistlib.FMT_BINARY))
    records = export(EXAMPLES / "add_format.py")
    assert records["app.plist"]["_source"]["content"] == "Owner: Zoë"
    assert "Otters" in records["otters.txt"]["_source"]["content"]


def test_the_example_adds_a_target(notes, tmp_path):
    def sync():
        to = f"sqlite:{tmp_path / 'out.db'}"
        report = crawl(notes, to=to, plugins=[EXAMPLES / "add_target.py"], workers=1)
        with closing(sqlite3.connect(tmp_path / "out.db")) as database:
            rows = database.execute("SELECT source FROM documents").fetchall()
        return report.indexed, sorted(json.loads(row[0])["file"]["filename"] for row in rows)

    assert sync() == (2, ["herons.txt", "otters.txt"])
    (notes / "herons.txt").unlink()
    assert sync() == (0, ["otters.txt"])


def test_a_job_file_names_scripts_and_installed_plugins(export, install, script, tmp_path):
    install("tagger", TAGGER, group="plugins")
    script("@hookimpl\ndef map(document): document.fields['tag'] += 'y'")
    (tmp_path / "job.yaml").write_text("plugins: [tagger, hooks.py]")
    assert export(job_file=tmp_path / "job.yaml")["otters.txt"]["_source"]["tag"] == "xy"


def test_a_generator_passes_on_what_it_ignores(export, script):
    plugin = script("""
        @hookimpl
        def extract(content):
            if content.name == "otters.txt":
                yield Document("mine", {"file": {"filename": "mine"}})
    """)
    assert export(plugin).keys() == {"mine", "herons.txt"}


def test_an_edit_to_a_script_or_to_what_it_imports_is_noticed(notes, script, tmp_path):
    (tmp_path / "my_labels.py").write_text("LABEL = 'one'")
    code = "import my_labels\n@hookimpl\ndef map(document): document.fields['{}'] = my_labels.LABEL"

    def indexed(field):
        return crawl(notes, plugins=[script(code.format(field))], workers=1).indexed

    assert (indexed("a"), indexed("a"), indexed("b")) == (2, 0, 2)
    (tmp_path / "my_labels.py").write_text("LABEL = 'another'")
    assert indexed("b") == 2


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("@hookimpl\ndef mapp(document): ...", "line 2: there is no hook named mapp. Did you mean"),
        ("@hookimpl\ndef enrich(document): ...", "The hooks are discover, fetch, extract, map"),
        ("@hookimpl\ndef map(doc): ...", "no argument doc. It takes any of: document, content"),
        ("@hookimpl\ndef map(document, job=None): ...", "would never be given job"),
        ("@hookimpl\ndef map(*, document): ...", "would never be given document"),
        ("def map(document): ...", "line 2: map lacks @hookimpl"),
        ("@hookimpl\ndef map(): ...\ndef extract(content): ...", "line 4: extract lacks @hookimpl"),
        ("def enrich(document): ...", "has no hooks"),
        ("@hookimpl\nasync def map(document): ...", "not async"),
        ("@hookimpl\nasync def extract(content): yield", "not async"),
        ("@hookimpl\ndef map(document): yield document", "must edit its document, not yield"),
        ("@hookimpl\ndef map(document)\n  pass", "line 3: expected ':'"),
        ("import no_such_library", "line 2: ModuleNotFoundError: No module named 'no_such_lib"),
        ("raise SystemExit(0)", "line 2: SystemExit"),
    ],
)
def test_a_faulty_script_is_refused_in_one_line(notes, script, esx_home, code, message):
    with pytest.raises(UsageError) as refusal:
        crawl(notes, plugins=[script(code)])
    assert message in str(refusal.value)
    assert "hooks.py" in str(refusal.value)
    assert "\n" not in str(refusal.value)
    assert not esx_home.exists()


def test_a_helper_may_have_a_hooks_name(export, script):
    plugin = script("""
        def fetch(url): return url.upper()

        @hookimpl
        def map(document, label="unused"): document.fields["tag"] = fetch("x")
    """)
    assert export(plugin)["otters.txt"]["_source"]["tag"] == "X"


def test_a_fault_in_map_fails_its_document_alone(notes, script):
    for name in ("dict", "false", "object", "key", "document"):
        (notes / name).write_text("Text.")
    plugin = script("""
        @hookimpl
        def map(document, content):
            match content.name:
                case "dict": return {"tag": 1}
                case "false": return False
                case "object": document.fields["tag"] = object()
                case "key": document.fields["absent"]
                case "document": return document
    """)

    report = crawl(notes, plugins=[plugin], workers=1)

    reasons = {Path(note.uri).name: note.reason for note in report.failures}
    assert (report.indexed, report.failed) == (3, 4)
    assert "must edit document.fields or call document.drop()" in reasons["dict"]
    assert reasons["false"] == reasons["dict"]
    assert "not JSON" in reasons["object"]
    assert reasons["key"].endswith("hooks.py, line 8: KeyError: 'absent'")


def test_what_a_plugin_prints_stays_out_of_the_json(notes, script, esx):
    plugin = script("print('loading')\n@hookimpl\ndef map(document): print('mapping')")
    result = esx("crawl", notes, "--plugin", plugin.name, "--json")
    assert result.json["indexed"] == 2
    assert "loading" in result.stderr
    assert result.stderr.count("mapping") == 2


def test_a_misspelt_or_missing_plugin_is_named(notes, install):
    install("tagger", TAGGER, group="plugins")
    with pytest.raises(UsageError, match=r"no plugin named 'tager'\. Did you mean tagger\?"):
        crawl(notes, plugins=["tager"])
    with pytest.raises(UsageError, match=r"Cannot read .*absent\.py: No such file"):
        crawl(notes, plugins=["absent.py"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_script_saved_on_windows_works_or_names_the_cause(export, tmp_path, encoding):
    path = tmp_path / "HOOKS.PY"
    path.write_text(TAGGER, encoding=encoding, newline="\r\n")
    if encoding == "utf-16":
        with pytest.raises(UsageError, match="save it as UTF-8"):
            export(path)
    else:
        assert export(path)["otters.txt"]["_source"]["tag"] == "x"
