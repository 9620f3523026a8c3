"""What an element's tag, role, classes and id say that it is."""

import re
from enum import IntEnum
from functools import lru_cache

from selectolax.lexbor import LexborNode


class Kind(IntEnum):
    """Of two kinds that one element suggests, the higher counts."""

    NONE = 0
    SEARCH = 1
    #: A word in its name suggests a menu, as in `card-footer`. So it does in `has-sidebar`.
    MAYBE_MENU = 2
    CONTENTS = 3
    DIALOG = 4
    MAYBE_CONSENT = 5
    MENU = 6
    HEADER = 7
    FOOTER = 8
    CONSENT = 9
    #: By its tag or role, which leave no doubt.
    NAVIGATION = 10


_TAGS = {"nav": Kind.NAVIGATION, "header": Kind.HEADER, "footer": Kind.FOOTER}
_TAGS |= {"dialog": Kind.DIALOG, "search": Kind.NAVIGATION}
_ROLES = dict.fromkeys(("navigation", "menubar", "search", "doc-toc"), Kind.NAVIGATION)
_ROLES |= {"banner": Kind.HEADER, "contentinfo": Kind.FOOTER, "menu": Kind.MAYBE_MENU}
_ROLES |= dict.fromkeys(("dialog", "alertdialog"), Kind.DIALOG)
_OF_THE_PAGE = r"(?:(?:site|global|main|top|app|[a-z]{1,2})-?)?"
_WRAPPER = r"(?:-?(?:wrap|wrapper|container|inner|area|bottom|content))?"
# Each is matched against one whole class or id, in lower case with hyphens between its words.
# The first that matches counts.
_NAMES = {
    # These say what a post is about, or how a wrapper is laid out, and not what the element is.
    Kind.NONE: r"(?:tag|category|topic|has|no|with|without)-.*|(?:one|two|three)-.*sidebars?",
    Kind.CONSENT: (
        r".*(?:cookies?|consent|gdpr)-?(?:banner|bar|notice|notification|consent|popup|law|dialog"
        r"|modal|message|warning|wall|overlay|disclaimer|alert).*"
        r"|.*(?:onetrust|cookiebot|didomi|usercentrics|cmplz|osano|iubenda-cs).*"
        r"|truste(?:-.*)?|cc-(?:window|banner)|qc-cmp.*"
    ),
    Kind.FOOTER: rf"(?:{_OF_THE_PAGE}|page-?)footer{_WRAPPER}",
    Kind.HEADER: r"(?:site|global)-?header|masthead",
    Kind.MENU: r"nav|navbar|navigation|nav-?(?:header|footer)|breadcrumbs?",
    Kind.MAYBE_CONSENT: r"(?:.*-)?(?:cookies?|consent|gdpr)(?:-.*)?",
    Kind.DIALOG: r"(?:.*-)?(?:modal|popup|dialog)",
    Kind.CONTENTS: r"(?:.*-)?(?:toc|table-of-contents)(?:-.*)?",
    Kind.MAYBE_MENU: (
        r"(?:.*-)?(?:(?:main|top|side|sub|site)?(?:nav|menu)(?:bar|box|links)?|navigation"
        r"|\w*sidebar|\w*footer|breadcrumbs?|pagination|pager|prev-?next|toolbar"
        r"|colophon|topbar|skip|skiplinks?|to-top|share|sharing|edit-(?:this|link|page))(?:-.*)?"
        rf"|widget-area|{_OF_THE_PAGE}header{_WRAPPER}"
    ),
    Kind.SEARCH: r"(?:.*-)?search(?:-.*)?",
}
_ANY_NAME = "|".join(f"(?P<{kind.name}>{names})" for kind, names in _NAMES.items())
_ITEM = re.compile(
    r"(?i)(?<![a-z])(?:post|h?entry|article|story|card|comment|message|product|review|item|hero"
    r"|footnotes?|price|pricing|plan)(?![a-z])"
)
_DIGIT = re.compile("[1-9]")
_LONGEST_NAME = 60


def kinds_of(node: LexborNode, tag: str) -> tuple[Kind, Kind]:
    """By all but its id, and by its id. That counts apart, as generators make ids of headings."""
    get = node.attributes.get
    return _kinds(tag, get("role"), get("class"), get("id"))


def is_id_of_heading(node: LexborNode) -> bool:
    """Whether it is the section under a heading such as "Navigation", and named for that."""
    heading = node.css_first("h1,h2,h3,h4,h5,h6")
    letters = heading and re.sub(r"[\W\d_]", "", heading.text().lower())
    name = re.sub(r"[\W\d_]", "", (node.id or "").lower())
    return bool(letters) and (str(letters) in name or name in str(letters))


def is_of_the_site(node: LexborNode) -> bool:
    """Whether its role or a name says that it belongs to the site, wherever it lies."""
    names = f"{node.tag} {node.id} {node.attrs.get('class')} {node.attrs.get('role')}"
    return re.search(r"(?i)site|global|contentinfo", names) is not None


def is_part_of_item(node: LexborNode) -> bool:
    """Whether it heads or ends a post, a product or the like, on a site that has no `article`."""
    own = node.attrs.get("class") or ""
    if not re.search(r"(?i)header|footer", f"{node.tag} {own}") or node.parent is None:
        return False
    if is_of_the_site(node):
        return False
    # The classes of `body` say which template made the page.
    outer = "" if node.parent.tag == "body" else node.parent.attrs.get("class") or ""
    return _ITEM.search(f"{own} {outer}") is not None


@lru_cache(maxsize=4096)
def _kinds(tag: str, role: str | None, classes: str | None, id_: str | None) -> tuple[Kind, Kind]:
    if id_:
        return _kinds(tag, role, classes, None)[0], _named(id_)
    # A component's tag, such as `site-footer`, is a name as a class is.
    by_name = _named(f"{tag if '-' in tag else ''} {classes or ''}")
    by_role = _ROLES.get((role or "").lower(), Kind.NONE)
    return max(_TAGS.get(tag, Kind.NONE), by_role, by_name), Kind.NONE


def _named(names: str) -> Kind:
    # Generators number their ids, and which digits they use makes no difference.
    return max(map(_of_name, _DIGIT.sub("0", names).split() or [""]))


@lru_cache(maxsize=4096)
def _of_name(name: str) -> Kind:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]+", "-", name[:_LONGEST_NAME]).strip("-").lower()
    found = re.fullmatch(_ANY_NAME, name)
    return Kind[found.lastgroup] if found and found.lastgroup else Kind.NONE
