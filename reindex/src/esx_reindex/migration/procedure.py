"""The migration itself: check, create, copy, catch up, verify, block, finish, swap."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from esx import Duration, EsxError, UsageError, describe, upgrade_body
from esx.cluster import BulkWriter, Cluster, Index, Refusal, find_indices, path, refresh_index
from esx_reindex import aliases
from esx_reindex.copier import Copier, preview
from esx_reindex.definition import create, read_body
from esx_reindex.failures import Failures
from esx_reindex.merging import differences, successor
from esx_reindex.migration.diff_mirror import DiffMirror
from esx_reindex.migration.mirror import Mirror, Rejected, retry_without_version
from esx_reindex.migration.notes import with_note, write_note
from esx_reindex.migration.options import MigrationOptions, MigrationReport
from esx_reindex.migration.records import MigrationHistory, MigrationRecord
from esx_reindex.migration.seq_no_mirror import SeqNoMirror, read_checkpoints
from esx_reindex.migration.switch import block, live_index, repair, settle, successor_name, swap
from esx_reindex.pool import CopyPool, default_concurrency
from esx_reindex.progress import Progress
from esx_reindex.script.actions import Destination
from esx_reindex.script.calling import Transformer, read_script
from esx_reindex.sharding import UNSHARDED
from esx_reindex.source import SourceIndex

log = logging.getLogger("esx")

_SAMPLED, _PREVIEWED = 1000, 5
_FEW_WRITES = 20
_QUICK_STOP, _SLOW_STOP = 0.2, 30
_FINAL_PIPELINE = "index.final_pipeline"


class Migration:
    """Moves an alias to a new index. Making one only checks; `run` does the work.

    The record is saved before the cluster is touched. Whatever then goes wrong, `_clean_up` or,
    after a kill, the next run finds out where the alias points and makes the rest agree with it.
    """

    def __init__(
        self,
        cluster: Cluster,
        alias: str,
        options: MigrationOptions,
        history: MigrationHistory,
        progress: Progress,
    ) -> None:
        self._cluster, self._alias, self._options = cluster, alias, options
        self._history, self._progress = history, progress
        self._body = read_body(options.body) if options.body else {}
        self._script = read_script(options.script)
        if self._script.request or self._script.sharded is not None:
            raise UsageError(
                "A migration reads every document, so its script takes no query or sharded."
                " To leave a document out, return [] from index."
            )
        self._old = old = live_index(cluster, alias)
        if old.name == alias and not (options.replace_index or options.dry_run):
            hint = f" Or migrate its alias {min(old.aliases)}." if old.aliases else ""
            raise UsageError(
                f"{alias} is an index, not an alias. An alias can take its name only if it is"
                f" deleted, which rules out a rollback. To do that, add --replace-index.{hint}"
            )
        self._numbered = self._has_sequence_numbers()
        # The work has a client of its own. Aborting that leaves the clean-up's able to retry.
        self._working = Cluster(cluster.connection)
        self._source = SourceIndex(
            self._working,
            old,
            old.name,
            {"version": True} | ({"seq_no_primary_term": True} if self._numbered else {}),
            accept_loss=options.accept_loss,
            keep_alive=options.copy.keep_alive,
        )
        self._failures = Failures(options.log, history.key, cluster.connection)
        self._record = MigrationRecord(
            old.name, old.uuid, successor_name(alias, old), old.blocked, options.fingerprint
        )
        self._blocked_at: float | None = None
        self._report = MigrationReport(alias, old.name, self._record.new)

    def run(self) -> MigrationReport:
        began, report = time.monotonic(), self._report
        width = self._options.copy.concurrency or default_concurrency(self._script)
        pool = CopyPool(1 if self._options.dry_run else width, self._script, self._working)
        self._history.push(self._record)
        try:
            self._proceed(pool)
        except UsageError:
            if not self._clean_up(pool):
                raise
        except EsxError as error:
            if not self._clean_up(pool) and not isinstance(error, Rejected):
                report.problems.append(describe(error))
        except BaseException:
            where = self._record.new if self._clean_up(pool) else f"{self._record.old}, as before"
            log.warning("Stopped. %s points to %s.", self._alias, where)
            raise
        else:
            if report.switched:
                pool.close()
                settle(self._history, self._record, self._record.new)
            else:
                self._clean_up(pool)
        finally:
            self._working.close()
        failures = self._failures
        report.failed, report.failures, report.log = failures.count, failures.first, failures.log
        report.seconds = round(time.monotonic() - began, 3)
        return report

    def _has_sequence_numbers(self) -> bool:
        if self._cluster.info().serverless or self._old.has("disable_sequence_numbers"):
            log.warning(
                "%s shows no sequence numbers, so writes will be blocked while all of it is"
                " read again and compared.",
                self._old.name,
            )
            return False
        read_checkpoints(self._cluster, self._old)
        return True

    def _proceed(self, pool: CopyPool) -> None:
        pool.together(self._source.check_vectors)
        [new] = pool.together(self._create)
        writer = BulkWriter(self._working, params={"pipeline": "_none"})
        copier = Copier(
            pool,
            UNSHARDED,
            self._options.copy,
            self._progress,
            writer,
            self._failures,
            partial(retry_without_version, writer),
            scripted=bool(self._script.file),
        )
        if self._options.dry_run:
            pool.map(self._try_sample, [copier])
            return
        mirror = (SeqNoMirror if self._numbered else DiffMirror)(self._source, new, copier)
        try:
            log.info("Copying %s to %s.", self._old.name, new.name)
            mirror.copy()
            # At a limited rate, catching up might never end.
            copier.options = replace(copier.options, rate=None)
            self._catch_up(mirror)
            self._finish(pool, mirror, new)
        except TimeoutError:
            raise EsxError(
                f"The block passed its limit of {Duration(self._options.max_block)}."
                " Try at a quieter time, or raise --max-block."
            ) from None
        finally:
            read, kept = mirror.counts()
            self._report.documents, self._report.dropped = kept, read - kept
            mirror.close()

    def _create(self) -> Index:
        if self._options.upgrade:
            self._body = upgrade_body(self._working, self._old)
        definition = successor(
            self._old, self._body, replace_mappings=self._options.replace_mappings
        )
        if self._repeats_pipeline():
            definition["settings"][_FINAL_PIPELINE] = "_none"
        definition["mappings"] = with_note(definition["mappings"], self._record)
        new = create(self._working, self._record.new, definition, self._body)
        # A template may have put it under a live alias, where readers would see double.
        if early := [name for name in new.aliases if name in self._old.aliases]:
            aliases.change(
                self._working, [aliases.remove(self._working, new.name, n) for n in early]
            )
        self._record.new_uuid = new.uuid
        deferred = (
            {_FINAL_PIPELINE: self._old.settings[_FINAL_PIPELINE]}
            if self._repeats_pipeline()
            else {}
        )
        self._report.changes = differences(
            self._old, replace(new, settings=new.settings | deferred)
        )
        return new

    def _repeats_pipeline(self) -> bool:
        """Whether the new index has the old one's final pipeline, which must not run twice.

        No request can skip a final pipeline, so it is left off the new index until that is full.
        """
        pipeline = self._old.settings.get(_FINAL_PIPELINE)
        wanted = self._body.get("settings", {}).get(_FINAL_PIPELINE, pipeline)
        return pipeline not in (None, "_none") and wanted == pipeline

    def _try_sample(self, copier: Copier, transform: Transformer) -> None:
        refresh_index(self._working, self._old.name)
        size = min(_SAMPLED, self._source.page_size(self._options.copy.page))
        if hits := self._source.sample(size, random=True):
            batch = transform(hits, Destination(self._record.new, mirror=True))
            counts = copier.deliver(hits, batch)
            self._report.documents, self._report.dropped = counts.acknowledged, counts.dropped
            self._report.sample = preview(hits, batch)[:_PREVIEWED]

    def _catch_up(self, mirror: Mirror) -> None:
        """Catch up until little is left, so that the block is short."""
        log.info("Catching up with the writes made meanwhile.")
        self._catch_up_while_gaining(mirror)
        mirror.verify()
        # Newer servers flush an index as they block it.
        with suppress(Refusal):
            self._working.request("POST", path(self._old.name, "_flush"))
        seconds = self._catch_up_while_gaining(mirror)
        if seconds > self._options.max_block:
            raise EsxError(
                f"Catching up takes {seconds:.2f} s, so the block would pass its limit of"
                f" {Duration(self._options.max_block)}."
                " Try at a quieter time, or raise --max-block."
            )

    def _catch_up_while_gaining(self, mirror: Mirror) -> float:
        """Repeat rounds until few writes are left, or their number stops falling.

        Returns the seconds that the next round is likely to take.
        """
        previous = None
        while True:
            began = time.monotonic()
            writes = mirror.catch_up()
            refresh_index(self._working, self._record.new)
            self._report.caught_up += writes
            if writes <= _FEW_WRITES and self._numbered:
                return 0
            if writes <= _FEW_WRITES or (previous is not None and writes > previous * 0.8):
                return time.monotonic() - began
            previous = writes

    def _finish(self, pool: CopyPool, mirror: Mirror, new: Index) -> None:
        """Block writes, copy the last changes, verify and swap, all within `max_block`."""
        cluster, record = self._working, self._record
        # Filters and routing as they are now, not as they were before the copy.
        old = live_index(cluster, self._alias)
        if old.uuid != record.old_uuid:
            raise EsxError(f"Somebody moved {self._alias} to {old.name} meanwhile.")
        log.info("Blocking writes to %s.", old.name)
        self._blocked_at = time.monotonic()
        pool.deadline = self._blocked_at + self._options.max_block
        pool.together(lambda: block(cluster, old.name))
        self._report.caught_up += mirror.catch_up(blocked=True)
        if self._numbered:
            [record.checkpoints] = pool.together(lambda: read_checkpoints(cluster, new))
        if self._repeats_pipeline():
            setting = {_FINAL_PIPELINE: old.settings[_FINAL_PIPELINE]}
            pool.together(lambda: cluster.request("PUT", path(new.name, "_settings"), setting))
        record.filled = True
        self._history.update(record)
        pool.together(self._store_record_in_index)
        mirror.verify(blocked=True)
        extra = self._body.get("aliases", {})
        pool.together(lambda: swap(cluster, self._alias, old, new.name, extra))
        self._end_block(switched=True)

    def _store_record_in_index(self) -> None:
        found = find_indices(self._working, self._record.new)
        # Writing to an index that has been deleted creates another, with guessed mappings.
        if [index.uuid for index in found] != [self._record.new_uuid]:
            raise EsxError(f"Somebody deleted {self._record.new} meanwhile.")
        write_note(self._working, found[0], self._record)

    def _end_block(self, *, switched: bool) -> None:
        self._report.switched = switched
        if self._blocked_at is not None:
            self._report.blocked_seconds = round(time.monotonic() - self._blocked_at, 3)

    def _clean_up(self, pool: CopyPool) -> bool:
        """Leave the cluster consistent, and say whether the swap went through after all."""
        idle = pool.abandon(_SLOW_STOP if self._blocked_at is None else _QUICK_STOP)
        try:
            live = repair(self._cluster, self._alias, self._record)
            self._end_block(switched=live == self._record.new)
            if not idle:
                # A request that was pending may block the old index, or create the new, again.
                idle = pool.abandon(_SLOW_STOP)
                live = repair(self._cluster, self._alias, self._record)
        except EsxError as error:
            raise EsxError(
                f"{describe(error)} Writes to {self._alias} may still be blocked:"
                " run esx migrate with --abort."
            ) from None
        if idle:
            settle(self._history, self._record, live)
        else:
            log.warning("A request got no answer. To be sure, run esx migrate with --abort.")
        return live == self._record.new
