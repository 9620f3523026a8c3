"""Read what a user typed as a target."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from esx.errors import UsageError
from esx.job import Job, is_http
from esx.paths import real_path

if TYPE_CHECKING:
    from esx.cluster import Connection

_FORMS = "Use http(s)://HOST:9200[/INDEX], elasticsearch, local or FILE.ndjson."


@dataclass(frozen=True)
class TargetAddress:
    """A cluster, a file or, with neither, the embedded index. `index` is None if none is named."""

    index: str | None
    connection: "Connection | None" = None
    file: str | None = None


def target_kind(job: Job) -> Literal["cluster", "file", "local"] | None:
    """Which of the core's forms `job.to` has, if any. It may still be mistyped within that form."""
    to = _typed(job).lower()
    if to == "elasticsearch" or is_http(to):
        return "cluster"
    if to.endswith((".ndjson", ".jsonl")) and "://" not in to:
        return "file"
    return "local" if to == "local" else None


def read_address(job: Job, default_index: str | None = None) -> TargetAddress:
    to, kind = _typed(job), target_kind(job)
    index = job.elasticsearch.index or default_index
    connection = file = None
    if kind == "cluster":
        from esx.cluster import Connection, split_url

        url, typed_index = split_url(to) if is_http(to) else (None, None)
        index = typed_index or index
        connection = Connection.from_settings(
            job.elasticsearch,
            url=url,
            login=job.secrets.login(job.to or "") if url else None,
            secrets=job.secrets,
            folder=job.folder,
        )
    elif kind == "file":
        file = real_path(os.path.expanduser(to))
    elif kind is None:
        # Without a scheme, nothing has yet hidden a typed password.
        shown = to.rpartition("@")[2]
        if re.fullmatch(r"(?:[\w.-]+|\[[\w:]+\]):\d+(?:/.*)?", shown):
            raise UsageError(f"The target {shown} lacks a scheme: try http://{shown} or https://.")
        raise UsageError(f"{shown!r} is not a target. {_FORMS}")
    if index is not None and (fault := index_name_fault(index)):
        raise UsageError(fault)
    return TargetAddress(index, connection, file)


def _typed(job: Job) -> str:
    return (job.to or "local").strip()


def index_name_fault(name: str) -> str | None:
    """Why a cluster would refuse this name, if it would. A valid one is safe as a file's name."""
    if bad := re.search(r'[\\/*?"<>|,#:\s\x00-\x1f\ud800-\udfff]', name):
        rule = f"cannot contain {bad[0]!r}"
    elif name != name.lower():
        rule = f"must be in lower case, as in {name.lower()!r}"
    elif name in ("", ".", "..") or name[0] in "-_+":
        rule = "cannot be empty, be only dots, or start with -, _ or +"
    elif len(name.encode()) > 240:
        rule = "cannot be longer than 240 bytes"
    else:
        return None
    return f"{name!r} is not a valid index: a name {rule}."
