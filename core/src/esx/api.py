"""Crawl from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from esx.assemble import assemble
from esx.engine.context import Options
from esx.engine.report import Report
from esx.engine.run import Pass

Location = str | os.PathLike[str]


def crawl(
    *sources: Location | Sequence[Location],
    connector: str | None = None,
    to: Location | None = None,
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
    plugins: Sequence[Location] = (),
    job_file: Location | None = None,
    workers: int | None = None,
    dask: str | None = None,
    dry_run: bool = False,
    restart: bool = False,
    allow_mass_delete: bool = False,
) -> Report:
    """Make one pass, as `esx crawl` does, and return its report.

    `settings` takes the keys of a job file, nested or dotted: `{"fs.includes": ["*.pdf"]}`.
    Raises UsageError or Unavailable if the pass cannot begin. Faults after that are in the
    report, whose `ok` says whether the index matches the source.
    """
    job, module, plan = assemble(
        [source for group in sources for source in _texts(group)],
        file=None if job_file is None else Path(job_file),
        connector=connector,
        to=None if to is None else os.fspath(to),
        name=name,
        overrides=settings,
        plugins=_texts(plugins),
    )
    options = Options(workers, dry_run, restart, allow_mass_delete, dask)
    report = Pass(job, module, plan, options).run()
    if report.interrupted:
        raise KeyboardInterrupt
    return report


def _texts(given: Location | Sequence[Location]) -> list[str]:
    several = [given] if isinstance(given, str | os.PathLike) else given
    return [os.fspath(location) for location in several]
