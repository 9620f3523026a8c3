"""The origin of a URL, in one spelling."""

import re
from functools import lru_cache

DEFAULT_PORTS = {"http": 80, "https": 443}

_UP_TO_PATH = re.compile(r"(?s).*?://[^/?#]*")


def origin_of(url: str) -> str:
    """`scheme://host[:port]` in lower case, without a default port. Empty for a path.

    The URL is not checked, and must hold no password: `Secrets.hide` takes that out.
    """
    start = _UP_TO_PATH.match(url)
    return _normalized(start[0]) if start else ""


@lru_cache(maxsize=1024)
def _normalized(origin: str) -> str:
    scheme, _, authority = origin.lower().partition("://")
    origin = f"{scheme}://{authority.rpartition('@')[2]}"
    port = DEFAULT_PORTS.get(scheme)
    return origin.removesuffix(f":{port}") if port else origin
