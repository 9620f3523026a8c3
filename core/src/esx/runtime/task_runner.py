"""Fetch, extract and map one resource. This is all that a worker does."""

import logging
import os
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from esx import defaults
from esx.embedding.model import Choice
from esx.errors import EsxError, ItemError
from esx.escapes import stamp_uri
from esx.formats.credentials import remove_keys
from esx.job import Job, Progress
from esx.model import (
    Content,
    Document,
    Gone,
    Incomplete,
    Memo,
    Parsed,
    Resource,
    Skipped,
    Stamp,
    Unchanged,
)
from esx.plan import Layout
from esx.plugins import Hooks
from esx.plugins.declarations import unpack_connector_values, unpack_plugin_settings
from esx.plugins.loading import connector_module, load_plugins
from esx.readers import Readers, to_stored
from esx.runtime import document_readers, text_facts
from esx.runtime.encoding import Encoder, stored_id
from esx.runtime.messages import NAME_ONLY, Status, Task, TaskResult, pack_seed
from esx.runtime.stored_json import checked
from esx.safe_text import safe_lines
from esx.workers import Clock, Handler

log = logging.getLogger("esx")

# A batch that outgrows these hands its remaining tasks back, for an idle worker to take.
_BATCH_SECONDS = 0.15
_BATCH_BYTES = 8 * 2**20
_AHEAD_BYTES = 256 * 2**20
_READ_AHEAD_BYTES = 64 * 2**10
_SAMPLED = 64
_KEPT_FREE_BYTES = 16 * 2**20


class WorkerConfig(Struct):
    """All that a worker is told. `settings` goes into the stamps of whole documents."""

    job: Job
    index: str
    settings: str
    fetch_threads: int
    debug: bool = False
    layout: Layout = Layout()
    mapped: frozenset[str] = frozenset()
    site: bool = False
    #: Makes it a worker that embeds passages, and reads nothing.
    embedding: Choice | None = None
    anonymous: bool = False


class _SafeLog(logging.StreamHandler):  # type: ignore[type-arg]
    """A worker's log, without secrets or escape codes."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._redact = job.redact

    def format(self, record: logging.LogRecord) -> str:
        return safe_lines(self._redact(super().format(record)))


def start_runner(config: WorkerConfig, clock: Clock) -> Handler:
    # Libraries' own complaints would garble the progress display.
    logging.getLogger().addHandler(logging.NullHandler())
    if config.debug:
        log.addHandler(_SafeLog(config.job))
        log.setLevel(logging.DEBUG)
    # glibc keeps freed memory up to twice the largest block so far. Without this, it would give
    # each page's tree back to the system, and fault it in again for the next page.
    bytes(_KEPT_FREE_BYTES // 2)
    connector = connector_module(config.job)
    job = unpack_connector_values(config.job)
    job = unpack_plugin_settings(job, job.shared(load_plugins, keep=True))
    job.shared(Progress, keep=True).report = clock.progress
    if config.embedding:
        from esx.runtime.embedding_worker import EmbeddingWorker

        return EmbeddingWorker(job, config.embedding, clock)
    runner = TaskRunner(replace(config, job=job), Hooks(defaults, connector, job))
    return lambda tasks: runner.read_batch(tasks, clock)


def _read_ahead(tasks: Sequence[Task], clock: Clock) -> None:
    """Have the system load the start of each listed file, while the first ones are parsed."""
    for position, task in enumerate(tasks):
        if task.resource.version and task.resource.uri.startswith("/"):
            clock.start(position)  # On a network share, even opening may hang.
            with suppress(OSError, ValueError):
                file = os.open(task.resource.uri, os.O_RDONLY | os.O_NONBLOCK)
                try:
                    os.posix_fadvise(file, 0, _READ_AHEAD_BYTES, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(file)
    clock.start(0)


def _sampled_checksum(task: Task, content: Content) -> str | None:
    """For a job's first files and a few of the rest, since it costs another read."""
    if content.location != task.resource.uri or (task.row > _SAMPLED and task.row % _SAMPLED):
        return None
    from esx.folders.local import head_checksum

    return head_checksum(task.resource.uri)


