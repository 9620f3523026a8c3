import gc
import itertools
import json
import os
import select
import shutil
import signal
import socket
import sys
import threading

import psutil
import pytest
from fs.trees import wait_for, write

from esx import EsxError, Service, crawl
from esx.config.assemble import assemble
from support.programs import posix_only, skip_on_windows


@pytest.fixture
def jobs(user_home):
    return user_home / ".fscrawler"


@pytest.fixture
def job(jobs, root):
    """Write a job for the root. It goes to the local index unless it names a cluster."""

    def job(name="test", **sections):
        values = {"name": name, **sections, "fs": {"url": str(root), **sections.get("fs", {})}}
        values |= {} if "elasticsearch" in sections else {"to": "local"}
        return write(jobs, {f"{name}.json": json.dumps(values)}) / f"{name}.json"

    return job


def node(url):
    host, _, port = url.partition("://")[2].rpartition(":")
    return {"host": host, "port": int(port)}


def stats(jobs):
    path = jobs / "test_stats.json"
    return json.loads(path.read_text()) if path.exists() else {}


def on_a_terminal(esx, *args, prompt, answer):
    skip_on_windows("Windows has no pseudo-terminal of this kind")
    ours, theirs = os.openpty()
    process = esx.start(*args, stdin=theirs, stdout=theirs, stderr=theirs)
    shown = b""
    while process.poll() is None or select.select([ours], [], [], 0)[0]:
        if select.select([ours], [], [], 0.05)[0]:
            shown += os.read(ours, 4096)
        if answer is not None and prompt.encode() in shown:
            os.write(ours, answer.encode())
            answer = None
    os.close(ours)
    os.close(theirs)
    assert answer is None, shown
    return process.returncode, shown.decode()


def test_a_name_alone_is_a_job_with_fscrawlers_defaults(jobs):
    write(jobs, {"test.json": '{"name" : "test"}'})
    job, _, plan = assemble(file=jobs / "test.json")
    assert (job.name, job.sources, plan.update_rate) == (
        "test",
        ((jobs / "/tmp/es").resolve().as_posix(),),
        900,
    )
    assert job.to == "elasticsearch"


def test_a_job_file_that_spells_out_every_setting_runs(root, jobs, index, esx):
    write(root, {"long.txt": "word " * 3000, "skipped.json": "{}", "README": "no dot"})
    fs = {
        "url": str(root),
        "update_rate": "5s",
        "includes": ["*.*"],
        "excludes": ["*.json"],
        "json_support": False,
        "filename_as_id": False,
        "add_filesize": True,
        "remove_deleted": True,
        "store_source": False,
        "indexed_chars": "10000",
    }
    server = dict.fromkeys(["hostname", "username", "password", "pem_path"])
    server |= {"port": 22, "protocol": "local"}
    cluster = {"nodes": [node(index.cluster.url)], "index": index.name, "type": "doc"}
    cluster |= {"bulk_size": 100, "flush_interval": "5s"}
    values = {"name": "job_name", "fs": fs, "server": server, "elasticsearch": cluster}
    write(jobs, {"job_name.json": json.dumps(values)})
    assert esx("run", "job_name", "--loop", 1).returncode == 0
    [document] = index.documents().values()
    assert (len(document["content"]), document["file"]["indexed_chars"]) == (10_000, 10_000)


def test_a_yaml_job_in_config_dir_has_paths_relative_to_itself(tmp_path, esx):
    text = "name: notes\nto: local\nfs:\n  url: ../in\n  includes: null\n  indexed_chars: 80%\n"
    write(tmp_path, {"conf/notes.yaml": text, "in/a.txt": "hello"})
    result = esx("run", "notes", "--config_dir", "conf", "--loop", 1, "--json")
    assert (result.json["indexed"], result.json["truncated"]) == (1, 1)


def test_the_index_is_named_after_the_job(root, job, index):
    write(root, ["a.txt"])
    crawl(job_file=job(index.name, elasticsearch={"urls": [index.cluster.url]}), workers=1)
    assert index.files() == ["a.txt"]


@pytest.mark.parametrize("one_folder", [False, True])
def test_two_types_share_an_index(root, job, index, one_folder):
    for kind in ("type1", "type2"):
        folder = root if one_folder else root / kind
        write(folder, {f"{kind}-{n}.json": json.dumps({"n": n, "of": kind}) for n in range(2)})
    for kind in ("type1", "type2", "type1"):
        fs = {"includes": [f"{kind}*.json"]} if one_folder else {"url": str(root / kind)}
        cluster = {"urls": [index.cluster.url], "index": index.name, "type": kind}
        path = job(f"test_{kind}", fs=fs | {"json_support": True}, elasticsearch=cluster)
        assert crawl(job_file=path, workers=1).ok
    for kind in ("type1", "type2"):
        assert [hit["_source"]["of"] for hit in index.search({"term": {"type": kind}})] == [
            kind
        ] * 2


