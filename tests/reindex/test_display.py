from types import SimpleNamespace

from esx_reindex.cli import display
from esx_reindex.progress import Bar, Progress


def test_the_time_left_ignores_what_an_earlier_run_copied(monkeypatch):
    monkeypatch.setattr(display, "time", SimpleNamespace(monotonic=iter([0, 10, 20]).__next__))
    bar = Bar(total=1000, done=500)
    pace = display._Pace(Progress({"shard 0": bar}))
    assert pace.seconds_left() is None
    bar.done = 600
    assert pace.seconds_left() == 40
    bar.open_ended = True
    assert pace.seconds_left() is None
