"""Tell a short article from a page that stands in for it until scripts have run.

Bot challenges, empty apps and redirects by script come in every language, but none of them says
what the entry does.
"""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

# No more than "Loading" and a heading or two.
_BARE = 100
# Thai, Japanese and Chinese, in which each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"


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
    notices = sum(len(node.text(strip=True)) for node in tree.tags("noscript"))
    # An app's server often fills in the title, and nothing else.
    if len(text) - notices > _BARE:
        shown |= _words(" ".join(node.text() for node in tree.css("title, h1")))
    return bool(said) and not any(2 * _size(words & shown) >= _size(words) for words in said)


def _words(text: str) -> set[str]:
    return set(re.findall(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+", text.casefold()))


def _size(words: set[str]) -> int:
    """In letters, so that "the" and "to" count for little."""
    return sum(map(len, words))
