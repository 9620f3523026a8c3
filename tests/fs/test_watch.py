import getpass
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil
import pytest
from fs.trees import dotted, wait_for, write

import esx
from esx.folders import Selection, tree_listener
from esx.folders.debouncing import QUIET_SECONDS, STALLED_SECONDS, Debouncer
from esx.folders.notifications import Event, Places
from esx.runtime import dispatcher
from esx.workers import Worker
from support.machine import WorkerInThread
from support.programs import posix_only
from support.stores import LocalStore, write_plugin

linux = pytest.mark.skipif(sys.platform != "linux", reason="it is about inotify")
subfolders = posix_only("Wine reports no events from some subfolders")


class Watched:
    """A service on the root. Its update rate is long, so every change comes by an event."""

    def __init__(self, root, store, service, reports):
        self.root, self.store, self.service, self.reports = root, store, service, reports

    def texts(self):
        start = len(self.root.as_posix()) + 1
        return {d["esx"]["resource"][start:]: d.get("content", "") for d in self.store.sources()}

    def until(self, *names, **texts):
        """Wait for an index of exactly these files, or for files with these texts."""
        wanted = {name.replace("_", "."): text for name, text in texts.items()}
        wait_for(lambda: sorted(self.texts()) == sorted(names) if names else True)
        wait_for(lambda: wanted.items() <= self.texts().items())

    def full_passes(self):
        return [report for report in self.reports if not report.only_changes]


@pytest.fixture
def watch(root, esx_home, monkeypatch):
    def watch(source=root, *, wait=True, plugins=(), real_workers=False, to=None, **settings):
        if not real_workers:
            monkeypatch.setattr(dispatcher, "Worker", WorkerInThread)
        store, reports = LocalStore(esx_home), []
        service = esx.Service(
            source,
            to=to or store.to,
            settings=dotted(settings) | ({} if to else {"elasticsearch.index": store.name}),
            plugins=plugins,
            workers=1,
            on_report=reports.append,
        )
        stack.enter_context(service)
        wait_for(lambda: reports or not wait)
        return Watched(root, store, service, reports)

    with ExitStack() as stack:
        yield watch


@pytest.fixture
def by_hand(monkeypatch):
    """Replaces the system's events. `by_hand(watched, names)` reports changes, and waits."""
    waiting = []

    def report_changes(job):
        while True:
            yield {job.sources[0]: waiting.pop()} if waiting else {}
            time.sleep(0.01)

    def report(watched, names):
        count = len(watched.reports)
        waiting.append([(watched.root / name).as_posix() for name in names])
        wait_for(lambda: len(watched.reports) > count)
        return watched.reports[count]

    monkeypatch.setattr("esx_fs.watch_folders", lambda job, selection: report_changes(job))
    return report


def numbered(count, folder=""):
    return [f"{folder}{number}.txt" for number in range(count)]


def test_a_change_reaches_the_other_hard_links_of_a_file(root, watch):
    write(root, {"a.txt": "first"})
    os.link(root / "a.txt", root / "b.txt")
    watched = watch()
    with open(root / "a.txt", "w") as file:
        file.write("second")
    watched.until(a_txt="second", b_txt="second")
    assert watched.texts() == {"a.txt": "second", "b.txt": "second"}


def test_only_what_changed_is_visited(root, watch):
    write(root, ["same.txt", "edited.txt", "moved.txt", "sub/deleted.txt", "sub/same.txt"])
    watched = watch()
    assert watched.service.watching
    write(root, {"edited.txt": "second", "sub/new.txt": "new", "sub/.hidden": ""})
    (root / "moved.txt").rename(root / "sub/arrived.txt")
    (root / "sub/deleted.txt").unlink()
    watched.until("same.txt", "edited.txt", "sub/arrived.txt", "sub/new.txt", "sub/same.txt")
    watched.until(edited_txt="second")
    job = watched.service.id
    wait_for(lambda: (esx.status(job)[0].changes or {}).get("deleted") == 2)
    assert len(watched.full_passes()) == 1
    assert sum(report.unchanged for report in watched.reports[1:]) == 0
    assert [(each.ok, each.documents) for each in esx.status(job)] == [(True, 5)]
    assert esx.why(job, root / "sub/deleted.txt")[0].state == "deleted"
    assert esx.why(job, root / "sub/new.txt")[0].state == "indexed"
    wait_for(lambda: esx.why(job, root / "sub/.hidden")[0].state == "skipped")
    assert [hit.title for hit in esx.search("second", name=job)] == ["edited.txt"]


