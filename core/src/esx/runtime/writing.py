"""Write a batch: through the `index` hook if it answers, or else to the job's target."""

from collections.abc import Sequence

from esx.errors import EsxError, Unavailable, UsageError
from esx.job import Job
from esx.model import Operation, Outcome
from esx.plugins import Hooks
from esx.targets.contract import Target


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


def dry_run_write(operations: Sequence[Operation]) -> list[Outcome]:
    return [Outcome()] * len(operations)
