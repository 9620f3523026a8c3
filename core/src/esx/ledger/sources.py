"""Sources, their memos, and the mount points inside them."""

import json
from typing import Any

from esx.ledger.database import Table, uri_bytes, uri_text


class Sources(Table):
    def register(self, owner: str, label: str | None = None) -> int:
        """The id of the source with this owner, which is added if it is new."""
        self._execute(
            "INSERT INTO sources (owner, label) VALUES (:owner, :label)"
            " ON CONFLICT (owner) DO UPDATE SET label = coalesce(:label, label)",
            {"owner": owner, "label": label},
        )
        return int(self._scalar("SELECT id FROM sources WHERE owner = ?", owner))

    def label(self, source: int) -> str | None:
        """None for a source that is known only from its documents' stamps."""
        label: str | None = self._scalar("SELECT label FROM sources WHERE id = ?", source)
        return label

    def owners(self) -> dict[str, int]:
        return dict(self._execute("SELECT owner, id FROM sources"))

    def has_documents(self, source: int) -> bool:
        query = "SELECT 1 FROM resources r JOIN documents d ON d.resource = r.id WHERE r.source = ?"
        return bool(self._scalar(query, source))

    def count_documents(self, source: int, at_most: int) -> int:
        query = (
            "SELECT count(*) FROM (SELECT 1 FROM resources r"
            " CROSS JOIN documents d ON d.resource = r.id WHERE r.source = ? LIMIT ?)"
        )
        return int(self._scalar(query, source, at_most))

    def forget(self, source: int) -> None:
        """Drop all record of a source, and leave its documents in the index."""
        rows = "(SELECT id FROM resources WHERE source = ?)"
        for statement in (
            f"DELETE FROM documents WHERE resource IN {rows}",
            f"DELETE FROM rivals WHERE resource IN {rows}",
            f"DELETE FROM retries WHERE resource IN {rows}",
            "DELETE FROM resources WHERE source = ?",
            "DELETE FROM volumes WHERE source = ?",
            "DELETE FROM sources WHERE id = ?",
        ):
            self._execute(statement, (source,))

    def memos(self) -> dict[int, dict[str, Any]]:
        rows = self._execute("SELECT id, memo FROM sources WHERE memo IS NOT NULL")
        return {source: json.loads(memo) for source, memo in rows}

    def set_memo(self, source: int, values: dict[str, Any]) -> None:
        self._execute("UPDATE sources SET memo = ? WHERE id = ?", (json.dumps(values), source))

    def clear_memos(self) -> None:
        self._execute("UPDATE sources SET memo = NULL")

    def volumes(self) -> list[tuple[int, str]]:
        rows = self._execute("SELECT source, scope FROM volumes")
        return [(source, uri_text(scope)) for source, scope in rows]

    def add_volume(self, source: int, scope: str) -> None:
        self._execute("INSERT OR IGNORE INTO volumes VALUES (?, ?)", (source, uri_bytes(scope)))

    def remove_volume(self, source: int, scope: str) -> None:
        self._execute(
            "DELETE FROM volumes WHERE source = ? AND scope = ?", (source, uri_bytes(scope))
        )
