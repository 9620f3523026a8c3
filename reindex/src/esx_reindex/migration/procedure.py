"""The migration itself: check, create, copy, catch up, verify, block, finish, swap."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from esx import Duration, EsxError, UsageError, describe
from esx.cluster import BulkWriter, Cluster, Refusal, path
from esx_reindex import aliases
from esx_reindex.copier import Copier, Progress, preview
from esx_reindex.definition import create, read_body, successor, timestamped
from esx_reindex.failures import Failures
from esx_reindex.indices import Index, find_indices, refresh
from esx_reindex.lanes import Lanes, default_lanes
from esx_reindex.migration.comparison import Comparison
from esx_reindex.migration.mirror import Mirror, Rejected, overrule_version
from esx_reindex.migration.notes import with_note, write_note
from esx_reindex.migration.records import Move, Records
from esx_reindex.migration.sequence import Follower, read_marks
from esx_reindex.migration.switch import block, live_index, repair, settle, swap
from esx_reindex.migration.wishes import Report, Wishes
from esx_reindex.script.actions import Destination
from esx_reindex.script.calling import Transformer, read_script
from esx_reindex.sharding import read_sharding
from esx_reindex.source import Source

log = logging.getLogger("esx")

_SAMPLED, _PREVIEWED = 1000, 5
_FEW_WRITES = 20
_QUICK_STOP, _SLOW_STOP = 0.2, 30
_FINAL_PIPELINE = "index.final_pipeline"


class Migration:
    """Making one checks all that can be checked without changing anything."""

    def __init__(
        self, cluster: Cluster, alias: str, wishes: Wishes, records: Records, progress: Progress
    ) -> None:
        self._cluster, self._alias, self._wishes = cluster, alias, wishes
        self._records, self._progress = records, progress
        self._body = read_body(wishes.body) if wishes.body else {}
        self._script = read_script(wishes.script)
        if self._script.request or self._script.sharded is not None:
            raise UsageError(
                "A migration reads every document, so its script takes no query or sharded."
                " To leave a document out, return [] from index."
            )
        self._old = old = live_index(cluster, alias)
        if old.name == alias and not (wishes.replace_index or wishes.dry_run):
            hint = f" Or migrate its alias {min(old.aliases)}." if old.aliases else ""
            raise UsageError(
                f"{alias} is an index, not an alias. An alias can take its name only if it is"
                f" deleted, which rules out a rollback. To do that, add --replace-index.{hint}"
            )
        self._numbered = self._has_sequence_numbers()
        # Its own client, whose retries can be called off while the clean-up's go on.
        self._working = Cluster(cluster.connection)
        self._source = Source(
            self._working,
            old,
            old.name,
            {"version": True} | ({"seq_no_primary_term": True} if self._numbered else {}),
            accept_loss=wishes.accept_loss,
            keep_alive=wishes.pace.keep_alive,
        )
        self._failures = Failures(wishes.log, records.key, cluster.connection)
        self._move = Move(old.name, old.uuid, timestamped(alias), old.blocked, wishes.recipe)
        self._blocked_at: float | None = None
        self._report = Report(alias, old.name, self._move.new)

    def run(self) -> Report:
        began, report = time.monotonic(), self._report
        width = self._wishes.pace.concurrency or default_lanes(self._script)
        lanes = Lanes(1 if self._wishes.dry_run else width, self._script, self._working)
        self._records.push(self._move)
        try:
            self._proceed(lanes)
        except UsageError:
            if not self._wind_up(lanes):
                raise
        except EsxError as error:
            if not self._wind_up(lanes) and not isinstance(error, Rejected):
                report.problems.append(describe(error))
        except BaseException:
            where = self._move.new if self._wind_up(lanes) else f"{self._move.old}, as before"
            log.warning("Stopped. %s points to %s.", self._alias, where)
            raise
        else:
            if report.switched:
                lanes.close()
                settle(self._records, self._move, self._move.new)
            else:
                self._wind_up(lanes)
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
        read_marks(self._cluster, self._old)
        return True

    def _proceed(self, lanes: Lanes) -> None:
        [new] = lanes.together(self._create)
        writer = BulkWriter(self._working, params={"pipeline": "_none"})
        copier = Copier(
            writer,
            lanes,
            read_sharding(None, []),
            self._wishes.pace,
            self._failures,
            self._progress,
            partial(overrule_version, writer),
            scripted=bool(self._script.file),
        )
        if self._wishes.dry_run:
            lanes.map(self._try_sample, [copier])
            return
        mirror = (Follower if self._numbered else Comparison)(self._source, new.name, copier)
        try:
            log.info("Copying %s to %s.", self._old.name, new.name)
            mirror.copy()
            # At a limited rate, catching up might never end.
            copier.pace = replace(copier.pace, rate=None)
            self._close_in(mirror)
            self._finish(lanes, mirror, new)
        except TimeoutError:
            raise EsxError(
                f"The block passed its limit of {Duration(self._wishes.max_block)}."
                " Try at a quieter time, or raise --max-block."
            ) from None
        finally:
            read, kept = mirror.counts()
            self._report.documents, self._report.dropped = kept, read - kept
            mirror.close()

    def _create(self) -> Index:
        definition = successor(self._old, self._body)
        if self._repeats_pipeline():
            definition["settings"][_FINAL_PIPELINE] = "_none"
        definition["mappings"] = with_note(definition["mappings"], self._move)
        new = create(self._working, self._move.new, definition, self._body.get("settings"))
        # A template may have put it under a live alias, where readers would see double.
        if early := [name for name in new.aliases if name in self._old.aliases]:
            aliases.change(
                self._working, [aliases.remove(self._working, new.name, n) for n in early]
            )
        self._move.new_uuid = new.uuid
        return new

    def _repeats_pipeline(self) -> bool:
        """No request can skip a final pipeline, and the documents have been through this one."""
        pipeline = self._old.settings.get(_FINAL_PIPELINE)
        wanted = self._body.get("settings", {}).get(_FINAL_PIPELINE, pipeline)
        return pipeline not in (None, "_none") and wanted == pipeline

    def _try_sample(self, copier: Copier, transform: Transformer) -> None:
        refresh(self._working, self._old.name)
        size = min(_SAMPLED, self._source.page_size(self._wishes.pace.page))
        if hits := self._source.sample(size, random=True):
            batch = transform(hits, Destination(self._move.new, mirror=True))
            tally = copier.deliver(hits, batch)
            self._report.documents, self._report.dropped = tally.acknowledged, tally.dropped
            self._report.sample = preview(hits, batch)[:_PREVIEWED]

    def _close_in(self, mirror: Mirror) -> None:
        """Catch up until little is left, so that the block is short."""
        log.info("Catching up with the writes made meanwhile.")
        self._catch_up_while_it_pays(mirror)
        mirror.verify()
        # Newer servers flush an index as they block it.
        with suppress(Refusal):
            self._working.request("POST", path(self._old.name, "_flush"))
        seconds = self._catch_up_while_it_pays(mirror)
        if seconds > self._wishes.max_block:
            raise EsxError(
                f"Catching up takes {seconds:.2f} s, so the block would pass its limit of"
                f" {Duration(self._wishes.max_block)}. Try at a quieter time, or raise --max-block."
            )

    def _catch_up_while_it_pays(self, mirror: Mirror) -> float:
        """Returns how long the last round took, if the next would take as long."""
        previous = None
        while True:
            began = time.monotonic()
            writes = mirror.catch_up()
            refresh(self._working, self._move.new)
            self._report.caught_up += writes
            if writes <= _FEW_WRITES and self._numbered:
                return 0
            if writes <= _FEW_WRITES or (previous is not None and writes > previous * 0.8):
                return time.monotonic() - began
            previous = writes

    def _finish(self, lanes: Lanes, mirror: Mirror, new: Index) -> None:
        cluster, move = self._working, self._move
        # Filters and routing as they are now, not as they were before the copy.
        old = live_index(cluster, self._alias)
        if old.uuid != move.old_uuid:
            raise EsxError(f"Somebody moved {self._alias} to {old.name} meanwhile.")
        log.info("Blocking writes to %s.", old.name)
        self._blocked_at = time.monotonic()
        lanes.deadline = self._blocked_at + self._wishes.max_block
        lanes.together(lambda: block(cluster, old.name))
        self._report.caught_up += mirror.catch_up(blocked=True)
        if self._numbered:
            [move.marks] = lanes.together(lambda: read_marks(cluster, new))
        if self._repeats_pipeline():
            setting = {_FINAL_PIPELINE: old.settings[_FINAL_PIPELINE]}
            lanes.together(lambda: cluster.request("PUT", path(new.name, "_settings"), setting))
        move.filled = True
        self._records.update(move)
        lanes.together(self._note_marks)
        mirror.verify(blocked=True)
        extra = self._body.get("aliases", {})
        lanes.together(lambda: swap(cluster, self._alias, old, new.name, extra))
        self._end_block(switched=True)

    def _note_marks(self) -> None:
        found = find_indices(self._working, self._move.new)
        # Writing to an index that has been deleted creates another, with guessed mappings.
        if [index.uuid for index in found] != [self._move.new_uuid]:
            raise EsxError(f"Somebody deleted {self._move.new} meanwhile.")
        write_note(self._working, found[0], self._move)

    def _end_block(self, *, switched: bool) -> None:
        self._report.switched = switched
        if self._blocked_at is not None:
            self._report.blocked_seconds = round(time.monotonic() - self._blocked_at, 3)

    def _wind_up(self, lanes: Lanes) -> bool:
        """Leave the cluster consistent, and say whether the swap went through after all."""
        quiet = lanes.abandon(_SLOW_STOP if self._blocked_at is None else _QUICK_STOP)
        try:
            live = repair(self._cluster, self._alias, self._move)
            self._end_block(switched=live == self._move.new)
            if not quiet:
                # A request that was still out may block the old index, or create the new, again.
                quiet = lanes.abandon(_SLOW_STOP)
                live = repair(self._cluster, self._alias, self._move)
        except EsxError as error:
            raise EsxError(
                f"{describe(error)} Writes to {self._alias} may still be blocked:"
                " run esx migrate with --abort."
            ) from None
        if quiet:
            settle(self._records, self._move, live)
        else:
            log.warning("A request got no answer. To be sure, run esx migrate with --abort.")
        return live == self._move.new
