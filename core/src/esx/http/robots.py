"""robots.txt, as RFC 9309 has it."""

import logging
import re
import threading
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from esx.errors import Unavailable
from esx.formats.text import decode_text
from esx.http import logins
from esx.http.fetcher import Fetcher
from esx.http.response import HttpError
from esx.urls import origin_of

if TYPE_CHECKING:
    from protego import Protego

log = logging.getLogger("esx")

_KEPT_FOR = 24 * 3600
_PARSED_BYTES = 2 * 2**20
_NOTABLE_DELAY = 5
_AGENT_LINE = r"(?im)^[ \t]*user[- ]?agent[ \t]*:[ \t]*([^\s/#*]+).*"


@dataclass
class _RobotsFile:
    rules: "Protego | None" = None
    fault: str | None = None
    expires: float = float("-inf")
    lock: threading.Lock = field(default_factory=threading.Lock)


class Robots:
    """The rules of each origin, fetched once. Unless they are to be obeyed, all is allowed."""

    def __init__(self, fetcher: Fetcher, robot_name: str = "esx", *, obey: bool = True) -> None:
        self._fetcher = fetcher
        self._name = robot_name
        self._obey = obey
        self._files: dict[str, _RobotsFile] = {}

    def allows(self, url: str) -> bool:
        """Raises Unavailable if the rules cannot be had, which forbids everything."""
        if not self._obey:
            return True
        file = self._file(origin_of(url))
        if file.fault:
            raise Unavailable(f"{file.fault}; a host is not crawled while its robots.txt fails")
        return file.rules is None or file.rules.can_fetch(url, self._name)

    def sitemaps(self, origin: str) -> list[str]:
        """Raises Unavailable if robots.txt fails."""
        file = self._file(origin)
        if file.fault:
            raise Unavailable(file.fault)
        return list(file.rules.sitemaps) if file.rules else []

    def _file(self, origin: str) -> _RobotsFile:
        file = self._files.get(origin) or self._files.setdefault(origin, _RobotsFile())
        if file.expires < time.monotonic():
            with file.lock:
                if file.expires < time.monotonic():
                    try:
                        file.rules, file.fault = self._download(f"{origin}/robots.txt"), None
                    except HttpError as error:
                        file.fault = str(error)
                    file.expires = time.monotonic() + _KEPT_FOR
        return file

    def _download(self, url: str) -> "Protego | None":
        response = self._fetcher.request(
            "GET",
            url,
            follow=lambda target: not logins.is_login_or_notice(target, url),
            accept=lambda response: response.ok,
        )
        if response.status >= 500 or response.status == 429:
            response.raise_for_status()
        if not response.ok:
            return None
        response.raise_for_challenge()
        from protego import Protego

        text = decode_text(response.data[:_PARSED_BYTES], "utf-8")
        rules = Protego.parse(re.sub(_AGENT_LINE, self._exact_agent, "\n".join(text.splitlines())))
        if self._obey and (delay := rules.crawl_delay(self._name)):
            self._fetcher.set_delay(url, delay)
            if delay >= _NOTABLE_DELAY:
                log.info("%s asks for %g seconds between requests.", url, delay)
        return rules

    def _exact_agent(self, line: re.Match[str]) -> str:
        """Protego would take a group for `es` as ours, and one for `esx/1.0` as another's."""
        return f"User-agent: {self._name if line[1].lower() == self._name else '(another)'}"
