"""Turn a script's `sharded` into named ranges of one field."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

from esx import UsageError
from esx.cluster import Index, Json, mapped_fields

_MOST = 20_000
_DAYS = {"day": 1, "week": 7}
_INCLUSIVE = {"start": "gte", "end": "lte"}


@dataclass(frozen=True)
class Window:
    """What the script calls a shard. An index's own shards are something else."""

    name: str
    query: Json


@dataclass(frozen=True)
class Sharding:
    windows: list[Window]
    #: Matches what is in any of the windows.
    cover: Json


UNSHARDED = Sharding([Window("", {"match_all": {}})], {"match_all": {}})


def read_sharding(sharded: Any, sources: list[Index]) -> Sharding:
    if sharded is None:
        return UNSHARDED
    if not isinstance(sharded, dict) or not isinstance(field := sharded.get("field"), str):
        raise UsageError("sharded must be a dict that names a field.")
    if unknown := sorted({*sharded} - {"field", "start", "end", "interval", "ranges"}):
        raise UsageError(
            f"sharded takes field, start, end and interval, or ranges; not {unknown[0]!r}."
        )
    kind = _type_of(field, sources)
    if "ranges" in sharded:
        return _listed(field, sharded["ranges"])
    if "start" not in sharded:
        raise UsageError("sharded needs start, end and interval, or ranges.")
    start = _moment(sharded["start"], "start")
    end = sharded.get("end") or datetime.now(UTC).date()
    is_day = len(str(end).strip()) <= len("2014-12-31")
    stop = _moment(end, "end") + (timedelta(days=1) if is_day else timedelta(milliseconds=1))
    if stop <= start:
        raise UsageError("sharded ends before it starts.")

    def between(low: datetime, high: datetime) -> Json:
        # The field's own format may be anything.
        spelling = {"format": "strict_date_optional_time"} if kind.startswith("date") else {}
        return {"range": {field: {"gte": _bound(low, kind), "lt": _bound(high, kind), **spelling}}}

    steps = _steps(start, stop, sharded.get("interval", "month"))
    windows = [Window(f"{low:%Y-%m-%d}", between(low, high)) for low, high in steps]
    return Sharding(windows, between(start, stop))


def _type_of(field: str, sources: list[Index]) -> str:
    for source in sources:
        known = dict(mapped_fields(source.mappings)) | source.mappings.get("runtime", {})
        parent, _, last = field.rpartition(".")
        if found := known.get(field) or known.get(parent, {}).get("fields", {}).get(last):
            return "date" if found.get("type") == "alias" else str(found.get("type"))
    raise UsageError(f"sharded names the field {field!r}, which the source does not map.")


def _moment(value: Any, key: str) -> datetime:
    try:
        moment = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise UsageError(f"Write sharded's {key} as YYYY-MM-DD, not {value!r}.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _bound(moment: datetime, kind: str) -> str | int:
    if kind in ("long", "unsigned_long", "double"):
        return round(moment.timestamp() * 1000)
    return moment.isoformat(timespec="milliseconds").removesuffix("T00:00:00.000+00:00")


def _steps(low: datetime, stop: datetime, interval: Any) -> Iterator[tuple[datetime, datetime]]:
    word = str(interval).strip().lower()
    days = int(word) if word.isdecimal() else _DAYS.get(word, 0)
    if not days and word != "month":
        raise UsageError(
            f"sharded's interval is day, week, month or a number of days; not {interval!r}."
        )
    for _ in range(_MOST):
        if days:
            high = low + min(timedelta(days=days), stop - low)
        else:
            first = datetime(low.year + low.month // 12, low.month % 12 + 1, 1, tzinfo=low.tzinfo)
            high = min(first, stop)
        yield low, high
        if (low := high) == stop:
            return
    raise UsageError(f"sharded makes over {_MOST:,} shards. Choose a longer interval.")


def _listed(field: str, ranges: Any) -> Sharding:
    if not isinstance(ranges, list | tuple) or not ranges:
        raise UsageError('sharded\'s ranges must be a list, such as [{"gte": 0, "lt": 100}].')
    windows: list[Window] = []
    earlier: list[Json] = []
    for entry in ranges:
        if isinstance(entry, list | tuple) and len(entry) == 2:
            entry = {"gte": entry[0], "lte": entry[1]}
        given = entry.get("range", entry) if isinstance(entry, dict) else None
        if not isinstance(given, dict):
            raise UsageError(f'Write each range as {{"gte": 0, "lt": 100}}, not {entry!r}.')
        bounds = {
            _INCLUSIVE.get(key, key): value.isoformat() if isinstance(value, date) else value
            for key, value in given.items()
            if key != "name"
        }
        name = entry.get("name") or " ".join(f"{key} {value}" for key, value in bounds.items())
        clause = {"range": {field: bounds}}
        # Where ranges overlap, the first one has the document.
        windows.append(Window(str(name), {"bool": {"filter": clause, "must_not": [*earlier]}}))
        earlier.append(clause)
    return Sharding(windows, {"bool": {"should": earlier}})
