"""Restore a dump, of esx or of elasticdump, to a cluster."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import IO

from esx import EsxError, UsageError
from esx.cluster import Cluster, RawHit
from esx_reindex.address import IndexUrl, is_pattern
from esx_reindex.copier import Counts
from esx_reindex.delivery import Delivery
from esx_reindex.dumps.lines import DumpedHit, decode_block
from esx_reindex.dumps.location import DumpFile
from esx_reindex.dumps.manifest import read_manifest
from esx_reindex.dumps.reader import Block, DumpReader
from esx_reindex.failures import Failures
from esx_reindex.journal import Journal, cluster_key, open_journal, state_key
from esx_reindex.naming import TargetNames
from esx_reindex.parts import Part
from esx_reindex.pool import CopyPool, default_concurrency
from esx_reindex.progress import Bar, Progress
from esx_reindex.report import PREVIEWED, CopyReport
from esx_reindex.request import Copy
from esx_reindex.script.calling import Transformer
from esx_reindex.sharding import UNSHARDED

log = logging.getLogger("esx")


class Restore:
    """Making one checks a file against its manifest, so that a damaged one overwrites nothing."""

    def __init__(
        self,
        copy: Copy,
        dump: DumpFile,
        file: IO[bytes],
        cluster: Cluster,
        target: IndexUrl,
        progress: Progress,
    ) -> None:
        self.report = CopyReport()
        self._copy, self._cluster, self._progress = copy, cluster, progress
        self._target, self._label = target, dump.data.label
        self._script = script = copy.read_script()
        if script.request or script.sharded is not None:
            raise UsageError(
                "Only a cluster can answer a query, or be sharded. To leave out some documents of"
                " a dump, return [] from a script's index."
            )
        manifest, beside = read_manifest(dump)
        self._manifest = manifest
        if manifest and copy.fields:
            copy.fields.warn_of_unmapped(manifest.originals())
        if not manifest and (copy.aliases or copy.templates):
            raise UsageError(f"{self._label} has no manifest, and so no aliases or templates.")
        where = cluster_key(cluster)
        self._reader = reader = DumpReader(dump, file, manifest)
        if manifest and beside and reader.measured:
            mismatch = manifest.mismatch(reader.checksum, reader.lines_checksum)
            if mismatch and not copy.accept_loss:
                raise EsxError(
                    f"{self._label} is cut, damaged or changed: {mismatch}, {beside.label}."
                    " Nothing was restored. To restore what can be read, add --accept-loss."
                    " If that manifest is not this file's, give the file another name."
                )
        self._key = state_key(
            [reader.checksum.sha256, where, target.index, copy.limit, copy.pipeline],
            script.identity(),
        )
        self.failures = Failures(copy.log, self._key, cluster.connection)
        self._names = TargetNames("_all", target.index)
        self._left = copy.limit
        self._lock = threading.Lock()

    def preview(self) -> None:
        delivery, report = self._delivery(None), self.report
        self._left = min(PREVIEWED, PREVIEWED if self._left is None else self._left)
        with closing(Transformer(self._script, self._cluster.connection)) as transform:
            for _, pages, _ in self._decoded({}):
                for own, hits in pages.items():
                    batch = transform(hits, delivery.destination(own))
                    report.add_preview(hits, batch, self.failures)
        if not report.read and not self._manifest and (damage := self._damage()):
            report.problems.append(f"{self._label} is not whole: {damage}.")
        report.expected = self._total or report.read
        report.created = delivery.missing(report.targets)

    def perform(self) -> None:
        if not self._reader.measured:
            return self._restore(None)
        with open_journal(self._key, "The same restore") as journal:
            self._progress.resumable = True
            if self._copy.restart or not journal.targets_stand(self._cluster):
                journal.begin({}, [])
            return self._restore(journal)

    @property
    def _total(self) -> int | None:
        if not self._manifest:
            return None
        limit = self._copy.limit
        return self._manifest.documents if limit is None else min(limit, self._manifest.documents)

    def _delivery(self, journal: Journal | None) -> Delivery:
        originals = self._manifest.originals() if self._manifest else []
        return Delivery(
            self._copy,
            self._cluster,
            originals,
            self._names,
            self._target.type,
            self._script,
            journal,
        )

    def _restore(self, journal: Journal | None) -> None:
        report, label = self.report, self._label
        finished = {part.after: c for part, c in (journal.parts() if journal else {}).items() if c}
        delivery = self._delivery(journal)
        delivery.resuming = bool(journal and journal.indices("target"))
        if not self._manifest:
            log.info("No manifest comes with %s, so it brings no mapping and no checksum.", label)
        elif self._copy.templates and not self._manifest.templates:
            log.warning("%s has no templates. A dump has them only with --templates.", label)
        delivery.prepare(self._manifest.templates if self._manifest else {})
        self._progress.bars = {label: Bar(self._total or 0, open_ended=self._total is None)}
        report.add_resumed(list(finished.values()))
        self._progress.advance(label, report.resumed)

        def restore_blocks(_: int, transform: Transformer) -> Counts:
            total = Counts()
            for block, pages, counts in self._decoded(finished):
                for own, all_hits in pages.items():
                    to = delivery.destination(own, create=not self._script.file)
                    for hits in copier.paced(all_hits):
                        batch = transform(hits, to)
                        delivery.targets.prepare_for(batch)
                        counts.add(copier.deliver(hits, batch))
                        self._progress.advance(label, len(hits))
                if journal and not counts.failed:
                    journal.finish(Part("", block.lines, after=block.first_line), counts)
                total.add(counts)
            return total

        width = self._copy.options.concurrency or default_concurrency(self._script)
        with CopyPool(width, self._script, self._cluster) as pool:
            copier = delivery.copier(pool, UNSHARDED, self.failures, self._progress)
            for counts in pool.map(restore_blocks, range(width)):
                report.add(counts)
        report.expected = report.read if self._total is None else self._total
        if damage := self._damage():
            report.problems.append(f"{label} is not whole: {damage}.")
        delivery.check(report)
        delivery.add_aliases(report, own_aliases=True)

    def _damage(self) -> str | None:
        reader, manifest, read = self._reader, self._manifest, self.report.read
        if reader.damage:
            return reader.damage
        if not manifest:
            return None if read or self._copy.limit == 0 else "it is empty"
        known = reader.measured or self._left != 0
        if known and (mismatch := manifest.mismatch(reader.checksum, reader.lines_checksum)):
            return mismatch
        return None if read == self._total else f"it has {read:,} of {self._total:,} documents"

    def _decoded(
        self, finished: dict[int, Counts]
    ) -> Iterator[tuple[Block, dict[str, list[RawHit]], Counts]]:
        """Each block that is left, its documents by their index, and the count of its bad lines."""
        parsed = bool(self._script.file or self._copy.fields or self._copy.dry_run)
        while block := self._take_block():
            if block.first_line in finished:
                continue
            hits, faults = decode_block(block.data, block.first_line, block.lines, parsed=parsed)
            by_index: dict[str, list[DumpedHit]] = defaultdict(list)
            for hit in hits:
                by_index[hit.index].append(hit)
            for own in [own for own in by_index if not self._has_target(own)]:
                reason = f"its _index, {own!r}, cannot be written to. Name the index in the URL"
                faults |= {hit.line: reason for hit in by_index.pop(own)}
            self.failures.add(
                [(DumpedHit("", "", line=n), why, None) for n, why in sorted(faults.items())]
            )
            pages = {own: list[RawHit](hits) for own, hits in by_index.items()}
            yield block, pages, Counts(read=len(faults), failed=len(faults))

    def _take_block(self) -> Block | None:
        with self._lock:
            block = None if self._left == 0 else self._reader.next_block()
            if block is None or self._left is None:
                return block
            lines = block.data.split(b"\n")
            wanted = [n for n, line in enumerate(lines) if line.strip()][: self._left]
            self._left -= len(wanted)
            kept = lines[: max(wanted, default=-1) + 1]
            return Block(block.first_line, len(kept), b"\n".join(kept))

    def _has_target(self, own: str) -> bool:
        name = self._names(own)
        # Such a name in a request's path would be another request.
        return bool(name.strip(".")) and not name.startswith("_") and not is_pattern(name)
