"""How far a copy has got."""

import threading
from dataclasses import dataclass, field

from esx_reindex.parts import Part
from esx_reindex.sharding import Sharding


@dataclass
class Bar:
    total: int = 0
    done: int = 0
    #: The total is not known.
    open_ended: bool = False


@dataclass
class Progress:
    """A bar for each shard, for a display to look at from another thread."""

    bars: dict[str, Bar] = field(default_factory=dict)
    #: Whether the same command would take up the work, were it stopped now.
    resumable: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def expect(self, parts: list[Part], sharding: Sharding) -> None:
        bars = {window.name: Bar() for window in sharding.windows if window.name}
        for part in parts:
            if part.size:
                bars.setdefault(part.label(sharding), Bar()).total += part.size
        self.bars = bars

    def advance(self, label: str, documents: int) -> None:
        with self._lock:
            if bar := self.bars.get(label):
                bar.done += documents
