"""A Markdown text's title, and its headings with the anchors that most site builders give."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from esx.model import Section

_BLOCKS = re.compile(
    r"""(?mx)
      \A---\n(?s:.{0,10000}?)^(?:---|\.\.\.)$                      # front matter
    | \A\+\+\+\n(?s:.{0,10000}?)^\+\+\+$
    | ^[ ]{0,3}(?P<item>(?:[*+-]|\d{1,9}[.)])[ ]{1,4})?             # code, also as a list's item
      (?P<fence>`{3,}+(?![^\n`]*`)|~{3,}+)(?s:.*?)
      (?:^(?(item)[ ]*+|[ ]{0,3})(?P=fence)[`~]*+[ \t]*$|\Z)
    | ^<(?P<raw>pre|script|style)\b(?s:.*?)(?:</(?P=raw)>|\Z)
    | ^<!--(?s:.*?)(?:-->|\Z)
    | ^[ ]{0,3}\#{1,6}[ \t]++(?P<marked>.{1,500})$
    | (?:\A|(?<=\n\n))(?P<underlined>[^\s>|*+-].{0,500})\n[ ]{0,3}(?:=++|-{2,}+)[ ]*$
    """
)
_OWN_ANCHOR = r"\s*\{:?\s*#([^\s{}]+)[^{}]*\}$"
_FRONT_MATTER = r"(?ms)(?:---|\+\+\+)\n(.{0,10000}?)^(?:---|\.\.\.|\+\+\+)$"
# In YAML or TOML, with all of its value on the line. A list, a block or a template is passed over.
_FIELD = (
    r"(?m)^(title|author|description) *+[:=] *+"
    r"""(?:"((?:[^"\\\n]|\\["\\])*+)"|'((?:[^'\n]|'')*+)'|([^\s"'\[{|>&*!#~].*?))"""
    r"(?: ++#.*| *+)\n(?![ \t]++\S)"
)


def front_matter(text: str) -> dict[str, str]:
    """The metadata at the top of the text, by the names that `Parsed` has for it."""
    block = re.match(_FRONT_MATTER, text)
    return {
        name: re.sub(r"\\(.)", r"\1", double) or single.replace("''", "'") or plain
        for name, double, single, plain in re.findall(_FIELD, block[1] if block else "")
    }


def headings(text: str) -> Iterator[Section]:
    used: Counter[str] = Counter()
    for block in _BLOCKS.finditer(text):
        if source := block["marked"] or block["underlined"]:
            source = re.sub(r"\s#+$", "", source.strip())
            own = re.search(_OWN_ANCHOR, source)
            heading = _without_markup(source[: own.start()] if own else source)
            slug = own[1] if own else _slug(heading)
            anchor = slug
            while anchor in used:
                used[slug] += 1
                anchor = f"{slug}-{used[slug]}"
            used[anchor] = 0
            yield Section(block.start(), heading=heading, anchor=anchor or None)


def _slug(heading: str) -> str:
    def vowel_sign(found: re.Match[str]) -> str:
        # In Hindi or Thai they are part of the word, though not to \w.
        return found[0] if unicodedata.category(found[0]).startswith("M") else ""

    return re.sub(r"[^\w -]", vowel_sign, heading.lower()).replace(" ", "-")


def _without_markup(source: str) -> str:
    from html import unescape

    def plain(text: str) -> str:
        text = re.sub(r"!?\[([^\[\]]*)\](?:\([^()]*\)|\[[^\[\]]*\])", r"\1", text)
        return unescape(re.sub(r"</?\w[^<>]*>|\*+|~~|\b_+|_+\b|\\(?=\W)", "", text))

    # Every other piece is code, in which nothing is markup.
    pieces = re.split("`+", source)
    return "".join(piece if at % 2 else plain(piece) for at, piece in enumerate(pieces)).strip()
