"""Read what a person typed into a search box. Nothing is a syntax error."""

import re
from dataclasses import dataclass
from functools import cached_property

from esx.targets.analysis import PLUS_PLUS, SHARP, fold, words_of

_PIECE = r'["“„«]([^"“”«»]*)["”“»]|([^\s"“”„«»]+)'
_PUNCTUATION = r"[!$-),-/:-@\[-`{-~、。・，]+|[*+]+(?=\w)"


@dataclass(frozen=True)
class Term:
    """Words that must stand next to each other. With `prefix`, the last one may go on."""

    typed: str
    words: tuple[str, ...]
    prefix: bool = False

    @property
    def has_sign(self) -> bool:
        return PLUS_PLUS in self.words or SHARP in self.words

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Finds this term in folded text."""
        first, *others = map(re.escape, self.words)
        # With the word first and its boundary after, the search can skip ahead.
        start = rf"{first}(?<![^\W_]{first})"
        return re.compile(r"[\W_]+".join([start, *others]) + ("" if self.prefix else r"(?![^\W_])"))


@dataclass(frozen=True)
class Query:
    """A document matches if it has a term of each group, and none of the `excluded`."""

    groups: tuple[tuple[Term, ...], ...]
    excluded: tuple[Term, ...]

    @property
    def terms(self) -> list[Term]:
        return [term for group in self.groups for term in group]

    def signs_match(self, text: str) -> bool:
        """Whether a text really has each C++ or C# asked for. A cluster indexes both as C."""
        folded = fold(text)
        return all(
            any(not term.has_sign or term.pattern.search(folded) for term in group)
            for group in self.groups
        )


def read_query(text: str, *, loose: bool = False) -> Query:
    """`loose` lets the parts of `foo-bar` or `title:word` stand anywhere in a document."""
    text = text.encode(errors="replace").decode()
    pieces = [piece for piece in re.findall(_PIECE, text) if words_of("".join(piece))]
    groups: list[list[Term]] = []
    excluded: list[Term] = []
    operator = None
    for position, (phrase, word) in enumerate(pieces, 1):
        between_terms = groups and position < len(pieces)
        if between_terms and (word, operator) in _OPERATORS:
            operator = word
            continue
        if operator == "NOT":
            excluded.append(_term(phrase or word))
        elif operator == "OR":
            groups[-1].append(_term(phrase or word))
        else:
            parts = re.split(_PUNCTUATION, word) if loose and word else [phrase or word]
            groups += [[term] for term in map(_term, parts) if term.words]
        operator = None
    return Query(tuple(dict.fromkeys(map(tuple, groups))), tuple(excluded))


#: Each word that is an operator, with the operator that may come just before it: `a AND NOT b`.
_OPERATORS = {("AND", None), ("OR", None), ("NOT", None), ("NOT", "AND")}


def _term(typed: str) -> Term:
    return Term(typed, words_of(typed), prefix=typed.rstrip(")").endswith("*"))
