"""Resources: what was listed or linked to, and what became of each."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from esx.chunking import chunks
from esx.ledger.database import (
    Table,
    pack_rows,
    prefix_range,
    unpack_rows,
    uri_bytes,
    uri_text,
)
from esx.ledger.documents import release_claims
from esx.ledger.schema import STALE
from esx.model import Resource

#: A listed resource, its row, its stored version, its number of documents, and its stored readers.
#: That number is zero if it has links or an error, since counting it is then not enough.
Match = tuple[Resource, int, str | None, int, int | None]

_MATCHED_AT_ONCE = 256


class StoredResource(NamedTuple):
    """Enough to visit a resource that nothing has just listed."""

    row: int
    source: int
    uri: str
    seed: str | None
    version: str | None
    linked: bool


class LastVisit(NamedTuple):
    checked: float | None
    due: float | None
    error: str | None
    failures: int
    parse_failures: int


class ReadRecord(Struct, kw_only=True, gc=False):
    """A finished read. None in `memo` or `written` keeps the earlier value."""

    row: int
    version: str | None
    outcome: Literal["indexed", "skipped", "gone"]
    reason: str | None
    documents: int
    warning: str | None
    truncated: bool
    kind: str | None
    metadata_only: bool
    links: Sequence[int]
    memo: dict[str, Any] | None
    checked: float | None
    written: float | None
    linked: bool
    seed: str | None


class Resources(Table):
    """A resource is known by its row, the `id` column."""

    def count(self) -> int:
        return int(self._scalar("SELECT count(*) FROM resources"))

    def count_listed(self, source: int) -> int:
        """Those of one source that a listing gave, not a link."""
        # Alone, a source is counted by the table's pages, which is many times faster.
        alone = not self._scalar("SELECT 1 FROM sources WHERE id != ?", source)
        query = "SELECT count(*) FROM resources WHERE source = ?"
        every = self.count() if alone else self._scalar(query, source)
        return int(every - self._scalar(f"{query} AND linked", source))

    def last_row(self) -> int:
        return int(self._scalar("SELECT max(id) FROM resources") or 0)

    def insert(self, source: int, first_row: int, uris: Iterable[str]) -> int:
        """Add resources in consecutive rows, and return how many."""
        rows = [(row, source, uri_bytes(uri)) for row, uri in enumerate(uris, first_row)]
        self._database.executemany("INSERT INTO resources (id, source, uri) VALUES (?, ?, ?)", rows)
        return len(rows)

    def rows(self, source: int, uris: Iterable[str]) -> dict[str, int]:
        """The rows of those URIs that are known."""
        query = "SELECT uri, id FROM resources WHERE source = ? AND uri IN ({})"
        found = self._database.select_in(query, list(map(uri_bytes, uris)), source)
        return {uri_text(uri): row for uri, row in found}

    def listed_under(self, source: int, scope: str) -> list[int]:
        """The rows whose URIs start so, less those that only links lead to."""
        query = "SELECT id FROM resources WHERE +source = ? AND uri BETWEEN ? AND ? AND NOT linked"
        return self._database.column(query, source, *prefix_range(scope))

    def linked(self, source: int) -> list[int]:
        return self._database.column("SELECT id FROM resources WHERE source = ? AND linked", source)

    def match(self, source: int, listed: Iterable[Resource]) -> tuple[list[Match], list[Resource]]:
        """Split a listing into known and new resources. Every file of a rescan passes here."""
        unique = {resource.uri: resource for resource in listed}
        query = (
            "SELECT column1, id, version, iif(links IS NULL AND error IS NULL, documents, 0),"
            " readers FROM ({}) CROSS JOIN resources ON uri = column2 AND source = ?"
        )
        known: list[Match] = []
        for some in chunks(list(unique.values()), _MATCHED_AT_ONCE):
            # sqlite3 looks for an adapter for bytes, but not for a bytearray.
            uris = [bytearray(each.uri, "utf-8", "surrogatepass") for each in some]
            # Filled up to a power of two, so that the statement is compiled already.
            values = [*uris, *[None] * (2 ** (len(uris) - 1).bit_length() - len(uris))]
            found = self._execute(query.format(_numbered(len(values))), (*values, source))
            known += [
                (some[at], row, version, documents, readers)
                for at, row, version, documents, readers in found.fetchall()
            ]
        if len(known) == len(unique):
            return known, []
        for resource, *_ in known:
            del unique[resource.uri]
        return known, list(unique.values())

    def stored(self, rows: Sequence[int]) -> Iterator[StoredResource]:
        query = "SELECT id, source, uri, seed, version, linked FROM resources WHERE id IN ({})"
        for row, source, uri, seed, version, linked in self._database.select_in(query, rows):
            yield StoredResource(row, source, uri_text(uri), seed, version, bool(linked))

    def last_visit(self, row: int) -> LastVisit:
        query = "SELECT checked, due, error, failures, strikes FROM resources WHERE id = ?"
        return LastVisit(*self._execute(query, (row,)).fetchone())

    def memo(self, row: int) -> dict[str, Any] | None:
        memo = self._scalar("SELECT memo FROM resources WHERE id = ?", row)
        return json.loads(memo) if memo else None

    def links(self, row: int) -> Sequence[int]:
        """The rows that a resource led to when it was last read."""
        return unpack_rows(self._scalar("SELECT links FROM resources WHERE id = ?", row))

    def any_links(self) -> bool:
        return bool(self._scalar("SELECT 1 FROM resources WHERE links IS NOT NULL"))

    def has_documents_under(self, source: int, scope: str) -> bool:
        query = (
            "SELECT 1 FROM resources r CROSS JOIN documents d ON d.resource = r.id"
            " WHERE r.source = ? AND r.uri BETWEEN ? AND ?"
        )
        return bool(self._scalar(query, source, *prefix_range(scope)))

    def has_text(self, row: int, name_only: str) -> bool:
        """Whether it has a document, and no warning that starts with `name_only`."""
        query = (
            "SELECT 1 FROM resources r WHERE id = ? AND instr(coalesce(warning, ''), ?) != 1"
            " AND EXISTS (SELECT 1 FROM documents WHERE resource = r.id)"
        )
        return bool(self._scalar(query, row, name_only))

    def due_between(self, start: float, end: float) -> list[int]:
        query = "SELECT id FROM resources WHERE due BETWEEN ? AND ? AND error IS NULL"
        return self._database.column(query, start, end)

    def first_due_after(self, moment: float) -> float | None:
        due: float | None = self._scalar("SELECT min(due) FROM resources WHERE due > ?", moment)
        return due

    def set_due(self, row: int, due: float) -> None:
        self._execute("UPDATE resources SET due = ? WHERE id = ?", (due, row))

    def clear_times(self) -> None:
        self._execute("UPDATE resources SET due = NULL, checked = NULL")

    def rename(self, source: int, old: str, new: str) -> None:
        """A resource is spelt differently now. It keeps its documents and its memo."""
        rows = self.rows(source, [old, new])
        if old in rows and new in rows:
            values = {"old": rows[old], "new": rows[new]}
            self._execute("UPDATE documents SET resource = :new WHERE resource = :old", values)
        elif old in rows:
            # The seed and the messages may quote the old spelling, which may hold a key.
            update = (
                f"UPDATE resources SET uri = ?, {STALE},"
                " seed = NULL, reason = NULL, error = NULL, warning = NULL WHERE id = ?"
            )
            self._execute(update, (uri_bytes(new), rows[old]))

    def mark_linked(self, seeds: Mapping[int, str | None], *, spare_listed: bool = False) -> None:
        """Links have led to these rows, each with the seed that its link gave.

        With `spare_listed`, one that an earlier pass found in a listing stays as it is.
        """
        spared = " AND (linked OR outcome IS NULL AND error IS NULL)" if spare_listed else ""
        self._database.executemany(
            "UPDATE resources SET seed = ?2, linked = 1"
            f" WHERE id = ?1 AND (seed IS NOT ?2 OR NOT linked){spared}",
            seeds.items(),
        )

    def begin_write(self, row: int, *, keep_claims: bool) -> None:
        """Its documents are about to be sent, so until `finish_write` it has no version."""
        self._execute(f"UPDATE resources SET {STALE}, pending = 1 WHERE id = ?", (row,))
        release_claims(self._database, row, keep_documents=keep_claims)

    def finish_write(self, record: ReadRecord) -> None:
        """Every document of the resource is acknowledged."""
        values = asdict(record)
        values["links"] = pack_rows(record.links) if record.links else None
        values["memo"] = None if record.memo is None else json.dumps(record.memo)
        self._execute(
            """
            UPDATE resources SET
                pending = 0,
                error = NULL,
                failures = 0,
                strikes = iif(:metadata_only, strikes, 0),
                version = :version,
                outcome = :outcome,
                reason = :reason,
                documents = :documents,
                warning = :warning,
                truncated = :truncated,
                kind = :kind,
                links = :links,
                memo = coalesce(:memo, memo),
                checked = :checked,
                written = coalesce(:written, written),
                linked = :linked,
                seed = iif(:linked, seed, :seed)
            WHERE id = :row
            """,
            values,
        )

    def abort_write(self, row: int, links: Sequence[int]) -> None:
        """The target refused a document. The resource keeps no version, so it is read again."""
        self._execute(
            "UPDATE resources SET pending = 0, links = ? WHERE id = ?", (pack_rows(links), row)
        )

    def keep_unchanged(self, row: int) -> tuple[int, Sequence[int]]:
        """End any run of failures, and return the resource's number of documents and its links."""
        documents, links, error = self._execute(
            "SELECT documents, links, error FROM resources WHERE id = ?", (row,)
        ).fetchone()
        if error is not None:
            self._execute(
                "UPDATE resources SET error = NULL, failures = 0, strikes = 0 WHERE id = ?", (row,)
            )
        return documents, unpack_rows(links)

    def confirm(self, row: int, version: str | None, now: float) -> None:
        """The source has just said that it is unchanged, perhaps under a new version."""
        self._execute(
            "UPDATE resources SET checked = ?, version = coalesce(?, version) WHERE id = ?",
            (now, version, row),
        )

    def fail(self, row: int, reason: str, seed: str | None, *, parse_failure: bool) -> None:
        """Its documents and its outcome stay as they were."""
        self._execute(
            """
            UPDATE resources SET
                error = :reason,
                failures = failures + 1,
                strikes = iif(:parse_failure, strikes + 1, 0),
                seed = iif(linked, seed, :seed)
            WHERE id = :row
            """,
            {"row": row, "reason": reason, "seed": seed, "parse_failure": parse_failure},
        )

    def set_error(self, row: int, reason: str) -> None:
        self._execute("UPDATE resources SET error = ? WHERE id = ?", (reason, row))

    def defer(self, row: int, reason: str | None) -> None:
        """It was not looked at. If it has no documents, `reason` says why."""
        self._execute(
            "UPDATE resources SET reason = ? WHERE id = ? AND documents = 0", (reason, row)
        )

    def skip(self, row: int, reason: str, *, warning: bool = False) -> None:
        """The listing left it out on purpose, so its documents await the sweep.

        A warning may be about a lack of permission, so it does not end a run of parse failures.
        """
        changed = self._execute(
            f"""
            UPDATE resources SET
                {STALE},
                outcome = 'skipped',
                reason = :reason,
                documents = 0,
                links = NULL,
                error = NULL,
                warning = iif(:warning, :reason, NULL),
                truncated = 0,
                failures = 0,
                strikes = iif(:warning, strikes, 0),
                readers = iif(readers IS NULL, NULL, 0),
                readers_due = readers IS NOT NULL
            WHERE id = :row AND (
                pending OR outcome IS NOT 'skipped' OR reason IS NOT :reason OR error IS NOT NULL
            )
            """,
            {"row": row, "reason": reason, "warning": warning},
        )
        if changed.rowcount:
            release_claims(self._database, row)

    def recover_pending(self) -> None:
        """After a pass that did not finish: what it was sending may or may not have arrived."""
        self._execute(
            "UPDATE documents SET digest = NULL"
            " WHERE resource IN (SELECT id FROM resources WHERE pending)"
        )
        self._execute("INSERT OR IGNORE INTO retries SELECT id, NULL FROM resources WHERE pending")
        self._execute("UPDATE resources SET pending = 0 WHERE pending")

    def mark_all_stale(self, *, keep_parse_failures: bool = False) -> None:
        update = f"UPDATE resources SET {STALE}, strikes = iif(?, strikes, 0)"
        self._execute(update, (keep_parse_failures,))

    def mark_given_up_stale(self) -> None:
        """Those that were indexed by name, after too many parse failures."""
        self._execute(f"UPDATE resources SET {STALE} WHERE strikes AND error IS NULL")

    def mark_stale(self, row: int) -> None:
        self._execute(f"UPDATE resources SET {STALE} WHERE id = ?", (row,))

    def mark_kind_stale(self, kind: str) -> None:
        self._execute(f"UPDATE resources SET {STALE} WHERE kind = ?", (kind,))


@cache
def _numbered(count: int) -> str:
    """A table of parameters. Joining it takes half as long as `IN`, which sorts them first."""
    return "VALUES " + ",".join(f"({at}, ?)" for at in range(count))
