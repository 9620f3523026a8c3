"""What a listener to the system's events is given, and what it reports.

A listener runs in a process of its own. There it can be stopped at any moment, and placing its
watches delays no search or crawl. It is a Worker, whose items are the seconds to wait for a Batch.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

from msgspec import Struct

from esx.folders.filters import Selection
from esx.folders.storage import as_folder


class Places(Struct, frozen=True):
    """`trees` are watched with all that is wanted below them, and `flat` folders alone."""

    trees: Sequence[str]
    flat: Sequence[str]
    selection: Selection
    own_paths: Sequence[str]


class Event(NamedTuple):
    uri: str
    #: "added", "modified", "deleted", or "writing" if its writer has not closed it yet.
    #: The events of one batch are in no order.
    kind: str


class Batch(NamedTuple):
    events: list[Event]
    #: The system has dropped events, or may have.
    overflowed: bool = False
    #: A watch has ended that no event will bring back.
    outdated: bool = False


def holder_of(uri: str, trees: Container[str]) -> str | None:
    """The innermost of these folders, each with its final slash, that is or holds a URI."""
    folder = as_folder(uri)
    while folder and folder not in trees:
        folder = folder[: folder.rfind("/", 0, -1) + 1]
    return folder or None


def parent_of(uri: str) -> str:
    """With its final slash."""
    return uri[: uri.rfind("/", 0, -1) + 1]
