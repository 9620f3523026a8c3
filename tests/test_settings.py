import pytest

from esx import UsageError
from esx.config.assemble import assemble
from esx.config.jobfile import parse_assignments
from esx.secrets import Secrets, redact

JSON = '{"name": "café", "limits": {"time": "2m"}, "elasticsearch": {"password": "0123"}}'
YAML = "name: café\nlimits.time: 2m\nelasticsearch:\n  password: 0123\n"


def job_with(*assignments):
    return assemble(["."], overrides=parse_assignments(assignments))[0]


def test_a_value_is_read_as_its_settings_type():
    job = job_with(
        "fs.excludes=*.{tmp,bak},[ab]*",
        "fs.excludes=0123",
        "elasticsearch.password=0123",
        "elasticsearch.bulk_size=7",
        "extract.ocr=Yes",
        "limits.memory=1.5GB",
    )
    assert list(job.settings.excludes) == ["*.{tmp,bak}", "[ab]*", "0123"]
    assert (job.elasticsearch.password, job.elasticsearch.bulk_size) == ("0123", 7)
    assert (job.extract.ocr, job.limits.memory) == (True, 1.5 * 2**30)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("limit.time=1m", "Did you mean limits?"),
        ("bulk_size=1", "Did you mean elasticsearch.bulk_size?"),
        ("elasticsearch.bulk_size=0", "elasticsearch.bulk_size: Expected int >= 1"),
        ("workers=4", "--workers N"),
        ("limits", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(assignment, message):
    with pytest.raises(UsageError) as raised:
        job_with(assignment)
    assert message in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("job.JSON", JSON), ("job.yaml", YAML)])
def test_a_job_file_reads_the_same_however_it_was_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding=encoding, newline="\r\n")
    job = assemble(file=tmp_path / name)[0]
    assert (job.name, job.limits.time, job.elasticsearch.password) == ("café", 120, "0123")


def test_a_job_file_reads_the_environment_and_set_wins_over_it(tmp_path, monkeypatch):
    file = tmp_path / "job.json"
    file.write_text('{"elasticsearch": {"bulk_size": "${BULK}", "index": "a"}}')
    with pytest.raises(UsageError, match="BULK"):
        assemble(file=file)
    monkeypatch.setenv("BULK", "12")
    job = assemble(file=file, overrides=parse_assignments(["elasticsearch.index=b"]))[0]
    assert (job.name, job.elasticsearch.bulk_size, job.elasticsearch.index) == ("job", 12, "b")


@pytest.mark.parametrize(
    ("name", "text"),
    [("job.json", '{\n"password": "hunter2" x}'), ("job.yaml", "a: 1\npassword: hunter2: x")],
)
def test_a_syntax_error_gives_its_line_and_quotes_nothing(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match="line 2") as raised:
        assemble(file=tmp_path / name)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("password", ["plain", "p@ss", "a/b#c", "50%25"])
def test_a_login_is_taken_out_of_a_url(password):
    secrets, url = Secrets(), f"https://ann:{password}@host.test:9200/docs"
    assert secrets.hide(url) == "https://host.test:9200/docs"
    assert secrets.login("https://host.test:9200/other") == ("ann", password.replace("%25", "%"))
    assert redact(f"cannot reach {url}, sorry") == "cannot reach https://host.test:9200/docs, sorry"


def test_keys_in_a_query_are_masked_and_restored():
    secrets = Secrets()
    urls = [f"https://host.test/@ann/feed?page=2&api_key={key}" for key in ("first", "second")]
    hidden = [secrets.hide(url) for url in urls]
    assert hidden[0] == "https://host.test/@ann/feed?page=2&api_key=***"
    assert [secrets.reveal(url) for url in hidden] == urls


@pytest.mark.parametrize("source", ["ssh://ann:p@ss/hunter2@127.0.0.1:22/x", "ann:hunter2@host/x"])
def test_a_url_whose_password_cannot_be_told_apart_is_refused_unquoted(source):
    with pytest.raises(UsageError) as raised:
        assemble([source])
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("fs:\n\turl: x", "tabs"), ("```\nname: x\n```", "```"), ("name:\xa0x\nto: y", "no-break")],
)
def test_yaml_that_pasting_spoilt_gets_its_cause_named(tmp_path, text, cause):
    (tmp_path / "job.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(UsageError, match=cause):
        assemble(file=tmp_path / "job.yaml")


def test_all_problems_of_a_job_are_listed_at_once(tmp_path):
    text = (
        "limit: 1\nfs: {exclude: x, hidden: perhaps, url: '${NOT_SET}', concurrency: 0}\n"
        "elasticsearch: {bulk_size: many, urls: ['${NOR_THIS}']}"
    )
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(UsageError, match="There are 7 problems") as raised:
        assemble(file=tmp_path / "job.yaml")
    names = ("limits?", "fs.excludes?", "fs.hidden", "fs.concurrency", "bulk_size", "NOR_THIS")
    assert all(name in str(raised.value) for name in names)


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("fs.ulr", "fs.url"),
        ("server.host", "server.hostname"),
        ("server.passwd", "server.password"),
        ("fs.csv_support", None),
        ("fs.index_pictures", None),
        ("fs.ignore_below", None),
        ("elasticsearch.bulk_mode", None),
    ],
)
def test_only_what_is_really_near_is_suggested(key, meant):
    with pytest.raises(UsageError) as raised:
        job_with(f"{key}=1")
    assert (f"Did you mean {meant}?" if meant else "Known: ") in str(raised.value)


def test_a_folder_of_job_files_is_merged(tmp_path):
    (parts := tmp_path / "_settings").mkdir()
    (parts / "1.yaml").write_text("name: a\nfs: {url: docs, excludes: [hr], hidden: true}")
    (parts / "2.json").write_text('{"name": "b", "fs.timeout": "${NOT_SET:=3s}"}')
    (parts / "3.yml").write_text("fs:\n# nothing yet")
    job = assemble(file=parts)[0]
    assert (job.name, job.sources) == ("b", (str(tmp_path / "docs"),))
    assert (job.settings.excludes, job.settings.timeout) == (("hr",), 3)
    (parts / "4.yaml").write_text("fs: {excludes: [old]}")
    with pytest.raises(UsageError, match=r"4.yaml repeats fs.excludes"):
        assemble(file=parts)
