"""The places that hold documents: a cluster, the embedded index, or an NDJSON file."""

from esx.job import Job
from esx.plan import Plan
from esx.state import slug
from esx.targets.contract import Hit as Hit
from esx.targets.contract import Target as Target
from esx.targets.destination import read_destination


def make_target(job: Job, plan: Plan) -> Target:
    """The target that `job.to` names. Nothing is opened yet."""
    destination = read_destination(job, plan.index.name)
    index = destination.index or slug(job.name)
    if destination.connection:
        from esx.targets.cluster import ClusterTarget

        return ClusterTarget(destination.connection, index, job, plan)
    if destination.file:
        from esx.targets.ndjson import NdjsonTarget

        return NdjsonTarget(destination.file, index)
    from esx.targets.local import LocalTarget

    return LocalTarget(index, job, plan)
