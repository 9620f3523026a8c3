"""A connector that is one file, and is not installed."""

import pytest

from esx import UsageError, crawl

ONE_FILE = '''
    """Files on a shelf."""
    import dataclasses, pathlib
    import esx

    class Settings(esx.Settings, frozen=True):
        label: str = "plain"

    @dataclasses.dataclass
    class Loud:
        text: str

    def plan(job):
        job.prepared = Loud(job.settings.label.upper())
        return Plan()

    def locate(typed):
        return "shelf:" + typed

    @hookimpl
    def discover(source):
        for path in pathlib.Path(source).iterdir():
            yield Resource("shelf:" + path.name, data=path.read_bytes())

    @hookimpl
    def extract(content, job):
        label = f"{job.settings.label} {job.prepared.text}"
        yield Document(content.name, {"content": esx.parse(content, job).text, "label": label})
'''


def test_every_command_works_with_it(notes, script, esx, tmp_path):
    path = script(ONE_FILE, "shelf.py")
    (tmp_path / "jobs").mkdir()
    job = tmp_path / "jobs/job.yaml"
    job.write_text("connector: ../shelf.py\nsources: ../notes\nto: local\nshelf: {label: blue}")
    assert esx("run", job, "--loop", "1").returncode == 0
    assert "shelf.label" in esx("connectors", path).stdout
    assert len(esx("search", "otters blue", "--json").json) == 1
    assert esx("status", "job").returncode == 0
    assert esx("why", "job", "otters.txt", "--json").json["state"] == "indexed"
    path.unlink()
    assert esx("why", "job", "shelf:otters.txt", "--json").json["state"] == "indexed"
    assert esx("remove", "job", "--yes").returncode == 0
    assert not list((esx.home / "jobs").iterdir())


def test_an_edit_has_everything_read_again_and_a_move_does_not(notes, script, tmp_path):
    assert crawl(notes, connector=script(ONE_FILE, "shelf.py"), workers=1).indexed == 2
    path = script(ONE_FILE.replace('"label": label', '"tag": label'), "shelf.py")
    assert crawl(notes, connector=path, workers=1).indexed == 2
    (tmp_path / "moved").mkdir()
    moved = path.rename(tmp_path / "moved/shelf.py")
    assert crawl(notes, connector=moved, workers=1).unchanged == 2


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("shelf.py", None, r"Cannot read .*shelf.py: No such file"),
        ("shelf.py", "def (", r"shelf.py, line 2: invalid syntax"),
        ("shelf.py", "x = 1", "has no hooks"),
        ("shelf.py", "def discover(source): ...", "line 2: discover lacks @hookimpl"),
        ("limits.py", ONE_FILE, "cannot be called limits"),
    ],
)
def test_a_mistake_in_it_is_named(notes, script, tmp_path, name, code, message):
    with pytest.raises(UsageError, match=message):
        crawl(notes, connector=script(code, name) if code else tmp_path / name)


def test_a_bug_in_a_worker_names_its_line(notes, script):
    path = script(ONE_FILE.replace("job.prepared.text", "job.prepared.txt"), "shelf.py")
    assert f"{path}, line 27: AttributeError" in crawl(notes, connector=path).failures[0].reason