class TaskRunner:
    """Takes a task through the hooks `fetch`, `extract` and `map`, and encodes its documents.

    Whatever a hook raises becomes that task's result, so one bad resource never ends a batch.
    """

    def __init__(self, config: WorkerConfig, hooks: Hooks) -> None:
        self._config = config
        self._job = job = config.job
        self._hooks = hooks
        self._encoder = Encoder(config.index, job.elasticsearch.pipeline)
        self._pass_number: int | None = None

    def read_batch(self, tasks: Sequence[Task], clock: Clock) -> Iterator[TaskResult]:
        if tasks and tasks[0].pass_number != self._pass_number:
            if self._pass_number is not None:
                self._job.close(keep=True)
            self._pass_number = tasks[0].pass_number
        threaded = self._config.fetch_threads > 1
        fetched = self._fetch_ahead(tasks, clock) if threaded else map(self.fetch, tasks)
        if len(tasks) > 1 and hasattr(os, "posix_fadvise"):
            _read_ahead(tasks, clock)
        deadline, size = time.monotonic() + _BATCH_SECONDS, 0
        for task, found in zip(tasks, fetched, strict=True):
            result = found if isinstance(found, TaskResult) else self._read(task, found)
            yield result
            for entry in result.entries:
                size += len(entry.source)
            if size > _BATCH_BYTES or (not threaded and time.monotonic() > deadline):
                return

    def fetch(self, task: Task) -> Content | TaskResult:
        """The content to extract, or else the task's end."""
        if task.content:
            return task.content
        try:
            found = self._hooks.fetch(
                resource=task.resource, known_version=task.known_version, job=self._job
            )
        except PermissionError as error:
            if task.metadata_only:
                return Content(task.resource, b"")
            return self._failure(Status.DENIED, error)
        except Exception as error:
            return self._failure(Status.FAILED, error)
        match found:
            case Content():
                return found
            case Unchanged(version) if task.known_version is not None:
                return TaskResult(Status.UNCHANGED, version=version)
            case Gone(reason):
                return TaskResult(Status.GONE, self._clean(reason))
            case Skipped(reason, warning=warns):
                reason = self._clean(reason)
                return TaskResult(Status.SKIPPED, reason, warning=reason if warns else None)
            case Incomplete(reason=reason):
                return TaskResult(Status.DEFERRED, self._clean(reason), gaps=[found])
        return TaskResult(Status.FAILED, f"fetch gave {type(found).__name__} where Content was due")

    def _fetch_ahead(self, tasks: Sequence[Task], clock: Clock) -> Iterator[Content | TaskResult]:
        from concurrent.futures import ThreadPoolExecutor

        threads, waiting = self._config.fetch_threads, deque(tasks)
        with ThreadPoolExecutor(threads) as executor:
            ahead: deque[Any] = deque()
            sizes: deque[int] = deque()
            try:
                while waiting or ahead:
                    while waiting and len(ahead) < 2 * threads and sum(sizes) < _AHEAD_BYTES:
                        size = waiting[0].resource.meta.get("size")
                        sizes.append(size if isinstance(size, int) else 0)
                        ahead.append(executor.submit(self.fetch, waiting.popleft()))
                    sizes.popleft()
                    with clock.paused():
                        found = ahead.popleft().result()
                    yield found
            finally:
                with clock.paused():
                    for future in ahead:
                        if not future.cancel() and isinstance(future.result(), Content):
                            future.result().close()

    def _read(self, task: Task, content: Content) -> TaskResult:
        extract = self._hooks.extract_page if self._config.site else self._hooks.extract
        opened = document_readers.OpenedFile(content)
        if task.metadata_only:
            from esx.formats import parse

            traits = frozenset({"limited", "unread"})
            warning = NAME_ONLY + task.metadata_only
            content.parsed = Parsed(warning=warning, traits=traits)
            parse(content, self._job)
            extract = self._hooks.extract_without_plugins
        try:
            try:
                items = list(extract(content=content, job=self._job))
            except Exception as error:
                return self._extraction_failure(error, content)
            return self._assemble(task, content, items, opened)
        except Exception as error:
            return self._failure(Status.FAILED, error)
        finally:
            content.close()

    def _assemble(
        self, task: Task, content: Content, items: list[Any], opened: document_readers.OpenedFile
    ) -> TaskResult:
        resource = task.resource
        version = content.version if resource.version is None else resource.version
        result = TaskResult(Status.READ, version=version)
        identity = self._job.identities[resource.source]
        documents: list[Document] = []
        for item in items:
            match item:
                case Document():
                    result.likeness = result.likeness or item.likeness or item.duplicate_key
                    remove_keys(item, content, self._job)
                    self._map(item, content)
                    if item.dropped is None:
                        documents.append(item)
                    else:
                        result.reason = self._clean(item.dropped)
                        result.dropped.append(stored_id(item, resource.source, identity))
                case Resource(readers=Readers()):
                    raise ItemError(
                        "a link keeps no readers; set document.readers on its documents"
                    )
                case Resource():
                    result.links[item.uri] = pack_seed(item, linked=True)
                case Skipped(reason):
                    result.reason = self._clean(reason)
                    if item.warning:
                        content.warn(reason)
                case Incomplete():
                    result.gaps.append(item)
                case Memo(values):
                    result.memo = checked(values, "A Memo")
                case _:
                    raise ItemError(f"extract gave {type(item).__name__}, which is no Document")
        if result.links:
            result.link_keys = self._job.secrets.found.used_in(result.links)
        if len(documents) > 1:
            distinct = {(document.index, document.id): document for document in documents}
            if repeats := len(documents) - len(distinct):
                content.warn(f"{repeats} documents repeat an id; the last of each was kept")
            documents = list(distinct.values())
        parsed, warnings = content.parsed, content.warnings
        if parsed:
            result.kind = " ".join((parsed.media_type, *sorted(parsed.traits)))
            result.truncated = parsed.truncated
            warnings = [parsed.warning, *warnings] if parsed.warning else warnings
        if warnings:
            result.warning = self._clean("; ".join(dict.fromkeys(warnings)))
        whole = len(documents) == 1 and not (
            result.links or result.gaps or result.memo or warnings or (parsed and parsed.traits)
        )
        if (narrowed := opened.narrowed()) is not None:
            # It was not the file that was listed, so the next pass must read that.
            result.version = version = None
        stamp = Stamp(
            identity.owner,
            stamp_uri(resource.uri),
            version,
            settings=self._config.settings if whole and not documents[0].duplicate_key else None,
            volume=task.volume and stamp_uri(task.volume),
            origin=identity.origin,
            head=_sampled_checksum(task, content) if identity.origin else None,
            account=identity.account,
            link=identity.link,
            file=identity.file,
            linked=resource.depth > 0,
            unlinked=task.unlinked,
            truncated=result.truncated,
            warning=result.warning,
        )
        anonymous = self._config.anonymous
        usual = document_readers.of_content(resource, content, self._job, anonymous, narrowed)
        for document in documents:
            readers, stamp.readers_from = document_readers.of_document(document, usual)
            stamp.readers, stamp.reader_rules = to_stored(readers)
            facts = text_facts.prepare(document, parsed, self._config.layout, self._config.mapped)
            key = stored_id(document, resource.source, identity)
            result.entries.append(self._encoder.entry(document, key, stamp, facts))
        return result

    def _map(self, document: Document, content: Content) -> None:
        if not self._hooks.map.get_hookimpls():
            return
        for result in self._hooks.map(document=document, content=content, job=self._job):
            # Ignoring it would index what the plugin's author meant to change or drop.
            if result is not document:
                raise ItemError(
                    "map returned a value; it must edit document.fields or call document.drop()"
                )

    def _extraction_failure(self, error: Exception, content: Content) -> TaskResult:
        if isinstance(error, EsxError):
            return self._failure(Status.FAILED, error)
        if not isinstance(error, OSError):
            return self._failure(Status.UNREADABLE, error)
        listed = content.resource.version is not None and content.location is not None
        if listed and isinstance(error, FileNotFoundError) and not os.path.lexists(content.path):
            return TaskResult(Status.DEFERRED, "removed while the crawl ran")
        # Any other fault of the system, such as a full or failing disk, may pass.
        if isinstance(error, PermissionError) and not error.filename and sys.platform == "win32":
            # There, a file that could be opened is refused only where a program has locked it.
            return TaskResult(Status.FAILED, "another program has locked a part of it")
        own = (None, content.location and content.path)
        denied = isinstance(error, PermissionError) and error.filename in own
        return self._failure(Status.DENIED if denied else Status.FAILED, error)

    def _failure(self, status: Status, error: Exception) -> TaskResult:
        if log.isEnabledFor(logging.DEBUG):
            import traceback

            log.debug("%s", self._clean("".join(traceback.format_exception(error))))
        return TaskResult(status, self._clean(self._hooks.fault(error)))

    def _clean(self, message: str) -> str:
        return self._job.redact(message)[:2000]
