"""Read what a person typed into a search box. Nothing is a syntax error."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from math import ceil

from msgspec import Struct

from esx.errors import UsageError
from esx.targets.analysis import (
    HANGUL,
    SIGNS,
    SOUTHEAST_ASIAN,
    is_unspaced,
    word_spans,
    words_of,
)

_QUOTED = r'["“„«]([^"“”«»]*)["”“»]'
_BARE = r'([^\s"“”„«»]+)'
# Before any other number than a year, a minus is more likely its sign. `2020 -2024` is a range.
_MINUS = r'(?<!\S)-(?=[^\W\d]|["“„«])|(?<!\S)(?<!\d\s)-(?=(?:19|20)\d\d(?!\S))'
_PIECE = rf"({_MINUS})?(?:\(*(?i:(type|under)):(?=\S))?(?:{_QUOTED}|{_BARE})"
_SHORT_OPTION = r"(?:[A-Z]|[a-z]{1,2})[.,:;?!)]*"
#: Each word that is an operator, with the operator that may come just before it: `a AND NOT b`.
_OPERATORS = {("AND", None), ("OR", None), ("NOT", None), ("NOT", "AND")}
#: Up to this many words, all must match.
_SHORT = 3
#: From this many words on, a query is taken for a sentence.
_SENTENCE = 8
# Unlike plain words, none of these can be left out, and a server limits a query's clauses.
_MOST_CONDITIONS = 100


class Term(Struct, frozen=True, cache_hash=True):
    """Words that must stand next to each other. With `prefix`, the last one may go on."""

    words: tuple[str, ...]
    typed: str
    prefix: bool = False
    quoted: bool = False

    @classmethod
    def of(cls, typed: str, *, quoted: bool = False) -> "Term":
        return cls(words_of(typed), typed, typed.rstrip(")").endswith("*"), quoted)

    @property
    def is_word(self) -> bool:
        """Whether it is a plain word, for which its other forms may stand."""
        return not (len(self.words) > 1 or self.prefix or self.quoted or is_unspaced(self.words[0]))

    @property
    def has_sign(self) -> bool:
        return any(word in SIGNS for word in self.words)

    def pieces(self) -> Iterator["Term"]:
        """The words of `foo-bar`. For a script without spaces, each pair of letters in a row."""
        spans = list(word_spans(self.typed))
        units: list[tuple[int, int]] = []
        for unspaced, group in groupby(spans, key=lambda span: is_unspaced(span[2])):
            run = list(group)
            if unspaced:
                units += _pairs(run)
                continue
            for start, end, word in run:
                units.append((units.pop()[0] if word in SIGNS and units else start, end))
        for start, end in dict.fromkeys(units):
            star = "*" if self.prefix and end == spans[-1][1] else ""
            if (piece := Term.of(self.typed[start:end] + star)).words:
                yield piece


#: Terms of which a document must have one.
Group = tuple[Term, ...]


@dataclass(frozen=True)
class Restriction:
    """A `type:` or `under:` in a query."""

    key: str
    value: str
    negated: bool


@dataclass(frozen=True)
class Query:
    """`joined` are the groups that an AND requires, however long the query is."""

    groups: tuple[Group, ...]
    joined: frozenset[Group]
    excluded: tuple[Term, ...]
    restrictions: tuple[Restriction, ...]
    #: What a model is given: the query without its exclusions and restrictions.
    text: str

    @property
    def is_short(self) -> bool:
        return sum(_length(group[0]) for group in self.groups) <= _SHORT

    @property
    def conditions(self) -> int:
        """How many of its parts are more than plain words."""
        special = (
            group
            for group in self.groups
            if len(group) > 1 or group[0].prefix or self.is_required(group)
        )
        return sum(map(len, special)) + len(self.excluded) + len(self.restrictions)

    def is_required(self, group: Group) -> bool:
        return group in self.joined or all(term.quoted for term in group)


def read_query(text: str) -> Query:
    terms, restrictions, opens_with_filter = _read_pieces(text)
    terms = _with_options_as_words(terms)
    groups: list[list[Term]] = []
    joined: set[int] = set()
    excluded: list[Term] = []
    wanted: list[str] = []
    operator = None
    for position, (minus, term) in enumerate(terms, 1):
        between_terms = (groups or opens_with_filter) and position < len(terms)
        if between_terms and not minus and (_as_operator(term), operator) in _OPERATORS:
            operator = term.typed
            continue
        if minus or operator == "NOT":
            excluded.append(term)
        elif operator == "OR" and groups:
            groups[-1].append(term)
        else:
            groups.append([term])
            if operator == "AND" and len(groups) > 1:
                joined |= {len(groups) - 2, len(groups) - 1}
        wanted += [] if minus or operator == "NOT" else [term.typed]
        operator = None
    query = Query(
        tuple(dict.fromkeys(map(tuple, groups))),
        frozenset(tuple(groups[number]) for number in joined),
        tuple(dict.fromkeys(excluded)),
        tuple(restrictions),
        " ".join(wanted),
    )
    if query.conditions > _MOST_CONDITIONS:
        raise UsageError(
            f"A query may have {_MOST_CONDITIONS} phrases, filters and words with OR, AND, NOT,"
            " - or *. Shorten it."
        )
    return query


def _read_pieces(text: str) -> tuple[list[tuple[bool, Term]], list[Restriction], bool]:
    """Each term with whether it has a minus, the filters, and whether one precedes all terms."""
    terms: list[tuple[bool, Term]] = []
    restrictions: list[Restriction] = []
    opens_with_filter = False
    for minus, key, phrase, word in re.findall(_PIECE, text.encode(errors="replace").decode()):
        if not key:
            if (term := Term.of(phrase or word, quoted=bool(phrase))).words:
                terms.append((bool(minus), term))
        elif value := phrase or (word if "(" in word else word.rstrip(")")):
            # An operator before a filter is the filter's, and must not be searched for.
            operators = []
            while terms and not terms[-1][0] and (_as_operator(terms[-1][1]), None) in _OPERATORS:
                operators.append(terms.pop()[1].typed)
            restrictions.append(Restriction(key.lower(), value, bool(minus) or "NOT" in operators))
            opens_with_filter |= not terms
    return terms, restrictions, opens_with_filter


def _as_operator(term: Term) -> str | None:
    return None if term.quoted else term.typed


def _with_options_as_words(terms: list[tuple[bool, Term]]) -> list[tuple[bool, Term]]:
    """In `rm -rf`, or a sentence about `find -name`, an exclusion would hide the very answer."""
    plain = [at for at, (minus, _) in enumerate(terms) if not minus]
    is_long = sum(_length(terms[at][1]) for at in plain) >= _SENTENCE

    def is_option(at: int, term: Term) -> bool:
        in_sentence = is_long and plain[0] < at < plain[-1]
        return not term.quoted and (in_sentence or bool(re.fullmatch(_SHORT_OPTION, term.typed)))

    return [(minus and not is_option(at, term), term) for at, (minus, term) in enumerate(terms)]


def _pairs(run: list[tuple[int, int, str]]) -> Iterator[tuple[int, int]]:
    """Pairs do not reach across punctuation. A letter that stands alone is taken alone."""
    for before, letter, after in zip([None, *run], run, [*run[1:], None], strict=False):
        if after and after[0] == letter[1]:
            yield letter[0], after[1]
        elif not before or before[1] != letter[0]:
            yield letter[0], letter[1]


def _length(term: Term) -> int:
    """About how many words a person would see in it."""
    if term.typed.isascii():
        return len(term.typed.split())
    letters = [word for word in term.words if is_unspaced(word)]
    if not letters or re.match(f"[{HANGUL}]", letters[0]):
        return len(term.typed.split())
    return ceil(len(letters) / (3 if re.match(f"[{SOUTHEAST_ASIAN}]", letters[0]) else 2))
