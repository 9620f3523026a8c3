"""Crawl from Python."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from esx.engine.report import Report
from esx.errors import UsageError
from esx.settings import Repeated
from esx.workers.process import fresh_spare

if TYPE_CHECKING:
    from esx.job import Job
    from esx.plan import Plan

Location = str | os.PathLike[str]

_PLUGIN_RULE = "Workers load a plugin themselves, so give the path of a script or a module's name"


def crawl(
    *sources: Location | Sequence[Location],
    connector: Location | None = None,
    to: Location | None = None,
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
    plugins: Location | Sequence[Location] = (),
    job_file: Location | None = None,
    workers: int | None = None,
    dask: str | None = None,
    embed: bool | None = None,
    dry_run: bool = False,
    restart: bool = False,
    allow_mass_delete: bool = False,
) -> Report:
    """Make one pass, as `esx crawl` does, and return its report.

    `settings` takes the keys of a job file, nested or dotted: `{"fs.includes": ["*.pdf"]}`.
    Raises UsageError or Unavailable if the pass cannot begin. Faults after that are in the
    report, whose `ok` says whether the index matches the source.
    """
    check_workers(workers)
    settings = with_embed(settings, embed)
    # The engine takes as long to import as a worker to start, so the two are done at once.
    overlaps = "esx.engine.run" not in sys.modules and not dask
    with fresh_spare("esx.runtime.task_runner") if overlaps else nullcontext():
        from esx.engine.context import Options
        from esx.engine.run import Pass

        job, module, plan = assembler(sources, job_file, connector, to, name, settings, plugins)()
        options = Options(workers, dry_run, restart, allow_mass_delete, dask)
        report = Pass(job, module, plan, options).run()
    if report.interrupted:
        raise KeyboardInterrupt
    return report


def check_workers(workers: int | None) -> None:
    if workers is not None and workers < 1:
        raise UsageError("workers must be at least 1.")


def with_embed(settings: Mapping[str, Any] | None, embed: bool | None) -> Mapping[str, Any] | None:
    return settings if embed is None else {**(settings or {}), "embed.enabled": embed}


def assembler(
    sources: Sequence[Location | Sequence[Location]],
    job_file: Location | None,
    connector: Location | None,
    to: Location | None,
    name: str | None,
    settings: Mapping[str, Any] | None,
    plugins: Location | Sequence[Location],
) -> Callable[..., "tuple[Job, ModuleType, Plan]"]:
    """What reads the job that these arguments describe, afresh each time that it is called."""
    from esx.config.assemble import assemble

    return functools.partial(
        assemble,
        [source for group in sources for source in _texts(group, "A source is a path or a URL")],
        file=None if job_file is None else Path(job_file),
        connector=connector,
        to=None if to is None else os.fspath(to),
        name=name,
        overrides=_without_paths(settings),
        plugins=_texts(plugins, _PLUGIN_RULE),
    )


def _texts(given: Location | Sequence[Location], rule: str) -> list[str]:
    several = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    for location in several:
        if not isinstance(location, str | os.PathLike):
            raise UsageError(f"{rule}, not a {type(location).__name__}.")
    return [os.fspath(location) for location in several]


def _without_paths(value: Any) -> Any:
    """Settings as a job file would hold them, in which a path is text."""
    if isinstance(value, Mapping):
        return {key: _without_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and not isinstance(value, Repeated):
        return [_without_paths(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
