"""esx run"""

import functools
from pathlib import Path
from typing import Annotated

import typer

from esx.cli import options
from esx.cli.terminal import AsJson, Debug, Workers

_CONFIG_DIR = Path("~/.fscrawler")


def _job_names(context: typer.Context) -> list[str]:
    from esx.cli.jobs import jobs_in

    folder = Path(context.params.get("config_dir") or _CONFIG_DIR)
    return options.completions(jobs_in(folder.expanduser()))


def run(
    job: Annotated[
        str | None,
        typer.Argument(
            metavar="[JOB|FILE]",
            help="A job file, or its name in --config_dir.",
            autocompletion=_job_names,
        ),
    ] = None,
    loop: Annotated[
        int, typer.Option(metavar="N", min=-1, help="Stop after N passes; 1 suits cron.")
    ] = -1,
    config_dir: Annotated[
        Path, typer.Option("--config_dir", "--config-dir", metavar="DIR", help="Where jobs are.")
    ] = _CONFIG_DIR,
    setup: Annotated[
        bool, typer.Option("--setup", help="Write a new job's file, and stop.")
    ] = False,
    list_only: Annotated[bool, typer.Option("--list", help="List the jobs, and stop.")] = False,
    rest: Annotated[bool, typer.Option("--rest", hidden=True)] = False,
    connector: options.Connector = None,
    to: options.To = None,
    name: options.Name = None,
    assignments: options.Assignments = None,
    plugins: options.Plugins = None,
    workers: Workers = None,
    dask: options.Dask = None,
    embed: options.Embed = None,
    dry_run: options.DryRun = False,
    restart: options.Restart = False,
    allow_mass_delete: options.AllowMassDelete = False,
    as_json: AsJson = False,
    silent: options.Silent = False,
    debug: Debug = False,
    trace: options.Trace = False,
) -> int:
    """Run a job file, again and again at its update rate, and follow changes in between.

    With --json, the report of the last pass is printed at the end.
    """
    from esx.api.service import Service
    from esx.cli.job_setup import set_up_job
    from esx.cli.jobs import find_job, list_jobs
    from esx.cli.service import serve
    from esx.config.jobfile import parse_assignments
    from esx.errors import UsageError

    if rest:
        raise UsageError("Leave out --rest. For a job with a search API, run: esx serve JOB_FILE")
    if setup:
        set_up_job(job or "fscrawler", config_dir.expanduser())
    if list_only:
        list_jobs(config_dir.expanduser())
    if setup or list_only:
        return 0
    file = find_job(job, config_dir.expanduser())
    if file is None:
        return 0
    service = functools.partial(
        Service,
        job_file=file,
        connector=connector,
        to=to,
        name=name,
        settings=parse_assignments(options.with_embed(assignments, embed)),
        plugins=plugins or (),
        workers=workers,
        dask=dask,
        restart=restart,
        allow_mass_delete=allow_mass_delete,
    )
    passes = None if loop < 0 else loop
    return serve(service, passes, dry_run=dry_run, as_json=as_json, silent=silent)
