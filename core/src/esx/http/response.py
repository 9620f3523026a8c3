"""What a request gives, and how it fails."""

import time
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache

from msgspec import Struct

from esx.errors import ItemError

# In these, firewalls say that they sent a test for browsers in place of the page.
_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated", "sg-captcha")


class Response(Struct):
    """A reply from `url`, which is where redirects ended. Headers have lower-case names.

    `location` is the absolute target of a redirect that was not followed. `declined` says that
    the caller's `follow` or `accept` said no, so that `data` is empty.
    """

    status: int
    url: str
    headers: dict[str, str]
    data: bytes = b""
    reason: str = ""
    location: str | None = None
    declined: bool = False

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def media_type(self) -> str:
        """The Content-Type without its parameters; empty if there is none."""
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def status_line(self) -> str:
        return f"HTTP {self.status} {self.reason}".rstrip()

    def raise_for_status(self) -> None:
        if not self.ok:
            raise HttpError(f"{self.url}: {self.status_line}", self)

    @property
    def is_challenge(self) -> bool:
        """Whether the server puts the visitor off: a 202 says "later", and never holds the page."""
        return self.status == 202 or any(
            self.headers[name].lower() in ("challenge", "captcha")
            for name in _CHALLENGE_HEADERS
            if name in self.headers
        )

    def raise_for_challenge(self) -> None:
        if self.is_challenge:
            raise HttpError(
                f"{self.url}: HTTP {self.status} with a bot challenge or a notice to wait, in place"
                " of the content; ask the site's owner to let the crawler through",
                self,
            )

    def date(self, header: str) -> float | None:
        """A header's date in seconds since 1970, if it has a valid one."""
        return seconds_of(self.headers.get(header, ""))

    @property
    def served_at(self) -> float:
        """The time by the server's clock, which may differ from ours."""
        return self.date("date") or time.time()

    @property
    def retry_after(self) -> float:
        """The seconds for which the server asks to be left alone."""
        if (value := self.headers.get("retry-after")) is None or self.ok:
            return 0
        if value.replace(".", "", 1).isdecimal():
            return float(value)
        return max(0, (self.date("retry-after") or 0) - self.served_at)


# Replies of one second share their Date, and pages of one build their Last-Modified.
@lru_cache(maxsize=16)
def seconds_of(date: str) -> float | None:
    try:
        parts = parsedate_tz(date)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None


class HttpError(ItemError):
    """A request failed. `response` has the status and headers, if they were the cause."""

    def __init__(self, message: str, response: Response | None = None) -> None:
        super().__init__(message)
        self.response = response


class TooLarge(HttpError):
    """The body is over the size limit."""

    response: Response


class Declined(HttpError):
    """From `Fetcher.fetch`: the caller's `follow` or `accept` said no."""

    response: Response
