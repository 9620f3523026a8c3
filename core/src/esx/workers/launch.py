"""Start another Python, out of reach of the Ctrl-C that this one handles."""

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any


def start_python(arguments: Sequence[str], **streams: Any) -> subprocess.Popen[bytes]:
    """On POSIX it leads a process group, so that it can be killed with its children."""
    if sys.platform != "win32":
        command = [sys.executable, *arguments]
        return subprocess.Popen(command, start_new_session=True, **streams)
    # A virtual environment's python.exe only launches the real one, whose memory would then go
    # unwatched. The multiprocessing module passes it by in the same way.
    environment = dict(os.environ)
    program = getattr(sys, "_base_executable", sys.executable)
    if program != sys.executable:
        environment["__PYVENV_LAUNCHER__"] = sys.executable
    flags = subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen([program, *arguments], env=environment, creationflags=flags, **streams)
