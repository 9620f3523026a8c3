"""Whose documents are whose: job files, logins, machines, links, moves and names."""

import base64
import shutil
import unicodedata

import pytest
from msgspec.structs import replace

import esx
from esx import UsageError
from esx.engine import identity, owners
from esx.job import digest
from esx.testing import Conformance
from support.stores import LocalStore, lose_ledgers, numbered, write_plugin, write_tree


def texts(store):
    return sorted(source["content"].strip() for source in store.sources())


def job_file(path, folder, store, **more):
    path.parent.mkdir(exist_ok=True)
    keys = {"to": store.to, "elasticsearch.index": store.name, "fs.url": folder} | more
    path.write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
    return path


def run(file, **options):
    return esx.crawl(job_file=file, workers=1, **options)


@pytest.fixture
def folders(tmp_path):
    for name in ("hr", "legal"):
        write_tree(tmp_path / "data" / name, {f"{name}.txt": name})
    return tmp_path / "data" / "hr", tmp_path / "data" / "legal"


@pytest.mark.parametrize("name", ["_settings.yaml", "job.yaml"])
def test_job_files_that_merely_share_a_name_are_two_jobs(tmp_path, folders, store, esx_home, name):
    files = [job_file(tmp_path / folder.name / name, folder, store) for folder in folders]
    for _ in range(2):
        assert [run(file).deleted for file in files * 2] == [0] * 4
        assert texts(store) == ["hr", "legal"]
        lose_ledgers(esx_home)


def test_a_settings_file_is_named_after_its_folder(tmp_path, folders, local):
    assert run(job_file(tmp_path / "hr" / "_settings.yaml", folders[0], local)).job == "hr"


@pytest.mark.parametrize("ledger_is_lost", [False, True])
def test_a_job_file_without_a_name_cleans_up_after_its_former_source(
    tmp_path, folders, store, esx_home, ledger_is_lost
):
    run(job_file(tmp_path / "job.yaml", folders[0], store))
    if ledger_is_lost:
        lose_ledgers(esx_home)
    assert run(job_file(tmp_path / "job.yaml", folders[1], store)).deleted == 1
    assert texts(store) == ["legal"]


def test_a_job_file_that_is_moved_keeps_its_state(tmp_path, folders, local):
    file = job_file(tmp_path / "a" / "job.yaml", folders[0], local)
    run(file)
    file.parent.rename(tmp_path / "b")
    report = run(tmp_path / "b" / "job.yaml")
    assert (report.indexed, report.unchanged, report.notices) == (0, 1, [])
    assert [job.state for job in esx.status()] == ["in sync"]


def test_a_second_file_that_would_fight_for_the_same_documents_is_refused(tmp_path, folders, local):
    first = job_file(tmp_path / "a.yaml", folders[0], local, name="staff")
    run(first)
    assert run(job_file(tmp_path / "b.yaml", folders[0], local, name="staff")).unchanged == 1
    second = job_file(tmp_path / "b.yaml", folders[1], local, name="staff")
    with pytest.raises(UsageError, match=r"a\.yaml already defines the job staff"):
        run(second)
    first.unlink()
    assert run(second).deleted == 1

    run(job_file(tmp_path / "x" / "job.yaml", folders[0], local))
    with pytest.raises(UsageError, match="a name of its own"):
        run(job_file(tmp_path / "y" / "job.yaml", folders[0], local, **{"fs.includes": "a.pdf"}))


@pytest.fixture
def private_feed(site):
    def answer(request):
        login = base64.b64decode(request.headers["Authorization"].split()[1]).decode()
        user = login.partition(":")[0]
        item = f"<item><guid>1</guid><title>for {user}</title></item>"
        return f'<rss version="2.0"><channel><title>Inbox</title>{item}</channel></rss>'

    server = site({"/feed.xml": answer})
    return lambda login: server.url.replace("://", f"://{login}@") + "/feed.xml"


def test_two_logins_are_two_sources_and_a_new_password_is_none(private_feed, store, esx_home):
    def poll(*logins):
        settings = {"elasticsearch.index": store.name}
        feeds = list(map(private_feed, logins))
        report = esx.crawl(feeds, connector="rss", to=store.to, settings=settings, workers=1)
        assert (report.ok, report.notices) == (True, [])
        return sorted(source["title"] for source in store.sources())

    assert poll("alice:first-secret") == ["for alice"]
    both = ["for alice", "for bob"]
    assert poll("bob:other-secret") == both
    assert poll("alice:second-secret") == both
    lose_ledgers(esx_home)
    assert poll("bob:other-secret", "alice:third-secret") == both


