"""Show a copy while it runs, and its samples and failures afterwards."""

import gc
import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from esx.cli.terminal import Pace, complain, progress_thread, safe, say, show, time_left
from esx_reindex.failures import Failure
from esx_reindex.progress import Bar, Progress

_LIVE_AFTER, _LIVE_EVERY = 0.2, 0.2
_PLAIN_EVERY = 10
_FAILURES_SHOWN = 10


@contextmanager
def displayed() -> Iterator[Progress]:
    # A page is thousands of objects without cycles, which the collector would scan many times.
    gc.set_threshold(50_000)
    progress = Progress()
    try:
        with progress_thread(live=partial(_live, progress), plain=partial(_plain, progress)):
            yield progress
    finally:
        gc.freeze()  # So that Python does not scan every imported object as it exits.


def show_sample(sample: list[dict[str, object]]) -> None:
    for entry in sample:
        for part in (entry["action"], entry["source"]):
            if part is not None:
                show(json.dumps(part, ensure_ascii=False))


def show_failures(
    failed: int, failures: list[Failure], log: str | None, problems: list[str]
) -> int:
    """Returns the exit code."""
    for failure in failures[:_FAILURES_SHOWN]:
        line = f"line {failure.line}" if failure.line else ""
        document = failure.id and f"{failure.index}/{failure.id}"
        say(f"Failed {', '.join(filter(None, [line, document]))}: {failure.reason}")
    if failed:
        complain(f"{failed:,} failed. The ids and reasons are in {log}")
    for problem in problems:
        complain(problem)
    return 1 if failed or problems else 0


def _time_left(progress: Progress, pace: Pace) -> str:
    bars = list(progress.bars.values())
    done = sum(bar.done for bar in bars)
    left = sum(bar.total for bar in bars) - done
    # The pace is taken from the first sight of progress, since a resumed copy starts part way.
    if not done or left <= 0 or any(bar.open_ended for bar in bars):
        return ""
    return time_left(pace.seconds_left(done, left))


def _extent(bar: Bar) -> str:
    return f"{bar.done:,}" if bar.open_ended else f"{bar.done:,} of {bar.total:,}"


def _plain(progress: Progress, done: threading.Event) -> None:
    """A line for each shard as it ends, and now and then for those under way."""
    ended: set[str] = set()
    due, pace = time.monotonic() + _PLAIN_EVERY, Pace()
    while True:
        last = done.wait(1)
        if periodic := time.monotonic() > due:
            due += _PLAIN_EVERY
        left = _time_left(progress, pace)
        for name, bar in progress.bars.items():
            complete = bar.done >= bar.total and not bar.open_ended
            if name not in ended and (complete or (bar.done and (periodic or last))):
                say(f"{name}: {_extent(bar)}{'' if complete or last else left}")
                if complete:
                    ended.add(name)
        if last:
            return


def _live(progress: Progress, done: threading.Event) -> None:
    while not progress.bars:
        if done.wait(_LIVE_AFTER) and not progress.bars:
            return
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    console, pace = Console(file=sys.stderr), Pace()

    def table() -> Table:
        bars = progress.bars
        rows = list(bars.items())
        if len(rows) > (room := max(1, console.height - 3)):
            # Those under way first, then those that wait, then the finished.
            rows.sort(key=lambda row: (row[1].done >= row[1].total, not row[1].done))
            del rows[room:]
        if len(bars) > 1:
            whole = Bar(sum(b.total for b in bars.values()), sum(b.done for b in bars.values()))
            rows.append(("all", whole))
        grid = Table.grid(padding=(0, 1))
        for name, bar in rows:
            drawn = ProgressBar(bar.total or 1, bar.done if bar.total else 1, width=30)
            left = _time_left(progress, pace) if bar is rows[-1][1] else ""
            grid.add_row(Text(safe(name)), drawn, _extent(bar) + left)
        return grid

    with Live(table(), console=console, auto_refresh=False, redirect_stdout=False) as live:
        while not done.wait(_LIVE_EVERY):
            live.update(table(), refresh=True)
        live.update(table())
