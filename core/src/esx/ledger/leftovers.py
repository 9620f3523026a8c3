"""What is on record although the source no longer gives it. Ask after the sweep."""

from esx.ledger.database import Table


class Leftovers(Table):
    def documents(self) -> list[tuple[str, str]]:
        """The index and id of each. Those of a failed resource may be among them."""
        return self._execute(
            "SELECT idx, id FROM documents WHERE NOT claimed OR resource IN absent"
            " OR resource IN (SELECT id FROM resources WHERE error IS NOT NULL) ORDER BY idx"
        ).fetchall()

    def sources(self) -> list[tuple[int, str, str]]:
        """The id, owner and label of each, the present ones too."""
        return self._execute("SELECT id, owner, label FROM sources WHERE label NOTNULL").fetchall()
