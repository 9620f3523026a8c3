"""List a folder tree, saying what was left out and what could not be seen."""

import fnmatch
import os
from collections.abc import Iterator

from esx import Incomplete, Job, Resource, Skipped, UsageError, Volume


def walk(root: str, job: Job) -> Iterator[Resource | Skipped | Incomplete | Volume]:
    settings = job.settings
    if not os.path.exists(root):
        raise UsageError(f"There is no folder {root}.")
    folders = [(root, os.stat(root).st_dev)]
    while folders:
        folder, device = folders.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
                    uri = entry.path + "/" if is_folder else entry.path
                    hit = [p for p in settings.excludes if fnmatch.fnmatch(name.lower(), p.lower())]
                    if hit:
                        yield Skipped(f"excluded by the pattern {hit[0]} (fs.excludes)", uri)
                    elif name[0] == "." and not settings.hidden:
                        yield Skipped("hidden (fs.hidden includes it)", uri)
                    elif entry.path in job.own_paths:
                        yield Skipped("written by esx itself", uri)
                    elif is_folder:
                        if (inner := entry.stat().st_dev) != device:
                            yield Volume(uri)
                        folders.append((entry.path, inner))
                    elif not entry.is_file(follow_symlinks=False):
                        yield Skipped("not a regular file", uri)
                    else:
                        s = entry.stat()
                        yield Resource(uri, f"{s.st_mtime_ns}-{s.st_ctime_ns}-{s.st_size}")
        except OSError as error:
            yield Incomplete(folder + "/", f"cannot be listed: {error.strerror}")
