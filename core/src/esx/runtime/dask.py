"""Executors whose batches run on a Dask cluster. The ledger and the target stay in this process."""

import asyncio
import concurrent.futures
import os
import pickle
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from esx.errors import EsxError, Unavailable, UsageError, describe
from esx.escapes import printable
from esx.formats.registry import format_packages
from esx.plugins import Hooks
from esx.plugins.digests import code_digest
from esx.runtime import dask_worker
from esx.runtime.dask_client import CONNECT_SECONDS, connect
from esx.runtime.dask_worker import BatchRequest, MissingPaths, worker_label
from esx.runtime.messages import Status, Task, TaskResult
from esx.runtime.task_runner import WorkerConfig
from esx.workers import WorkerLost

_FIRST_WORKER_SECONDS = 15
_NO_WORKERS_SECONDS = 60
_POLL_SECONDS = 5
_DOWNLOADED_BYTES = 16 * 2**20
# A slow target leaves finished batches waiting here, so the more executors, the smaller each batch.
_DOCUMENT_BYTES_OF_ALL_BATCHES = 64 * 2**20
_DOCUMENT_BYTES = 8 * 2**20
# Files are read in children, so the death of a Dask worker is not its batch's fault.
_RESUBMISSIONS = 3
_WORKERS_NAMED = 3


