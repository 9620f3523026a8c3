"""`esx reindex` and `esx migrate` as functions."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from esx import UsageError
from esx.cluster import Cluster
from esx_reindex.address import (
    ConnectionSettings,
    IndexUrl,
    is_pattern,
    parse_address,
    share_credentials,
    with_prefix,
)
from esx_reindex.copier import CopyOptions
from esx_reindex.copying import ClusterCopy
from esx_reindex.dumps.dumping import Dump
from esx_reindex.dumps.location import DumpFile, as_dump
from esx_reindex.dumps.restoring import Restore
from esx_reindex.migration.options import MigrationOptions, MigrationReport
from esx_reindex.progress import Progress
from esx_reindex.report import CopyReport
from esx_reindex.request import Copy
from esx_reindex.selection import Fields, read_query

File = str | os.PathLike[str]


def reindex(
    source: File,
    target: File,
    script: File | None = None,
    *,
    query: str | Mapping[str, Any] | None = None,
    fields: str | Sequence[str] | None = None,
    aliases: bool = False,
    templates: bool = False,
    manifest: File | None = None,
    max_docs: int | None = None,
    pipeline: str | None = None,
    accept_loss: bool = False,
    restart: bool = False,
    dry_run: bool = False,
    concurrency: int | None = None,
    bulk: int | None = None,
    query_size: int | None = None,
    scroll: float = 300,
    rate: float | None = None,
    log_path: File | None = None,
    timeout: float = 60,
    compress: bool = False,
    prefix: str | None = None,
    from_prefix: str | None = None,
    settings: ConnectionSettings = (),
    from_settings: ConnectionSettings = (),
    progress: Progress | None = None,
) -> CopyReport:
    """Copy, dump or restore. Raises EsxError if it cannot go on; else see the report's `ok`."""
    began = time.monotonic()
    if max_docs is not None and max_docs < 0:
        raise UsageError("max_docs cannot be negative. For all documents, give None.")
    copy = Copy(
        _path(script),
        CopyOptions(concurrency, bulk, query_size, scroll, rate),
        query=None if query is None else read_query(query),
        fields=None if fields is None else Fields.read(fields),
        aliases=aliases,
        templates=templates,
        limit=max_docs,
        log=_path(log_path),
        pipeline=pipeline,
        accept_loss=accept_loss,
        restart=restart,
        dry_run=dry_run,
    )

    def end(typed: File, variables: str, own: ConnectionSettings) -> IndexUrl | DumpFile:
        return as_dump(os.fspath(typed), _path(manifest)) or parse_address(
            os.fspath(typed), prefix=variables, settings=own, timeout=timeout, compress=compress
        )

    origin, destination = end(source, "ESX_FROM_", from_settings), end(target, "ESX_", settings)
    if isinstance(origin, IndexUrl) and isinstance(destination, IndexUrl):
        if manifest:
            raise UsageError("--manifest goes with a dump, and neither end is a file.")
        origin, destination = (
            share_credentials(origin, destination),
            share_credentials(destination, origin),
        )
    if isinstance(origin, IndexUrl):
        origin = with_prefix(origin, from_prefix, flag="--from-prefix")
    if isinstance(destination, IndexUrl):
        destination = with_prefix(destination, prefix)
    progress = progress or Progress()
    with ExitStack() as stack:
        run = _open_run(stack, copy, origin, destination, progress)
        (run.preview if dry_run else run.perform)()
    report, failures = run.report, run.failures
    report.failed, report.failures, report.log = failures.count, failures.first, failures.log
    report.shards = [{"name": name, "read": bar.done} for name, bar in progress.bars.items()]
    report.seconds = round(time.monotonic() - began, 3)
    return report


def migrate(
    url: str,
    script: File | None = None,
    *,
    body: File | Mapping[str, Any] | None = None,
    replace_mappings: bool = False,
    upgrade: bool = False,
    max_block: float = 30,
    replace_index: bool = False,
    accept_loss: bool = False,
    dry_run: bool = False,
    abort: bool = False,
    rollback: bool = False,
    force: bool = False,
    concurrency: int | None = None,
    bulk: int | None = None,
    query_size: int | None = None,
    scroll: float = 300,
    rate: float | None = None,
    log_path: File | None = None,
    timeout: float = 60,
    compress: bool = False,
    prefix: str | None = None,
    settings: ConnectionSettings = (),
    progress: Progress | None = None,
) -> MigrationReport:
    """Move an alias to a new index. Raises EsxError if it cannot start; else see `ok`."""
    from esx_reindex.migration.start import start

    if [dry_run, abort, rollback].count(True) > 1:
        raise UsageError("Choose one of --dry-run, --abort and --rollback.")
    if replace_mappings and not body:
        raise UsageError("--replace-mappings goes with --body.")
    if upgrade and body:
        raise UsageError("Choose one of --upgrade and --body.")
    if force and not rollback:
        raise UsageError("--force goes with --rollback.")
    options = MigrationOptions(
        _path(script),
        dict(body) if isinstance(body, Mapping) else _path(body),
        CopyOptions(concurrency, bulk, query_size, scroll, rate),
        max_block,
        _path(log_path),
        accept_loss,
        replace_index,
        dry_run,
        replace_mappings,
        upgrade,
    )
    address = parse_address(url, settings=settings, timeout=timeout, compress=compress)
    address = with_prefix(address, prefix)
    if not (alias := address.index) or is_pattern(alias):
        raise UsageError("Name the one alias to migrate: HOST[:PORT]/ALIAS.")
    with Cluster(address.connection) as cluster:
        progress = progress or Progress()
        return start(cluster, alias, options, progress, abort=abort, rollback=rollback, force=force)


def _open_run(
    stack: ExitStack,
    copy: Copy,
    source: IndexUrl | DumpFile,
    target: IndexUrl | DumpFile,
    progress: Progress,
) -> ClusterCopy | Dump | Restore:
    def connect(end: IndexUrl) -> Cluster:
        return stack.enter_context(Cluster(end.connection))

    if isinstance(source, IndexUrl):
        if not source.index:
            raise UsageError("Name the index to copy: -f HOST[:PORT]/INDEX.")
        if isinstance(target, DumpFile):
            return Dump(copy, connect(source), source.index, target, progress)
        return ClusterCopy(copy, connect(source), source, connect(target), target, progress)
    if isinstance(target, DumpFile):
        raise UsageError("The source and the target are both files. One must be a cluster.")
    with source.data.reporting("read"):
        file = stack.enter_context(source.data.open())
    return Restore(copy, source, file, connect(target), target, progress)


def _path(file: File | None) -> str | None:
    return None if file is None else os.fspath(file)
