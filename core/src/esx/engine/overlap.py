"""Notice another job in the same index that has the same documents, as after a move or rename."""

import os
from collections.abc import Sequence
from contextlib import suppress

from esx.engine.history import JobRecord, shortest_name, shown
from esx.errors import EsxError
from esx.escapes import shell_word
from esx.ledger import Ledger
from esx.paths import to_path

_SAMPLE = 100


def doubles(record: JobRecord, every: Sequence[JobRecord]) -> list[str]:
    """A message for each other job that has indexed some of this job's resources as well."""
    return [
        f"Job {other.name} has indexed {shown(uri)} in {record.target} too, so it is there twice."
        f" If this job replaces that one, run: {remove_command(other, every)}"
        for other in _neighbours(record, every)
        if _may_overlap(record, other) and (uri := _common_resource(record, other))
    ]


def leftovers(record: JobRecord, every: Sequence[JobRecord], *, added: bool) -> list[str]:
    """A message for each other job whose source may be this one's, before it was moved."""
    return [
        f"Job {other.name} still has documents of {shown(source)} in {record.target}."
        f" If that was moved, replaced or removed, run: {remove_command(other, every)}"
        for other in _neighbours(record, every)
        if (
            source := missing_source(other)
            or _earlier_target(record, other)
            or (added and _moved_source(record, other))
        )
    ]


def missing_source(record: JobRecord) -> str | None:
    for source in record.sources:
        try:
            if os.path.isabs(source):
                os.stat(to_path(source))
        except (FileNotFoundError, NotADirectoryError):
            return source
        except (OSError, ValueError):
            pass  # It may be there, out of this user's sight.
    return None


def _earlier_target(one: JobRecord, other: JobRecord) -> str | None:
    """0.1.0 kept no links. A folder beside a link's target is likely what the link led to then."""
    parents = {os.path.dirname(source) for source in one.links}
    former = other.sources if other.owners is None else ()
    return next((source for source in former if os.path.dirname(source) in parents), None)


def _neighbours(record: JobRecord, every: Sequence[JobRecord]) -> list[JobRecord]:
    if os.path.isabs(record.target):
        return []  # An export holds one job's documents.
    key = record.target, record.connector
    return [each for each in every if (each.target, each.connector) == key and each.id != record.id]


def _may_overlap(one: JobRecord, other: JobRecord) -> bool:
    return any(
        source.startswith(tuple(b.sources))
        for a, b in ((one, other), (other, one))
        for source in a.sources
    )


def _common_resource(one: JobRecord, other: JobRecord) -> str | None:
    with suppress(EsxError), one.workspace.reading() as ours, other.workspace.reading() as theirs:
        return _found_in(ours, theirs) or _found_in(theirs, ours)
    return None


def _found_in(one: Ledger, other: Ledger) -> str | None:
    for resource in one.queries.sample(_SAMPLE):
        found = other.queries.indexed(resource.uri)
        if not found or found.owner == resource.owner:
            continue
        # Two users may each have a file or feed of their own at one address.
        same_source = found.owner.rpartition(":")[2] == resource.owner.rpartition(":")[2]
        if same_source or found.version == resource.version:
            return resource.uri
    return None


def _moved_source(one: JobRecord, other: JobRecord) -> str | None:
    """A source of the other job whose files this one has under another root, unchanged."""
    with suppress(EsxError), one.workspace.reading() as ours, other.workspace.reading() as theirs:
        for resource in theirs.queries.sample(_SAMPLE // 10):
            path = resource.uri.removeprefix(resource.label or "")
            if path in ("", resource.uri) or resource.label in one.sources or not resource.version:
                continue
            for source in one.sources[:_SAMPLE]:
                found = ours.queries.indexed(source + path)
                if found and found.version == resource.version:
                    return resource.label
    return None


def remove_command(record: JobRecord, every: Sequence[JobRecord]) -> str:
    return f"esx remove {shell_word(shortest_name(record, every))}"
