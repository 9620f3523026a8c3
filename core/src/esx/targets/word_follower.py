"""A process that adds to a word index, for a large crawl or for a search that is far behind.

In their own process, this work would compete with them for the interpreter.
"""

import os
import subprocess
import sys
import threading
from contextlib import closing, suppress

from esx.errors import EsxError
from esx.targets.local_index import LocalIndex
from esx.workers.launch import start_python

_SECONDS_BETWEEN_COMMITS = 1.5
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; from esx.targets.word_follower import main; main()"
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


def main() -> None:
    from esx.targets.word_index import WordIndex

    finishing, last_round = threading.Event(), False

    def listen() -> None:
        while os.read(0, 1):
            finishing.set()
        # The crawl has died.
        os._exit(1)

    def wait() -> bool:
        nonlocal last_round
        go_on = not last_round
        last_round = finishing.wait(_SECONDS_BETWEEN_COMMITS)
        return go_on

    threading.Thread(target=listen, daemon=True).start()
    with suppress(EsxError), closing(LocalIndex(sys.argv[1], create=False)) as record:
        WordIndex(record).follow(wait)
    os._exit(0)
