"""Send each task to where it is fetched: a thread of this process, or a worker."""

import functools
from contextlib import ExitStack

from msgspec.structs import replace

from esx import defaults
from esx.embedding.model import Choice
from esx.model import Content
from esx.plan import Plan
from esx.plugins import Hooks
from esx.plugins.declarations import pack_connector_values, pack_plugin_settings
from esx.plugins.loading import load_plugins
from esx.runtime.events import Events, FetchEnded
from esx.runtime.kept_pools import KeptPools, PoolKind
from esx.runtime.messages import Status, Task, TaskResult
from esx.runtime.pool import Pool
from esx.runtime.task_runner import TaskRunner, WorkerConfig, start_runner
from esx.workers import ThreadPool, Worker, usable_cores

# Enough to keep a worker's fetch threads busy.
_TASKS_FOR_EACH_THREAD = 8


class Dispatcher:
    """Each task that is submitted comes back once, in a FetchEnded or a BatchDone."""

    def __init__(
        self,
        config: WorkerConfig,
        plan: Plan,
        hooks: Hooks,
        events: Events,
        *,
        workers: int | None,
        dask: str | None,
        scratch: str | None,
        kept: KeptPools | None = None,
    ) -> None:
        self._events = events
        self._runner = TaskRunner(config, hooks)
        self._fetch_in_workers = plan.fetch_in_workers
        self._custom_fetch = hooks.overridden("fetch")
        self._fetch_threads = ThreadPool(plan.fetch_threads)
        self._cleanup = ExitStack()
        # A Dask cluster may change between two passes.
        self._kept = None if dask else kept
        self._pass_number = kept.next_pass() if kept else 0
        self._pools: list[tuple[PoolKind, Pool]] = []
        threads = config.fetch_threads
        smallest_batch = _TASKS_FOR_EACH_THREAD * threads if threads > 1 else 1
        self._config, self._hooks, self._dask, self._scratch = config, hooks, dask, scratch
        self._workers = workers
        self.pool = self._pool_for(config, events, workers, smallest_batch)
        self._capacity = max(self.pool.capacity, 4 * plan.fetch_threads)

    def room(self, under_way: int) -> int:
        """How many more tasks may be submitted now."""
        return 0 if self.pool.full else self._capacity - under_way

    def submit(self, tasks: list[Task]) -> None:
        direct = []
        for task in tasks:
            task.pass_number = self._pass_number
            if self._is_fetched_here(task):
                self._fetch_threads.submit(functools.partial(self._fetch, task))
            else:
                direct.append(task)
        self.pool.submit(direct)

    def embedding_pool(self, choice: Choice, events: Events) -> Pool:
        """Further workers, so that a parser never shares its memory with a model."""
        config = replace(self._config, embedding=choice)
        return self._pool_for(config, events, choice.settings.workers or self._workers, 1)

    def release_workers(self, *, reusable: bool) -> None:
        """They are `reusable` if nothing is under way."""
        pools, self._pools = self._pools, []
        for kind, pool in pools:
            if reusable and self._kept and not pool.closed:
                self._kept.keep(kind, pool)
            else:
                pool.close()

    def close(self) -> None:
        self._fetch_threads.close()
        self.release_workers(reusable=False)
        self._cleanup.close()

    def _pool_for(
        self, config: WorkerConfig, events: Events, size: int | None, smallest_batch: int
    ) -> Pool:
        kind = PoolKind(config.embedding, size)
        pool = self._kept.take(kind, events) if self._kept else None
        pool = pool or self._new_pool(config, events, size, smallest_batch)
        self._pools.append((kind, pool))
        return pool

    def _new_pool(
        self, config: WorkerConfig, events: Events, size: int | None, smallest_batch: int
    ) -> Pool:
        job = pack_plugin_settings(config.job, config.job.shared(load_plugins))
        config = replace(config, job=pack_connector_values(job))
        if self._dask:
            from esx.runtime.dask import DaskExecutors

            remote = DaskExecutors(self._dask, config, self._hooks)
            self._cleanup.callback(remote.close)
            size = size or remote.size
            return Pool(remote.new_executor, size, events, smallest_batch, remote.stride)
        worker = functools.partial(Worker, start_runner, config, config.job.limits, self._scratch)
        return Pool(worker, size or usable_cores(), events, smallest_batch)

    def _is_fetched_here(self, task: Task) -> bool:
        """Requests are made in one process, so that one throttle covers each host."""
        if self._fetch_in_workers or task.content:
            return False
        return self._custom_fetch or defaults.makes_request(task.resource)

    def _fetch(self, task: Task) -> None:
        if self.pool.full:
            self.pool.wait_for_room()
        try:
            found = self._runner.fetch(task)
        except SystemExit:
            found = TaskResult(Status.FAILED, "fetch tried to end the program")
        if isinstance(found, Content):
            task.content = found
            self.pool.submit([task])
        else:
            self._events.put(FetchEnded(task, found))
