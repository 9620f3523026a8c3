"""What the crawler may no longer read is withdrawn on the third run, under the brake."""

import pytest

from support.stores import numbered, write_plugin, write_tree

# Tests may run as root, whom no mode locks out. A folder that holds `.locked` stands in.
LOCKS = """
def locked(path):
    return os.path.exists(os.path.join(os.path.dirname(path), ".locked"))

@esx.hookimpl(wrapper=True)
def discover(source):
    items = list((yield))
    if {folders} and locked(source + "/hr/"):
        items = [item for item in items if not item.uri.startswith(source + "/hr/")]
        items.append(esx.Incomplete(source + "/hr/", "Permission denied", denied=True))
    return items

@esx.hookimpl
def fetch(resource):
    if locked(resource.uri):
        raise PermissionError(13, "Permission denied", resource.uri)
"""


@pytest.fixture(params=["folder", "files"])
def run(request, crawl, local, tmp_path):
    plugin = write_plugin(tmp_path / "locks.py", LOCKS.format(folders=request.param == "folder"))
    return lambda **options: crawl(local, plugins=[plugin], **options)


def lock(root):
    for path in (root / "hr").iterdir():
        path.chmod(0o600)
    (root / "hr" / ".locked").touch()


def readable(local, root):
    return {name: text for name, text in local.texts(root).items() if text}


def test_text_is_withdrawn_on_the_third_run_and_returns_with_the_permission(root, local, run):
    files = write_tree(root, numbered(2) | numbered(2, "hr/"))
    run()
    lock(root)
    assert [run().exit_code for _ in range(2)] == [1, 1]
    assert readable(local, root) == files
    for _ in range(2):
        report = run()
        assert report.ok
        assert "Permission denied" in report.warned[0].reason
        assert readable(local, root) == numbered(2)
    (root / "hr" / ".locked").unlink()
    assert run().warnings == 0
    assert readable(local, root) == files


def test_the_brake_holds_for_a_lockout(root, local, run):
    files = write_tree(root, numbered(2) | numbered(25, "hr/"))
    run()
    lock(root)
    reports = [run() for _ in range(4)]
    assert [(report.exit_code, report.withheld) for report in reports[2:]] == [(1, 25)] * 2
    assert readable(local, root) == files
    assert run(allow_mass_delete=True).ok
    assert readable(local, root) == numbered(2)


@pytest.mark.parametrize("run", ["folder"], indirect=True)
def test_a_folder_that_was_never_readable_is_a_warning(root, run):
    write_tree(root, numbered(2) | numbered(2, "hr/"))
    lock(root)
    report = run()
    assert (report.ok, report.indexed, report.warnings) == (True, 2, 1)
