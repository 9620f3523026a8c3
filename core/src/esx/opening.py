"""Open and replace files that other programs may be using, which only Windows minds."""

import os
import sys
from typing import IO


def open_file(path: str) -> IO[bytes]:
    if sys.platform == "win32":
        from esx.windows.files import open_shared

        return open_shared(path)
    return open(path, "rb")


def replace_file(source: str, target: str) -> None:
    if sys.platform == "win32":
        from esx.windows.files import replace

        return replace(source, target)
    return os.replace(source, target)
