import os
import subprocess
import sys

import pytest

from support.programs import posix_only
from support.servers import free_port
from support.stores import ClusterStore, write_plugin, write_tree

COUNTS = {"indexed", "unchanged", "deleted", "skipped", "failed", "warnings", "truncated"}
BREAK = """
@esx.hookimpl
def map(document):
    print("chatter")
    if "poison" in document.fields["content"]:
        raise ValueError("cannot digest")
"""


@pytest.fixture
def docs(tmp_path):
    write_tree(tmp_path / "docs", {"a.txt": "the quick fox", "sub/b.txt": "a lazy dog"})
    return tmp_path / "docs"


def test_a_bare_crawl_indexes_this_folder_and_names_the_search_that_finds_it(esx, docs):
    crawled = esx("crawl", cwd=docs)
    assert (crawled.returncode, crawled.stdout) == (0, "")
    assert "local index" in crawled.stderr
    assert 'esx search "some words" --name docs' in crawled.stderr
    for where in ([], ["--name", "docs"]):
        (hit,) = esx("search", "quick", "fox", *where, "--json").json
        assert (hit["title"], hit["location"]) == ("a.txt", str(docs / "a.txt"))
    assert "the *quick* fox" in esx("search", "quick").stdout


def test_a_cluster_is_searched_by_its_url_or_by_the_job(esx, docs, cluster):
    store = ClusterStore(cluster)
    assert esx("crawl", docs, env={"ESX_TO": store.to}).returncode == 0
    for where in (["--in", store.to], ["--name", "docs"]):
        assert [hit["title"] for hit in esx("search", "lazy", *where, "--json").json] == ["b.txt"]


def test_json_is_alone_on_stdout_and_a_failure_exits_1(esx, docs, tmp_path):
    write_tree(docs, {"bad.txt": "poison"})
    plugin = write_plugin(tmp_path / "hooks.py", "print('loading')\n" + BREAK)
    result = esx("crawl", docs, "--plugin", plugin, "--json")
    assert result.json.keys() >= COUNTS
    assert (result.returncode, result.json["indexed"], result.json["failed"]) == (1, 2, 1)
    assert "Traceback" not in result.stderr


def test_why_and_status_account_for_everything(esx, docs, tmp_path):
    write_tree(docs, {"bad.txt": "poison", "x.tmp": "", ".git/config": "", "gone.txt": "brief"})
    plugin = write_plugin(tmp_path / "hooks.py", BREAK)
    command = ("crawl", docs, "--plugin", plugin, "--set", "fs.excludes=*.tmp")
    esx(*command)
    (docs / "gone.txt").unlink()
    write_tree(docs, {"new.txt": "fresh"})
    esx(*command)
    answers = {
        docs / "new.txt": ("indexed", "written 20"),
        "sub/b.txt": ("unchanged", "1 document"),
        "docs/x.tmp": ("skipped", "*.tmp"),
        docs / ".git/config": ("skipped", "hidden"),
        docs / "bad.txt": ("failed", "cannot digest"),
        docs / "gone.txt": ("deleted",),
        docs / "sub": ("folder", "1 document"),
        "b.txt": ("never seen", "no such file"),
        tmp_path / "elsewhere.txt": ("never seen", "not within"),
    }
    for place, words in answers.items():
        answer = esx("why", "docs", place).stdout
        assert all(word in answer for word in words), answer
    status = esx("status", "docs").stdout
    assert "3 documents" in status
    assert "bad.txt" in status


