"""Files that speak for their folder: `.fscrawlerignore` and `.meta.yml`."""

import json

import pytest
from fs.trees import export, listed, skipped, write

from esx import UsageError


@pytest.mark.parametrize("marker", [".fscrawlerignore", ".FSCrawlerIgnore"])
def test_a_marked_folder_is_left_out_with_all_below(root, source, marker):
    write(root, ["a.txt", "hr/pay.txt", "hr/old/pay.txt", f"hr/{marker}", f"x/not{marker}"])
    assert listed(source, hidden=True) == ["a.txt", f"x/not{marker}"]
    assert marker in skipped(source)["hr/"]


@pytest.mark.parametrize("place", ["hr/", ""])
def test_a_new_marker_withdraws_what_was_indexed(root, any_source, index, place):
    write(root, ["a.txt", "hr/pay.txt"])
    index.crawl(any_source)
    write(root, [f"{place}.fscrawlerignore"])
    assert index.crawl(any_source).ok
    assert index.files() == (["a.txt"] if place else [])


@pytest.mark.parametrize("place", ["hr/", ""])
def test_the_brake_does_not_keep_a_marked_folder_published(root, index, place):
    write(root, ["a.txt", *(f"hr/{n}.txt" for n in range(25))])
    index.crawl(root, index_content=False)
    write(root, [f"{place}.fscrawlerignore"])
    report = index.crawl(root, index_content=False)
    assert (report.ok, report.warnings) == (True, 0 if place else 1)
    assert index.files() == (["a.txt"] if place else [])


def test_a_marker_does_not_excuse_other_losses(root, index):
    lost = [f"{n}.txt" for n in range(25)]
    write(root, ["a.txt", *lost, *(f"hr/{n}.txt" for n in range(30))])
    index.crawl(root, index_content=False)
    write(root, ["hr/.fscrawlerignore"])
    for name in lost:
        (root / name).unlink()
    assert not index.crawl(root, index_content=False).ok and set(lost) < set(index.files())


@pytest.mark.parametrize("named", ["hr/a.txt", "hr/sub", "hr/sub/b.txt"])
def test_a_source_inside_a_marked_folder_is_left_out(root, any_source, index, named):
    write(root, ["hr/a.txt", "hr/sub/b.txt"])
    assert index.crawl(f"{any_source}/{named}").indexed == 1
    write(root, ["hr/.fscrawlerignore"])
    report = index.crawl(f"{any_source}/{named}", allow_mass_delete=named == "hr/sub")
    assert (report.ok, report.warnings, index.files()) == (True, 1, [])


def test_no_link_leads_into_a_marked_folder(root, source, tmp_path):
    for base in (root, tmp_path / "outside"):
        write(base, ["hr/.fscrawlerignore", "hr/a.txt", "hr/sub/b.txt"])
        for target in ("hr", "hr/a.txt", "hr/sub", "hr/sub/b.txt"):
            (root / f"{base.name}-{target.replace('/', '-')}").symlink_to(base / target)
    assert listed(source, follow_symlinks=True) == []


def test_tags_hide_text_and_follow_their_file(root, any_source, index):
    def texts():
        return {d["file"]["filename"]: d["content"] for d in index.documents().values()}

    write(root, {"a.txt": "open", "hr/b.txt": "salary", "hr/sub/c.txt": "below"})
    index.crawl(any_source)
    write(root, {"hr/.meta.yml": "content: HIDDEN"})
    assert index.crawl(any_source).indexed == 1
    assert texts() == {"a.txt": "open", "b.txt": "HIDDEN", "c.txt": "below"}
    write(root, {"hr/.meta.yml": "content: CLOSED"})
    assert index.crawl(any_source).indexed == 1 and texts()["b.txt"] == "CLOSED"
    (root / "hr/.meta.yml").unlink()
    assert index.crawl(any_source).indexed == 1 and texts()["b.txt"] == "salary"


@pytest.mark.parametrize("settings", [{}, {"json_support": True}, {"store_source": True}])
def test_hidden_text_is_nowhere_in_the_document(root, tmp_path, settings):
    files = {"a.md": "# Open\n\nx\n\n# salary\n\ny", "b.json": '{"pay": "salary"}'}
    write(root, files | {".meta.yml": "content: HIDDEN"})
    _, documents = export(root, tmp_path, hidden=True, **settings)
    assert sorted(documents) == ["a.md", "b.json"]
    assert not any(word in json.dumps(documents) for word in ("salary", "attachment"))


def test_tags_reach_a_file_that_is_named_alone(root, source, tmp_path):
    write(root, {"hr/a.txt": "salary", "hr/.meta.yml": "content: HIDDEN", "b.txt": "open"})
    assert export(f"{source}/hr/a.txt", tmp_path)[1]["a.txt"]["content"] == "HIDDEN"
    assert export(f"{source}/b.txt", tmp_path)[1]["b.txt"]["content"] == "open"


def test_a_folders_tags_are_laid_over_the_jobs_and_the_files_own(root, tmp_path):
    static = "external: {site: York, team: all, code: 007, floor: 2, open: true, since: 2020-01-02}"
    write(tmp_path, {"all.yml": static})
    tags = {"external": {"team": "hr"}, "meta": {"keywords": ["pay"]}}
    write(root, {"a.txt": "x", "hr/b.html": "<title>Pay</title>", "hr/t.json": json.dumps(tags)})
    names = {"tags.meta_filename": "t.json", "tags.static_meta_filename": f"{tmp_path}/all.yml"}
    _, documents = export(root, tmp_path, **names)
    common = {"site": "York", "code": "007", "floor": 2, "open": True, "since": "2020-01-02"}
    assert {name: document["external"] for name, document in documents.items()} == {
        "a.txt": common | {"team": "all"},
        "b.html": common | {"team": "hr"},
    }
    assert documents["b.html"]["meta"].items() >= {"title": "Pay"}.items()
    assert documents["b.html"]["meta"]["keywords"] == ["pay"]


def test_an_edit_to_the_jobs_tags_updates_its_documents(root, index, tmp_path):
    write(root, ["a.txt"])
    setting = {"tags.static_meta_filename": f"{tmp_path}/all.yml"}
    with pytest.raises(UsageError, match=r"tags.static_meta_filename: No such file"):
        index.crawl(root, **setting)
    for site in ("York", "Hull"):
        write(tmp_path, {"all.yml": f"external: {{site: {site}}}"})
        index.crawl(root, **setting)
        assert [d["external"]["site"] for d in index.documents().values()] == [site]


@pytest.mark.parametrize(
    "tags", ["content: [HIDDEN", "content:HIDDEN", pytest.param("#" * 2**19, id="huge")]
)
def test_tags_that_cannot_be_understood_publish_nothing(root, source, index, tags):
    write(root, {"hr/a.txt": "old"})
    index.crawl(source)
    write(root, {"hr/a.txt": "salary", "hr/b.txt": "salary", "hr/sub/c.txt": "below"})
    write(root, {"hr/.meta.yml": tags})
    report = index.crawl(source)
    assert report.exit_code == 1 and ".meta.yml" in report.problems[0]
    assert sorted(d["content"] for d in index.documents().values()) == ["below", "old"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_tags_may_be_saved_as_windows_does(root, tmp_path, encoding):
    write(root, {"a.txt": "salary", ".Meta.YML": "content: Caché\r\n".encode(encoding)})
    assert export(root, tmp_path)[1]["a.txt"]["content"] == "Caché"
