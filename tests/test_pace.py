from types import SimpleNamespace

import pytest

from esx import pace


@pytest.fixture
def estimates(monkeypatch):
    """What is said after each second, in which so many items were done of a total."""

    def run(each_second, total):
        clock = SimpleNamespace(monotonic=iter(range(10_000)).__next__)
        monkeypatch.setattr(pace, "time", clock)
        work, done, said = pace.Pace(), 0, []
        for count in [0, *each_second]:
            done += count
            said.append(work.seconds_left(done, total - done))
        return said

    return run


def test_nothing_is_said_until_two_seconds_of_work_are_seen(estimates):
    assert estimates([10, 10, 10], 100) == [None, None, 8, 7]
    assert estimates([0, 0, 0], 100) == [None] * 4


def test_small_files_after_large_ones_are_judged_by_their_own_pace(estimates):
    assert estimates([1] * 60 + [100] * 6, 1660)[-1] == 10


def test_a_pause_does_not_leave_the_time_unknown(estimates):
    assert 90 < estimates([10] * 100 + [0] * 6, 2000)[-1] < 200