def test_a_dead_node_is_passed_over_and_bulk_size_is_kept(root, job, index, proxy):
    write(root, [f"{n}.txt" for n in range(10)])
    front = proxy(index.cluster.url)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        nodes = [{"host": "127.0.0.1", "port": dead.getsockname()[1]}, node(front.url)]
        cluster = {"nodes": nodes, "index": index.name, "bulk_size": 2, "flush_interval": "1m"}
        assert crawl(job_file=job(elasticsearch=cluster), workers=1).indexed == 10
    assert len([request for request in front.requests if "_bulk" in request.path]) == 5


def test_flush_interval_sends_what_waits_behind_a_slow_file(root, job, index, tmp_path, esx):
    write(root, ["quick.txt", "slow.txt"])
    plugin = (
        "import esx, os, time\n"
        "@esx.hookimpl\n"
        "def map(content):\n"
        "    while content.name == 'slow.txt' and not os.path.exists(__file__ + '.go'):\n"
        "        time.sleep(0.02)\n"
    )
    write(tmp_path, {"slow.py": plugin})
    job(elasticsearch={"urls": [index.cluster.url], "index": index.name, "flush_interval": "200ms"})
    process = esx.start("run", "test", "--loop", 1, "--plugin", "slow.py", "--workers", 2)
    wait_for(lambda: index.cluster.exists(index.name) and index.cluster.count(index.name) == 1)
    write(tmp_path, ["slow.py.go"])
    assert process.wait() == 0


@pytest.mark.parametrize(
    ("demanded", "given"),
    [
        ({"basic_auth": ("ada", "secret")}, {"username": "ada", "password": "secret"}),
        ({"api_key": "aWQ6a2V5"}, {"api_key": "aWQ6a2V5"}),
    ],
)
def test_later_versions_logins_and_pipelines_work(root, job, index, proxy, demanded, given):
    write(root, ["a.txt"])
    steps = {"processors": [{"set": {"field": "piped", "value": True}}]}
    index.cluster.request("PUT", f"/_ingest/pipeline/{index.name}", steps)
    urls = [proxy(index.cluster.url, **demanded).url]
    cluster = {"urls": urls, "index": index.name, "pipeline": index.name, **given}
    crawl(job_file=job(elasticsearch=cluster), workers=1)
    assert [document["piped"] for document in index.documents().values()] == [True]


def test_the_transport_port_gets_advice_without_being_contacted(job, monkeypatch):
    def refuse(*args):
        raise ConnectionRefusedError

    monkeypatch.setattr(socket.socket, "connect", refuse)
    cluster = {"nodes": [{"host": "127.0.0.1", "port": 9300}], "retry_for": "0s"}
    with pytest.raises(EsxError, match=r"9300.*HTTP port"):
        crawl(job_file=job(elasticsearch=cluster), workers=1)


def test_without_a_terminal_nothing_is_asked(job, jobs, esx):
    job("one"), job("two")
    write(jobs, ["one_status.json", "one_stats.json"])
    unnamed, unknown = esx("run", input="1\n"), esx("run", "three", input="y\n")
    assert (unnamed.returncode, unnamed.stdout.split()) == (2, ["one", "two"])
    assert unknown.returncode == 2 and "Jobs there: one, two" in unknown.stderr
    assert not (jobs / "three.json").exists()


def test_on_a_terminal_a_job_is_chosen_from_a_list(root, job, jobs, esx):
    job("one"), job("two")
    code, shown = on_a_terminal(esx, "run", "--loop", 1, prompt="Job to run", answer="7\n2\n")
    assert code == 0 and "1. one" in shown and "2. two" in shown
    assert [path.name for path in jobs.glob("*_status.json")] == ["two_status.json"]


@pytest.mark.parametrize("answer", ["y", "n"])
def test_on_a_terminal_an_unknown_job_can_be_created(jobs, esx, answer):
    code, _ = on_a_terminal(esx, "run", "fresh", prompt="Create it?", answer=f"{answer}\n")
    assert (code, (jobs / "fresh.json").exists()) == (0, answer == "y")
    if answer == "y":
        assert assemble(file=jobs / "fresh.json")[0].name == "fresh"


def test_a_later_fscrawlers_folder_for_each_job_is_found(root, jobs, esx):
    write(root, ["a.txt"])
    text = f"to: local\nfs:\n  url: {root}\n"
    write(jobs, {"docs/_settings.yaml": f"name: docs\n{text}", "_default/7/_settings.json": "{}"})
    assert esx("run").stdout.split() == ["docs"]
    assert esx("run", "docs", "--loop", 1, "--json").json["indexed"] == 1
    assert (jobs / "docs/docs_status.json").exists()


