"""Show a pass while it runs: live on a terminal, a plain line now and then elsewhere."""

import sys
import threading
import time
from contextlib import AbstractContextManager
from functools import partial

from esx.cli.terminal import progress_thread, safe, say, time_left
from esx.engine.report import Report

# A pass that ends sooner needs no display, nor the time that loading one takes.
_LIVE_AFTER = 0.4
_PLAIN_EVERY = 10


def progress(report: Report) -> AbstractContextManager[None]:
    return progress_thread(live=partial(_live, report), plain=partial(_plain, report))


def _line(report: Report) -> str:
    done = report.indexed + report.unchanged + report.deleted + report.skipped + report.failed
    seconds = max(time.time() - report.started, 0.001)
    clock = f"{int(seconds // 60)}:{int(seconds % 60):02}"
    return (
        f"{done:,} done, {done / seconds:,.0f}/s, {report.indexed:,} indexed,"
        f" {report.failed:,} failed, {clock}{_embedding(report) or _remaining(report)}"
    )


def _remaining(report: Report) -> str:
    if not (left := report.remaining):
        return ""
    return (
        f"; {'at least ' if left.at_least else ''}{left.resources:,} to go{time_left(left.seconds)}"
    )


def _embedding(report: Report) -> str:
    if not (left := report.embedding):
        return ""
    about = "at least" if left.at_least else "about"
    line = f"; embedded {report.embedded:,} of {about} {report.embedded + left.passages:,} passages"
    return line + time_left(left.seconds)


def _plain(report: Report, done: threading.Event) -> None:
    while not done.wait(_PLAIN_EVERY):
        say(f"{report.job}: {_line(report)}")


def _live(report: Report, done: threading.Event) -> None:
    if done.wait(_LIVE_AFTER):
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots", style="cyan")
    console = Console(file=sys.stderr)
    with Live(
        spinner, console=console, auto_refresh=False, transient=True, redirect_stdout=False
    ) as live:
        while True:
            job = (safe(report.job), "bold")
            spinner.text = Text.assemble(job, " ", (_line(report), "red" if report.failed else ""))
            live.refresh()
            if done.wait(0.1):
                return
