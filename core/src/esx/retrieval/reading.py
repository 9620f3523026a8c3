"""Read one document, a range at a time, with a query's words marked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from esx.errors import UsageError
from esx.model import Section
from esx.retrieval.attempts import Attempts
from esx.retrieval.hits import date_of, link_to, location_of, title_of, type_of
from esx.retrieval.passages import Marker
from esx.retrieval.query import read_query
from esx.retrieval.request import ReadRequest
from esx.retrieval.scope import Scope, scope_of
from esx.retrieval.searcher import DocumentText
from esx.retrieval.view import IndexView, Ranking, Stored
from esx.sections import overlapping
from esx.targets.analysis import is_unspaced
from esx.targets.excerpts import Excerpt

_NO_WORDS = Ranking({}, {}, 1, 1, narrow=True)
# The search for a match outside the range looks at this many characters at a time.
_STEP = 50_000
# Enough for a word or a phrase that lies across the end of a range.
_OVERLAP = 200
# All that a hit can show, since in a log or a table only the last may tell it from another place.
_WORDS_OF_PASSAGE = 120
# A text of one repeated word is gone over once for each time that a passage has its first word.
_MOST_REPEATS = 30


def read_document(request: ReadRequest, views: Sequence[IndexView]) -> DocumentText | None:
    scope = scope_of(request.filter, ())
    # A cluster refuses to look for an empty id.
    if not request.id:
        return None
    for view in views:
        if stored := view.read(request.id, request.index, scope):
            return _range_of(stored, request, view, scope)
    for view in views if request.index else ():
        stored = view.read(request.id, None, scope)
        if stored and _succeeds(stored.index, request.index or ""):
            return _range_of(stored, request, view, scope)
    return None


def _succeeds(new: str, old: str) -> bool:
    """A migration names the new index by the time, and links to the old one must outlast it."""
    name = re.fullmatch(r"(.+)[-_]\d{13}(-\d+)?", new)
    return bool(name and re.fullmatch(rf"{re.escape(name[1])}([-_]\d+)*", old))


def _range_of(stored: Stored, request: ReadRequest, view: IndexView, scope: Scope) -> DocumentText:
    document = stored.excerpt
    text, ranking = document.text, _ranking(request.query, view, scope)
    marker = Marker(ranking, view.stemming, document.language)

    def marks(start: int, end: int) -> list[tuple[int, int]]:
        first = max(start - _OVERLAP, 0)
        found = marker.marks(text[first : end + _OVERLAP]) if ranking.weights else []
        return [(first + a, first + b) for a, b in found if start <= first + a < end]

    def nearest(steps: Iterable[tuple[int, int]], which: int) -> int | None:
        return next((found[which][0] for step in steps if (found := marks(*step))), None)

    first, last = _bounds(document, request.pages)
    focus = _find_passage(text, request.passage, first, last)
    has_passage = focus is not None
    if request.passage and not has_passage and request.start is None and ranking.weights:
        best = marker.best_passage(document.slice(first, last))
        focus = _find_passage(text, best.text, first, last) if best.matches else None
    if request.start is not None:
        start = min(max(request.start, first), last)
    elif request.pages and focus is None:
        start = first
    else:
        focus = nearest(_steps(first, last), 0) if focus is None else focus
        start = _start_before(text, focus or first, first, last, request.length)
    end = _end_after(text, start, last, request.length)
    sections = overlapping(document.sections, start, end) if start < end else []
    return DocumentText(
        index=stored.index,
        id=document.id,
        title=title_of(document),
        location=location_of(document),
        link=link_to(document.location, sections[0] if sections and start else Section(0)),
        date=date_of(document),
        type=type_of(document),
        length=len(text),
        pages=max((each.page or 0 for each in document.sections), default=0) or None,
        start=start,
        end=end,
        text=text[start:end],
        sections=sections,
        more=end < last,
        matches=[(a, min(b, end)) for a, b in marks(start, end)],
        focus=focus,
        has_passage=has_passage,
        previous_match=nearest(reversed(list(_steps(0, start))), -1),
        next_match=nearest(_steps(end, len(text)), 0),
        owner=stored.owner,
        resource=stored.resource,
    )


def _ranking(typed: str, view: IndexView, scope: Scope) -> Ranking:
    """The terms that a search marks. Of `foo-bar`, both the whole and its words."""
    query = read_query(typed)
    if not query.groups:
        return _NO_WORDS
    attempts = Attempts(query, scope, [view])
    chosen = attempts.exact() if query.is_short else [next(iter(attempts))]
    weights = {term: 1.0 for attempt in chosen for term in attempt.ranking.weights}
    return replace(_NO_WORDS, weights=weights)


def _bounds(document: Excerpt, pages: tuple[int, int] | None) -> tuple[int, int]:
    sections, length = document.sections, len(document.text)
    if not pages:
        return 0, length
    count = max((each.page or 0 for each in sections), default=0)
    if not count:
        raise UsageError("This document has no pages. Ask for a range of its characters.")
    if pages[0] > count:
        raise UsageError(f"This document's last page with text is {count:,}.")
    inside = [at for at, each in enumerate(sections) if pages[0] <= (each.page or 0) <= pages[1]]
    if not inside:
        # Blank pages have no section.
        later = next(each.offset for each in sections if (each.page or 0) > pages[1])
        return later, later
    following = sections[inside[-1] + 1 :]
    return sections[inside[0]].offset, following[0].offset if following else length


def _find_passage(text: str, passage: str, first: int, last: int) -> int | None:
    """A hit shows its passage on one line, so only the words are sure to be as in the text."""
    words = re.findall(r"\w+", passage)[:_WORDS_OF_PASSAGE]
    if not words:
        return None
    repeats = [at for at, word in enumerate(words) if word.lower() == words[0].lower()]
    words = words[: min(repeats[_MOST_REPEATS:], default=None)]
    # "Table 2" is not in "Timetable 21", unless the passage was cut there.
    # A pattern that starts with \b would be ten times slower.
    is_cut = passage.startswith("…") or is_unspaced(words[0])
    opening = words[0] if is_cut else rf"{words[0]}(?<!\w{words[0]})"
    closing = "" if passage.endswith("…") or is_unspaced(words[-1][-1]) else r"\b"
    pattern = r"\W++".join([opening, *words[1:]]) + closing
    # Letter case tells a heading from a mention of it. One word is sought where it first stands.
    for flags in (re.NOFLAG, re.IGNORECASE) if len(words) > 1 else (re.IGNORECASE,):
        if found := re.compile(pattern, flags).search(text, first, last):
            return found.start()
    return None


def _start_before(text: str, focus: int, first: int, last: int, length: int) -> int:
    """Where a range starts that shows `focus` with some text before it."""
    start = min(focus - length // 4, last - length)
    if focus - first < length // 2 or start <= first:
        return first
    breaks = (text.find(mark, start, focus) for mark in "\n ")
    return next((at + 1 for at in breaks if at >= 0), start)


def _end_after(text: str, start: int, last: int, length: int) -> int:
    """If the rest does not fit, the range ends with a line or a word where it can."""
    end = start + length
    if end >= last:
        return last
    breaks = (text.rfind(mark, end - length // 10, end) for mark in "\n ")
    return next((at + 1 for at in breaks if at >= 0), end)


def _steps(start: int, end: int) -> Iterator[tuple[int, int]]:
    return ((at, min(at + _STEP, end)) for at in range(start, end, _STEP))
