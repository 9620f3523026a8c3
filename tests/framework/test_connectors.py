"""Other people's connectors: `esx connectors`, `esx new-connector`, and a newcomer's slips."""

import mailbox

import pytest

from esx import UsageError, crawl
from esx.cli.new_connector import new_connector

MINIMAL = """
    import mailbox
    from pathlib import Path
    from esx import *

    @hookimpl
    def discover(source):
        for path in Path(source).iterdir():
            if path.suffix == ".mbox":
                stat = path.stat()
                yield Resource(str(path), version=f"{stat.st_mtime_ns}-{stat.st_size}")

    @hookimpl
    def extract(content):
        for mail in mailbox.mbox(content.path):
            fields = {"title": mail["Subject"], "content": mail.get_payload()}
            yield Document(mail["Message-ID"], fields)
"""


def test_two_hooks_make_a_whole_connector(install, notes, esx):
    install("mail", MINIMAL)
    box = mailbox.mbox(notes / "inbox.mbox")
    box.add("Message-ID: <1>\nSubject: Weirs\n\nSalmon leap.")
    box.add("Message-ID: <2>\nSubject: Dams\n\nBeavers build.")
    box.close()

    assert crawl(notes, connector="mail", workers=1).indexed == 2
    assert [hit["title"] for hit in esx("search", "salmon", "--json").json] == ["Weirs"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def discover(source): ...", "line 2: discover lacks @hookimpl"),
        ("@hookimpl\ndef discovr(source): ...", "Did you mean discover?"),
        ("@hookimpl\ndef discover(path): ...", "discover has no argument path"),
        ("@hookimpl\nasync def discover(source): yield", "not async"),
        ("def broken(:", "esx_slip.py, line 2: invalid syntax"),
        ("import no_such_library", "esx_slip.py, line 2: ModuleNotFoundError"),
        ("raise SystemExit", "line 2: SystemExit"),
        ("class Options(Settings):\n  depth: int = 1", "Add the line: Settings = Options"),
        ("class Settings:\n  depth: int = 1", "Settings must be a subclass of esx.Settings"),
        ("class Settings(Settings):\n  depth: int = setting('Deep.')", "write depth: Annotated["),
        ("class Settings(Settings):\n  depth: 'Absent' = 1", "Absent"),
        ("plan = {'append_only': True}", "plan must be an esx.Plan"),
    ],
)
def test_a_faulty_connector_is_refused_in_one_line(install, notes, code, message):
    install("slip", "from esx import *\n" + code)
    with pytest.raises(UsageError, match=r"^Connector slip is broken: [^\n]*$") as refusal:
        crawl(notes, connector="slip")
    assert message in str(refusal.value)


def test_a_bug_in_a_hook_is_given_its_line(install, notes):
    install("slip", "from esx import *\n@hookimpl\ndef extract(content):\n  yield content.nmae")
    [failure] = crawl(notes / "otters.txt", connector="slip", workers=1).failures
    assert "esx_slip.py, line 4: AttributeError" in failure.reason


def test_a_misspelt_connector_gets_the_nearest_name(notes):
    with pytest.raises(UsageError, match=r"no connector named 'RSS'\. Did you mean rss\?"):
        crawl(notes, connector="RSS")


def test_the_listing_names_what_is_broken_which_stops_nothing_else(install, notes, esx):
    install("bust", "import no_such_library")
    install("noisy", '"""Say hello."""\nprint("hello")')
    install("tagger", "import esx\n@esx.hookimpl\ndef map(document): ...", group="plugins")
    install("typo", "import esx\n@esx.hookimpl\ndef mapp(document): ...", group="plugins")

    text, listed = esx("connectors"), {e["name"]: e for e in esx("connectors", "--json").json}

    assert text.returncode == 0
    assert "noisy  (connector, esx-noisy 1.2.3)\n  Say hello.\n" in text.stdout
    assert "fs.indexed_chars" in text.stdout
    assert "Connector bust is broken" in text.stdout
    assert {name for name in listed if "error" in listed[name]} == {"bust", "typo"}
    assert "no_such_library" in listed["bust"]["error"]
    assert listed["tagger"]["hooks"] == ["map"]
    assert all(listed[name]["settings"] for name in ("fs", "rss", "csw", "web"))
    assert esx("connectors", "bust").returncode == 2
    assert crawl(notes, workers=1).ok


def test_one_connectors_settings_are_described(install, esx):
    code = """
        import esx, typing
        class Settings(esx.Settings):
            depth: typing.Annotated[int, esx.setting("Links to follow.")] = 3
    """
    install("deep", code)
    expected = "  deep.depth  (integer; default 3)\n      Links to follow.\n"
    assert expected in esx("connectors", "deep").stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("My Notes", "such as my-notes"),
        ("../up", "such as up"),
        ("7z", "starting with a letter"),
        ("trailing-", "cannot name"),
        ("", "cannot name"),
        ("x" * 300, "cannot name"),
        ("fs", "taken by an installed connector"),
        ("limits", "taken by a key of job files"),
        ("sources", "taken by a key of job files"),
        ("core", "taken by the installed package esx-core"),
        ("reindex", "taken by the installed package esx-reindex"),
        ("mine", "esx-mine exists already"),
    ],
)
def test_new_connector_refuses_a_bad_name_and_writes_nothing(tmp_path, monkeypatch, name, message):
    (tmp_path / "esx-mine").mkdir()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        new_connector(name)
    assert list(tmp_path.rglob("*")) == [tmp_path / "esx-mine"]