def test_removing_the_status_file_restarts(root, job, jobs, esx):
    write(root, ["a.txt", "b.txt"])
    job()

    def run():
        assert esx("run", "test", "--loop", 1).returncode == 0
        status = json.loads((jobs / "test_status.json").read_text())
        assert (status["name"], status["indexed"]) == ("test", stats(jobs)["indexed"])
        return status["indexed"], status["deleted"]

    assert [run(), run()] == [(2, 0), (0, 0)]
    (jobs / "test_status.json").unlink()
    (root / "b.txt").unlink()
    assert [run(), run()] == [(1, 1), (0, 0)]


def test_a_job_inside_its_own_folder_is_not_indexed(root, esx):
    write(root, {"a.txt": "a", "job.json": '{"to": "local", "fs": {"url": ".", "update_rate": 0}}'})
    report = esx("run", root / "job.json", "--loop", 2, "--json").json
    assert (report["indexed"], report["unchanged"], report["skipped"]) == (0, 1, 3)


def test_silent_debug_and_trace_say_ever_more(root, job, index, esx):
    write(root, ["a.txt"])
    job(elasticsearch={"urls": [index.cluster.url], "index": index.name})
    flags = ("--silent", "--debug", "--trace")
    silent, debug, trace = (esx("run", "test", "--loop", 1, "--restart", f).output for f in flags)
    assert silent == "" and "a.txt" in debug
    assert len(trace.splitlines()) > len(debug.splitlines())


def test_a_running_job_outlives_its_source_and_its_cluster(root, job, jobs, index, proxy, esx):
    front = proxy(index.cluster.url)
    cluster = {"urls": [front.url], "index": index.name, "retry_for": "0s"}
    job(fs={"update_rate": "200ms"}, elasticsearch=cluster)
    write(root, ["a.txt"])
    front.down()
    process = esx.start("run", "test", "--silent")
    wait_for(lambda: stats(jobs).get("ok") is False)
    front.up()
    wait_for(lambda: stats(jobs)["ok"])
    shutil.move(root, root.with_name("away"))
    wait_for(lambda: "There is no folder" in str(stats(jobs)["problems"]))
    assert index.files() == ["a.txt"]
    front.down()
    write(root.with_name("away"), ["b.txt"]).rename(root)
    wait_for(lambda: front.url[7:] in str(stats(jobs)["problems"]))
    front.up()
    wait_for(lambda: index.files() == ["a.txt", "b.txt"])
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


@posix_only("a thousand passes take minutes under Wine")
def test_a_thousand_passes_leave_nothing_behind(root, job, esx_home):
    write(root, ["a.txt", "sub/b.txt", ".hidden"])
    numbers, samples = itertools.count(1), []

    def look(report):
        assert report.ok and report.indexed + report.unchanged == 2
        if next(numbers) in (100, 999):
            gc.collect()
            disk = sum(path.stat().st_size for path in esx_home.rglob("*"))
            handles = psutil.Process().num_fds() + threading.active_count()
            samples.append((sys.getallocatedblocks(), handles, disk))

    Service(job_file=job(fs={"update_rate": "0s"}), workers=1, on_report=look).run(1000)
    memory, handles, disk = (late - early for early, late in zip(*samples, strict=True))
    assert memory < 900 and handles < 10 and disk < 20_000


def test_a_restart_is_still_owed_after_a_pass_that_could_not_begin(
    root, job, jobs, index, proxy, esx
):
    front = proxy(index.cluster.url)
    job(elasticsearch={"urls": [front.url], "index": index.name, "retry_for": "0s"})
    write(root, ["a.txt"])
    esx("run", "test", "--loop", 1)
    (jobs / "test_status.json").unlink()
    front.down()
    assert esx("run", "test", "--loop", 1).returncode == 1
    front.up()
    assert esx("run", "test", "--loop", 1, "--json").json["indexed"] == 1


def test_the_plan_names_the_user_and_the_link_of_a_job(root, job, tmp_path):
    server = {"protocol": "ssh", "hostname": "127.0.0.1", "username": "ada"}
    settled, _, plan = assemble(file=job(server=server))
    assert plan.account(settled.sources[0]) == "ada"
    (tmp_path / "current").symlink_to(root)
    settled, _, plan = assemble(file=job(fs={"url": str(tmp_path / "current")}))
    assert plan.account(str(root)) is None
    assert plan.links == {str(root): str(tmp_path / "current")}
