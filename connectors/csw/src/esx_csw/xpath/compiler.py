"""Check an expression, and decide which library runs each part of it."""

from contextlib import suppress

from elementpath import XPath1Parser, XPath2Parser

from esx_csw.xpath import program
from esx_csw.xpath.program import Constant, Expression, XPathError, library_faults
from esx_csw.xpath.translator import (
    COMPARISONS,
    Kind,
    Token,
    Untranslatable,
    XPath1Translator,
    is_constructor,
    is_function,
    unprefixed,
)

_OPERATORS = (*COMPARISONS, "+", "-", "*", "div", "idiv", "mod", "to")
# Functions that look at nodes, return them, or depend on their context.
_NEED_NODES = (
    "base-uri collection deep-equal doc doc-available document-uri exactly-one id idref"
    " in-scope-prefixes insert-before lang last local-name name namespace-uri"
    " namespace-uri-for-prefix nilled node-name one-or-more position QName remove resolve-QName"
    " reverse root subsequence trace unordered zero-or-one"
)
_LOOK_OUTWARD = (
    ".. parent ancestor ancestor-or-self following following-sibling preceding preceding-sibling"
    " root id idref lang base-uri"
)


class Compiler:
    """For the expressions of one mapping file. `tags` gathers those to give their `XPathScope`."""

    def __init__(self, namespaces: dict[str, str], *, version_1: bool = False) -> None:
        self._namespaces = XPath2Parser.DEFAULT_NAMESPACES | namespaces
        self.tags: set[str] = set()
        self._parser = XPath2Parser(namespaces)
        self._old_parser = XPath1Parser(namespaces) if version_1 else None

    def compile(self, text: str) -> Expression:
        """Raises XPathError for bad syntax, or an unknown prefix, function or variable."""
        # lxml cannot return the document node, and its element has the same text.
        text = "/*" if text.strip() == "/" else text
        if self._old_parser:
            # youngs ran 2.0 whatever a file declared, so that remains open to these files too.
            with suppress(XPathError), library_faults():
                if not list(self._old_parser.parse(text).iter("$")):
                    return program.Native(text, self._namespaces)
        with library_faults():
            token = self._parser.parse(text)
        _check_variables(token)
        if unprefixed(token).symbol == "current-dateTime":
            return program.Now()
        try:
            return self._part(token, frozenset())
        except Untranslatable:
            return program.Whole(text, self._namespaces, _looks_downward(token))

    def _part(self, token: Token, variables: frozenset[str]) -> Expression:
        token = unprefixed(token)
        if token.symbol in ("(string)", "(integer)", "(decimal)", "(float)"):
            return Constant(token.value)
        with suppress(Untranslatable):
            return self._native(token, variables)

        def parts() -> list[Expression]:
            return [self._part(child, variables) for child in token]

        yes, no = Constant(True), Constant(False)
        prefix = "xs:" if is_constructor(token) else ""
        match token.symbol, len(token):
            case "(" | ",", _:
                return program.Sequence(parts())
            case "if", 3:
                return program.Choice(*parts())
            case "and" | "or" as symbol, 2:
                left, right = parts()
                right = program.Choice(right, yes, no)
                then, otherwise = (right, no) if symbol == "and" else (yes, right)
                return program.Choice(left, then, otherwise)
            case "boolean" | "not" as symbol, 1 if not prefix:
                then, otherwise = (no, yes) if symbol == "not" else (yes, no)
                return program.Choice(parts()[0], then, otherwise)
            case "for", 3:
                name, elements = token[0][0].value, self._native(token[1], variables, Kind.ELEMENTS)
                return program.Loop(name, elements, self._part(token[2], variables | {name}))
            case "[", 2 if token[1].symbol == "(integer)" and token[1].value > 0:
                return program.Pick(self._part(token[0], variables), token[1].value)
            case "/", 2 if is_function(unprefixed(token[1])):
                elements = self._native(token[0], variables, Kind.ELEMENTS)
                return program.Each(elements, self._part(token[1], variables))
            case "-", 1:
                return program.Call("-$a0", parts())
            case symbol, 2 if symbol in _OPERATORS:
                return program.Call(f"$a0 {symbol} $a1", parts())
            case "number", 0:
                return program.Call("number($a0)", [program.Native(".", {})])
            case name, count if is_function(token) and name not in _NEED_NODES.split():
                arguments = ", ".join(f"$a{number}" for number in range(count))
                return program.Call(f"{prefix}{name}({arguments})", parts())
        raise Untranslatable

    def _native(
        self, token: Token, variables: frozenset[str], kind: Kind | None = None
    ) -> program.Native:
        def translator(anchoring: bool) -> XPath1Translator:
            return XPath1Translator(
                self._namespaces, variables, lambda t: self._part(t, variables), anchoring=anchoring
            )

        plain, anchoring = translator(False), translator(True)
        translation = plain.translate(token)
        if kind not in (None, translation.kind):
            raise Untranslatable
        anchored = anchoring.translate(token).text
        self.tags.update(tag for tag in anchoring.anchors.values() if not tag.startswith("{*}"))
        return program.Native(
            translation.text, self._namespaces, anchored, anchoring.anchors, plain.tests
        )


def _check_variables(token: Token) -> None:
    binders = token.iter("for", "some", "every")
    bound = {variable[0].value for binder in binders for variable in binder[:-1:2]}
    for variable in token.iter("$"):
        if variable[0].value not in bound:
            raise XPathError(f"the variable ${variable[0].value} is not defined")


def _looks_downward(token: Token) -> bool:
    rooted = [path for path in token.iter("/", "//") if len(path) < 2]
    return not rooted and not list(token.iter(*_LOOK_OUTWARD.split()))
