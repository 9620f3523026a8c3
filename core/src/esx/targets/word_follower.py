"""A process that adds to a word index, for a large crawl or for a search that is far behind.

In their own process, this work would compete with them for the interpreter.
"""

import os
import subprocess
import sys
from contextlib import suppress

from esx.workers.launch import start_python

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; import esx.targets.word_follower_main as m; m.main()"
)


class WordFollower:
    """It only saves time: whatever it leaves undone, the next catch-up does or reports."""

    def __init__(self, name: str) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._process = start_python(
                ["-P", "-c", _PROGRAM, name, *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def finish(self) -> None:
        """Wait until it has added all that was written."""
        if self._process and self._process.stdin:
            with suppress(OSError):
                os.write(self._process.stdin.fileno(), b".")
            self._process.wait()

    def close(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
