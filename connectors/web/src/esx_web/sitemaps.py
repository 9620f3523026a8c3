"""List the pages that a site's sitemaps name."""

import zlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from xml.parsers import expat

from esx import Incomplete, ItemError, Memo, Resource, Skipped, Unavailable, decode_text
from esx.http import Response, Robots
from esx_web import urls
from esx_web.scope import Scope

#: A GET, with the options of `Fetcher.request`.
Request = Callable[..., Response]

# The limits of the sitemap protocol.
_MOST_BYTES = 52_428_800
_MOST_SITEMAPS = 50_000
_BLOCK = 256 * 1024
# The memo's key for the sitemaps that have worked. It is stored, so it must not change.
_WORKED = "listed"
_MOST_SAVED_ONE_BY_ONE = 100
# By its root, the elements that lead to each URL in a sitemap, or in a feed that serves as one.
_PATHS = {
    "sitemapindex": ["sitemapindex", "sitemap", "loc"],
    "urlset": ["urlset", "url", "loc"],
    "rss": ["rss", "channel", "item", "link"],
    "rdf": ["rdf", "item", "link"],
    "feed": ["feed", "entry", "link"],
}


class _Tried(NamedTuple):
    """A sitemap that was read to its end, or else has a `fault` that makes it unusable."""

    url: str
    fault: str | None
    is_guess: bool = False


class _Unusable(Exception):
    """The server's answer is that there is no sitemap here for us."""


def listed(
    scope: Scope, request: Request, robots: Robots, memo: dict[str, Any]
) -> Iterator[Resource | Skipped | Incomplete | Memo]:
    """The pages in a site's sitemaps, and a memo of the sitemaps that have worked.

    Many sites have no sitemap, and one that is named but unusable is only worth a warning. But if
    one that worked in an earlier pass is missing, its pages must not be taken for deleted. `memo`
    is from that pass. A sitemap is forgotten once a complete listing no longer names it.
    """
    earlier = set(memo.get(_WORKED, ()))
    working: set[str] = set()
    is_complete = True
    for found in _walk(scope, request, robots):
        match found:
            case _Tried(url, fault=None):
                working.add(url)
                # At once, in case the run is interrupted. Not for thousands: each memo has all.
                if url not in earlier and len(working) <= _MOST_SAVED_ONE_BY_ONE:
                    yield Memo({_WORKED: sorted(earlier | working)})
            case _Tried(url, fault, is_guess):
                if url in earlier:
                    is_complete = False
                    yield Incomplete(
                        "",
                        f"the sitemap {url} no longer works ({fault});"
                        " if it is gone for good, run again with --restart",
                    )
                elif not is_guess:
                    reason = f"this sitemap was not read ({fault}), so its pages may be missing"
                    yield Skipped(reason, scope.keys.mask(url), warning=True)
            case Incomplete():
                is_complete = False
                yield found
            case Resource():
                yield found
    yield Memo({_WORKED: sorted(working if is_complete else earlier | working)})


def _walk(
    scope: Scope, request: Request, robots: Robots
) -> Iterator[Resource | Incomplete | _Tried]:
    """Each sitemap's pages, and then how it went. Indexes of sitemaps are followed."""
    try:
        named = [urls.resolve(url, f"{scope.home}/") for url in robots.sitemaps(scope.home)]
    except Unavailable as error:
        named = []
        yield Incomplete("", f"the sitemaps are unknown: {error}")
    declared = [url for url in named if url]
    usual_folders = (f"{scope.home}/", scope.home + scope.main_folder)
    has_own = any(map(scope.is_own_host, declared))
    guessed = [] if has_own else [f"{folder}sitemap.xml" for folder in usual_folders]
    waiting = deque(dict.fromkeys(declared + guessed))
    seen = set(waiting)
    while waiting:
        sitemap = waiting.popleft()
        try:
            response = _download(sitemap, scope, request, robots)
            for is_sitemap, link in _entries(response):
                if not is_sitemap:
                    if page := scope.admit(link, sitemap, documents=False):
                        yield Resource(page)
                elif url := urls.resolve(link, sitemap):
                    if len(seen) >= _MOST_SITEMAPS:
                        raise ItemError(f"{sitemap}: more than {_MOST_SITEMAPS:,} sitemaps")
                    if url not in seen:
                        seen.add(url)
                        waiting.append(url)
        except _Unusable as fault:
            yield _Tried(sitemap, str(fault), is_guess=sitemap in guessed)
        except (ItemError, Unavailable) as error:
            yield Incomplete("", f"a sitemap cannot be read: {error}")
        else:
            yield _Tried(sitemap, None)


def _download(url: str, scope: Scope, request: Request, robots: Robots) -> Response:
    def may_follow(target: str) -> bool:
        resolved = urls.resolve(target)
        return resolved is not None and scope.is_own_host(resolved) and robots.allows(resolved)

    if not scope.is_own_host(url):
        raise _Unusable("it is on another host")
    if not robots.allows(url):
        raise _Unusable("robots.txt disallows it")
    response = request(
        url, follow=may_follow, accept=lambda response: response.ok, max_size=_MOST_BYTES
    )
    response.raise_for_challenge()
    if response.status >= 500 or response.status in (408, 429):
        response.raise_for_status()
    return response


def _entries(response: Response) -> Iterator[tuple[bool, str]]:
    """Each URL, after whether it is another sitemap's."""
    if not response.ok:
        raise _Unusable(response.status_line)
    data = _unzipped(response) if response.data.startswith(b"\x1f\x8b") else response.data
    text = decode_text(data, "utf-8").lstrip()
    if text.startswith(("http://", "https://")):
        return ((False, line) for line in text.splitlines() if line.strip())
    return _locations(text, response.url)


def _unzipped(response: Response) -> bytes:
    stream = zlib.decompressobj(zlib.MAX_WBITS + 16)
    try:
        data = stream.decompress(response.data, _MOST_BYTES + 1)
    except zlib.error:
        raise ItemError(f"{response.url}: its compression is damaged") from None
    if not stream.eof:
        raise ItemError(f"{response.url}: cut short, or over the protocol's limit of 50 MiB")
    return data


def _locations(text: str, url: str) -> Iterator[tuple[bool, str]]:
    """In blocks, since the tree of a full sitemap would be the largest thing in the process."""
    inside: list[str] = []
    pieces: list[str] = []
    found: list[tuple[bool, str]] = []
    is_sitemap = False

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal is_sitemap
        inside.append(name.rpartition(":")[2].lower())
        pieces.clear()
        if inside[0] not in _PATHS:
            raise _Unusable("it is not a sitemap")
        is_sitemap = True
        if "hreflang" in attributes and "href" in attributes and inside[0] == "urlset":
            found.append((False, attributes["href"]))
        # Atom has the URL in an attribute.
        elif "href" in attributes and attributes.get("rel", "alternate") == "alternate":
            pieces.append(attributes["href"])

    def end(_: str) -> None:
        # An image's or a video's `loc` lies deeper.
        if inside == _PATHS[inside[0]] and (link := "".join(pieces).strip()):
            found.append((inside[0] == "sitemapindex", link))
        inside.pop()

    def refuse_entity(*_: object) -> None:
        raise ItemError(f"{url}: it declares XML entities")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = pieces.append, refuse_entity
    for at in range(0, len(text) + 1, _BLOCK):
        try:
            parser.Parse(text[at : at + _BLOCK], at + _BLOCK > len(text))
        except expat.ExpatError as error:
            if not is_sitemap:
                raise _Unusable("it is not a sitemap") from None
            yield from found
            raise ItemError(f"{url}: {error}") from None
        yield from found
        found.clear()
