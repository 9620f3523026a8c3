"""Keep a job in sync in the foreground, for `esx run` and `esx crawl --watch`."""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout

from esx.api.service import Service
from esx.cli.progress import progress
from esx.cli.summary import summarise
from esx.cli.terminal import on_hangup, print_json, say, show_times
from esx.engine.report import Report


def serve(
    new_service: Callable[..., Service],
    passes: int | None,
    *,
    dry_run: bool,
    as_json: bool,
    silent: bool,
) -> int:
    last, stdout = Report(), sys.stdout

    def show(report: Report) -> None:
        nonlocal last
        last = last if report.only_changes else report
        if silent or (report.only_changes and not _is_news(report)):
            return
        with redirect_stdout(stdout):
            summarise(report, list_changes=not as_json)
        if not report.only_changes and (wait := (service.next_pass or 0) - time.time()) >= 4.9:
            coming = "Watching for changes. Next full pass" if service.watching else "Next pass"
            say(f"{coming} in {wait:,.0f} s. Ctrl-C stops.")

    try:
        # What a plugin prints must not mix with the JSON.
        with redirect_stdout(sys.stderr):
            if passes != 0:
                service = new_service(dry_run=dry_run, on_report=show)
                if not dry_run:
                    show_times()
                if passes != 1:
                    on_hangup(service.reload)
                service.run(passes, display=None if silent else progress)
    except KeyboardInterrupt:
        last.interrupted = True
    if as_json:
        print_json(last.as_dict())
    return last.exit_code


def _is_news(report: Report) -> bool:
    done = report.indexed or report.deleted or report.readers_changed
    return bool(done or report.warnings or not report.ok)
