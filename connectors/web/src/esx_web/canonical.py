"""The page that another names as canonical, and whether it can be believed."""

import re

from esx import Content
from esx_web import kinds
from esx_web.scope import Scope

_HEAD_BYTES = 128 * 1024
_IN_HEADER = r"(?i)<([^<>]*)>[^<>]*?;\s*rel\s*=\s*\"?canonical"
_IN_PAGE = rb"(?i)<link\s[^<>]{0,2000}?rel\s*=\s*[\"']?canonical[^<>]{0,2000}>"
_PLAIN_HREF = rb"href=\"((?:https?|file)://[!#-%'-~]+)\""
_NOINDEX = rb"(?i)<meta\s[^<>]{0,500}?(?:noindex|[\"']none[\"'])"


def named_by(content: Content, scope: Scope) -> str:
    """The canonical URL, if it is in scope and another page's."""
    url = content.url or content.resource.uri
    if "link" in content.headers and (header := re.search(_IN_HEADER, content.headers["link"])):
        found = scope.admit(header[1], url)
    else:
        found = _in_page(content, url, scope)
    # Templates that give every page the front page as canonical are a common mistake.
    is_front_page = found in (scope.seed, f"{scope.home}/")
    if not found or found in (url, content.resource.uri):
        return ""
    return "" if is_front_page and url.partition("?")[0] != (scope.landing or found) else found


def is_indexable(content: Content, scope: Scope) -> bool:
    """Whether the page named is sure to be indexed itself. Otherwise, both would be lost."""
    return not (
        named_by(content, scope)
        or re.search("(?i)noindex|none", content.headers.get("x-robots-tag", ""))
        or re.search(_NOINDEX, (content.data or b"")[:_HEAD_BYTES])
    )


def _in_page(content: Content, url: str, scope: Scope) -> str | None:
    data = content.data or b""
    content_type = content.headers.get("content-type", "text/html")
    if not content_type.lower().startswith(kinds.HTML):
        return None
    # This runs beside the engine, so only a page that seems to name another is parsed.
    if data.find(b"anonical", 0, _HEAD_BYTES) < 0:
        return None
    if not (tag := re.search(_IN_PAGE, data[:_HEAD_BYTES])):
        return None
    plain = re.search(_PLAIN_HREF, tag[0])
    if plain and scope.admit(plain[1].decode(), url) in (None, url):
        return None
    from esx import parse_html
    from esx_web import page

    tree = parse_html(data[:_HEAD_BYTES], content_type=content_type)
    link = tree.css_first("head link[rel~=canonical i][href]")
    return scope.admit(link.attributes["href"] or "", page.base(tree, url)) if link else None