@subfolders
def test_folders_are_followed_in_out_and_within(root, watch, tmp_path):
    write(root, ["a.txt", "out/b.txt", "old/deep/c.txt", "older.txt"])
    write(tmp_path, ["in/deep/d.txt"])
    watched = watch()
    (root / "out").rename(tmp_path / "out")
    (tmp_path / "in").rename(root / "in")
    (root / "old").rename(root / "new")
    watched.until("a.txt", "older.txt", "in/deep/d.txt", "new/deep/c.txt")
    (root / "in/deep/d.txt").unlink()
    write(root, ["new/deep/e.txt", "x/y/z/f.txt"])
    write(tmp_path, ["out/g.txt"])
    watched.until("a.txt", "older.txt", "new/deep/c.txt", "new/deep/e.txt", "x/y/z/f.txt")
    assert len(watched.full_passes()) == 1


def test_saving_by_rename_deletes_nothing(root, watch):
    write(root, ["a.txt", "b.txt"])
    watched = watch()
    write(root, {"draft": "one"})
    (root / "draft").replace(root / "a.txt")
    (root / "b.txt").rename(root / "b.txt~")
    write(root, {"b.txt": "two"})
    (root / "b.txt~").unlink()
    watched.until("a.txt", "b.txt", a_txt="one", b_txt="two")
    assert not any(report.failed for report in watched.reports)


def test_markers_and_tags_reach_their_whole_folder(root, watch):
    write(root, ["a.txt", *numbered(30, "hr/deep/"), "tagged/b.txt"])
    watched = watch()
    write(root, {"hr/.fscrawlerignore": "", "tagged/.meta.yml": "content: HIDDEN"})
    watched.until("a.txt", "tagged/b.txt", **{"tagged/b_txt": "HIDDEN"})
    (root / "hr/.fscrawlerignore").unlink()
    watched.until("a.txt", *numbered(30, "hr/deep/"), "tagged/b.txt")
    assert len(watched.full_passes()) == 1


@linux
def test_a_root_that_is_replaced_or_repointed_is_watched_anew(root, watch, tmp_path):
    write(root, ["one/a.txt", "two/b.txt", "three/c.txt"])
    (tmp_path / "current").symlink_to(root / "one")
    watched = watch(tmp_path / "current")
    (root / "one").rename(root / "former")
    (root / "two").rename(root / "one")
    watched.until("one/b.txt")
    write(root, ["one/d.txt"])
    watched.until("one/b.txt", "one/d.txt")
    (tmp_path / "next").symlink_to(root / "three")
    (tmp_path / "next").replace(tmp_path / "current")
    watched.until("three/c.txt")
    write(root, ["three/e.txt"])
    watched.until("three/c.txt", "three/e.txt")


@linux
def test_a_file_behind_links_stays_one_document(root, watch, tmp_path):
    write(tmp_path, ["docs/real/a.txt", "outside/b.txt"])
    (root / "far").symlink_to(tmp_path / "outside")
    (root / "all").symlink_to("/")
    watched = watch(follow_symlinks=True)
    (root / "near").symlink_to("real")
    write(tmp_path, ["docs/real/c.txt", "outside/d.txt"])
    watched.until("real/a.txt", "real/c.txt", "far/b.txt", "far/d.txt")


@linux
def test_a_root_that_is_deleted_and_made_again_is_watched_anew(root, watch):
    write(root, ["a.txt"])
    watched = watch()
    shutil.rmtree(root)
    write(root, ["b.txt"])  # On ext4, the folder gets the number that it had.
    watched.until("b.txt")
    write(root, ["c.txt"])
    watched.until("b.txt", "c.txt")


@linux
def test_names_that_are_not_unicode_are_followed(root, watch):
    write(root, [os.fsdecode(b"\xff/b.txt")])
    watched = watch()
    write(root, {os.fsdecode(b"\xff/caf\xe9.txt"): "second"})
    wait_for(lambda: "second" in watched.texts().values())
    assert watched.service.watching and len(watched.full_passes()) == 1


