"""esx run"""

from pathlib import Path
from typing import Annotated

import typer

from esx.cli import options
from esx.cli.terminal import AsJson, Debug, print_json, say


def run(
    job: Annotated[
        str | None,
        typer.Argument(metavar="[JOB|FILE]", help="A job file, or its name in --config_dir."),
    ] = None,
    loop: Annotated[
        int, typer.Option(metavar="N", min=-1, help="Stop after N passes; 1 suits cron.")
    ] = -1,
    config_dir: Annotated[
        Path, typer.Option("--config_dir", "--config-dir", metavar="DIR", help="Where jobs are.")
    ] = Path("~/.fscrawler"),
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
    workers: options.Workers = None,
    dask: options.Dask = None,
    dry_run: options.DryRun = False,
    restart: options.Restart = False,
    allow_mass_delete: options.AllowMassDelete = False,
    as_json: AsJson = False,
    silent: options.Silent = False,
    debug: Debug = False,
    trace: options.Trace = False,
) -> int:
    """Run a job file, again and again at its update rate.

    With --json, the report of the last pass is printed at the end.
    """
    import functools
    import sys
    from contextlib import nullcontext, redirect_stdout

    from esx.cli.job_setup import set_up_job
    from esx.cli.jobs import StatusFiles, find_job, list_jobs
    from esx.cli.progress import progress
    from esx.cli.summary import summarise
    from esx.config.assemble import assemble
    from esx.config.jobfile import parse_assignments
    from esx.engine.context import Options
    from esx.engine.report import Report
    from esx.engine.run import Pass
    from esx.engine.schedule import repeat
    from esx.errors import EsxError, UsageError

    def run_pass(current: Pass) -> Report:
        try:
            with nullcontext() if silent else progress(current.report):
                report = current.run(locked=True)
        except EsxError as error:
            files.failed(current, error)
            raise
        files.write(current)
        return report

    if rest:
        raise UsageError("A job does not listen for requests. Leave out --rest.")
    if setup:
        set_up_job(job or "fscrawler", config_dir.expanduser())
    if list_only:
        list_jobs(config_dir.expanduser())
    if setup or list_only:
        return 0
    file = find_job(job, config_dir.expanduser())
    if file is None:
        return 0
    files, report, stdout = StatusFiles(file), Report(), sys.stdout
    try:
        with redirect_stdout(sys.stderr):
            assembling = functools.partial(
                assemble,
                file=file,
                connector=connector,
                to=to,
                name=name,
                overrides=parse_assignments(assignments or ()),
                plugins=plugins or (),
                own_paths=files.paths,
            )
            passes = repeat(
                assembling,
                Options(workers, dry_run, restart, allow_mass_delete, dask),
                passes=1 if dry_run else None if loop < 0 else loop,
                restart_wanted=files.removed,
                run=run_pass,
            )
            for report, wait in passes if loop else ():
                if not silent:
                    with redirect_stdout(stdout):
                        summarise(report, list_changes=not as_json)
                    if wait is not None and wait >= 5:
                        say(f"Next pass in {wait:,.0f} s. Ctrl-C stops.")
    except KeyboardInterrupt:
        report.interrupted = True
    if as_json:
        print_json(report.as_dict())
    return report.exit_code
