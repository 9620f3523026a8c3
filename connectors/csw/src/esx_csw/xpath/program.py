"""The parts of a compiled expression. They pickle, and load elementpath only if they need it."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Any

from lxml import etree

from esx.formats import iso_time
from esx_csw.xpath.nodes import Element, element_text

Items = list[Any]
Expression = Callable[[Element, "XPathScope"], Items]

CALLBACK = "esx-test"
# lxml takes quadratic time to accept a list of nodes.
_MOST_ANCHORS = 500
_DOUBLE = re.compile(r"\s*(?:[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|-?INF)\s*")


class XPathError(Exception):
    """An expression is invalid, or fails on one record."""


class Leaf(str):
    """A text or attribute node."""


class XPathScope:
    """What the expressions share while they run over one record.

    `tags` are those that `named` will be asked for, so that one walk can find them all.
    """

    def __init__(self, root: Element, tags: Collection[str] = ()) -> None:
        self.root = root
        self.variables: dict[str, Any] = {}
        self.trees: dict[Element, Any] = {}
        self._tags = tags
        self._named: dict[str, Items] = {}

    def named(self, tag: str) -> Items:
        if tag in self._named:
            return self._named[tag]
        if tag in self._tags:
            self._named |= {each: [] for each in self._tags}
            for element in self.root.iter(*self._tags):
                self._named[element.tag].append(element)
        else:
            self._named[tag] = list(self.root.iter(tag))
        return self._named[tag]


def is_node(item: Any) -> bool:
    return isinstance(item, Leaf | etree._Element)


def text_of(item: Any) -> str:
    """XPath's `string()`."""
    if isinstance(item, str):
        return item
    if isinstance(item, etree._Element):
        return element_text(item)
    if isinstance(item, bool):
        return "true" if item else "false"
    if isinstance(item, float) and item.is_integer():
        return str(int(item))
    return str(item) if isinstance(item, int) else str(_parsed(".").string_value(item))


def is_true(items: Items) -> bool:
    """XPath's `boolean()`."""
    if not items:
        return False
    first = items[0]
    if is_node(first):
        return True
    is_nan = first != first
    return bool(first) and not is_nan


@dataclass
class Native:
    """XPath 1.0 for lxml.

    `anchored` is `text` with a variable for each `//name`, and `anchors` has their tags: finding
    elements by tag is some thirty times faster than lxml's own walk. `tests` are predicates that
    lxml calls back for.
    """

    text: str
    namespaces: dict[str, str]
    anchored: str = ""
    anchors: dict[str, str] = field(default_factory=dict)
    tests: list[Expression] = field(default_factory=list)

    def __call__(self, node: Element, scope: XPathScope) -> Items:
        found = {name: scope.named(tag) for name, tag in self.anchors.items()}
        try:
            if found and max(map(len, found.values())) <= _MOST_ANCHORS:
                result = self._anchored(node, **found, **scope.variables)
            else:
                result = self._plain(node, **scope.variables)
        except etree.XPathError as error:
            raise XPathError(str(error)) from None
        if type(result) is list:
            return [Leaf(item) if type(item) is str else item for item in result]
        return [int(result) if type(result) is float and result.is_integer() else result]

    @cached_property
    def _plain(self) -> Any:
        return self._compile(self.text)

    @cached_property
    def _anchored(self) -> Any:
        return self._compile(self.anchored)

    def _compile(self, text: str) -> Any:
        extensions = {(None, CALLBACK): self._test} if self.tests else None
        options = {"smart_strings": False, "regexp": False, "extensions": extensions}
        return etree.XPath(text, namespaces=self.namespaces, **options)

    def _test(self, context: Any, number: float) -> bool:
        node = context.context_node
        return is_true(self.tests[int(number)](node, XPathScope(node.getroottree().getroot())))


@dataclass
class Constant:
    value: Any

    def __call__(self, node: Element, scope: XPathScope) -> Items:
        return [self.value]


@dataclass
class Sequence:
    parts: list[Expression]

    def __call__(self, node: Element, scope: XPathScope) -> Items:
        return [item for part in self.parts for item in part(node, scope)]


