"""A feed's index that its owner prunes or rolls over."""

import pytest

from esx.engine.claims import Claims


@pytest.fixture
def publish(tmp_path, rss, index):
    """Write the feed, and poll it."""

    def publish(*items, **options):
        (tmp_path / "feed.xml").write_text(rss(*items))
        report = index.poll(str(tmp_path / "feed.xml"), **options)
        assert report.ok, report
        return report

    return publish


@pytest.fixture
def roll_over(index):
    aliases = {index.name: {"is_write_index": True}}
    index.cluster.request("PUT", f"/{index.name}-000001", {"aliases": aliases})
    return lambda: index.cluster.request("POST", f"/{index.name}/_rollover")


def delete(index, title):
    [id] = [
        id for id, entry in index.cluster.documents(index.name).items() if entry["title"] == title
    ]
    index.cluster.request("DELETE", f"/{index.name}/_doc/{id}")


def edited(word):
    return f"<guid>{word}</guid><title>{word} edited</title>"


def test_a_rollover_doubles_nothing(index, publish, roll_over):
    publish("a", "b")
    roll_over()
    assert publish("a", edited("b"), "c").indexed == 2
    assert index.titles == ["a", "b edited", "c"]
    publish("a", edited("b"), "c", restart=True)
    assert index.titles == ["a", "b edited", "c"]


def test_entries_that_a_rollover_once_doubled_are_mended(index, publish, roll_over):
    publish("a")
    [(id, entry)] = index.cluster.documents(index.name).items()
    roll_over()
    index.cluster.request("PUT", f"/{index.name}/_doc/{id}", entry)
    publish("a")
    assert index.cluster.count(index.name) == 1


@pytest.mark.parametrize("polls_between", [True, False])
def test_entries_of_a_deleted_older_index_do_not_return(index, publish, roll_over, polls_between):
    publish("a", "b")
    roll_over()
    if polls_between:
        publish("a", "b")
    index.cluster.request("DELETE", f"/{index.name}-000001")
    assert "will not be sent again" in publish("a", "b", "c").notices[0]
    assert index.titles == ["c"]


def test_a_deleted_entry_stays_deleted_until_a_restart(index, publish):
    publish("a", "b")
    delete(index, "a")
    assert "lost 1 of" in publish("a", "b").notices[0]
    assert not publish(edited("a"), "b", "c").notices
    assert index.titles == ["b", "c"]
    publish("a", "b", "c", restart=True)
    assert index.titles == ["a", "b", "c"]


def test_a_deleted_entry_stays_deleted_through_a_migration(index, publish, esx):
    publish("a", "b")
    delete(index, "a")
    assert esx("migrate", index.url).returncode == 0
    publish("a", "b", "c")
    assert index.titles == ["b", "c"]


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_lost_index_gets_all_that_the_feed_still_holds(index, publish, by_hand):
    publish("a", "b", "c")
    delete(index, "b")
    publish("b", "c")
    index.cluster.request("DELETE", f"/{index.name}_1")
    if by_hand:
        index.cluster.request("PUT", f"/{index.name}")
    publish("b", "c")
    assert index.titles == ["b", "c"]


def test_a_run_that_was_cut_short_brings_no_deleted_entry_back(
    index, publish, tmp_path, rss, monkeypatch
):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    publish("a", "b")
    (tmp_path / "feed.xml").write_text(rss(edited("a"), "b", "c"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Claims, "_acknowledge", interrupt)
        index.poll(str(tmp_path / "feed.xml"))
    for title in ("a edited", "b", "c"):
        delete(index, title)
    publish(edited("a"), "b", "c")
    # Nothing shows that the new entry ever arrived, so it must be sent.
    assert index.titles == ["c"]
