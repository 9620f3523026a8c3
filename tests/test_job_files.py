"""Job files and other input as people really write them."""

import json

import pytest

import esx
from esx import UsageError
from esx.config.assemble import assemble
from support.stores import write_plugin


def job_from(folder, name, text, **options):
    (folder / name).write_text(text, encoding="utf-8")
    return assemble(file=folder / name, **options)[0]


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.yaml", "fs:\n  excludes: [hr]\n  url: .\n  excludes: [tmp]\n", "2 and line 4"),
        ("a.yaml", "fs:\n  excludes: [hr]\n'fs':\n  url: .\n", "1 and line 3"),
        ("a.yaml", "fs.excludes: [hr]\nfs:\n  excludes: [tmp]\n", "1 and line 3"),
        ("a.yaml", "rss:\n  feeds:\n  - url: a\n  - url: b\n    url: c\n", "4 and line 5"),
        ("a.json", '{"fs": {\n"excludes": ["{"],\n"exclud\\u0065s": []}}', "2 and line 3"),
        ("a.json", '{"fs": {"excludes": []},\n"fs.excludes"\n: []}', "1 and line 2"),
    ],
)
def test_a_repeated_key_is_refused_with_both_lines(tmp_path, name, text, lines):
    with pytest.raises(UsageError, match=f"line {lines}: .* is given twice"):
        job_from(tmp_path, name, text)


@pytest.mark.parametrize(
    "text",
    [
        "fs.excludes: [hr]\nfs:\n",
        "fs.excludes: [hr]\nfs:\n  url: .\n",
        "fs:\n  <<: {excludes: [tmp]}\n  excludes: &private [hr]\n  includes: *private\n",
    ],
)
def test_dotted_keys_and_merges_add_to_a_section(tmp_path, text):
    assert job_from(tmp_path, "a.yaml", text).settings.excludes == ("hr",)


def multiplying(pattern):
    levels = (pattern.format(n=n, aliases=", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 30))
    return "a0: &a0 {x: y}\n" + "".join(levels)


@pytest.mark.parametrize(
    "text",
    [
        multiplying("a{n}: &a{n} [{aliases}]\n"),
        multiplying("a{n}: &a{n} {{<<: [{aliases}]}}\n"),
        "a: &a [*a]",
        "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(1200)),
        "[" * 200_000,
    ],
    ids=["lists", "merges", "loop", "chain", "depth"],
)
def test_yaml_that_would_grow_without_bound_is_refused_at_a_stated_limit(text):
    with pytest.raises(UsageError, match=r"a\.yml, line \d+.*over (100 levels|1,000,000 char)"):
        esx.read_yaml(text.encode(), "a.yml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n// docs\n"name": "a"}', "line 2.*no comments"),
        ('{"name": "a" /* docs */}', "no comments"),
        ('{"name": "a",\n}', "trailing comma"),
        ('{"sources": ["a", ]}', "trailing comma"),
        ("{\u201cname\u201d: 1}", "double quotes"),
        ('{"to": "C:\\docs"}', "backslash"),
        ("[" * 200_000, "nested"),
    ],
    ids=range(7),
)
def test_faulty_json_gets_its_cause_named(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        job_from(tmp_path, "a.json", text)


def test_an_export_that_a_job_file_names_lies_beside_it(tmp_path, monkeypatch):
    (folder := tmp_path / "jobs" / "docs").mkdir(parents=True)
    (folder / "a.txt").write_text("Tides")
    (file := folder.with_name("a.yaml")).write_text("sources: docs\nto: out.ndjson\n")
    (mine := tmp_path / "out.ndjson").write_text("mine")
    monkeypatch.chdir(tmp_path)
    assert esx.crawl(job_file=file, workers=1).ok
    assert mine.read_text() == "mine"
    assert "Tides" in file.with_name("out.ndjson").read_text()
    assert esx.crawl(job_file=file, to="typed.ndjson", workers=1).ok
    assert (tmp_path / "typed.ndjson").exists()


@pytest.mark.parametrize("connector", ["fs", "rss"])
def test_a_source_that_is_missing_beside_its_job_file_is_not_taken_from_here(
    tmp_path, monkeypatch, connector
):
    (folder := tmp_path / "jobs").mkdir()
    (tmp_path / "news").write_text('<rss version="2.0"><channel></channel></rss>')
    (folder / "a.yaml").write_text(f"connector: {connector}\nsources: news\nto: local\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(esx.EsxError, match="jobs/news"):
        esx.crawl(job_file=folder / "a.yaml", workers=1)


def test_a_name_outside_ascii_works_in_an_ascii_locale(esx, tmp_path):
    (tmp_path / "büro").mkdir()
    (tmp_path / "büro" / "crème.txt").write_text("Tides")
    job = {"name": "café", "sources": ["büro"], "to": "local"}
    (tmp_path / "a.json").write_text(json.dumps(job))
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert esx("run", "a.json", "--loop", "1", env=locale).returncode == 0
    assert "crème.txt" in esx("search", "tides", "--name", "café", env=locale).stdout


BAD_META = """
from datetime import datetime

@esx.hookimpl
def discover():
    return [esx.Resource("a", "1", {"seen": datetime.now()}, b"Tides")]
"""


def test_a_meta_that_is_not_json_is_named_in_one_line(esx, tmp_path):
    plugin = write_plugin(tmp_path / "bad.py", BAD_META)
    result = esx("crawl", tmp_path, "--plugin", plugin)
    assert result.returncode != 0
    assert "meta of a must be JSON, but at 'seen'" in result.output
    assert "Traceback" not in result.output


def test_a_traceback_holds_no_escape_codes(esx, tmp_path):
    plugin = write_plugin(tmp_path / "loud.py", "raise ValueError(chr(27) + '[2J')")
    result = esx("crawl", tmp_path, "--plugin", plugin, "--debug")
    assert "Traceback" in result.stderr
    assert "\x1b" not in result.output


LOUD = """
@esx.hookimpl
def extract(content):
    raise ValueError(chr(27) + "[2J")
"""


def test_a_workers_traceback_holds_no_escape_codes(esx, tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (folder / "a.txt").write_text("Tides")
    result = esx("crawl", folder, "--plugin", write_plugin(tmp_path / "loud.py", LOUD), "--debug")
    assert "Traceback" in result.stderr
    assert "\x1b" not in result.output
