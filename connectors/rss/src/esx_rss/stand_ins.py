"""Tell a short article from a page that stands in for it until scripts have run.

Bot challenges, empty apps and redirects by script come in every language, but none of them says
what the entry does, or has prose in an `article`.
"""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

# No more than "Loading" and a heading or two.
_BARE = 100
# Thai, Japanese and Chinese have no spaces, and Korean joins endings to its words.
# So each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7a3"
_PROSE = ":is(p,li,figcaption,blockquote):not(noscript *,nav *,form *)"
# In any language, a word or two that trail off.
_WAITING = r"[\w ,]{1,40}(?:\.\.\.|…)|(?i:loading|please wait)\W*"


class Subject(NamedTuple):
    """What a feed says of an article. `home` is the page of the feed itself."""

    title: str = ""
    summary: str = ""
    home: str = ""


def is_stand_in(tree: LexborHTMLParser, text: str, subject: Subject) -> bool:
    """For a whole page whose main `text` is short."""
    if all("json" in (script.attrs.get("type") or "") for script in tree.tags("script")):
        return False
    said = [words for words in map(_words, (subject.title, subject.summary)) if words]
    shown = _words(text)
    if not said or _repeats(said, shown):
        return False
    if _has_prose(tree, "article", text):
        return False
    if "javascript" in shown and not any("javascript" in words for words in said):
        return True
    notices = sum(len(node.text(strip=True)) for node in tree.tags("noscript"))
    # An app's server often fills in the title, and nothing else.
    if len(text) - notices > _BARE or _has_prose(tree, "main,[role=main],figure", text):
        shown |= _words(" ".join(node.text() for node in tree.css("title, h1")))
    return not _repeats(said, shown)


def has_login_beside_article(tree: LexborHTMLParser, text: str) -> bool:
    """Some sites have a password box on every page, in a sidebar or a footer."""
    is_within = tree.css_first(":is(article,main,[role=main]) input[type=password i]")
    return not is_within and _has_prose(tree, "article", text)


def _has_prose(tree: LexborHTMLParser, holders: str, text: str) -> bool:
    """Whether some of the main `text` is set as a paragraph or a caption within these."""
    kept = "".join(text.split())
    lines = (" ".join(node.text().split()) for node in tree.css(f":is({holders}) {_PROSE}"))
    return any(
        line and line.replace(" ", "") in kept and not re.fullmatch(_WAITING, line)
        for line in lines
    )


def _repeats(said: list[set[str]], shown: set[str]) -> bool:
    return any(2 * _size(words & shown) >= _size(words) for words in said)


def _words(text: str) -> set[str]:
    return set(re.findall(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+", text.casefold()))


def _size(words: set[str]) -> int:
    """In letters, so that "the" and "to" count for little."""
    return sum(map(len, words))
