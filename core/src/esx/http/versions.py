"""The version of a fetched page: its validators, and a hash for servers that have none."""

import hashlib
import re

import msgspec
from msgspec import Struct

from esx.http.response import Response

_CODING_SUFFIX = r'[-;](?:gzip|deflate|br|zstd)"$'


class ResponseVersion(Struct, array_like=True, frozen=True):
    """`place` is a hash of the URL that the validators are from, at the end of any redirects."""

    digest: str = ""
    place: str = ""
    etag: str = ""
    modified: str = ""
    robots: str = ""

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()

    def conditions(self, url: str) -> dict[str, str]:
        if not self.place or self.place != _hash(url):
            return {}
        # Apache adds the compression's name to a tag, and then matches only the tag without it.
        tags = dict.fromkeys((self.etag, re.sub(_CODING_SUFFIX, '"', self.etag)))
        headers = {"If-None-Match": ", ".join(tags), "If-Modified-Since": self.modified}
        return {name: value for name, value in headers.items() if value}

    def is_confirmed_by(self, not_modified: Response) -> bool:
        """Whether a 304 proves that the stored page is still right.

        A site can change X-Robots-Tag without changing a page's ETag or date, and a 304 need not
        repeat that header. So a page that was restricted is downloaded again, unless it does.
        """
        if "x-robots-tag" in not_modified.headers:
            return not_modified.headers["x-robots-tag"] == self.robots
        return not any(word in self.robots.lower() for word in ("noindex", "nofollow", "none"))


def decode(text: str | None) -> ResponseVersion:
    try:
        return msgspec.json.decode(text or "[]", type=ResponseVersion)
    except msgspec.DecodeError:
        return ResponseVersion()


def version_of(response: Response, *, is_whole: bool) -> ResponseVersion:
    headers = response.headers
    etag, modified = headers.get("etag", ""), headers.get("last-modified", "")
    changed_at = response.date("last-modified")
    if changed_at is None or response.served_at - changed_at < 1:
        # A second edit within this second would get the same date, and from nginx, which makes
        # its tags of the date and size, perhaps the same tag.
        modified = ""
        if changed_at and f"{int(changed_at):x}-" in etag:
            etag = ""
    # The same bytes mean something else under another base URL, charset or robots rule.
    robots = headers.get("x-robots-tag", "")
    context = (response.url.partition("?")[0], headers.get("content-type"), robots, is_whole)
    digest = _hash(ascii(context), response.data)
    return ResponseVersion(digest, _hash(response.url), etag, modified, robots)


def _hash(text: str, data: bytes = b"") -> str:
    digest = hashlib.sha256(text.encode(errors="replace"))
    digest.update(data)
    return digest.hexdigest()[:24]
