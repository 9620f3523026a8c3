"""Cut a list into pieces that fit a request or a statement."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Consecutive slices of `size` items. The last may be shorter."""
    return (items[first : first + size] for first in range(0, len(items), size))
