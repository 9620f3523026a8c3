"""List a tree of files for `discover`, so that nothing unseen passes for deleted."""

from collections.abc import Iterator

from esx.folders.filters import Filters, Selection
from esx.folders.local import LocalStorage, file_status
from esx.folders.local_permissions import system_permissions, with_acl
from esx.folders.names import Names
from esx.folders.permissions import Access, Permissions
from esx.folders.storage import FileStatus, Storage, as_folder
from esx.folders.walk import Amend, Listed, OnFolder, Walk
from esx.job import Job
from esx.model import Incomplete
from esx.plan import Changes

__all__ = [
    "Access",
    "Amend",
    "FileStatus",
    "Filters",
    "Listed",
    "Names",
    "Permissions",
    "Selection",
    "Storage",
    "as_folder",
    "file_status",
    "list_folder",
    "system_permissions",
    "watch_folders",
    "with_acl",
]


def list_folder(
    source: str,
    job: Job,
    selection: Selection | None = None,
    storage: Storage | None = None,
    *,
    on_folder: OnFolder | None = None,
) -> Iterator[Listed]:
    """Yield a versioned Resource for each file under `source`, which is local by default.

    Hidden files, lock files, recycle bins and esx's own files are Skipped, as is a folder that
    holds `.fscrawlerignore`. A folder that cannot be read is Incomplete, and a mount point is a
    Volume. A resource has its `readers` if the storage can tell them.

    `on_folder(uri, names)` is called before a folder's files are listed. It may return a function
    that amends each of their resources, or raise ItemError to leave them as they were.
    """
    storage = storage or job.shared(LocalStorage)
    return iter(Walk(source, storage, selection or Selection(), job, on_folder))


def watch_folders(job: Job, selection: Selection | None = None) -> Iterator[Changes | Incomplete]:
    """For `Plan.watch`: follow those of the job's sources that are local folders or files.

    Give it the `selection` that `list_folder` gets, which then visits only what has changed.
    """
    from esx.folders.watching import watch

    return watch(job, selection or Selection())
