from types import SimpleNamespace

from esx import pace
from esx_reindex.cli import display
from esx_reindex.progress import Bar, Progress


def test_the_time_left_ignores_what_an_earlier_run_copied(monkeypatch):
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=iter([0, 10]).__next__))
    bar = Bar(total=1000)
    copy = Progress({"shard 0": bar}), pace.Pace()
    assert display._time_left(*copy) == ""
    bar.done = 500
    assert display._time_left(*copy) == ""
    bar.done = 600
    assert display._time_left(*copy) == ", 40 s left"
    bar.open_ended = True
    assert display._time_left(*copy) == ""