class DaskExecutors:
    """A connection to a scheduler, all of whose workers have been found fit for the job."""

    #: A trip through the scheduler is slow, so batches are this many times a local one.
    stride = 8

    def __init__(self, address: str, config: WorkerConfig, hooks: Hooks) -> None:
        self.address = address
        labels = {"esx": "esx", config.job.connector_module: f"connector {config.job.connector}"}
        labels |= {name: f"plugin {name}" for name in hooks.plugin_names}
        labels |= {name: f"format package {name}" for name in format_packages(config.job)}
        digests = {name: (label, code_digest(name)) for name, label in labels.items()}
        self.request = BatchRequest(f"esx-{uuid.uuid4().hex}", pickle.dumps((config, digests)))
        self.client = connect(address)
        try:
            with self.faults():
                # Two batches for each thread, so that one is read while the other travels.
                self.size = 2 * self._check_workers()
        except BaseException:
            self.close()
            raise
        self.request.max_bytes = min(_DOCUMENT_BYTES, _DOCUMENT_BYTES_OF_ALL_BATCHES // self.size)

    def new_executor(self) -> "DaskExecutor":
        return DaskExecutor(self)

    def close(self) -> None:
        # Children that this does not reach end by themselves.
        with suppress(Exception):
            if self.client.status == "running":
                self.client.run(
                    dask_worker.close_children,
                    self.request.key,
                    on_error="ignore",
                    callback_timeout=CONNECT_SECONDS,
                )
        with suppress(Exception):
            self.client.close(timeout=CONNECT_SECONDS)

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Turn the many errors of a cluster that fails into one line."""
        try:
            yield
        except EsxError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            away = self.client.status != "running" or isinstance(error, OSError)
            cause = "the connection was lost" if away else describe(error)
            raise Unavailable(f"The Dask cluster at {self.address} failed: {cause}.") from error

    def _check_workers(self) -> int:
        """Refuse a cluster in which a worker cannot do the job. Return the number of threads."""
        try:
            self.client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise Unavailable(
                f"The Dask scheduler at {self.address} has no workers."
                f" Start some: dask worker {self.address}"
            ) from None
        answers = self.client.run(dask_worker.prepare, self.request, on_error="return")
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        unfit = defaultdict(list)
        for address, answer in sorted(answers.items()):
            left = isinstance(answer, OSError) or address not in workers
            if isinstance(answer, BaseException) and not left:
                unfit[_fault(answer)].append(worker_label(address, workers[address]["name"]))
        if unfit:
            raise UsageError(
                " ".join(f"On Dask {_listed(names)}: {fault}." for fault, names in unfit.items())
                + " Each needs the same esx, connector and plugins, with scripts at the same path."
            )
        try:
            # It unpickles each task, so it needs esx too.
            self.client.run_on_scheduler(worker_label, "", None)
        except OSError:
            raise
        except Exception as error:
            raise UsageError(f"On the Dask scheduler at {self.address}: {_fault(error)}.") from None
        return max(1, sum(int(worker["nthreads"]) for worker in workers.values()))


class DaskExecutor:
    """Keeps one batch at a time on the cluster, on whichever worker the scheduler picks."""

    def __init__(self, executors: DaskExecutors) -> None:
        self._executors = executors
        self._killed: concurrent.futures.Future[Any] = concurrent.futures.Future()

    def start(self) -> None:
        """The workers were started when they were checked."""

    def close(self) -> None:
        """The connection outlives its executors."""

    def kill(self) -> None:
        with suppress(concurrent.futures.InvalidStateError):
            self._killed.set_result(None)

    def run(self, items: Sequence[Task]) -> list[TaskResult]:
        try:
            results = self._read(list(_portable(items)))
        except WorkerLost as lost:
            _discard_downloads([items[lost.position]])
            raise
        _discard_downloads(items[: len(results)])
        return results

    def _read(self, tasks: list[Task]) -> list[TaskResult]:
        """Read the tasks, but fail those whose file is here and is not where they were sent."""
        paths = {place: path for place, task in enumerate(tasks) if (path := _local_path(task))}
        results: dict[int, TaskResult] = {}
        while places := [place for place in range(len(tasks)) if place not in results]:
            try:
                answer = self._send([tasks[place] for place in places], tuple(paths.values()))
            except WorkerLost as lost:
                lost.position = places[lost.position]
                raise
            if not isinstance(answer, MissingPaths):
                results.update(zip(places, answer, strict=False))
                break
            reason = f"Dask worker {answer.worker} cannot see this file. Mount it at the same path"
            missing = set(answer.paths)
            for place in [place for place, path in paths.items() if path in missing]:
                if os.access(paths.pop(place), os.F_OK):
                    results[place] = TaskResult(Status.FAILED, printable(reason))
        done = next((place for place in range(len(tasks)) if place not in results), len(tasks))
        return [results[place] for place in range(done)]

    def _send(self, tasks: list[Task], paths: tuple[str, ...]) -> list[TaskResult] | MissingPaths:
        pickled = pickle.dumps(tasks, pickle.HIGHEST_PROTOCOL)
        request = replace(self._executors.request, tasks=pickled, paths=paths)
        answer = self._submit(request)
        # Where a whole machine is being shut down, the child may be the first to go.
        over_limit = isinstance(answer, WorkerLost) and answer.over_limit
        if isinstance(answer, EsxError) and not over_limit:
            answer = self._submit(replace(request, new_child=True))
        if isinstance(answer, EsxError):
            raise answer
        return answer if isinstance(answer, MissingPaths) else pickle.loads(answer)

    def _submit(self, request: BatchRequest) -> bytes | MissingPaths | EsxError:
        from distributed import KilledWorker

        with self._executors.faults():
            for _ in range(_RESUBMISSIONS):
                with suppress(KilledWorker):
                    return self._submit_once(request)
            return self._submit_once(request)

    def _submit_once(self, request: BatchRequest) -> bytes | MissingPaths | EsxError:
        client = self._executors.client
        future = client.submit(dask_worker.read_batch, request, key=f"esx-{uuid.uuid4().hex}")
        # Not `future.result()`, which no other thread could interrupt.
        answer: concurrent.futures.Future[bytes | MissingPaths | EsxError] = (
            asyncio.run_coroutine_threadsafe(
                client.gather(future, asynchronous=True), client.loop.asyncio_loop
            )
        )
        last_had_workers = time.monotonic()
        try:
            while not concurrent.futures.wait(
                [answer, self._killed], _POLL_SECONDS, concurrent.futures.FIRST_COMPLETED
            ).done:
                if client.nthreads(callback_timeout=_NO_WORKERS_SECONDS):
                    last_had_workers = time.monotonic()
                elif time.monotonic() - last_had_workers > _NO_WORKERS_SECONDS:
                    raise Unavailable(
                        f"The Dask cluster at {self._executors.address} has no workers."
                    )
            if self._killed.done():
                raise Unavailable("The pass has ended.")
            return answer.result()
        finally:
            answer.cancel()
            future.release()


def _fault(error: BaseException) -> str:
    # The server could not even unpickle the check, and Dask passes that on as mere text.
    if not isinstance(error, EsxError) and "No module named" in str(error):
        return "esx is missing"
    return describe(error).rstrip(".")


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _WORKERS_NAMED} more" if len(names) > _WORKERS_NAMED else ""
    return f"worker{'s' if len(names) > 1 else ''} {', '.join(names[:_WORKERS_NAMED])}{more}"


def _local_path(task: Task) -> str | None:
    """The path that a worker would open for this task, if it looks like one."""
    if task.content:
        return task.content.location if task.content.data is None else None
    resource = task.resource
    return resource.uri if resource.data is None and os.path.isabs(resource.uri) else None


def _portable(tasks: Sequence[Task]) -> Iterator[Task]:
    """The first tasks, with the bytes of downloads that lie in this machine's temporary files."""
    size = 0
    for task in tasks:
        if size > _DOWNLOADED_BYTES:
            return
        if task.content and task.content.temporary:
            data = task.content.read()
            size += len(data)
            content = replace(task.content, data=data, location=None, temporary=False)
            task = replace(task, content=content)
        yield task


def _discard_downloads(tasks: Sequence[Task]) -> None:
    for task in tasks:
        if task.content:
            task.content.close()
