"""What a migration is asked to do, and what it reports."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from esx_reindex.copier import Pace
from esx_reindex.failures import Failure
from esx_reindex.journal import state_key


@dataclass(frozen=True)
class Wishes:
    script: str | None = None
    body: str | None = None
    pace: Pace = field(default_factory=Pace)
    max_block: float = 30
    log: str | None = None
    accept_loss: bool = False
    replace_index: bool = False
    dry_run: bool = False

    @property
    def recipe(self) -> str:
        files = [Path(file) for file in (self.script, self.body) if file]
        return state_key([file.read_bytes() for file in files if file.is_file()])


class Report(Struct):
    alias: str
    old_index: str | None = None
    new_index: str | None = None
    switched: bool = False
    documents: int = 0
    dropped: int = 0
    caught_up: int = 0
    blocked_seconds: float = 0
    seconds: float = 0
    failed: int = 0
    problems: list[str] = []
    failures: list[Failure] = []
    log: str | None = None
    sample: list[dict[str, object]] = []
