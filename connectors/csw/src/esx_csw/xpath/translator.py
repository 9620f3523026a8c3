"""Translate a parsed XPath 2.0 expression to XPath 1.0, where that keeps its meaning.

Whatever is not listed here raises Untranslatable: `<` between texts, say, which 1.0 takes for
numbers, and all fractions, which it reads and prints differently. One leniency remains: a function
that wants one node and gets several takes the first, where 2.0 fails.
"""

from collections.abc import Callable
from enum import Flag, auto
from typing import Any, NamedTuple

from esx_csw.xpath.program import CALLBACK, Expression

Token = Any


class Untranslatable(Exception):
    """XPath 1.0 has no equivalent, so elementpath must run this part."""


class Kind(Flag):
    """The type of a result, which decides whether an operation means the same in both versions.

    `LEAVES` are text and attribute nodes.
    """

    ELEMENTS = auto()
    LEAVES = auto()
    STRING = auto()
    INTEGER = auto()
    BOOLEAN = auto()


NODES = Kind.ELEMENTS | Kind.LEAVES
_TEXT = NODES | Kind.STRING
_ANY = _TEXT | Kind.INTEGER | Kind.BOOLEAN
# The kind of the result, then of each argument; the last may repeat.
_FUNCTIONS = {
    **dict.fromkeys(("true", "false", "not", "boolean"), (Kind.BOOLEAN, _ANY)),
    **dict.fromkeys(("contains", "starts-with"), (Kind.BOOLEAN, _TEXT)),
    **dict.fromkeys(("exists", "empty"), (Kind.BOOLEAN, NODES)),
    **dict.fromkeys(("string", "concat"), (Kind.STRING, _ANY)),
    **dict.fromkeys(("normalize-space", "translate"), (Kind.STRING, _TEXT)),
    **dict.fromkeys(("substring-before", "substring-after"), (Kind.STRING, _TEXT)),
    **dict.fromkeys(("name", "local-name", "namespace-uri"), (Kind.STRING, NODES)),
    **dict.fromkeys(("count", "position", "last"), (Kind.INTEGER, NODES)),
    "string-length": (Kind.INTEGER, _TEXT),
    "substring": (Kind.STRING, _TEXT, Kind.INTEGER),
}
_RENAMED = {"exists": "boolean", "empty": "not"}
COMPARISONS = ("=", "!=", "<", "<=", ">", ">=", "eq", "ne", "lt", "le", "gt", "ge")
_TESTS = (*COMPARISONS, "and", "or", "not", "matches", "contains", "starts-with", "ends-with")


class Translation(NamedTuple):
    text: str
    kind: Kind


def is_function(token: Token) -> bool:
    return "function" in str(token.label)


def unprefixed(token: Token) -> Token:
    """`fn:concat(…)` as `concat(…)`."""
    return token[1] if token.symbol == ":" and is_function(token[1]) else token


def is_constructor(token: Token) -> bool:
    """`xs:boolean(…)`, which is not `boolean(…)`."""
    return str(token.label) == "constructor function"


