"""`esx reindex`."""

from typing import Annotated

from typer import Option

from esx.cli.terminal import AsJson, Debug, counted, print_json, say, show
from esx_reindex.cli import options


def reindex(
    source: Annotated[
        str,
        Option(
            "-f", "--from", metavar="URL", help="HOST[:PORT]/INDEX[/TYPE]; or an alias or pattern."
        ),
    ],
    target: Annotated[str, Option("-t", "--to", metavar="URL", help="HOST[:PORT][/INDEX[/TYPE]].")],
    script: options.Script = None,
    concurrency: options.Concurrency = None,
    bulk: options.Bulk = None,
    page: options.Page = None,
    scroll: options.Scroll = 300,
    limit: Annotated[
        int,
        Option(
            "-n",
            "--max-docs",
            "--max_docs",
            metavar="N",
            min=-1,
            help="Most documents to read; -1 is all.",
        ),
    ] = -1,
    log: options.Log = None,
    timeout: options.Timeout = 60_000,
    compress: options.Compress = False,
    promise: Annotated[
        bool, Option("-m", "--promise", help="Has no effect: an async script is detected.")
    ] = False,
    rate: options.Rate = None,
    pipeline: Annotated[
        str | None, Option(metavar="NAME", help="An ingest pipeline to run; by default, none.")
    ] = None,
    accept_loss: options.AcceptLoss = False,
    from_prefix: Annotated[
        str | None, Option(metavar="PATH", help="Like --prefix, for the source.")
    ] = None,
    prefix: options.Prefix = None,
    from_ca_cert: Annotated[
        str | None, Option(metavar="FILE", help="The source's CA; or set ESX_FROM_CA_CERT.")
    ] = None,
    ca_cert: options.CaCert = None,
    restart: Annotated[
        bool, Option("--restart", help="Do not resume an interrupted copy.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show a few transformed documents; write nothing.")
    ] = False,
    as_json: AsJson = False,
    debug: Debug = False,
) -> int:
    """Copy indices, on one cluster or between two."""
    from esx_reindex import reindex as engine
    from esx_reindex.address import parse_address, share_credentials, with_prefix
    from esx_reindex.cli.display import displayed, show_failures, show_sample
    from esx_reindex.copier import CopyOptions

    origin = parse_address(
        source, prefix="ESX_FROM_", ca_cert=from_ca_cert, timeout_ms=timeout, compress=compress
    )
    destination = parse_address(target, ca_cert=ca_cert, timeout_ms=timeout, compress=compress)
    copy = engine.Copy(
        with_prefix(share_credentials(origin, destination), from_prefix, flag="--from-prefix"),
        with_prefix(share_credentials(destination, origin), prefix),
        script,
        CopyOptions(concurrency, bulk, page, scroll, rate),
        limit=None if limit < 0 else limit,
        log=log,
        pipeline=pipeline,
        accept_loss=accept_loss,
        restart=restart,
        dry_run=dry_run,
    )
    try:
        with displayed() as progress:
            report = engine.reindex(copy, progress)
    except KeyboardInterrupt:
        say("Stopped." if dry_run else "Stopped. Run the same command to resume.")
        raise
    names = (
        ", ".join(report.targets) if len(report.targets) < 6 else f"{len(report.targets)} indices"
    )
    if as_json:
        print_json(report)
    elif dry_run:
        show_sample(report.sample)
        say(
            f"Dry run: tried {report.read} of {counted(report.expected, 'document')},"
            f" dropped {report.dropped}, wrote nothing."
        )
    else:
        show(
            f"Read {report.read:,} of {counted(report.expected, 'document')} and wrote"
            f" {report.acknowledged:,} to {names or 'no index'} in {report.seconds:.1f} s;"
            f" {report.dropped:,} dropped, {report.failed:,} failed."
        )
    if report.outside_shards:
        say(f"Left out {counted(report.outside_shards, 'document')} outside every shard.")
    return show_failures(report.failed, report.failures, report.log, report.problems)