@linux
def test_closing_a_folder_takes_its_files_from_their_readers(watch):
    def found():
        hits = searcher.search(esx.SearchRequest("text", esx.SearchFilter(reader=esx.Reader())))
        return sorted(hit.title for hit in hits)

    # Only its owner may enter pytest's own folder.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        top = write(Path(folder).resolve(), ["docs/open.txt", "docs/hr/deep/pay.txt"])
        for path in (top, *top.rglob("*")):
            path.chmod(0o755)
        watched = watch(top / "docs")
        with closing(watched.service.open_searcher()) as searcher:
            assert found() == ["open.txt", "pay.txt"]
            (top / "docs/hr").chmod(0o700)
            wait_for(lambda: found() == ["open.txt"])
            assert len(watched.full_passes()) == 1
            top.chmod(0o700)
            wait_for(lambda: found() == [])
        watched.service.stop()


def test_a_source_that_is_one_file_is_watched(root, watch):
    write(root, ["a.txt"])
    watched = watch(root / "a.txt")
    write(root, {"b.txt": "other", "draft": "second"})
    (root / "draft").replace(root / "a.txt")
    watched.until("a.txt", a_txt="second")


def test_a_mass_delete_in_small_steps_meets_the_brake(root, watch, by_hand):
    write(root, numbered(100))
    watched = watch()
    for step in range(0, 90, 10):
        for name in (names := numbered(100)[step : step + 10]):
            (root / name).unlink()
        report = by_hand(watched, names)
        assert (report.deleted, report.withheld) == ((10, 0) if step < 50 else (0, 10))
    [status] = esx.status(watched.service.id)
    assert not status.ok and "from 100 documents to 40" in status.changes["problems"][0]
    if sys.platform != "win32":
        [seen] = esx.status(watched.service.id, reader=esx.Reader.of_account(getpass.getuser()))
        assert (seen.ok, seen.changes) == (False, None)
    assert "withheld" in esx.why(watched.service.id, root / "60.txt")[0].reason
    watched.service.stop()
    options = {"to": "local", "settings": {"elasticsearch.index": watched.store.name}}
    assert esx.crawl(root, **options).withheld == 40
    assert esx.crawl(root, allow_mass_delete=True, **options).deleted == 40
    (root / "99.txt").unlink()
    assert esx.crawl(root, **options).ok and esx.status()[0].ok


def test_the_brake_holds_what_follows_and_lets_go_once_files_return(root, watch, by_hand, tmp_path):
    write(root, numbered(60, "most/") + numbered(10))
    watched = watch()
    (root / "most").rename(tmp_path / "most")
    assert by_hand(watched, ["most"]).withheld == 60
    (root / "0.txt").unlink()
    assert by_hand(watched, ["0.txt"]).withheld == 1
    (tmp_path / "most").rename(root / "most")
    watched.service.reload()
    wait_for(lambda: len(watched.full_passes()) == 2)
    (root / "1.txt").unlink()
    assert by_hand(watched, ["1.txt"]).deleted == 1
    assert len(watched.texts()) == 68 and esx.status()[0].ok


def test_files_that_replace_others_do_not_count_towards_the_brake(root, watch, by_hand):
    write(root, numbered(30, "old/"))
    watched = watch()
    write(root, numbered(30, "new/"))
    by_hand(watched, ["new"])
    shutil.rmtree(root / "old")
    assert by_hand(watched, ["old"]).deleted == 30
    (root / "new/0.txt").unlink()
    assert by_hand(watched, ["new/0.txt"]).deleted == 1
    write(root, numbered(90, "more/"))
    by_hand(watched, ["more"])
    shutil.rmtree(root / "more")
    assert by_hand(watched, ["more"]).withheld == 90


@linux
def test_a_service_whose_state_was_deleted_is_still_the_only_run(root, watch, by_hand, esx_home):
    write(root, ["a.txt"])
    watched = watch()
    shutil.rmtree(esx_home)
    by_hand(watched, ["a.txt"])
    wait_for(lambda: len(watched.full_passes()) == 2)
    assert [(each.state, each.documents) for each in esx.status()] == [("in sync", 1)]