@dataclass
class Pick:
    """`items[position]`"""

    items: Expression
    position: int

    def __call__(self, node: Element, scope: XPathScope) -> Items:
        return self.items(node, scope)[self.position - 1 : self.position]


@dataclass
class Choice:
    test: Expression
    then: Expression
    otherwise: Expression

    def __call__(self, node: Element, scope: XPathScope) -> Items:
        return (self.then if is_true(self.test(node, scope)) else self.otherwise)(node, scope)


@dataclass
class Each:
    """`elements/body`, where the body gives values."""

    elements: Expression
    body: Expression

    def __call__(self, node: Element, scope: XPathScope) -> Items:
        return [item for each in self.elements(node, scope) for item in self.body(each, scope)]


@dataclass
class Loop:
    """`for $name in elements return body`"""

    name: str
    elements: Expression
    body: Expression

    def __call__(self, node: Element, scope: XPathScope) -> Items:
        outer, items = scope.variables, []
        try:
            for element in self.elements(node, scope):
                scope.variables = outer | {self.name: element}
                items += self.body(node, scope)
        finally:
            scope.variables = outer
        return items


@dataclass
class Call:
    """A function or operator that needs only the values of its arguments, `$a0` and so on."""

    text: str
    arguments: list[Expression]

    def __call__(self, node: Element, scope: XPathScope) -> Items:
        arguments = [argument(node, scope) for argument in self.arguments]
        # Nearly every mapping has these, and most then need no elementpath in their workers.
        match self.text, arguments:
            case "string-join($a0, $a1)", [items, [separator]]:
                return [text_of(separator).join(map(text_of, items))]
            case "number($a0)", [[item, *_]] if isinstance(item, str) or is_node(item):
                text = text_of(item)
                return [float(text) if _DOUBLE.fullmatch(text) else math.nan]
        from elementpath import XPathContext
        from elementpath.datatypes import UntypedAtomic

        # Nodes compare with nodes as text, where elementpath would order them as numbers.
        ordering = self.text.startswith(("$a0 <", "$a0 >"))
        only_nodes = ordering and all(is_node(item) for items in arguments for item in items)
        atom = str if only_nodes else UntypedAtomic
        variables: dict[str, Any] = {}
        for number, items in enumerate(arguments):
            values = [atom(text_of(item)) if is_node(item) else item for item in items]
            variables[f"a{number}"] = values[0] if len(values) == 1 else values
        with library_faults():
            return list(_parsed(self.text).select(XPathContext(item=0, variables=variables)))


@dataclass
class Now:
    """`current-dateTime()`, as text."""

    def __call__(self, node: Element, scope: XPathScope) -> Items:
        return [iso_time(datetime.now(UTC), "milliseconds")]


@dataclass
class Whole:
    """An expression left to elementpath, which is slow to build its tree.

    One that only looks `downward` gets a tree of its context node, not of the record.
    """

    text: str
    namespaces: dict[str, str]
    downward: bool

    def __call__(self, node: Element, scope: XPathScope) -> Items:
        from elementpath import XPathContext, XPathNode

        from esx_csw.xpath.tree import node_tree

        top = node if self.downward else scope.root
        if top not in scope.trees:
            scope.trees[top] = node_tree(top, whole=top is scope.root)

        def plain(item: Any) -> Any:
            if not isinstance(item, XPathNode):
                return item
            if item.node_kind == "document":
                return scope.root
            return item.value if item.node_kind == "element" else Leaf(item.string_value)

        with library_faults():
            return list(map(plain, self._token.select(XPathContext(scope.trees[top], item=node))))

    @cached_property
    def _token(self) -> Any:
        return parse(self.text, self.namespaces)


def parse(text: str, namespaces: dict[str, str]) -> Any:
    from elementpath import XPath2Parser

    with library_faults():
        return XPath2Parser(namespaces).parse(text)


@cache
def _parsed(text: str) -> Any:
    return parse(text, {})


@contextmanager
def library_faults() -> Iterator[None]:
    from elementpath import ElementPathError

    try:
        yield
    except ElementPathError as error:
        raise XPathError(error.message) from None
    except (ArithmeticError, ValueError, TypeError, RecursionError) as error:
        raise XPathError(str(error)) from None
