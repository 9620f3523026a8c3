"""What a connector declares about a job, beside its hooks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from esx.model import Incomplete, Resource

#: By source, the URIs that have changed. Each stands for all that is below it, too.
Changes = Mapping[str, Iterable[str]]


class Layout(Struct, frozen=True):
    """The fields that `esx search` reads, as dotted paths.

    The first `title` present is shown, and `link` or else the resource's URI. Searched are
    `title`, `text`, `folder`, and every top-level field that the connector's mappings do not name.
    The first `date` present is ISO 8601, and the first `type` an extension or a media type.
    `folder` is the document's folder within its source.
    """

    title: tuple[str, ...] = ("title",)
    text: tuple[str, ...] = ("content",)
    link: str = "url"
    date: tuple[str, ...] = ("date",)
    type: tuple[str, ...] = ("content_type",)
    folder: str | None = None


class Clash(Struct, frozen=True):
    """Another tool's documents that this job would double: a query for them, and what to do."""

    query: dict[str, Any]
    advice: str


class IndexPlan(Struct, frozen=True):
    """The index that a job needs.

    `name` is used when the user names none. Without `create`, the index must exist. `meta` is
    merged into the mapping's `_meta`, after `check` has seen the present `_meta` and has had its
    chance to raise UsageError.
    """

    mappings: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    name: str | None = None
    create: bool = True
    meta: dict[str, Any] = {}
    check: Callable[[dict[str, Any]], None] | None = None
    clash: Clash | None = None


class Visit(Struct, frozen=True):
    """A look at a resource that has just ended: its last `Memo`, and its failures in a row."""

    resource: Resource
    memo: dict[str, Any]
    failures: int
    time: float


class Plan(Struct, frozen=True, kw_only=True):
    """A connector's module may have `plan`: a Plan, or a function from the job to one.

    Its other optional declarations are `Settings`, the model of its section of a job file;
    `SECTIONS`, further models by name; and `locate`, which turns what a user typed after
    `esx why` into a URI.
    """

    index: IndexPlan = IndexPlan()
    layout: Layout = Layout()
    #: Never delete: documents outlive their resources.
    append_only: bool = False
    #: A field for the time at which the job first saw each document.
    first_seen: str | None = None
    #: With `first_seen`: seconds after that time, or after an earlier date of its own, at which a
    #: document is deleted for good.
    keep: float | None = None
    #: The sources to crawl, if they are not just the ones typed. Keep their spelling stable.
    sources: Sequence[str] | None = None
    #: The user that a setting makes the job log in as at a source. Two users are two sources.
    account: Callable[[str], str | None] | None = None
    #: For each source that is the target of a symbolic link in a setting, the link's full path.
    links: Mapping[str, str] = {}
    #: JSON that shapes documents but is no setting, such as the text of a mapping file.
    fingerprint: Any = None
    #: Seconds between the passes of `esx run`.
    update_rate: float = 900
    #: When a resource is next due under `esx run`, in seconds since 1970. Else, at every pass.
    next_visit: Callable[[Visit], float] | None = None
    #: Given the job, it reports changes as they happen, on a thread of its own.
    watch: Callable[[Any], Iterable[Changes | Incomplete]] | None = None
    #: Fetches at once: in the main process, or in each worker with `fetch_in_workers`.
    fetch_threads: int = 8
    #: For sources that need no common throttle, so that bytes bypass the main process. A
    #: `size` in a resource's `meta` keeps large files from being fetched far ahead.
    fetch_in_workers: bool = False
    #: Limits on following links. A crawl that they cut short deletes nothing that it did not reach.
    max_depth: int | None = None
    max_resources: int | None = None
    #: A listing is no proof: fetch each resource that it lacks, and delete only what is `Gone`.
    confirm_gone: bool = False
    #: The listed resources are pages of a site: like linked ones, they are not fetched again when
    #: a crawl resumes, and a failure elsewhere may be what hides them.
    site: bool = False
    #: It logs in only by an `account`, a secret setting, or a login or key in a URL. So what it
    #: fetches over HTTP with none of these is for everybody.
    open_sources: bool = False
    #: Settings that follow from the connector's own, by dotted key: `{"elasticsearch.index": x}`.
    overrides: dict[str, Any] = {}
