"""Keep a job in sync in the foreground, for `esx run`."""

import signal
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout

from esx.api.service import Service
from esx.cli.progress import progress
from esx.cli.summary import summarise
from esx.cli.terminal import print_json, say
from esx.engine.report import Report


def serve(
    new_service: Callable[..., Service], passes: int | None, *, as_json: bool, silent: bool
) -> int:
    last, stdout = Report(), sys.stdout

    def show(report: Report) -> None:
        nonlocal last
        last = report
        if silent:
            return
        with redirect_stdout(stdout):
            summarise(report, list_changes=not as_json)
        if (wait := (service.next_pass or 0) - time.time()) >= 4.9:
            say(f"Next pass in {wait:,.0f} s. Ctrl-C stops.")

    try:
        # What a plugin prints must not mix with the JSON.
        with redirect_stdout(sys.stderr):
            if passes != 0:
                service = new_service(on_report=show)
                if passes != 1 and hasattr(signal, "SIGHUP"):
                    signal.signal(signal.SIGHUP, lambda *_: service.reload())
                service.run(passes, display=None if silent else progress)
    except KeyboardInterrupt:
        last.interrupted = True
    if as_json:
        print_json(last.as_dict())
    return last.exit_code
