"""Show passes while they run: live on a terminal, a plain line now and then elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial

from esx.cli.terminal import progress_thread, safe, say, time_left
from esx.engine.report import Report

__all__ = ["progress", "progress_of"]

_UnderWay = Callable[[], Sequence[Report]]

# A pass that ends sooner needs no display, nor the time that loading one takes.
_LIVE_AFTER = 0.4
_PLAIN_EVERY = 10


def progress(report: Report) -> AbstractContextManager[None]:
    return progress_of(lambda: [report])


def progress_of(under_way: _UnderWay) -> AbstractContextManager[None]:
    """A line for each report that `under_way` gives. It is asked again and again, on a thread."""
    return progress_thread(live=partial(_live, under_way), plain=partial(_plain, under_way))


def _line(report: Report) -> str:
    """What is left comes first, since a narrow terminal cuts off the end."""
    others = {name: getattr(report, name) for name in ("unchanged", "deleted", "skipped", "failed")}
    seconds = max(time.time() - report.started, 0.001)
    parts = [
        f"{report.indexed:,} indexed",
        *(f"{number:,} {name}" for name, number in others.items() if number),
        f"{(report.indexed + sum(others.values())) / seconds:,.0f}/s",
        f"{int(seconds // 60)}:{int(seconds % 60):02}",
    ]
    return (_embedding(report) or _reading(report)) + ", ".join(parts)


def _reading(report: Report) -> str:
    if not (left := report.remaining):
        return ""
    total = f"{'at least ' if left.at_least else ''}{left.done + left.resources:,}"
    return f"{left.done:,} of {total} read{time_left(left.seconds)}; "


def _embedding(report: Report) -> str:
    if not (left := report.embedding):
        return ""
    total = f"{'at least' if left.at_least else 'about'} {report.embedded + left.passages:,}"
    return f"{report.embedded:,} of {total} passages{time_left(left.seconds)}; "


def _plain(under_way: _UnderWay, done: threading.Event) -> None:
    while not done.wait(_PLAIN_EVERY):
        for report in under_way():
            say(f"{report.job}: {_line(report)}")


def _live(under_way: _UnderWay, done: threading.Event) -> None:
    while not done.wait(_LIVE_AFTER):
        if under_way():
            _animate(under_way, done)


def _animate(under_way: _UnderWay, done: threading.Event) -> None:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    def row(report: Report) -> Text:
        frame = spinner.frames[int(time.time() * 10) % len(spinner.frames)]
        job, line = safe(report.job), (_line(report), "red" if report.failed else "")
        return Text.assemble(
            (frame, "cyan"), " ", (job, "bold"), " ", line, no_wrap=True, overflow="ellipsis"
        )

    spinner, console = Spinner("dots"), Console(file=sys.stderr)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        while reports := under_way():
            live.update(Group(*map(row, reports)), refresh=True)
            if done.wait(0.1):
                return
