"""The indices that a copy writes to: checked, and created if missing, before the first write."""

import logging
import threading
from collections.abc import Callable

from esx import UsageError
from esx.cluster import Cluster, Index, decode, find_indices, is_probe, write_index
from esx_reindex.address import is_pattern
from esx_reindex.definition import create_copy
from esx_reindex.naming import TargetNames, grouped, own_name
from esx_reindex.script.actions import PageActions


class Targets:
    """Prepares each name once, whichever thread first writes to it.

    `on_ready` gets the name, and the index behind it, before anything is written there. With
    `streams`, the copy of one data stream is a data stream even if no template calls for that.
    """

    def __init__(
        self,
        cluster: Cluster,
        sources: list[Index],
        names: TargetNames,
        on_ready: Callable[[str, Index], None],
        *,
        streams: bool,
    ) -> None:
        self.ready: dict[str, Index] = {}
        self.created: list[str] = []
        self._cluster = cluster
        self._sources = sources
        self._names, self._streams = names, streams
        self._on_ready = on_ready
        self._impossible: dict[str, str] = {}
        self._lock = threading.Lock()

    def existing(self, name: str) -> Index | None:
        """The index that would take writes to this name. Raises if it must not or cannot."""
        if is_pattern(name):
            raise UsageError(
                f"The target {name} is a pattern. Name one index or alias, or use one *."
            )
        if not (
            found := [each for each in find_indices(self._cluster, name) if not is_probe(each)]
        ):
            return None
        if not (index := write_index(found, name)):
            raise UsageError(f"The alias {name} has no write index. Name one of its indices.")
        # A uuid tells one index from another under any alias, host name or proxy.
        if any(source.uuid == index.uuid for source in self._sources):
            raise UsageError(
                f"That would copy {index.name} onto itself. Name another target, or migrate it."
            )
        if index.blocked:
            raise UsageError(
                f"{index.name} is blocked for writes. Clear its index.blocks settings."
            )
        return index

    def prepare(self, name: str) -> Index:
        with self._lock:
            if name not in self.ready:
                self._admit(name, self.existing(name) or self._create(name))
            return self.ready[name]

    def prepare_for(self, batch: PageActions) -> None:
        """An index that cannot be created fails the documents that a script sent to it."""
        with self._lock:
            for name in sorted(batch.indices - self.ready.keys() - self._impossible.keys()):
                found = self.existing(name)
                try:
                    self._admit(name, found or self._create(name))
                except UsageError as error:
                    self._impossible[name] = str(error)
            reasons = {name: self._impossible[name] for name in batch.indices & {*self._impossible}}
        if reasons:
            _fail_items(batch, reasons)

    def _admit(self, name: str, index: Index) -> None:
        if index.settings.get("index.final_pipeline", "_none") != "_none":
            logging.getLogger("esx").warning("The final pipeline of %s will run on the copy.", name)
        if any(_model(each) not in (None, _model(index)) for each in self._sources_of(name)):
            logging.getLogger("esx").warning(
                "%s has no mapping for the vectors of --embed, or has another model's, so the"
                " copies will be found by their words alone. Copy into a new index.",
                name,
            )
        self._on_ready(name, index)
        self.ready[name] = index

    def _create(self, name: str) -> Index:
        bound = self._bound_for(name)
        as_stream = self._streams and len(grouped(bound)) == 1 and bool(bound[0].data_stream)
        index = create_copy(self._cluster, name, self._sources_of(name), as_stream=as_stream)
        self.created.append(name)
        return index

    def _bound_for(self, name: str) -> list[Index]:
        return [source for source in self._sources if self._names(own_name(source)) == name]

    def _sources_of(self, name: str) -> list[Index]:
        same_name = [source for source in self._sources if source.name == name]
        return self._bound_for(name) or same_name or self._sources


def _model(index: Index) -> object:
    model = index.meta.get("esx_model")
    return model.get("key") if isinstance(model, dict) else None


def _fail_items(batch: PageActions, reasons: dict[str, str]) -> None:
    entries = list(zip(batch.origins, batch.items, strict=True))
    batch.origins, batch.items = [], []
    for origin, item in entries:
        [meta] = decode(item[0]).values()
        if reason := reasons.get(meta["_index"]):
            batch.faults[origin] = reason
        else:
            batch.origins.append(origin)
            batch.items.append(item)
