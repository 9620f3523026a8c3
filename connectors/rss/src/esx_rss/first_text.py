"""HTML as text, the way release 0.1.0 made it.

An entry with no title or date is known by a hash of its text, and stored ids were made of this
form. So it must never change, however the text in documents improves.
"""

from esx import parse_html

_UNSEEN = frozenset({"script", "style", "template", "title", "iframe", "noembed", "noframes"})
_BLOCKS = frozenset(
    """address article aside blockquote br button caption center dd details dialog div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav
    noscript ol option p pre rt section select summary table td text textarea th ul""".split()  # noqa: SIM905
)
_BREAK = "\ufdd0"


def html_text(html: str) -> str:
    if (root := parse_html(html).root) is None:
        return ""
    for node in reversed(list(root.traverse())):
        if node.tag in _UNSEEN:
            node.decompose(recursive=False)
        elif node.tag in _BLOCKS:
            node.insert_before(_BREAK)
            node.insert_after(_BREAK)
    return "\n".join(filter(None, map(" ".join, map(str.split, root.text().split(_BREAK)))))
