"""What the ledger knows about the job as a whole."""

import json
from typing import Any

from esx.ledger.database import Table


class Meta(Table):
    """JSON values by name, such as the last run's report."""

    def get(self, name: str) -> Any:
        value = self._scalar("SELECT value FROM facts WHERE name = ?", name)
        return None if value is None else json.loads(value)

    def set(self, name: str, value: Any) -> None:
        self._execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))


class Indices(Table):
    """The indices that the job writes to. Its own has the empty name."""

    def identities(self) -> dict[str, str | None]:
        return dict(self._execute("SELECT name, identity FROM indices"))

    def add(self, name: str) -> None:
        self._execute("INSERT OR IGNORE INTO indices VALUES (?, NULL)", (name,))

    def set_identity(self, name: str, identity: str | None) -> None:
        self._execute("INSERT OR REPLACE INTO indices VALUES (?, ?)", (name, identity))


class Fingerprints(Table):
    """For each kind of file, a hash of the settings with which such files were read."""

    def all(self) -> dict[str, str]:
        return dict(self._execute("SELECT kind, recipe FROM recipes"))

    def set(self, kind: str, fingerprint: str) -> None:
        self._execute("INSERT OR REPLACE INTO recipes VALUES (?, ?)", (kind, fingerprint))

    def remove(self, kind: str) -> None:
        self._execute("DELETE FROM recipes WHERE kind = ?", (kind,))
