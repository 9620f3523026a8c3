"""The places that hold documents: a cluster, the embedded index, an NDJSON file or a plugin's."""

from esx.job import Job
from esx.plan import Plan
from esx.state import slug
from esx.targets.address import read_address, target_kind
from esx.targets.contract import Target as Target


def make_target(job: Job, plan: Plan, *, plugin_indexes: bool = False) -> Target:
    """The target that `job.to` names. Nothing is opened yet.

    `plugin_indexes` says that a plugin implements the `index` hook. A `job.to` in none of the
    core's forms is then left to that plugin, and is no error.
    """
    if plugin_indexes and target_kind(job) is None:
        from esx.targets.plugin import PluginTarget

        return PluginTarget(job, plan)
    address = read_address(job, plan.index.name)
    index = address.index or slug(job.name)
    if address.connection:
        from esx.targets.cluster import ClusterTarget

        return ClusterTarget(address.connection, index, job, plan)
    if address.file:
        from esx.targets.ndjson import NdjsonTarget

        return NdjsonTarget(address.file, index, job.owner_prefixes)
    from esx.targets.local import LocalTarget

    return LocalTarget(index, job, plan)
