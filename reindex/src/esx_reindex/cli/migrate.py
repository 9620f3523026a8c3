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
    as_json: AsJson = False,
    debug: Debug = False,
) -> int:
    """Move an alias to a new index while it is in use.

    Readers notice nothing. Writers are refused during a short block at the end, and must retry.
    """
    from esx import UsageError
    from esx.cluster import Cluster, count_documents, find_indices, read_preference
    from esx_reindex.address import is_pattern, parse_address, with_prefix
    from esx_reindex.cli.display import displayed, show_failures
    from esx_reindex.copier import CopyOptions
    from esx_reindex.migration.options import MigrationOptions, MigrationReport
    from esx_reindex.migration.procedure import Migration
    from esx_reindex.migration.records import open_history
    from esx_reindex.migration.rollback import roll_back
    from esx_reindex.migration.switch import live_index, recover, recover_from_notes

    if [dry_run, abort, rollback].count(True) > 1:
        raise UsageError("Choose one of --dry-run, --abort and --rollback.")
    if replace_mappings and not body:
        raise UsageError("--replace-mappings goes with --body.")
    if upgrade and body:
        raise UsageError("Choose one of --upgrade and --body.")
    if force and not rollback:
        raise UsageError("--force goes with --rollback.")
    address = parse_address(url, ca_cert=ca_cert, timeout_ms=timeout, compress=compress)
    address = with_prefix(address, prefix)
    if not (alias := address.index) or is_pattern(alias):
        raise UsageError("Name the one alias to migrate: HOST[:PORT]/ALIAS.")
    copying = CopyOptions(concurrency, bulk, page, scroll, rate)
    requested = MigrationOptions(
        script,
        body,
        copying,
        max_block,
        log,
        accept_loss,
        replace_index,
        dry_run,
        replace_mappings,
        upgrade,
    )
    with Cluster(address.connection) as cluster, open_history(cluster, alias) as history:
        earlier = recover(cluster, alias, history)
        elsewhere = not dry_run and recover_from_notes(cluster, alias, abort=abort)
        if abort:
            recovered = bool(earlier) or elsewhere
            _show_abort(alias, live_index(cluster, alias).name, recovered, as_json)
            return 0
        fingerprint = None if rollback else requested.fingerprint
        if earlier and earlier.switched and earlier.fingerprint == fingerprint and not dry_run:
            # The same command was killed just after its swap. Migrating again would run the
            # script on its own output.
            report = MigrationReport(alias, earlier.left, earlier.reached, switched=True)
            params = read_preference(find_indices(cluster, earlier.reached))
            report.documents = count_documents(cluster, earlier.reached, params=params)
        elif rollback:
            report = roll_back(cluster, alias, history, force=force)
        else:
            with displayed() as progress:
                report = Migration(cluster, alias, requested, history, progress).run()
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
