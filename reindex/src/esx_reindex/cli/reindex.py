"""`esx reindex`."""

from typing import Annotated

from typer import Option

from esx.cli.terminal import AsJson, Debug, counted, print_json, say, show
from esx_reindex.cli import options


def reindex(
    source: Annotated[
        str,
        Option(
            "-f",
            "--from",
            metavar="URL",
            help="HOST[:PORT]/INDEX[/TYPE], an alias or pattern; FILE.ndjson[.gz]; - for a pipe.",
        ),
    ],
    target: Annotated[
        str,
        Option(
            "-t",
            "--to",
            metavar="URL",
            help="HOST[:PORT][/INDEX[/TYPE]], where * keeps indices apart; or a file, or -.",
        ),
    ],
    script: options.Script = None,
    query: Annotated[
        str | None,
        Option("--query", metavar="QUERY", help="Only what matches: JSON, @FILE or field:value."),
    ] = None,
    fields: Annotated[
        str | None,
        Option("--fields", metavar="NAMES", help="Only these, as in a,b.*; -c leaves c out."),
    ] = None,
    aliases: Annotated[bool, Option("--aliases", help="Copy the indices' aliases too.")] = False,
    templates: Annotated[
        bool, Option("--templates", help="Copy the templates that apply too.")
    ] = False,
    manifest: Annotated[
        str | None, Option(metavar="FILE", help="A dump's manifest, if not FILE.meta.json.")
    ] = None,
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
    from_settings: Annotated[
        list[str] | None,
        Option("--from-set", metavar="KEY=VALUE", help="Like --set, for the source."),
    ] = None,
    settings: options.Set = None,
    restart: Annotated[
        bool, Option("--restart", help="Do not resume an interrupted copy.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show a few transformed documents; write nothing.")
    ] = False,
    as_json: AsJson = False,
    debug: Debug = False,
) -> int:
    """Copy indices, on one cluster or between two; dump them to a file, or restore one."""
    from esx import UsageError
    from esx_reindex import api
    from esx_reindex.cli.display import displayed, show_failures, show_sample

    piped = target.strip() == "-"
    if piped and as_json and not dry_run:
        raise UsageError("With -t -, the documents are the output. Leave out --json.")
    try:
        with displayed() as progress:
            report = api.reindex(
                source,
                target,
                script,
                query=query,
                fields=fields,
                aliases=aliases,
                templates=templates,
                manifest=manifest,
                max_docs=None if limit < 0 else limit,
                pipeline=pipeline,
                accept_loss=accept_loss,
                restart=restart,
                dry_run=dry_run,
                concurrency=concurrency,
                bulk=bulk,
                query_size=page,
                scroll=scroll,
                rate=rate,
                log_path=log,
                timeout=timeout / 1000,
                compress=compress,
                prefix=prefix,
                from_prefix=from_prefix,
                settings=options.assignments(settings, ca_cert),
                from_settings=options.assignments(from_settings, from_ca_cert),
                progress=progress,
            )
    except KeyboardInterrupt:
        say("Stopped. Run the same command to resume." if progress.resumable else "Stopped.")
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
        (say if piped else show)(
            f"Read {report.read:,} of {counted(report.expected, 'document')} and wrote"
            f" {report.acknowledged:,} to {names or 'no index'} in {report.seconds:.1f} s;"
            f" {report.dropped:,} dropped, {report.failed:,} failed."
        )
    if report.outside_shards:
        say(f"Left out {counted(report.outside_shards, 'document')} outside every shard.")
    return show_failures(report.failed, report.failures, report.log, report.problems)