def test_an_event_is_no_proof(root, watch, by_hand):
    write(root, ["a.txt", "sub/b.txt", "sub.txt"])
    watched = watch()
    (root / "sub.txt").unlink()
    report = by_hand(watched, ["a.txt", "sub", "never.txt"])
    assert (report.unchanged, report.deleted) == (2, 0)
    root.rename(root.with_name("away"))
    assert not by_hand(watched, ["a.txt"]).ok and len(watched.texts()) == 3


def test_a_change_does_not_wait_for_a_full_pass(root, watch, tmp_path):
    gate = tmp_path / "gate"
    plugin = f"""
@esx.hookimpl
def map(content):
    while content.name == "slow.txt" and not os.path.exists({str(gate)!r}):
        open({str(gate)!r} + ".reached", "w").close()
        time.sleep(0.02)
"""
    write(root, ["slow.txt"])
    watched = watch(wait=False, plugins=write_plugin(tmp_path / "slow.py", plugin))
    wait_for((tmp_path / "gate.reached").exists)
    write(root, {"a.txt": "a", "b.txt": "b", "slow.txt": "second"})
    watched.until("a.txt", "b.txt")
    (root / "a.txt").unlink()
    watched.until("b.txt")
    assert watched.service.progress and not watched.full_passes()
    gate.touch()
    watched.until("b.txt", "slow.txt", slow_txt="second")
    assert [(each.ok, each.deleted) for each in watched.full_passes()] == [(True, 0)]


def test_workers_outlast_a_pass_but_what_they_share_does_not(root, watch, by_hand, tmp_path):
    plugin = """
def moment(job):
    return time.time()

@esx.hookimpl
def map(document, job):
    document.fields.update(process=os.getpid(), shared=job.shared(moment))
"""
    write(root, ["a.txt"])
    watched = watch(plugins=write_plugin(tmp_path / "process.py", plugin), real_workers=True)
    write(root, ["b.txt", "c.txt"])
    by_hand(watched, ["b.txt"])
    watched.service._schedule._timetable.ask_for_full_pass()
    watched.until("a.txt", "b.txt", "c.txt")
    documents = watched.store.sources()
    [process] = {each["process"] for each in documents}
    assert len({each["shared"] for each in documents}) == 3
    watched.service.stop()
    assert not psutil.pid_exists(process)


def test_a_pass_over_changes_reads_no_table_whole(root, watch, by_hand, monkeypatch):
    from esx.ledger.database import Database

    steps, begin = itertools.count(), Database.__init__

    def counting(database, connection):
        if threading.current_thread() is not threading.main_thread():
            connection.set_progress_handler(lambda: next(steps) < 0, 10)
        begin(database, connection)

    monkeypatch.setattr(Database, "__init__", counting)
    write(root, [*numbered(1000, "many/"), "few/a.txt", "few/b.txt"])
    watched = watch()
    write(root, {"few/b.txt": "second", "few/c.txt": "new"})
    (root / "few/a.txt").unlink()
    before = next(steps)
    report = by_hand(watched, ["few/a.txt", "few/b.txt", "few/c.txt"])
    assert (report.indexed, report.deleted) == (2, 1)
    # A scan of 1,000 rows takes at least 3,000 of SQLite's instructions.
    assert (next(steps) - before) * 10 < 3000


def test_a_cluster_that_was_away_or_emptied_catches_up(root, watch, index, proxy):
    front = proxy(index.cluster.url)
    write(root, ["a.txt", "b.txt"])
    watched = watch(to=f"{front.url}/{index.name}", **{"elasticsearch.retry_for": "0s"})
    write(root, ["c.txt"])
    wait_for(lambda: index.files() == ["a.txt", "b.txt", "c.txt"])
    assert len(watched.full_passes()) == 1
    front.down()
    (root / "a.txt").rename(root / "d.txt")
    wait_for(lambda: not esx.status()[0].ok)
    front.up()
    wait_for(lambda: index.files() == ["b.txt", "c.txt", "d.txt"] and esx.status()[0].ok)
    count = len(watched.full_passes())
    index.cluster.clean_up()
    write(root, ["e.txt"])
    wait_for(lambda: len(watched.full_passes()) > count and len(index.files()) == 4)


