"""What the engine asks of a target about vectors."""

from collections.abc import Iterator, Sequence
from typing import Protocol, runtime_checkable

from esx.embedding.model import Model, other_model
from esx.targets.stored_vectors import Embedded


@runtime_checkable
class ReadsVectors(Protocol):
    """A target from which a lost cache of vectors can be filled."""

    def embedded(self, index: str, model: Model) -> Iterator[Embedded]:
        """This job's documents that have vectors of this model."""


@runtime_checkable
class HoldsModel(ReadsVectors, Protocol):
    """A target whose indices know their model. It can be asked before `open`."""

    def model(self, index: str) -> Model | None:
        """The one on record. No document need still have its vectors."""

    def owners_using(self, index: str, model: Model) -> list[str]:
        """The owners of the documents that have its vectors, whatever their job."""

    def check_for_vectors(self) -> None:
        """Refuse a server that cannot hold them."""

    def use_model(self, model: Model) -> Model:
        """Have each index that is written to record it. Returns it with the field that it gets."""

    def outdated(self, index: str, model: Model | None) -> list[str]:
        """The ids of this job's documents that lack these vectors or, for None, have any."""

    def read(self, index: str, ids: Sequence[str]) -> dict[str, bytes]:
        """The JSON of those of these documents that are present."""


def check_not_mixed(target: HoldsModel, index: str, model: Model, own: tuple[str, ...]) -> None:
    """Refuse an index in which another job has the vectors of another model."""
    stored = target.model(index)
    others = target.owners_using(index, stored) if stored and stored.key != model.key else []
    if stored and not all(owner.startswith(own) for owner in others):
        raise other_model(index, stored, model, own=False)
