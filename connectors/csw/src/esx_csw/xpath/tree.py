"""elementpath's tree of a record, with each element's text as XPath defines it."""

from collections.abc import Iterator
from typing import Any

from elementpath import get_node_tree
from elementpath.datatypes import UntypedAtomic
from elementpath.xpath_nodes import EtreeElementNode

from esx_csw.xpath.nodes import Element, element_text


class _ElementNode(EtreeElementNode):
    """elementpath loses the text after a comment, and misplaces that after nested elements."""

    __slots__ = ()

    @property
    def string_value(self) -> str:
        return element_text(self.value)

    compat_string_value = string_value

    @property
    def iter_typed_values(self) -> Iterator[UntypedAtomic]:
        yield UntypedAtomic(self.string_value)


def node_tree(top: Element, *, whole: bool) -> Any:
    tree = get_node_tree(top.getroottree() if whole else top, fragment=not whole)
    # Its builder takes no node classes.
    for node in tree.tree.elements.values():
        if type(node) is EtreeElementNode:
            node.__class__ = _ElementNode
    return tree
