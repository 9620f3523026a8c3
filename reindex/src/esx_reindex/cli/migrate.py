"""`esx migrate`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from esx.cli.terminal import AsJson, Debug, counted, print_json, say, show
from esx_reindex.cli import options

if TYPE_CHECKING:
    from esx_reindex.migration.options import MigrationReport


def migrate(
    url: Annotated[str, Argument(metavar="URL/ALIAS", help="HOST[:PORT]/ALIAS.")],
    script: options.Script = None,
    body: options.Body = None,
    replace_mappings: Annotated[
        bool,
        Option("--replace-mappings", help="Keep no field of the old mapping that the body lacks."),
    ] = False,
    upgrade: Annotated[
        bool, Option("--upgrade", help="Give a crawl's index the analysis of today's esx.")
    ] = False,
    max_block: Annotated[
        float,
        Option(
            parser=options.seconds,
            metavar="DURATION",
            help="Give up if writes are blocked for longer; seconds, or such as 2m.",
        ),
    ] = 30,
    replace_index: Annotated[
        bool, Option("--replace-index", help="Delete a plain index, to give its name to an alias.")
    ] = False,
    accept_loss: options.AcceptLoss = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show what would change, and try it on a sample.")
    ] = False,
    abort: Annotated[bool, Option("--abort", help="Clean up after a run that was killed.")] = False,
    rollback: Annotated[bool, Option("--rollback", help="Return to the old index.")] = False,
    force: Annotated[bool, Option("--force", help="Roll back even if that loses writes.")] = False,
    concurrency: options.Concurrency = None,
    bulk: options.Bulk = None,
    page: options.Page = None,
    scroll: options.Scroll = 300,
    log: options.Log = None,
    timeout: options.Timeout = 60_000,
    compress: options.Compress = False,
    rate: options.Rate = None,
    prefix: options.Prefix = None,
    ca_cert: options.CaCert = None,
    settings: options.Set = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> int:
    """Move an alias to a new index while it is in use.

    Readers notice nothing. Writers are refused during a short block at the end, and must retry.
    """
    from esx_reindex import api
    from esx_reindex.cli.display import displayed, show_failures

    with displayed() as progress:
        report = api.migrate(
            url,
            script,
            body=body,
            replace_mappings=replace_mappings,
            upgrade=upgrade,
            max_block=max_block,
            replace_index=replace_index,
            accept_loss=accept_loss,
            dry_run=dry_run,
            abort=abort,
            rollback=rollback,
            force=force,
            concurrency=concurrency,
            bulk=bulk,
            query_size=page,
            scroll=scroll,
            rate=rate,
            log_path=log,
            timeout=timeout / 1000,
            compress=compress,
            prefix=prefix,
            settings=options.assignments(settings, ca_cert),
            progress=progress,
        )
    if abort:
        _show_abort(report.alias, str(report.new_index), report.recovered, as_json)
        return 0
    if as_json:
        print_json(report)
    else:
        _summarize(report, dry_run=dry_run, rollback=rollback)
    return show_failures(report.failed, report.failures, report.log, report.problems)


def _show_abort(alias: str, index: str, recovered: bool, as_json: bool) -> None:
    if as_json:
        print_json({"alias": alias, "index": index, "recovered": recovered})
    else:
        show(f"{'' if recovered else 'Nothing to abort. '}{alias} points to {index}.")


def _summarize(report: "MigrationReport", *, dry_run: bool, rollback: bool) -> None:
    from esx_reindex.cli.display import show_sample

    documents = f"{counted(report.documents, 'document')}, {report.dropped:,} dropped"
    if dry_run:
        show_sample(report.sample)
        for line in report.changes or ["The mapping and the settings stay as they are."]:
            say(line)
        say(f"Dry run: the new mapping took {documents}. Nothing has changed.")
        return
    if not report.switched:
        show(f"The migration failed, and did not move {report.alias}.")
    elif rollback:
        show(f"{report.alias} points to {report.new_index} again.")
    else:
        show(f"{report.alias} points to {report.new_index}: {documents}, {report.seconds:.1f} s.")
    if report.blocked_seconds:
        show(f"Writes were blocked for {report.blocked_seconds:.2f} s.")
    if report.switched:
        replaced = report.old_index == report.alias
        show(f"The index {report.old_index} {'was deleted' if replaced else 'is kept, blocked'}.")
