"""What the engine asks of a place that holds documents."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

from esx.model import Operation, Outcome, Stamp
from esx.readers import Readers, to_stored

#: A document's id, its new readers, and their `readers_from`.
ReadersChange = tuple[str, Readers, str | None]


class Target(Protocol):
    """One job's view of its target. Making one touches neither disk nor network.

    Methods raise UsageError for what the user must put right and Unavailable for what may pass.
    """

    #: Names the target for people and keys the ledger: canonical, and free of secrets.
    address: str
    #: Where documents go unless they name another index.
    index: str
    #: It is an `Export`.
    from_scratch: bool
    #: How many calls of `write` may run at once.
    writers: int
    #: The absolute paths that it writes outside the state folder, which a crawl must skip.
    files: tuple[str, ...]

    def open(self, *, read_only: bool) -> None:
        """Connect, failing fast. Unless `read_only`, create the index or complete its mapping.

        A service calls a cluster's again for each full pass, when its indices may have changed.
        """

    def identity(self, index: str) -> str | None:
        """Text that changes when an index is recreated or migrated. None if it does not exist."""

    def count(self, index: str) -> int | None:
        """The number of this job's documents in an index, or None if the target cannot tell."""

    def revision(self, index: str) -> str | None:
        """Text that changes whenever anyone writes one of this job's documents, if it can tell."""

    def stamps(self, index: str) -> Iterator[tuple[str, Stamp]]:
        """The id and stamp of each of this job's documents in an index: all, or an exception."""

    def routed_indices(self) -> list[str]:
        """Other indices that hold documents of this job, by the `index` of their stamps."""

    def write(self, operations: Sequence[Operation]) -> list[Outcome]:
        """Apply operations, creating any other index that they name. Acknowledged is durable."""

    def publish(self) -> None:
        """Make what was written so far visible, and stay open for more."""

    def abort(self) -> None:
        """From any thread: stop waiting and retrying. Each later request is still tried once."""

    def finish(self, *, complete: bool) -> None:
        """Make what was written visible. An export replaces its file only if `complete`."""

    def close(self) -> None:
        """Release what is held, also if `open` or `finish` never ran or failed."""


class Export(Target, Protocol):
    """Each run writes it anew. Until `finish`, reading gives what the earlier run wrote."""

    def carry_over(self, documents: Collection[tuple[str, str]]) -> None:
        """Keep these documents, each an index and an id, as the earlier run wrote them."""


@runtime_checkable
class SetsReaders(Protocol):
    """A target that can change who may read a document, and leave the rest of it alone."""

    def set_readers(self, index: str, changes: Sequence[ReadersChange]) -> list[Outcome]:
        """An outcome for each, in order. It is `missing` if this job has no such document."""

    def keeps_fields(self, index: str) -> bool:
        """False if such a change would lose fields that are indexed but not stored."""


def stamp_change(readers: Readers, origin: str | None) -> dict[str, Any]:
    names, rules = to_stored(readers)
    return {"readers": names, "reader_rules": rules, "readers_from": origin}


@runtime_checkable
class RollsOver(Protocol):
    """A target whose indices can change their identity and still be the same to their users."""

    def continues(self, index: str, identity: str) -> bool:
        """Whether an index is what rollovers or a migration made of the one with that identity."""


@runtime_checkable
class Readable(Target, Protocol):
    def read(self, index: str, ids: Sequence[str]) -> dict[str, bytes]:
        """The JSON of those of these documents that are present."""
