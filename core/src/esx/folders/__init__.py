"""List a tree of files for `discover`, so that nothing unseen passes for deleted."""

from collections.abc import Iterator

from esx.folders.filters import Filters, Selection
from esx.folders.local import LocalStorage
from esx.folders.storage import FileStatus, Storage, as_folder
from esx.folders.walk import Listed, Walk
from esx.job import Job

__all__ = ["FileStatus", "Filters", "Listed", "Selection", "Storage", "as_folder", "list_folder"]


def list_folder(
    source: str, job: Job, selection: Selection | None = None, storage: Storage | None = None
) -> Iterator[Listed]:
    """Yield a versioned Resource for each file under `source`, which is local by default.

    Hidden files, lock files, recycle bins and esx's own files are Skipped, a folder that cannot
    be read is Incomplete, and a mount point is a Volume.
    """
    return iter(Walk(source, storage or job.shared(LocalStorage), selection or Selection(), job))
