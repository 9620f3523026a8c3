"""Keep a job in sync for as long as a program runs."""

import copy
import functools
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from esx.api import Location, assembler, check_workers, with_embed
from esx.api.schedule import Display, Schedule
from esx.api.status_files import StatusFiles
from esx.engine import history
from esx.engine.context import Options
from esx.engine.report import Report
from esx.errors import Unavailable, describe
from esx.job import Job
from esx.retrieval.searcher import Searcher

log = logging.getLogger("esx")


class Service:
    """A job that repeats, as under `esx run`. The arguments are those of `esx.crawl`.

    `on_report` gets the report of each pass, in the thread that made it. Any thread may use the
    other methods and the properties.
    """

    def __init__(
        self,
        *sources: Location | Sequence[Location],
        connector: Location | None = None,
        to: Location | None = None,
        name: str | None = None,
        settings: Mapping[str, Any] | None = None,
        plugins: Location | Sequence[Location] = (),
        job_file: Location | None = None,
        workers: int | None = None,
        dask: str | None = None,
        embed: bool | None = None,
        dry_run: bool = False,
        restart: bool = False,
        allow_mass_delete: bool = False,
        on_report: Callable[[Report], object] | None = None,
    ) -> None:
        check_workers(workers)
        files = None if job_file is None else StatusFiles(Path(job_file))
        settings = with_embed(settings, embed)
        assemble = assembler(sources, job_file, connector, to, name, settings, plugins)
        self._schedule = Schedule(
            functools.partial(assemble, own_paths=files.paths if files else ()),
            Options(workers, dry_run, restart, allow_mass_delete, dask),
            files,
            self._reported,
        )
        self._on_report = on_report
        self._thread: threading.Thread | None = None
        self._is_stopping = False
        #: The report of the last pass that ended.
        self.last_report: Report | None = None
        #: What ended the background thread, if `stop` did not.
        self.error: BaseException | None = None

    @property
    def job(self) -> Job:
        return self._schedule.current.job

    @property
    def name(self) -> str:
        return self._schedule.current.report.job

    @property
    def id(self) -> str:
        """Means this job alone, wherever a job's name is asked for."""
        return self._schedule.current.workspace.folder.name

    @property
    def target(self) -> str:
        return self._schedule.current.report.target

    @property
    def progress(self) -> Report | None:
        """The counts so far of the full pass that is under way, if one is."""
        return copy.copy(self._schedule.under_way)

    @property
    def next_pass(self) -> float | None:
        """When the next full pass is due, in Unix time."""
        return self._schedule.next_pass

    @property
    def watching(self) -> bool:
        """Whether changes are followed as they happen."""
        return self._schedule.watching

    def run(self, passes: int | None = None, *, display: Display | None = None) -> None:
        """Work in this thread, until `stop`, a signal, or the end of that many full passes.

        Each full pass runs inside the context manager `display(report)`.
        """
        self._schedule.repeat(passes, display)

    def start(self) -> Self:
        """Work in a thread. Return once the index can be searched, or the first pass has failed.

        Raises what no later pass could mend: a wrong setting, or that the job is running already.
        """
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="esx", daemon=True)
            self._thread.start()
        self._schedule.begun.wait()
        if self.error:
            raise self.error
        return self

    def stop(self) -> None:
        """End as Ctrl-C does: finished work is kept. After `start`, wait for that."""
        self._is_stopping = True
        self._schedule.stop()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()

    def reload(self) -> None:
        """Read the job again, and start a full pass. A signal handler may call this."""
        self._schedule.reload()

    def open_searcher(self, *others: "Service") -> Searcher:
        """For the documents of this job and any others, in one ranking. The caller closes it."""
        from esx.api.searching import searcher_of_jobs

        records = {record.id: record for record in history.read_all()[0]}
        for each in (self, *others):
            if each.id not in records:
                problems = each.last_report.problems if each.last_report else []
                raise Unavailable(" ".join([f"Job {each.name} has not begun yet.", *problems]))
        return searcher_of_jobs([(each.job, records[each.id]) for each in (self, *others)])

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _reported(self, report: Report) -> None:
        self.last_report = report
        if self._on_report:
            self._on_report(report)

    def _work(self) -> None:
        try:
            self.run()
            if self.last_report and self.last_report.interrupted and not self._is_stopping:
                raise Unavailable("Its pass was interrupted.")
        # Also a plugin's sys.exit(), and a panic in a library.
        except BaseException as error:
            self.error = error
            if self._schedule.begun.is_set():
                log.error("Job %s has stopped: %s", self.name, self.job.redact(describe(error)))
        finally:
            self._schedule.begun.set()
