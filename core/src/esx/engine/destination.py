"""Where a pass writes: the `index` hook first, then the core's own targets."""

from collections.abc import Iterator, Sequence

from esx.errors import EsxError, Unavailable, UsageError
from esx.job import Job
from esx.model import Operation, Outcome, Stamp
from esx.plan import Plan
from esx.plugins import Hooks
from esx.state import slug
from esx.targets import make_target
from esx.targets.contract import Target


def choose_target(job: Job, plan: Plan, hooks: Hooks) -> Target:
    try:
        return make_target(job, plan)
    except UsageError:
        if hooks.overridden("index"):
            return PluginTarget(job, plan)
        raise


def write(operations: Sequence[Operation], job: Job, hooks: Hooks, target: Target) -> list[Outcome]:
    try:
        answer = hooks.index(operations=operations, job=job)
        outcomes = None if answer is None else list(answer)
    except EsxError:
        raise
    except Exception as error:
        raise Unavailable(hooks.fault(error)) from error
    if outcomes is None:
        return target.write(operations)
    if len(outcomes) != len(operations) or not all(isinstance(o, Outcome) for o in outcomes):
        raise UsageError("The index hook must give one Outcome for each operation, in order.")
    return outcomes


def pretend(operations: Sequence[Operation]) -> list[Outcome]:
    return [Outcome()] * len(operations)


class PluginTarget:
    """Stands for a place that only a plugin's `index` hook knows. It cannot be read back."""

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
    def abort(self) -> None: ...
    def close(self) -> None: ...
