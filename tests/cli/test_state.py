"""What the commands say when their state is in trouble, and what they never say."""

import sqlite3
from contextlib import closing

import pytest

import esx as package
from esx.engine import history
from support.stores import numbered, write_tree


@pytest.fixture
def root(tmp_path):
    write_tree(tmp_path / "docs", numbered(2))
    return tmp_path / "docs"


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "http://ada:hunter22@127.0.0.1:1/job.json"),
        ("run", "ada:hunter22@127.0.0.1:1"),
        ("crawl", "--plugin=http://ada:hunter22@127.0.0.1:1/hooks.py"),
        ("crawl", "--set", "elasticsearch.api_key:hunter22=="),
    ],
)
def test_a_password_in_the_wrong_place_is_not_quoted(esx, arguments):
    result = esx(*arguments, "--debug")
    assert result.returncode == 2
    assert "hunter22" not in result.output


def test_a_password_in_a_name_is_not_kept(root):
    assert package.crawl(root, name="ssh://ada:hunter22@box/x", workers=1).job == "ssh://box/x"


def test_a_lock_that_cannot_be_opened_is_not_called_a_running_job(root, esx_home):
    package.crawl(root, workers=1)
    [job] = esx_home.glob("jobs/*")
    (job / "lock").unlink(missing_ok=True)
    (job / "lock").mkdir()
    with pytest.raises(package.Unavailable, match="space and permissions"):
        package.crawl(root)


def test_a_newer_ledger_stops_its_own_job_only(root, esx_home):
    for name in ("old", "new"):
        package.crawl(root, name=name, workers=1)
    with closing(sqlite3.connect(*esx_home.glob("jobs/new-*/ledger.sqlite"))) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    assert [record.name for record in history.records("old")] == ["old"]
    with pytest.raises(package.UsageError, match="newer esx"):
        history.records("new")


@pytest.mark.parametrize("content", [b"", b"no database" * 50])
def test_looking_at_a_blank_or_damaged_ledger_leaves_it_alone(root, esx_home, content):
    for name in ("sound", "docs"):
        package.crawl(root, name=name, workers=1)
    [ledger] = esx_home.glob("jobs/docs-*/ledger.sqlite")
    ledger.write_bytes(content)
    assert [record.name for record in history.read_all()[0]] == ["sound"]
    assert package.crawl(root, name="docs", dry_run=True).unchanged == 2
    assert ledger.read_bytes() == content


@pytest.mark.parametrize("option", ["to", "name"])
def test_an_unset_shell_variable_picks_no_default(root, esx_home, option):
    with pytest.raises(package.UsageError, match=f"--{option} is empty"):
        package.crawl(root, **{option: ""})
    assert not (esx_home / "local").exists()
