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
_HAS_PREVIOUS = rb"(?i)rel\s*=\s*[\"']?prev"
# A view for printing has a few words of its own, such as "printed on" and the date.
_SPARE_WORDS = 3
_SPARE_SHARE = 0.01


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


def covers(canonical_text: str, text: str, *, strictly: bool) -> bool:
    """Whether a page can give way without loss. Sites name page 1 as canonical for page 2."""
    words = _words(text)
    spare = 0 if strictly else max(_SPARE_WORDS, _SPARE_SHARE * len(words))
    return len(words - _words(canonical_text)) <= spare


def is_later_page(content: Content, named: Content) -> bool:
    """Whether its URL has another number, or only one of the two links to a previous page."""
    own, others = (
        (re.findall(r"\d+", each.url or ""), bool(re.search(_HAS_PREVIOUS, each.data or b"")))
        for each in (content, named)
    )
    return own != others


def _words(text: str) -> set[str]:
    # Chinese, Japanese and Thai have no spaces, so a long run counts as several words.
    return set(re.findall(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\w+", text.casefold()))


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
