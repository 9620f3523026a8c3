"""esx crawl"""

from typing import Annotated

import typer

from esx.cli import options
from esx.cli.terminal import AsJson, Debug, Workers, print_json


def crawl(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="Folders, files or URLs. [default: here]"),
    ] = None,
    connector: options.Connector = None,
    to: options.To = None,
    name: options.Name = None,
    assignments: options.Assignments = None,
    plugins: options.Plugins = None,
    workers: Workers = None,
    dask: options.Dask = None,
    embed: options.Embed = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Stay running, and follow changes.")
    ] = False,
    dry_run: options.DryRun = False,
    restart: options.Restart = False,
    allow_mass_delete: options.AllowMassDelete = False,
    as_json: AsJson = False,
    silent: options.Silent = False,
    debug: Debug = False,
    trace: options.Trace = False,
) -> int:
    """Bring an index up to date with a source, in one pass.

    Without --to, documents go to the local index, which needs no server.
    """
    import functools
    import gc
    import sys
    from contextlib import nullcontext, redirect_stdout

    from esx.cli.progress import progress
    from esx.cli.summary import suggest, summarise, tell_of_job_file
    from esx.config.assemble import assemble
    from esx.config.jobfile import parse_assignments
    from esx.engine.context import Options
    from esx.engine.report import Report
    from esx.engine.run import Pass
    from esx.errors import EsxError, UsageError

    # These modules stay, so no collection need look at them, not even the last ones at exit.
    gc.freeze()
    if watch:
        from esx.api.service import Service
        from esx.cli.service import serve

        if dry_run:
            raise UsageError("A dry run is one pass. Leave out --watch or --dry-run.")
        service = functools.partial(
            Service,
            sources or (),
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
        return serve(service, None, dry_run=False, as_json=as_json, silent=silent)
    report, export, default_target = Report(), False, False
    try:
        # What a plugin prints must not mix with the JSON.
        with redirect_stdout(sys.stderr):
            job, module, plan = assemble(
                sources or (),
                connector=connector,
                to=to,
                name=name,
                overrides=parse_assignments(options.with_embed(assignments, embed)),
                plugins=plugins or (),
            )
            watched = sys.stderr.isatty() and not silent
            how = Options(workers, dry_run, restart, allow_mass_delete, dask, count_ahead=watched)
            current = Pass(job, module, plan, how)
            report, export, default_target = current.report, current.exports, job.to is None
            with nullcontext() if silent else progress(report):
                current.run()
    except KeyboardInterrupt:
        report.interrupted = True
    except EsxError as error:
        if as_json and not isinstance(error, UsageError):
            report.problems.append(str(error))
            print_json(report.as_dict())
        raise
    if not silent:
        summarise(report, list_changes=not as_json)
        suggest(report, export=export, default_target=default_target)
        tell_of_job_file(sources or [])
    if as_json:
        print_json(report.as_dict())
    return report.exit_code
