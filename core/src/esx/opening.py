"""What differs on Windows in opening and replacing a file, which others may be using."""

import os
import stat
import sys
from typing import IO

__all__ = ["copy_permissions", "replace_file"]


def open_file(path: str) -> IO[bytes]:
    if sys.platform == "win32":
        from esx.windows.files import open_shared

        return open_shared(path)
    return open(path, "rb")


def copy_permissions(source: str, target: str) -> None:
    if sys.platform == "win32":
        from esx.windows.files import copy_access_list

        return copy_access_list(source, target)
    return os.chmod(target, stat.S_IMODE(os.stat(source).st_mode))


def replace_file(source: str, target: str) -> None:
    if sys.platform == "win32":
        from esx.windows.files import replace

        return replace(source, target)
    return os.replace(source, target)
