"""What a migration is asked to do, and what it reports."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from esx.cluster import Json
from esx_reindex.copier import CopyOptions
from esx_reindex.failures import Failure
from esx_reindex.journal import state_key


@dataclass(frozen=True)
class MigrationOptions:
    """The flags of `esx migrate`. `script` and `log` are paths, and `body` may be one."""

    script: str | None = None
    body: str | Json | None = None
    copy: CopyOptions = field(default_factory=CopyOptions)
    max_block: float = 30
    log: str | None = None
    accept_loss: bool = False
    replace_index: bool = False
    dry_run: bool = False
    replace_mappings: bool = False
    upgrade: bool = False

    @property
    def fingerprint(self) -> str:
        """A digest of the script and the body, by which the same command is recognised."""
        files = [Path(file) for file in (self.script, self.body) if isinstance(file, str)]
        contents: list[object] = [file.read_bytes() for file in files if file.is_file()]
        contents += [self.body] if isinstance(self.body, dict) else []
        return state_key([*contents, b"upgrade"] if self.upgrade else contents)


class MigrationReport(Struct):
    """What `--json` prints. `caught_up` counts the writes made while the copy ran."""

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
    #: How the new mapping and settings differ from the old.
    changes: list[str] = []
    sample: list[dict[str, object]] = []
    #: Whether an abort found something to clean up.
    recovered: bool = False

    @property
    def ok(self) -> bool:
        return not (self.failed or self.problems)
