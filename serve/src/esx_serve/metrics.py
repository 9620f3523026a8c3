"""Figures for Prometheus."""

from collections.abc import Callable, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.process_collector import ProcessCollector

from esx_serve.status import Group, Job

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def _count(groups: list[Group]) -> int:
    return sum(group.count for group in groups)


_OF_JOBS: dict[str, tuple[str, Callable[[Job], float | None]]] = {
    "documents": ("Documents in the index.", lambda job: job.documents),
    "ok": ("0 if the job needs attention.", lambda job: job.ok),
    "running": ("1 during a pass.", lambda job: job.state == "running"),
    "failed": ("Items that could not be indexed.", lambda job: _count(job.failed)),
    "warnings": ("Warnings about items not read in full.", lambda job: _count(job.warnings)),
    "truncated": ("Items whose text was cut.", lambda job: _count(job.truncated)),
    "last_run_timestamp_seconds": (
        "When the last pass started.",
        lambda job: job.last_run.started if job.last_run else None,
    ),
    "last_run_duration_seconds": (
        "How long the last pass took.",
        lambda job: job.last_run.seconds if job.last_run else None,
    ),
}


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "esx_http_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "esx_http_request_seconds", "Time until a reply began.", ["route"], registry=registry
        )

    def count(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def exposition(self, jobs: Sequence[Job]) -> bytes:
        """The server's own figures, and those of the jobs as this caller sees them."""
        registry = CollectorRegistry()
        for name, (meaning, value_of) in _OF_JOBS.items():
            # Prometheus keeps the label `job` for itself.
            gauge = Gauge(f"esx_job_{name}", meaning, ["name", "id"], registry=registry)
            for job in jobs:
                if (value := value_of(job)) is not None:
                    gauge.labels(job.name, job.id).set(value)
        return generate_latest(self._registry) + generate_latest(registry)