class XPath1Translator:
    """Turns one tree of elementpath's tokens into text that lxml can run.

    A predicate that cannot be translated goes to `compile_test`, and is added to `tests`, for lxml
    to call back. With `anchoring`, each `//name` becomes a variable, and is added to `anchors`.
    `program.Native` supplies both when the expression runs.
    """

    def __init__(
        self,
        namespaces: dict[str, str],
        variables: frozenset[str],
        compile_test: Callable[[Token], Expression],
        *,
        anchoring: bool,
    ) -> None:
        self._namespaces = namespaces
        self._variables = variables
        self._compile_test = compile_test
        self._anchoring = anchoring
        self.anchors: dict[str, str] = {}
        self.tests: list[Expression] = []

    def translate(self, token: Token, focus: Kind | None = None) -> Translation:
        """`focus` is the kind of node that the enclosing predicate tests, if there is one."""
        token = unprefixed(token)
        match token.symbol, len(token):
            case "(string)", _ if "'" not in token.value or '"' not in token.value:
                quote = '"' if "'" in token.value else "'"
                return Translation(f"{quote}{token.value}{quote}", Kind.STRING)
            case "(integer)", _ if token.value < 10**9:
                return Translation(str(token.value), Kind.INTEGER)
            case "$", _ if token[0].value in self._variables:
                return Translation(f"${token[0].value}", Kind.ELEMENTS)
            case "(", 1:
                inner = self.translate(token[0], focus)
                return Translation(f"({inner.text})", inner.kind)
            case "/", 0:
                # lxml cannot return the document node. Its element has the same text.
                raise Untranslatable
            case "//", 1 if anchored := self._anchored(token[0]):
                return anchored
            case "/" | "//", 1:
                step = self._step(token[0], NODES)
                return Translation(token.symbol + step.text, step.kind)
            case "/" | "//", 2:
                return self._path(self._of(NODES, token[0], focus), token.symbol, token[1])
            case "[", 2:
                return self._filtered(self._of(NODES, token[0], focus), token[1])
            case "|" | "union", 2:
                left, right = (self._of(NODES, side, focus) for side in token)
                return Translation(f"{left.text} | {right.text}", left.kind | right.kind)
            case "and" | "or" | "+" | "-" | "*" | "mod" | "=" | "!=" | "<" | "<=" | ">" | ">=", 2:
                return self._operator(token, focus)
        if is_function(token):
            return self._function(token, focus)
        return self._step(token, focus or Kind.ELEMENTS)

    def _of(self, kinds: Kind, token: Token, focus: Kind | None) -> Translation:
        translation = self.translate(token, focus)
        if translation.kind not in kinds:
            raise Untranslatable
        return translation

    def _operator(self, token: Token, focus: Kind | None) -> Translation:
        left, right = (self.translate(side, focus) for side in token)
        symbol, both = token.symbol, left.kind | right.kind
        if symbol in ("and", "or"):
            same = True
        elif symbol in ("=", "!="):
            same = both in _TEXT or both in (Kind.INTEGER, Kind.BOOLEAN)
        else:
            same = both == Kind.INTEGER
        if not same:
            raise Untranslatable
        kind = Kind.BOOLEAN if symbol in _TESTS else Kind.INTEGER
        return Translation(f"({left.text} {symbol} {right.text})", kind)

    def _function(self, token: Token, focus: Kind | None) -> Translation:
        name = token.symbol
        collated = name in ("contains", "starts-with", "substring-before", "substring-after")
        unfocused = name in ("position", "last") and focus is None
        if (
            name not in _FUNCTIONS
            or is_constructor(token)
            or unfocused
            or (collated and len(token) > 2)
        ):
            raise Untranslatable
        result, *kinds = _FUNCTIONS[name]
        arguments = [
            self._of(kinds[min(number, len(kinds) - 1)], argument, focus).text
            for number, argument in enumerate(token)
        ]
        return Translation(f"{_RENAMED.get(name, name)}({', '.join(arguments)})", result)

    def _path(self, start: Translation, slash: str, token: Token) -> Translation:
        if token.symbol == "(" and len(token) == 1:
            return self._path(start, slash, token[0])
        if token.symbol in ("|", "union") and len(token) == 2:
            left, right = (self._path(start, slash, side) for side in token)
            return Translation(f"({left.text} | {right.text})", left.kind | right.kind)
        if token.symbol in ("/", "//") and len(token) == 2:
            return self._path(self._path(start, slash, token[0]), token.symbol, token[1])
        step = self._step(token, start.kind if slash == "/" else NODES)
        return Translation(f"{start.text}{slash}{step.text}", step.kind)

    def _step(self, token: Token, focus: Kind) -> Translation:
        match token.symbol, len(token):
            case ".", _:
                return Translation("self::node()", focus)
            case "..", _:
                return Translation("parent::node()", Kind.ELEMENTS)
            case "(name)" | "*", 0:
                return Translation(token.value, Kind.ELEMENTS)
            case ":", 2 if not is_function(token[1]):
                prefix, name = token[0].value, token[1].value
                text = f"*[local-name() = '{name}']" if prefix == "*" else f"{prefix}:{name}"
                return Translation(text, Kind.ELEMENTS)
            case "text" | "node" | "comment", 0:
                return Translation(f"{token.symbol}()", NODES)
            case "@", 1:
                return Translation(f"@{self._step(token[0], focus).text}", Kind.LEAVES)
            case "[", 2:
                return self._filtered(self._step(token[0], focus), token[1])
            case axis, 1 if token.label == "axis" and axis != "namespace":
                test = self._step(token[0], focus)
                kind = Kind.LEAVES if axis == "attribute" else test.kind
                return Translation(f"{axis}::{test.text}", kind)
        raise Untranslatable

    def _filtered(self, nodes: Translation, predicate: Token) -> Translation:
        try:
            test = self.translate(predicate, nodes.kind).text
        except Untranslatable:
            boolean = unprefixed(predicate).symbol in _TESTS
            if not boolean or nodes.kind != Kind.ELEMENTS or self._variables:
                raise
            self.tests.append(self._compile_test(predicate))
            test = f"{CALLBACK}({len(self.tests) - 1})"
        return Translation(f"{nodes.text}[{test}]", nodes.kind)

    def _anchored(self, step: Token) -> Translation | None:
        """`//step` as a variable, unless a predicate counts positions among siblings."""
        if not self._anchoring:
            return None
        if tag := self._tag(step):
            name = f"esx-{len(self.anchors)}"
            self.anchors[name] = tag
            return Translation(f"${name}", Kind.ELEMENTS)
        if step.symbol == "[" and step[1].symbol in _TESTS:
            counts = list(step[1].iter("position", "last"))
            if not counts and (elements := self._anchored(step[0])):
                return self._filtered(elements, step[1])
        return None

    def _tag(self, step: Token) -> str | None:
        """The tag, in lxml's notation, that is all that a step tests."""
        if step.symbol == "(name)":
            return str(step.value)
        if step.symbol == ":" and not is_function(step[1]) and step[1].value != "*":
            prefix = step[0].value
            uri = "*" if prefix == "*" else self._namespaces.get(prefix)
            return f"{{{uri}}}{step[1].value}" if uri else None
        if step.symbol == "[" and step[0].symbol == "*" and step[1].symbol == "=":
            call, name = step[1]
            literal = name.symbol == "(string)" and name.value.isidentifier()
            if literal and call.symbol == "local-name" and not len(call):
                return f"{{*}}{name.value}"
        return None
