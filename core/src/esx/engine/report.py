"""The account of one pass."""

from typing import Any

import msgspec
from msgspec import Struct

from esx.engine.causes import Cause


class Note(Struct):
    uri: str
    reason: str

    def __str__(self) -> str:
        return self.reason if self.uri in self.reason else f"{self.uri}: {self.reason}"


class Change(Struct):
    """What a dry run would do to a document: "add", "change" or "delete"."""

    action: str
    uri: str


class Backlog(Struct):
    """An estimate. Until all of the source is listed, it is only `at_least` so much."""

    passages: int
    seconds: float | None
    at_least: bool


class Remaining(Struct):
    """Resources still to be read after those `done`: `at_least` so many, if more may be found."""

    resources: int
    seconds: float | None
    at_least: bool
    done: int = 0


class Report(Struct):
    """`indexed`, `unchanged` and `deleted` count documents; the other counts, resources.

    `problems` keep the index from matching its source; `notices` do not. `failures` and `warned`
    hold the first hundred of each. `causes` groups all the warnings, the commonest first.
    """

    job: str = ""
    connector: str = ""
    target: str = ""
    indexed: int = 0
    unchanged: int = 0
    deleted: int = 0
    skipped: int = 0
    failed: int = 0
    warnings: int = 0
    truncated: int = 0
    withheld: int = 0
    #: Documents that got other readers, and were not read again for it.
    readers_changed: int = 0
    #: Passages that the model was given.
    embedded: int = 0
    #: While passages are being embedded, what is left.
    embedding: Backlog | None = None
    #: While resources are being read, what is left.
    remaining: Remaining | None = None
    problems: list[str] = []
    notices: list[str] = []
    failures: list[Note] = []
    warned: list[Note] = []
    causes: list[Cause] = []
    changes: list[Change] = []
    started: float = 0.0
    seconds: float = 0.0
    dry_run: bool = False
    interrupted: bool = False
    #: It visited only what a watcher had reported, and counts nothing else.
    only_changes: bool = False
    #: When the first resource with a schedule of its own is due again.
    next_due: float | None = None

    @property
    def exit_code(self) -> int:
        return 130 if self.interrupted else 1 if self.failed or self.problems else 0

    @property
    def ok(self) -> bool:
        """Whether the index now matches its source."""
        return self.exit_code == 0

    def as_dict(self) -> dict[str, Any]:
        return {**msgspec.to_builtins(self), "ok": self.ok}
