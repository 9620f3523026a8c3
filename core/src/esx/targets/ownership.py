"""Keep a job from overwriting or deleting another job's documents."""

from msgspec import Struct

from esx.model import Operation, Outcome, Stamp


class Stamped(Struct):
    """A document's source, of which only the stamp is decoded."""

    esx: Stamp


def check_owner(operation: Operation, owner: object, prefixes: tuple[str, ...]) -> Outcome | None:
    """None if the operation may be applied to a document with this owner, or else its outcome.

    A delete of another job's document counts as done, since this job has none under that id.
    """
    if not operation.guarded or not isinstance(owner, str) or owner.startswith(prefixes):
        return None
    if operation.source is None:
        return Outcome(missing=True)
    return Outcome(
        f"The id {operation.id!r} in {operation.index} belongs to another job."
        " Give the two jobs different ids or different indices."
    )
