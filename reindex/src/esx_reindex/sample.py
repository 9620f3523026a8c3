"""Keep some of the documents that were sent, and check that the target holds them whole."""

import json
import random
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec

from esx.cluster import Cluster, Index, decode, read_preference, scroll
from esx_reindex.script.actions import Item
from esx_reindex.stored import is_kept
from esx_reindex.vectors import source_option, vector_fields

_FROM_EACH_REQUEST, _MOST, _MOST_BYTES = 10, 100, 16 * 2**20
_ID = re.compile(rb'"_id":"([^"\\]*(?:\\.[^"\\]*)*)"')


class _Sent(NamedTuple):
    line: bytes
    source: bytes
    #: Stands for the request that carried it.
    request: object


class SentSample:
    """Threads may share one. An id that is written twice is left out, as either write may win."""

    def __init__(self) -> None:
        self._sent: dict[bytes, _Sent] = {}
        self._lock = threading.Lock()

    @contextmanager
    def writing(self, items: Sequence[Item]) -> Iterator[list[int]]:
        """Wrap a write. Add to the list the positions of the items that were rejected."""
        request, rejected = object(), list[int]()
        with self._lock:
            for line, source in random.sample(items, min(len(items), _FROM_EACH_REQUEST)):
                if source is not None and not line.startswith(b'{"update"'):
                    self._sent[_ID.findall(line)[0]] = _Sent(line, bytes(source), request)
            while len(self._sent) > _MOST or (len(self._sent) > 1 and self._size() > _MOST_BYTES):
                del self._sent[random.choice(list(self._sent))]
        yield rejected
        lines = [line for line, _ in items] + [items[position][0] for position in rejected]
        # A rejected item counts twice, and so is left out too.
        ids = _ID.findall(b"".join(lines))
        with self._lock:
            written = Counter(filter(self._sent.__contains__, ids))
            for id, sent in list(self._sent.items()):
                if written[id] > (sent.request is request):
                    del self._sent[id]

    def difference(self, cluster: Cluster, name: str, index: Index) -> str | None:
        """How a document that was sent to `name` differs in `index`, which is refreshed.

        One that is missing altogether is left to the counts.
        """
        if _rewrites_documents(index):
            return None
        expected = {}
        with self._lock:
            for sent in self._sent.values():
                [meta] = decode(sent.line).values()
                if meta["_index"] == name:
                    expected[meta["_id"]] = sent.source
        if not expected:
            return None
        # An index may be readable only under its alias or data stream.
        query = [{"ids": {"values": list(expected)}}, {"term": {"_index": index.name}}]
        search = {
            "query": {"bool": {"filter": query}},
            "_source": source_option(cluster, index, name),
        }
        size = min(_MOST, int(index.settings.get("index.max_result_window", _MOST)))

        def read() -> dict[str, list[str | None]]:
            faults = defaultdict(list)
            for page in scroll(cluster, name, search, size=size, params=read_preference([index])):
                for hit in page.hits:
                    faults[hit.id].append(_changed_field(expected[hit.id], hit.source, index))
            return faults

        # Under other routings, an id may have other documents too.
        for id, fields in cluster.retrying(read).items():
            if all(fields):
                return f"The field {fields[0]} of the document {id} did not arrive whole in {name}."
        return None

    def _size(self) -> int:
        return sum(len(sent.source) for sent in self._sent.values())


def field_values(source: bytes | msgspec.Raw, whole: Collection[str] = ()) -> dict[str, list[Any]]:
    """A document's values by dotted name. Each field in `whole` counts as one value, True."""
    values: dict[str, list[Any]] = defaultdict(list)

    def add(name: str, value: Any) -> None:
        if name in whole:
            if value:
                values[name] = [True]
        elif isinstance(value, dict):
            for key, item in value.items():
                add(f"{name}.{key}" if name else key, item)
        elif isinstance(value, list):
            for item in value:
                add(name, item)
        elif value is not None:
            values[name].append(value)

    add("", json.loads(bytes(source) or b"{}", strict=False))
    return values


def _changed_field(sent: bytes, stored: msgspec.Raw, index: Index) -> str | None:
    if sent == bytes(stored):
        return None
    # A server keeps vectors at its own precision, so only their presence is compared.
    inexact = [*vector_fields(index), "_inference_fields"]
    found = field_values(stored, inexact)
    for name, values in field_values(sent, inexact).items():
        if values != found.get(name) and is_kept(name, index.mappings.get("_source", {})):
            return name
    return None


def _rewrites_documents(index: Index) -> bool:
    """Whether it runs a pipeline on each document, or rebuilds `_source` from the fields."""
    modes = (
        index.mappings.get("_source", {}).get("mode"),
        index.settings.get("index.mapping.source.mode"),
    )
    return (
        index.settings.get("index.final_pipeline", "_none") != "_none"
        or index.settings.get("index.mode", "standard") in ("logsdb", "time_series")
        or index.has("derived_source.enabled")
        or any(str(mode).lower() in ("synthetic", "disabled") for mode in modes)
    )
