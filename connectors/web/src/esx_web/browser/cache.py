"""The scripts and data that were downloaded in this pass."""

import threading
from collections import defaultdict
from collections.abc import Callable

from esx.http import Response
from esx_web import kinds

_MOST_BYTES = 64 * 2**20


class Cache:
    """An app's pages ask for the same scripts. With docsify's search, each asks for all texts."""

    def __init__(self) -> None:
        self._responses: dict[str, Response] = {}
        self._downloading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()
        self._size = 0

    def get(self, url: str, headers: dict[str, str], download: Callable[[], Response]) -> Response:
        key = repr((url, sorted(pair for pair in headers.items() if pair[0] != "Referer")))
        with self._lock:
            downloading = self._downloading[key]
        with downloading:
            with self._lock:
                if (response := self._responses.pop(key, None)) is not None:
                    # The order of the keys is that of their last use.
                    self._responses[key] = response
                    return response
            try:
                self._keep(key, response := download())
            finally:
                with self._lock:
                    self._downloading.pop(key, None)
        return response

    def _keep(self, key: str, response: Response) -> None:
        is_fleeting = "no-store" in response.headers.get("cache-control", "")
        # A page in the place of a script or data is likely to be an error or a login.
        if not response.ok or is_fleeting or response.media_type in kinds.HTML:
            return
        with self._lock:
            if key not in self._responses:
                self._responses[key] = response
                self._size += len(key) + len(response.data)
            while self._size > _MOST_BYTES:
                oldest = next(iter(self._responses))
                self._size -= len(oldest) + len(self._responses.pop(oldest).data)
