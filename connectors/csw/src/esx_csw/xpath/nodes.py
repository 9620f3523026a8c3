"""The text of an lxml element, as XPath defines it."""

from typing import Any

from lxml import etree

Element = Any


def element_text(element: Element) -> str:
    if not len(element):
        return element.text or ""
    return str(etree.tostring(element, method="text", encoding=str, with_tail=False))