def test_a_watch_that_fails_leaves_the_update_rate_and_one_notice(root, watch, monkeypatch):
    def fail(job, selection):
        raise OSError("no watches")

    monkeypatch.setattr("esx_fs.watch_folders", fail)
    watched = watch(update_rate="50ms")
    write(root, ["a.txt"])
    watched.until("a.txt")
    wait_for(lambda: len(watched.reports) > 3)
    [notice] = [notice for report in watched.reports for notice in report.notices]
    assert "only at the update rate" in notice and not watched.service.watching


def test_crawl_watch_stays_running_and_does_not_follow_its_own_log(root, esx):
    write(root, ["a.txt"])
    log = root / "log.txt"
    with log.open("w") as file:
        process = esx.start("crawl", root, "--watch", "--workers", 1, stderr=file)
    wait_for(lambda: "Watching" in log.read_text())
    write(root, ["b.txt"])
    wait_for(lambda: "1 indexed" in log.read_text().partition("Watching")[2])
    process.terminate()
    process.wait()
    lines = log.read_text().splitlines()
    assert all(re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d ", line) for line in lines)
    assert len(lines) == 3


def test_a_file_waits_until_it_is_quiet_and_its_folder_with_it(root):
    write(root, ["new/done.txt", "new/growing.txt"])
    folder, debouncer = (root / "new").as_posix(), Debouncer()
    debouncer.add([Event(folder, "added")], 10)
    due = []
    for now in range(10, 20):
        debouncer.add([Event(f"{folder}/growing.txt", "modified")], now)
        due += debouncer.take(now + QUIET_SECONDS / 2)
    assert due == [f"{folder}/done.txt"]
    assert sorted(debouncer.take(20)) == [folder, f"{folder}/growing.txt"] and not debouncer


def test_an_open_file_waits_longer_but_holds_back_no_folder_that_is_gone():
    debouncer = Debouncer()
    debouncer.add([Event("/gone/a.txt", kind) for kind in ("writing", "modified")], 10)
    debouncer.add([Event("/gone", "deleted")], 10)
    assert debouncer.take(12) == ["/gone"]
    assert debouncer.take(10 + STALLED_SECONDS) == ["/gone/a.txt"]


def test_both_ends_of_many_moves_come_together():
    debouncer = Debouncer()
    ends = [(f"/{kind}{n}", kind) for n in range(50) for kind in ("added", "deleted")]
    debouncer.add(itertools.starmap(Event, ends), 10)
    assert len(debouncer.take(10 + QUIET_SECONDS)) == 100


def test_a_steady_turnover_is_no_run_of_deletes():
    debouncer = Debouncer()
    for step in range(50):
        debouncer.add([Event(f"/new{step}", "added")], now := 10 + step / 5)
        debouncer.add([Event(f"/old{step}-{n}", "deleted") for n in range(2)], now)
        assert step < 4 or f"/old{step - 4}-0" in debouncer.take(now)


@contextmanager
def listening(module, root):
    """Gives a function that waits for an event about a file, and returns all that came."""
    worker = Worker(module.listen, Places([root.as_posix()], [], Selection(), []))

    def until(name, kind):
        events, wanted = set(), ((root / name).as_posix(), kind)
        wait_for(lambda: events.update(worker.run([0.1])[0].events) or wanted in events)
        return {(Path(uri).relative_to(root).as_posix(), kind) for uri, kind in events}

    with closing(worker):
        worker.start()
        yield until


@subfolders
def test_the_listener_for_whole_trees_reports_changes(root):
    write(root, ["sub/a.txt"])
    with listening(tree_listener, root) as until:
        (root / "sub/a.txt").unlink()
        assert ("sub/a.txt", "deleted") in until("sub/a.txt", "deleted")


@linux
def test_watches_move_with_their_folders_and_tell_open_files_from_closed(root, tmp_path):
    from esx.folders import folder_listener

    write(root, ["out/deep/a.txt", "old/deep/a.txt"])
    with listening(folder_listener, root) as until:
        (root / "out").rename(tmp_path / "out")
        (root / "new").mkdir()
        (root / "old").rename(root / "new/old")
        until("old", "deleted")
        write(tmp_path, ["out/deep/b.txt"])
        with (root / "new/old/deep/a.txt").open("wb", buffering=0) as file:
            file.write(b"x")
            events = until("new/old/deep/a.txt", "writing")
        assert not any(name.startswith("out/") for name, _ in events)
        assert ("new/old/deep/a.txt", "writing") not in until("new/old/deep/a.txt", "modified")


def test_a_run_of_deletes_comes_whole():
    debouncer, due = Debouncer(), []
    for step in range(50):
        now = 10 + step / 10
        debouncer.add([Event(f"/{step}-{n}", "deleted") for n in range(5)], now)
        debouncer.add([Event("/edited", "modified")] if step == 3 else [], now)
        due += debouncer.take(now)
    assert due == ["/edited"]
    assert len(debouncer.take(17)) == 250


@pytest.fixture
def in_namespace(esx, root, tmp_path):
    """Start `esx crawl --watch` with mounts and limits of its own, after a shell command."""
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("this system has no user namespaces")
    log = tmp_path / "log"

    def start(command, *options):
        script = f'{command} && exec "$@"'
        crawl = [sys.executable, "-m", "esx", "crawl", root, "--watch", "--workers", "1", *options]
        process = subprocess.Popen(
            [*unshare, "sh", "-c", script, "sh", *crawl],
            cwd=root,
            env=esx.environment(),
            stderr=stack.enter_context(closing(log.open("w"))),
        )
        stack.callback(process.wait)
        stack.callback(process.terminate)
        wait_for(lambda: " indexed" in log.read_text())
        return process, log

    with ExitStack() as stack:
        yield start


@linux
@pytest.mark.extended
def test_a_want_of_watches_is_named(root, in_namespace):
    write(root, [f"{number}/a.txt" for number in range(20)])
    limit = "echo 5 > /proc/sys/user/max_inotify_watches"
    _, log = in_namespace(limit, "--set", "fs.update_rate=200ms")
    write(root, ["b.txt"])
    wait_for(lambda: "20 unchanged" in log.read_text() and esx.status()[0].documents == 21)
    assert log.read_text().count("max_user_watches") == 1


@linux
@pytest.mark.extended
def test_an_unmounted_disk_keeps_its_documents_and_is_watched_on_return(
    root, in_namespace, tmp_path
):
    write(tmp_path, [*numbered(5, "docs/"), "disk/a.txt", "docs/mounted/bare.txt"])
    mount = ["mount", "--bind", str(tmp_path / "disk"), str(root / "mounted")]
    process, log = in_namespace(" ".join(mount))
    enter = ["nsenter", "--target", str(process.pid), "--user", "--mount", "--preserve-credentials"]
    subprocess.run([*enter, "umount", root / "mounted"], check=True)
    wait_for(lambda: "was a mount point" in log.read_text())
    assert esx.why("docs", root / "mounted/a.txt")[0].documents == 1
    subprocess.run([*enter, *mount], check=True)
    wait_for(lambda: esx.status()[0].ok)
    write(tmp_path, ["disk/b.txt"])
    wait_for(lambda: esx.why("docs", root / "mounted/b.txt")[0].state == "indexed")


@linux
@pytest.mark.extended
def test_an_overflow_is_made_good_by_a_full_pass(root, watch):
    write(root, ["a.txt", "b.txt"])
    watched = watch()
    [listener] = [each for each in psutil.Process().children() if _has_watches(each.pid)]
    listener.suspend()
    wait_for(lambda: listener.status() == psutil.STATUS_STOPPED)
    # Two files are enough, and no count of what arrives would show it.
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        for number in range(int(limit.read())):
            (root / f".{number % 2}").touch()
    (root / "a.txt").rename(root / "c.txt")
    listener.resume()
    watched.until("b.txt", "c.txt")
    wait_for(lambda: len(watched.full_passes()) == 2)
    assert "may have been missed" in watched.full_passes()[1].notices[0]


def _has_watches(process):
    folder = f"/proc/{process}/fd"
    return any("inotify" in os.readlink(f"{folder}/{each}") for each in os.listdir(folder))
