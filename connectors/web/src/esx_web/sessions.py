"""The cookies of one site, for one pass."""

import threading
from typing import TYPE_CHECKING

from esx.http import Cookies

if TYPE_CHECKING:
    from esx_web.signing_in import SignIn


class Session:
    """Every request has the cookies of the seed and the login. Others are kept in reserve.

    Pages are fetched in no fixed order, so a cookie that chooses a language, say, would change
    other pages by chance. So the reserve is sent only to a page that turns the crawler away.
    """

    def __init__(self, sign_in: "SignIn | None") -> None:
        self.sign_in = sign_in
        self._sent = Cookies()
        self._reserve = Cookies()
        self._lock = threading.Lock()

    def cookies(self) -> Cookies:
        return self._with_login(self._sent)

    def with_reserve(self) -> Cookies:
        return self._with_login(self._sent | self._reserve)

    def _with_login(self, jar: Cookies) -> Cookies:
        """The login's cookies win: the others may date from when the session had expired."""
        return jar | self.sign_in.cookies if self.sign_in else jar.copy()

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
