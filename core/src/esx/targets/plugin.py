"""A target that a plugin writes to."""

from collections.abc import Iterator, Sequence

from esx.errors import UsageError
from esx.job import Job
from esx.model import Operation, Outcome, Stamp
from esx.plan import Plan
from esx.state import slug


class PluginTarget:
    """Stands for a place that only a plugin's `index` hook knows. It cannot be read back.

    The hook is asked before any target, so `write` gets only what the plugin passed on.
    """

    from_scratch = False
    writers = 1
    files: tuple[str, ...] = ()

    def __init__(self, job: Job, plan: Plan) -> None:
        self.address = str(job.to)
        self.index = job.elasticsearch.index or plan.index.name or slug(job.name)

    def write(self, operations: Sequence[Operation]) -> list[Outcome]:
        raise UsageError(f"Neither esx nor a plugin can write to {self.address}.")

    def identity(self, index: str) -> str:
        return "unknown"

    def count(self, index: str) -> None:
        return None

    def revision(self, index: str) -> None:
        return None

    def stamps(self, index: str) -> Iterator[tuple[str, Stamp]]:
        return iter(())

    def routed_indices(self) -> list[str]:
        return []

    def open(self, *, read_only: bool) -> None: ...
    def finish(self, *, complete: bool) -> None: ...
    def publish(self) -> None: ...
    def abort(self) -> None: ...
    def close(self) -> None: ...
