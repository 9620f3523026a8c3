"""The `rss` and `index` sections, with the keys of a river definition."""

from contextlib import suppress
from typing import Annotated, Self

from esx import Duration, Settings, setting


class Interval(Duration):
    """A duration in which, as in a river definition, a bare number counts milliseconds."""

    def __new__(cls, value: str | float) -> Self:
        milliseconds = None
        with suppress(ValueError):
            milliseconds = float(value)
        if milliseconds is not None and milliseconds < 1000:
            raise ValueError(f"a bare number counts milliseconds; give {value} a unit, as in 15m")
        interval = super().__new__(cls, value if milliseconds is None else f"{value}ms")
        if not interval:
            raise ValueError("expected more than zero, such as 15m")
        return interval

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (f"{float(self):f}s",)


class Age(Duration):
    """A bare number would count seconds, where days were surely meant."""

    def __new__(cls, value: str | float) -> Self:
        age = super().__new__(cls, value)
        if not age or not str(value).strip()[-1].isalpha():
            raise ValueError(f"expected an age with its unit, such as 30d, not {value!r}")
        return age

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (f"{float(self):f}s",)


class Feed(Settings, frozen=True):
    url: Annotated[
        str, setting("A feed's URL or file, a page's URL, or an OPML file.", min_length=1)
    ]
    name: Annotated[str | None, setting("Written to `feedname`; else the feed's title.")] = None
    categories: Annotated[tuple[str, ...], setting("Added to each entry's `categories`.")] = ()
    update_rate: Annotated[Interval | None, setting("In place of `rss.update_rate`.")] = None
    ignore_ttl: Annotated[bool | None, setting("In place of `rss.ignore_ttl`.")] = None
    first_url: Annotated[
        str | None,
        setting("After a change of `url`: the first one, so that entries keep their ids."),
    ] = None


class RssSettings(Settings, frozen=True):
    # A change to one feed has only that feed read again: see Poller.
    feeds: Annotated[tuple[Feed, ...], setting("The feeds to poll.", alters=False)] = ()
    raw: Annotated[bool, setting("Keep each entry's full HTML, sanitised, in `raw.html`.")] = True
    full_text: Annotated[bool, setting("Fetch each entry's page, for `article`.")] = False
    keep: Annotated[Age | None, setting("Remove entries that are older than this.")] = None
    update_rate: Annotated[
        Interval, setting("Time between polls of a feed that states no `ttl`.", alters=False)
    ] = Interval("15m")
    ignore_ttl: Annotated[
        bool, setting("Keep to `update_rate` even if a feed states a `ttl`.", alters=False)
    ] = False
    concurrency: Annotated[int, setting("Requests at once.", alters=False, ge=1, le=2000)] = 128
    per_host: Annotated[int, setting("Requests at once to one host.", alters=False, ge=1)] = 16


class IndexSettings(Settings, frozen=True):
    index: Annotated[str | None, setting("Sets `elasticsearch.index`.", alters=False)] = None
    type: Annotated[str | None, setting("Sets `elasticsearch.type`.", alters=False)] = None
    bulk_size: Annotated[int | None, setting("Sets `elasticsearch.bulk_size`.", alters=False)] = (
        None
    )
    flush_interval: Annotated[
        Interval | None, setting("Sets `elasticsearch.flush_interval`.", alters=False)
    ] = None

    def __post_init__(self) -> None:
        if self.bulk_size is not None and self.bulk_size < 1:
            raise ValueError("bulk_size must be at least 1")
