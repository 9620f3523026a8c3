"""Decide which model a pass embeds with, and bring the documents that are stored into line."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from types import ModuleType

import msgspec
from msgspec.structs import replace

from esx import settings
from esx.chunking import chunks
from esx.embedding.cache import VectorCache, delete_cache
from esx.embedding.model import Choice, Model, given_over, other_model, settings_for, with_key
from esx.engine import fingerprints
from esx.engine.context import Context, Options
from esx.engine.pipeline import Pipeline
from esx.errors import UsageError
from esx.job import Job
from esx.ledger.workspace import Workspace
from esx.model import Operation, Outcome
from esx.plugins import Hooks
from esx.plugins.declarations import plugin_sections
from esx.plugins.loading import plugins_by_name, resolve_plugin
from esx.plugins.validation import implemented
from esx.runtime.bulk_buffer import BulkBuffer
from esx.runtime.dispatcher import Dispatcher
from esx.targets.contract import Target
from esx.targets.fields import SearchFields
from esx.targets.stored_vectors import Embedded, WriteBack, without_vectors
from esx.targets.vector_contract import HoldsModel, ReadsVectors, check_not_mixed

# In the ledger: the model for which its documents were last marked, and whether some may lack it.
_MARKED_FOR, _UNCHECKED = "vectors", "vectors unchecked"
_READ_AT_ONCE = 50


class Vectors:
    """A pass calls each method once, in the order in which they stand here.

    A pass over changes calls `buffer_type` and `close` again.
    """

    def __init__(self, job: Job, hooks: Hooks, workspace: Workspace, options: Options) -> None:
        self._job, self._hooks, self._workspace, self._options = job, hooks, workspace, options
        # With its model, or None if this pass makes no vectors.
        self._choice: Choice | None = None
        self._in_index: Model | None = None
        self._cache: VectorCache | None = None
        #: Whether it wrote documents that the report does not count.
        self.mended = False

    def choose_model(self, target: Target, *, first: bool) -> None:
        """Before the target is opened, so that a refusal leaves nothing behind."""
        self._target, wanted = target, self._job.embed.enabled
        self._recorded = recorded = Choice.read(self._workspace.folder)
        if not (wanted is not None or recorded or first):
            return
        stored = target.model(target.index) if isinstance(target, HoldsModel) else None
        if isinstance(target, HoldsModel) and stored:
            owners = target.owners_using(target.index, stored)
            is_ours = any(owner.startswith(self._job.owner_prefixes) for owner in owners)
            self._in_index = stored if is_ours else None
            stored = stored if owners else None
        if wanted or (wanted is None and (recorded or self._in_index)):
            self._choice = self._identified(self._chosen(stored), stored)

    def begin(self, context: Context, *, index_changed: bool) -> None:
        """Have every document sent again if the job's model is another than before."""
        meta, folder = context.ledger.meta, self._workspace.folder
        model = self._choice and self._choice.model
        key, before = model.key if model else "", meta.get(_MARKED_FOR)
        if before is None and not (key or self._in_index):
            return
        if before and not key and self._job.embed.enabled is None:
            raise UsageError(
                f"This job has vectors, but its record of their model in {folder} is lost."
                " Run it with --embed or --no-embed."
            )
        if key != (self._in_index.key if self._in_index and before is None else before or ""):
            fingerprints.send_all_again(context.ledger)
        if key != before or index_changed:
            meta.set(_MARKED_FOR, key)
            meta.set(_UNCHECKED, True)
        if self._options.dry_run:
            return
        if not self._choice:
            Choice.forget(folder)
            delete_cache(str(self._job.cache_folder))
        else:
            self._choice.save(folder)

    def buffer_type(self, context: Context, dispatcher: Dispatcher) -> Callable[..., BulkBuffer]:
        choice = self._choice
        if self._options.dry_run or not (choice and choice.model and self._job.cache_folder):
            return BulkBuffer
        from esx.runtime.embedding_buffer import Embedding, EmbeddingBuffer

        self._cache = self._cache or VectorCache(
            self._job.cache_folder, self._other_caches(choice.model)
        )
        embedding = Embedding(
            choice.model,
            SearchFields.of(context.plan),
            self._cache,
            choice.settings.batch_size,
            partial(dispatcher.embedding_pool, choice),
            partial(self._stored, context, choice.model),
            context.counts.passages_embedded,
            context.counts.notice,
        )
        return partial(EmbeddingBuffer, embedding)

    def update_stored(self, context: Context, pipeline: Pipeline) -> None:
        """After the sweep: add or remove the vectors of documents that could not be read again.

        Such are a feed's old entries, and the pages behind a limit. Their text is in the index.
        """
        target, meta, errors = self._target, context.ledger.meta, list[str]()
        if self._options.dry_run or not meta.get(_UNCHECKED):
            return

        def acknowledge(operation: Operation, outcome: Outcome) -> None:
            errors.extend(filter(None, [outcome.error]))
            self.mended = True

        if isinstance(target, HoldsModel):
            for operation in self._outdated(context, target):
                pipeline.buffer.add(operation, acknowledge)
                pipeline.wait_for_room()
            pipeline.drain()
        if errors:
            context.counts.problem(
                f"The vectors of {len(errors):,} stored documents are out of date: {errors[0]}"
            )
        else:
            meta.set(_UNCHECKED, False)
            meta.set(_MARKED_FOR, meta.get(_MARKED_FOR) or None)

    def tidy(self, context: Context, *, deleted: bool) -> None:
        """After a complete pass."""
        if self._cache:
            if deleted:
                ids = context.ledger.documents.ids()
                self._cache.keep_only([(name or context.index, id) for name, id in ids])
            self._cache.erase_unused()

    def close(self) -> None:
        if self._cache:
            self._cache.close()
            self._cache = None

    def _other_caches(self, model: Model) -> Iterator[Path]:
        """Two plugins may agree on the probe, which is a query, and yet differ on passages."""
        for folder, choice in Choice.of_jobs_with(model):
            is_alike = choice.model and choice.model.code == model.code
            if is_alike and folder != self._workspace.folder:
                yield folder / "cache"

    def _outdated(self, context: Context, target: HoldsModel) -> Iterator[Operation]:
        for index in self._indices(context):
            outdated = target.outdated(index, self._choice.model if self._choice else None)
            for ids in chunks(outdated, _READ_AT_ONCE):
                for id, source in target.read(index, ids).items():
                    yield WriteBack(index, id, without_vectors(source), replaces=True)

    def _stored(self, context: Context, model: Model) -> Iterator[tuple[str, Embedded]]:
        if isinstance(self._target, ReadsVectors):
            for index in self._indices(context):
                yield from ((index, each) for each in self._target.embedded(index, model))

    def _indices(self, context: Context) -> list[str]:
        return [name or context.index for name in context.ledger.indices.identities()]

    def _chosen(self, stored: Model | None) -> Choice:
        """What is given now. If that names no model, the job's earlier one, or else the index's."""
        job, recorded = self._job, self._recorded
        plugins = tuple(resolve_plugin(name, job.folder) for name in job.embed.plugins)
        loaded = plugins_by_name(job)
        modules = {job.connector_module: self._hooks.connector} | loaded
        plugins = plugins or tuple(name for name, each in modules.items() if _embeds(each))
        url = job.embed.url and job.secrets.hide(job.embed.url)
        given = replace(job.embed, enabled=True, plugins=plugins, url=url)
        sections = {
            key: msgspec.to_builtins(settings.altering(job.sections[key]), enc_hook=str)
            for name in plugins
            if name in loaded
            for key in plugin_sections(loaded[name])
        }
        known = recorded.model if recorded else stored
        if given.model or given.plugins:
            # The hub may have a newer revision by now.
            if known and known.name == given.model and known.source == "files" and not given.url:
                given = replace(given, revision=given.revision or known.revision)
        elif recorded:
            given, sections = given_over(recorded.settings, given), recorded.sections
        elif stored:
            try:
                given = settings_for(stored, given)
            except UsageError as error:
                raise UsageError(
                    f"{self._target.index} has vectors of {stored}, but {error}, or --no-embed."
                ) from None
        # A worker on another machine has an environment of its own.
        return Choice(with_key(given), sections, job.file)

    def _identified(self, choice: Choice, stored: Model | None) -> Choice:
        from esx.embedding.embedder import Embedder

        target, earlier = self._target, self._recorded and self._recorded.model
        if isinstance(target, HoldsModel):
            target.check_for_vectors()
        with closing(Embedder(self._job, choice)) as embedder:
            model = embedder.identify([each for each in (stored, earlier) if each])
        if languages := choice.settings.languages:
            model = replace(model, languages=tuple(each.lower() for each in languages))
        if isinstance(target, HoldsModel):
            check_not_mixed(target, target.index, model, self._job.owner_prefixes)
            earlier, model = self._in_index, target.use_model(model)
        replaces = self._options.restart or target.from_scratch
        if earlier and earlier.key != model.key and not replaces:
            raise other_model(target.index, earlier, model, own=True)
        pinned = choice.settings
        if model.source == "files":
            pinned = replace(pinned, model=model.name, revision=model.revision)
        return replace(choice, settings=pinned, model=model)


def _embeds(module: ModuleType) -> bool:
    return any(hook == "embed" for hook, _ in implemented(module))
