"""What is served: some indices, and the jobs that fill them. Any thread may call it."""

import threading
from collections.abc import Mapping, Sequence
from typing import IO, Any

import esx
from esx import DocumentText, JobStatus, Reader, ReadRequest, Results, SearchRequest, Service


class Backend:
    """The documents of `services` or, without any, those that `esx.open_searcher` finds."""

    def __init__(
        self,
        services: Sequence[Service],
        name: str | None,
        target: str | None,
        settings: Mapping[str, Any],
    ) -> None:
        self.services = services
        self._name, self._target, self._settings = name, target, settings
        self._lock = threading.Lock()
        #: Earlier ones stay open, since a request may still be using one.
        self._searchers: list[esx.Searcher] = []
        self._opened_for: object = None

    def search(self, request: SearchRequest) -> Results:
        return self._opened().search(request)

    def read(self, request: ReadRequest) -> DocumentText | None:
        return self._opened().read(request)

    def original(self, document: DocumentText, reader: Reader | None) -> IO[bytes]:
        jobs = [service.job for service in self.services]
        return esx.open_original(document, jobs=jobs, reader=reader)

    def check(self) -> None:
        """Raises what any search would."""
        self.search(SearchRequest("", limit=0))

    def under_way(self) -> list[esx.Report]:
        return [report for service in self.services if (report := service.progress)]

    def is_filling(self) -> bool:
        """Whether a pass is adding documents, so that a search may not find them all yet."""
        passes = ((service.progress, service.last_report) for service in self.services)
        return any(now and (now.indexed or not (last or now.unchanged)) for now, last in passes)

    def jobs(self, reader: Reader | None) -> list[JobStatus]:
        if self.services:
            every = {job.id: job for job in esx.status(reader=reader)}
            return [every[service.id] for service in self.services if service.id in every]
        if self._name and not self._target:
            return esx.status(self._name, reader=reader)
        named = (job for job in esx.status(reader=reader) if self._name in (None, job.name, job.id))
        here = {job.id for job in esx.status() if self._holds(job)} if reader else None
        return [job for job in named if (self._holds(job) if here is None else job.id in here)]

    def close(self) -> None:
        with self._lock:
            for searcher in self._searchers:
                searcher.close()

    def _holds(self, job: JobStatus) -> bool:
        target = esx.Secrets().hide(self._target or "local").rstrip("/")
        return f"{job.target}/".startswith("local:" if target == "local" else f"{target}/")

    def _opened(self) -> esx.Searcher:
        """On first use, since a job cannot begin while its cluster is away, and after a reload."""
        with self._lock:
            jobs = [(s.id, s.job.sources, s.job.elasticsearch, s.job.embed) for s in self.services]
            if jobs != self._opened_for:
                self._searchers.append(self._open())
                self._opened_for = jobs
            return self._searchers[-1]

    def _open(self) -> esx.Searcher:
        if self.services:
            return self.services[0].open_searcher(*self.services[1:])
        return esx.open_searcher(name=self._name, target=self._target, settings=self._settings)
