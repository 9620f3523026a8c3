"""Repeat a job at its update rate, through any outage of its source or target."""

import dataclasses
import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from types import ModuleType

from esx.engine.context import Options
from esx.engine.report import Report
from esx.engine.run import Pass
from esx.errors import EsxError, UsageError
from esx.job import Job
from esx.plan import Plan

# After a pass that could not begin, the next comes no later than this.
_RETRY_SECONDS = 60


def repeat(
    assemble: Callable[[], tuple[Job, ModuleType, Plan]],
    options: Options,
    *,
    passes: int | None,
    restart_wanted: Callable[[Pass], bool],
    run: Callable[[Pass], Report],
) -> Iterator[tuple[Report, float | None]]:
    """Yield each pass's report with the seconds until the next. `run` must pass `locked`."""
    options = dataclasses.replace(options, revisit=passes != 1)
    job, connector, plan = assemble()
    current = Pass(job, connector, plan, options)
    with ExitStack() as stack:
        if not options.dry_run:
            stack.enter_context(current.workspace.locked(job.name))
            current.workspace.forget_service()
            if options.revisit:
                stack.enter_context(current.workspace.serving())
        for number in itertools.count(1):
            if number > 1:
                if any(os.path.realpath(link) != source for source, link in job.links.items()):
                    job, connector, plan = assemble()
                current = Pass(job, connector, plan, options)
            if not options.restart and restart_wanted(current):
                current.options = dataclasses.replace(options, restart=True)
            wait = float(plan.update_rate)
            try:
                report = run(current)
            except EsxError as error:
                # Wrong settings stay wrong, but what worked once may work again.
                if isinstance(error, UsageError) and number == 1:
                    raise
                report, wait = current.report, min(wait, _RETRY_SECONDS)
                current.counts.problem(str(error))
            else:
                # Consent to a mass delete is for the state that the user saw, not for all time.
                options = dataclasses.replace(
                    options, restart=False, allow_mass_delete=False, only_due=True
                )
            if report.next_due is not None:
                wait = max(0, min(wait, report.next_due - time.time()))
            if report.interrupted or number == passes:
                yield report, None
                return
            yield report, wait
            time.sleep(wait)
