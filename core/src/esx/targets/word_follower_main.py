"""What a WordFollower's process runs. A byte on its input asks it to finish."""

import os
import sys
import threading
from contextlib import closing, suppress

from esx.errors import EsxError
from esx.targets.local_index import LocalIndex
from esx.targets.word_index import WordIndex

_SECONDS_BETWEEN_COMMITS = 1.5


def main() -> None:
    finishing, last_round = threading.Event(), False

    def listen() -> None:
        while os.read(0, 1):
            finishing.set()
        # Its parent has died.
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
