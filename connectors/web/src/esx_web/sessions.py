"""The cookies of one site, for one pass."""

import threading

from esx.http import Cookies


class Session:
    """Every request has the seed's cookies. Those of other pages are kept in reserve.

    Pages are fetched in no fixed order, so a cookie that chooses a language, say, would change
    other pages by chance. So the reserve is sent only to a page that turns the crawler away.
    """

    def __init__(self) -> None:
        self._sent = Cookies()
        self._reserve = Cookies()
        self._lock = threading.Lock()

    def cookies(self) -> Cookies:
        return self._sent.copy()

    def with_reserve(self) -> Cookies:
        return self._sent | self._reserve

    def note(self, jar: Cookies, *, for_all: bool) -> bool:
        """Take in the cookies that a request received. Return whether one has a new name."""
        if not (received := jar.received):
            return False
        with self._lock:
            count = len(self._reserve)
            self._reserve |= received
            if for_all:
                self._sent |= received
            return len(self._reserve) > count
