"""The main text of a web page: what remains without the site that surrounds it."""

from selectolax.lexbor import LexborHTMLParser

from esx.formats.html import html_sections
from esx.formats.webpage.exclusions import remove_excluded as remove_excluded
from esx.formats.webpage.furniture import remove_furniture
from esx.model import Parsed


def main_text(tree: LexborHTMLParser) -> Parsed:
    """The text and sections of a page, without menus, footers and banners. It uses up the tree."""
    remove_furniture(tree)
    return html_sections(tree.body, consume=True) if tree.body else Parsed()
