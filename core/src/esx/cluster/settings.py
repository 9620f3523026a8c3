"""The settings of an index."""

from fnmatch import fnmatchcase
from typing import Any

# These describe one index's identity, history or present state.
_PER_INDEX = """
    uuid creation_date* provided_name version.* history.uuid resize.* shrink.* blocks.*
    routing.allocation.initial_recovery.* verified_* frozen search.throttled store.snapshot.*
    mapping.single_type soft_deletes.enabled translog.retention.* lifecycle.indexing_complete
    downsample.* remote_store.* xpack.ccr.*
"""
# These name a cluster's nodes, policies and pipelines, or are for it to choose.
_PER_CLUSTER = """
    routing.allocation.* lifecycle.* plugins.* opendistro.* default_pipeline final_pipeline
    search.default_pipeline hidden replication.type
"""


def flat_settings(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Settings may be nested or dotted, and may leave out `index.`: give them one spelling."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= flat_settings(value, f"{prefix}{key}.")
        else:
            flat["index." + f"{prefix}{key}".removeprefix("index.")] = value
    return flat


def portable_settings(settings: dict[str, Any], *, same_cluster: bool = False) -> dict[str, Any]:
    """Of an index's flat settings, those that another index can be created with."""
    patterns = _PER_INDEX if same_cluster else _PER_INDEX + _PER_CLUSTER
    unwanted = [f"index.{pattern}" for pattern in patterns.split()]
    return {k: v for k, v in settings.items() if not any(fnmatchcase(k, p) for p in unwanted)}
