"""Stop at crawler traps: links that would go on for ever.

Only links that lead *onward* from a page can: into a deeper folder, to itself with another
query, or to its own URL with the next number. These few carry a `trail` in their `meta`:
hashes of the linking page and of its subfolders' names, and how often in a row each has repeated.
"""

import hashlib
import re
from collections.abc import Iterator

from esx import Content, Resource
from esx_web import urls

_LONGEST_URL = 2048
_DEEPEST_PATH = 32
# Pages in a row that may be identical, or may link to the same names of subfolders.
_SAME_PAGES = 5
_SAME_FOLDERS = 3


def follow(content: Content, url: str, links: dict[str, str], text_key: str) -> Iterator[Resource]:
    """`links` maps each URL to the link as written. The page is warned about if it is a trap."""
    folder, query, following = urls.folder(url), url.partition("?")[0] + "?", _next_number(url)
    depth = folder.count("/")
    sideways, others, endless = [], [], []
    deeper: dict[str, str] = {}
    for link, written in links.items():
        slashes = link.partition("?")[0].count("/")
        if slashes > _DEEPEST_PATH or len(link) > _LONGEST_URL:
            endless.append(link)
        elif link.startswith(query) or link == following:
            sideways.append(link)
        elif slashes > depth and written.startswith("../"):
            deeper[link] = written
        elif slashes > depth and link.startswith(folder):
            deeper[link] = link[len(folder) :]
        else:
            others.append(link)
    yield from map(Resource, others)
    if not (deeper or sideways or endless):
        return
    page = _short_hash(text_key, *deeper.values(), *(links[link] for link in others))
    # Archives and generated trees do have the same numbers at every level.
    shape = _short_hash(*(way for way in deeper.values() if urls.folder(way).strip("0123456789/")))
    former_page, same_pages, former_shape, same_shapes = content.resource.meta.get(
        "trail", ("", 0, "", 0)
    )
    same_pages = same_pages + 1 if page == former_page else 0
    same_shapes = same_shapes + 1 if shape and shape == former_shape else 0
    onward: list[str] = []
    if same_pages or same_shapes >= _SAME_FOLDERS:
        endless += deeper
    else:
        onward += deeper
    if same_pages >= _SAME_PAGES:
        endless += sideways
    else:
        onward += sideways
    if endless:
        content.warn(f"a trap of endless URLs: links such as {endless[0][:200]} were not followed")
    trail = {"trail": (page, same_pages, shape, same_shapes)}
    for link in onward:
        yield Resource(link, meta=trail)


def _next_number(url: str) -> str | None:
    number = re.search(r"(?<!\d)(\d{1,9})([./][a-z]*)?$", url[-20:])
    if not number:
        return None
    return f"{url[: -len(number[0])]}{int(number[1]) + 1}{number[2] or ''}"


def _short_hash(*parts: str) -> str:
    return hashlib.blake2b("\n".join(parts).encode(), digest_size=6).hexdigest() if parts else ""
