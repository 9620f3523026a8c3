"""Resolve links once: most of a page's links were on the page before it."""

from functools import lru_cache

from esx import Job, origin_of
from esx_web import urls
from esx_web.scope import Scope

_REMEMBERED = 65_536


class Links:
    """Keeps a worker's scopes, and the links resolved within them."""

    def __init__(self, job: Job) -> None:
        self.scope = lru_cache(None)(
            lambda seed, landing, folder: Scope(seed, landing, job, folder)
        )
        self._admit = lru_cache(_REMEMBERED)(Scope.admit)

    def resolve(self, links: list[str], base: str, scope: Scope) -> dict[str, str]:
        """The URLs to visit, each with a link that leads to it."""
        admit, folder, root = self._admit, urls.folder(base), origin_of(base) + "/"
        found = {}
        for link in links:
            if link.startswith("data:"):  # A whole file, which the cache must not keep.
                continue
            # The less of the base that a link depends on, the more pages share its result.
            if link.startswith(("/", "https://", "http://")):
                url = admit(scope, link, root)
            else:
                url = link and admit(scope, link, base if link[0] in "?#" else folder)
            if url:
                found[url] = link
        return found