def test_a_dry_run_lists_what_it_would_do(esx, docs):
    assert f"+ add    {docs / 'a.txt'}" in esx("crawl", docs, "--dry-run").stdout
    assert esx("status", "--json").json == []


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["crawl", "nowhere"], 2, "nowhere"),
        (["crawl", ""], 2, "empty"),
        (["crawl", "docs", "--to", "htp:/x"], 2, "http"),
        (["crawl", "docs", "--to", "{down}"], 1, "127.0.0.1"),
        (["crawl", "docs", "--set", "fs.exclude=*.x"], 2, "Did you mean fs.excludes?"),
        (["crawl", "docs", "--set", "limits.time=soon"], 2, "such as 15m"),
        (["crawl", "docs", "--connector", "ftp"], 2, "Installed: "),
        (["crawl", "--frobnicate"], 2, "--frobnicate"),
        (["why", "nobody", "x"], 2, "No job named nobody"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_job(esx, docs, arguments, code, message):
    down = f"http://127.0.0.1:{free_port()}/docs"
    result = esx(*(argument.format(down=down) for argument in arguments))
    assert (result.returncode, len(result.stderr.splitlines())) == (code, 1), result
    assert message in result.stderr
    assert not list(esx.home.glob("jobs/*/ledger.sqlite"))


def test_a_password_in_a_url_reaches_no_output_state_or_document(esx, docs, one_cluster, proxy):
    store = ClusterStore(one_cluster)
    guarded = proxy(one_cluster.url, basic_auth=("ann", "s3cret/word"))

    def crawl(password):
        url = guarded.url.replace("://", f"://ann:{password}@")
        return esx("crawl", docs, "--to", f"{url}/{store.name}", "--trace", "--json")

    wrong, right = crawl("s3cret/typo"), crawl("s3cret/word")
    assert (wrong.returncode, right.returncode) == (2, 0)
    stored = b"".join(path.read_bytes() for path in esx.home.rglob("*") if path.is_file())
    assert b"s3cret" not in stored
    assert "s3cret" not in wrong.output + right.output + esx("status").output + str(store.sources())


def on_a_terminal(esx, *arguments):
    main, side = os.openpty()
    process = esx.start(*arguments, stdout=side, stderr=side, env={"TERM": "xterm"})
    os.close(side)
    chunks = []
    try:
        while chunk := os.read(main, 65536):
            chunks.append(chunk)
    except OSError:  # Linux's way of saying that the other side has closed.
        pass
    os.close(main)
    assert process.wait() == 0
    return b"".join(chunks).decode()


@posix_only("Windows has no pseudo-terminal of this kind")
def test_a_terminal_shows_progress_and_obeys_nothing_in_a_document(esx, docs, tmp_path):
    write_tree(docs, {"[red]x\x1b[2J.txt": "needle [bold]y[/oops] \x1b]0;title\x07"})
    slow = write_plugin(tmp_path / "slow.py", "@esx.hookimpl\ndef map(): time.sleep(0.4)")
    shown = on_a_terminal(esx, "crawl", docs, "--plugin", slow, "--workers", 1)
    assert "/s, " in shown and "of 3 read" in shown
    shown = on_a_terminal(esx, "search", "needle")
    assert "[bold]y[/oops]" in shown
    assert "[red]x" in shown
    assert "\x1b]0" not in shown
    assert "\x1b[2J" not in shown


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"elasticsearch", "pluggy", "msgspec", "rich", "sqlite3", "urllib3"}),
        (["crawl", "docs"], {"elasticsearch", "fsspec", "rich", "urllib3", "pypdfium2", "yaml"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(esx, docs, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "esx", *arguments]
    result = subprocess.run(
        command, cwd=docs.parent, env=esx.environment(), capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted


def test_a_word_that_starts_with_a_hyphen_is_no_option(esx, tmp_path):
    write_tree(tmp_path / "notes", {"a.txt": "report hidden", "b.txt": "report final"})
    esx("crawl", tmp_path / "notes")
    [hit] = esx("search", "report", "-hidden", "--json").json
    assert hit["location"].endswith("b.txt")


def test_the_shell_completes_commands_options_and_jobs(esx, docs):
    def offered(line):
        asked = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return esx(env={"_ESX_COMPLETE": "complete_bash", **asked}).stdout.split()

    assert esx("crawl", docs).returncode == 0
    assert sorted(offered("esx se")) == ["search", "serve"]
    assert offered("esx serve --us") == ["--user-header"]
    assert offered("esx why d") == ["docs"]
    assert offered("esx crawl --connector w") == ["web"]
    assert offered("esx serve --connector w") == ["web"]
    assert offered("esx mcp --name d") == ["docs"]
    write_tree(esx.user_home, {".fscrawler/letters.yaml": "", "jobs/ledgers.yaml": ""})
    assert offered("esx run le") == ["letters"]
    assert offered("esx run --config_dir ~/jobs le") == ["ledgers"]


def test_a_search_tells_of_a_missing_hyphen_and_of_a_filter_that_leaves_nothing(esx, docs):
    esx("crawl", docs)
    assert "The option is --type." in esx("search", "fox", "-type", "txt").stderr
    assert "option" not in esx("search", "fox", "-dog", "type").stderr
    assert "it finds 1 document" in esx("search", "fox", "--type", "pfd").stderr
    assert esx("search", "zebra", "--type", "txt").stderr == "Nothing found.\n"


def test_a_job_file_that_is_crawled_gets_the_command_that_runs_it(esx, docs):
    (esx.cwd / "job.yaml").write_text(f"fs.url: {docs}")
    assert "esx run job.yaml" in esx("crawl", "job.yaml").stderr
    assert "esx run" not in esx("crawl", docs).stderr