@pytest.mark.parametrize("ledger_is_lost", [False, True])
@pytest.mark.parametrize("order", [("alice", "bob"), ("bob", "alice")])
def test_documents_from_before_users_were_told_apart_stay_with_their_user(
    root, local, tmp_path, esx_home, monkeypatch, order, ledger_is_lost
):
    code = """
    @esx.hookimpl
    def discover(source, job):
        user = job.sections["server"].username
        names = [f"{source}/{user}.txt", f"{source}/notes.txt"]
        return [esx.Resource(name, data=user.encode()) for name in names]
    """
    plugin = write_plugin(tmp_path / "homes.py", code)

    def crawl(user):
        settings = {"server.username": user, "elasticsearch.index": local.name}
        report = esx.crawl("ssh://host.invalid/~/docs", settings=settings, plugins=[plugin])
        assert (report.ok, report.deleted) == (True, 0)
        return Conformance().documents()

    with monkeypatch.context() as before:
        before.setattr(owners, "own_owner", lambda job, _, source: job.family + digest(source))
        before.setattr(identity, "own_owner", owners.own_owner)
        before.setattr(identity, "definition", without_owners(identity.definition))
        old_ids = crawl("alice").keys()
    for user in order * 2:
        if ledger_is_lost:
            lose_ledgers(esx_home)
        documents = crawl(user)
    assert texts(local) == ["alice", "alice", "bob", "bob"]
    assert {documents[key]["content"].strip() for key in old_ids} == {"alice"}


def test_a_site_that_comes_to_need_a_login_is_the_same_source(site, local):
    server = site({"/": "<p>home"})
    for url in (server.url, server.url.replace("://", "://ann:tide-table@")):
        settings = {"elasticsearch.index": local.name}
        report = esx.crawl(url, connector="web", settings=settings, workers=1)
        assert (report.ok, report.notices, len(local.sources())) == (True, [], 1)
    assert len(esx.status()) == 1


def without_owners(definition):
    return lambda *arguments: replace(definition(*arguments), owners=None)


class Machine:
    """Its own state, and its own files at a path that others use too."""

    def __init__(self, name, root, monkeypatch):
        self.root, self.disk = root, root.with_name(f"disk-{name}")
        self.home, self.monkeypatch = root.with_name(f"home-{name}"), monkeypatch

    def crawl(self, store, **options):
        self.monkeypatch.setenv("ESX_HOME", str(self.home))
        self.disk.rename(self.root)
        try:
            return esx.crawl(self.root, to=store.to, workers=1, **options)
        finally:
            self.root.rename(self.disk)


@pytest.mark.parametrize("store", ["cluster"], indirect=True)
@pytest.mark.parametrize("names", [["b.txt"], ["0000.txt", "0001.txt"], list(numbered(3))])
def test_another_machines_files_at_the_same_path_are_left_alone(root, store, monkeypatch, names):
    one, other = (Machine(name, root, monkeypatch) for name in "ab")
    ours = write_tree(one.disk, numbered(3))
    theirs = write_tree(other.disk, dict.fromkeys(names, "the same size"))
    one.crawl(store)
    with pytest.raises(UsageError, match="--name"):
        other.crawl(store)
    assert store.texts(root) == ours
    assert other.crawl(store, name="second").ok
    assert one.crawl(store).deleted == 0
    assert len(store.sources()) == len(ours) + len(theirs)


@pytest.mark.parametrize("store", ["cluster"], indirect=True)
def test_a_job_that_never_deletes_overwrites_no_other_machines_file(root, store, monkeypatch):
    one, other = (Machine(name, root, monkeypatch) for name in "ab")
    ours = write_tree(one.disk, numbered(3))
    write_tree(other.disk, {"0000.txt": "on the other machine"})
    one.crawl(store, settings={"fs.remove_deleted": False})
    with pytest.raises(UsageError, match="--name"):
        other.crawl(store, settings={"fs.remove_deleted": False})
    assert store.texts(root) == ours


@pytest.mark.parametrize("store", ["cluster"], indirect=True)
def test_two_containers_may_have_their_own_job_files_at_one_path(
    tmp_path, folders, store, monkeypatch
):
    for folder in folders * 2:
        monkeypatch.setenv("ESX_HOME", str(tmp_path / f"home-{folder.name}"))
        assert run(job_file(tmp_path / "job.yaml", folder, store)).deleted == 0
    assert texts(store) == ["hr", "legal"]


@pytest.mark.parametrize("store", ["cluster"], indirect=True)
@pytest.mark.parametrize("copied", [False, True])
def test_the_same_job_in_a_new_container_takes_up_its_documents(root, store, monkeypatch, copied):
    first, second = (Machine(name, root, monkeypatch) for name in "ab")
    write_tree(first.disk, numbered(5))
    first.crawl(store)
    (shutil.copytree if copied else shutil.move)(first.disk, second.disk)
    (second.disk / "0004.txt").unlink()
    assert second.crawl(store).deleted == 1
    assert store.texts(root) == numbered(4)


@pytest.mark.parametrize("name", [None, "site"])
@pytest.mark.parametrize("ledger_is_lost", [False, True])
def test_the_index_follows_a_link_that_is_pointed_elsewhere(
    tmp_path, esx_home, name, ledger_is_lost
):
    link, store = tmp_path / "current", LocalStore(esx_home, name or "current")
    for release in ("one", "two", "one"):
        files = write_tree(tmp_path / release, numbered(25, f"{release}-"))
        link.unlink(missing_ok=True)
        link.symlink_to(release)
        if ledger_is_lost:
            lose_ledgers(esx_home)
        assert [job.state for job in esx.status()] in ([], ["outdated"])
        report = esx.crawl(link, name=name, workers=1)
        assert (report.ok, report.notices) == (True, [])
        assert store.texts(tmp_path / release) == files
        assert [job.state for job in esx.status()] == ["in sync"]


@pytest.mark.parametrize("ledger_is_lost", [False, True])
def test_a_folder_that_becomes_a_link_and_back_is_one_job(root, local, esx_home, ledger_is_lost):
    files, disk = write_tree(root, numbered(25)), root.with_name("disk")
    esx.crawl(root, workers=1)
    root.rename(disk)
    root.symlink_to(disk)
    if ledger_is_lost:
        lose_ledgers(esx_home)
    assert esx.crawl(root, workers=1).ok
    assert local.texts(disk) == files
    root.unlink()
    shutil.copytree(disk, root)
    assert esx.crawl(root, workers=1).ok
    assert local.texts(root) == files
    assert [job.state for job in esx.status()] == ["in sync"]


@pytest.mark.parametrize("ledger_is_lost", [False, True])
def test_a_name_does_not_capture_a_job_file_that_is_called_so(
    tmp_path, folders, local, esx_home, ledger_is_lost
):
    run(job_file(tmp_path / "docs.yaml", folders[0], local))
    if ledger_is_lost:
        lose_ledgers(esx_home)
    with pytest.raises(UsageError, match="name of its own"):
        esx.crawl(folders[1], name="docs", workers=1)
    assert texts(local) == ["hr"]


def test_a_link_to_an_empty_folder_deletes_nothing(tmp_path, root, local):
    write_tree(tmp_path / "one", numbered(3))
    (tmp_path / "two").mkdir()
    root.rmdir()
    root.symlink_to("one")
    esx.crawl(root, workers=1)
    root.unlink()
    root.symlink_to("two")
    assert [esx.crawl(root, workers=1).withheld for _ in range(2)] == [3, 3]
    assert esx.crawl(root, workers=1, allow_mass_delete=True).deleted == 3


@pytest.mark.parametrize("change", ["move", "rename", "widen"])
def test_a_run_that_doubles_another_job_names_the_command_that_mends_it(
    tmp_path, store, esx, change
):
    old = tmp_path / "all" / "docs"
    write_tree(old, numbered(3))
    options = ["--to", store.to, "--set", f"elasticsearch.index={store.name}", "--workers", 1]
    assert esx("crawl", old, *options).returncode == 0
    new = {
        "move": lambda: [shutil.move(old, tmp_path)],
        "rename": lambda: [old, "--name", "manuals"],
        "widen": lambda: [old.parent],
    }[change]()
    (notice,) = esx("crawl", *new, *options, "--json").json["notices"]
    assert len(store.sources()) == 6
    assert esx("status").returncode == 1
    assert esx(*notice.partition("run: esx ")[2].split(), "--yes").returncode == 0
    assert len(store.sources()) == 3
    report = esx("crawl", *new, *options, "--json").json
    assert (report["unchanged"], report["notices"]) == (3, [])
    assert esx("status").returncode == 0


def test_names_in_any_script_stay_distinct_and_equal_ones_equal(root):
    write_tree(root, numbered(1))
    targets = {
        name: esx.crawl(root, name=name, workers=1).target
        for name in ("किताब", "कुतुब", "café", unicodedata.normalize("NFD", "café"))
    }
    assert list(targets.values()) == ["local:किताब", "local:कुतुब", "local:café", "local:café"]
    assert len(esx.status()) == 3


def test_a_job_keeps_its_name_while_its_file_is_away(root):
    write_tree(root, {"notes.txt": "kept"})
    esx.crawl(root / "notes.txt", workers=1)
    (root / "notes.txt").unlink()
    report = esx.crawl(root / "notes.txt", workers=1)
    assert (report.job, report.exit_code) == ("notes", 1)
