"""Show a document as a hit."""

import re
from urllib.parse import quote

from esx.model import Section
from esx.paths import drive_of, to_uri, to_url
from esx.retrieval.file_types import type_name
from esx.retrieval.passages import Marker, Passage, one_line
from esx.retrieval.searcher import Hit
from esx.retrieval.view import Shown
from esx.safe_text import safe
from esx.targets.excerpts import Excerpt, moment_of


def passage_by_words(shown: Shown, marker: Marker) -> Passage:
    document = shown.excerpt
    passage = marker.best_passage(document, shown.closer)
    if passage.matches:
        return passage
    in_title = marker.passage_of(" ".join(document.titles).strip())
    return in_title if in_title.matches else passage


def passage_by_meaning(excerpt: Excerpt, marker: Marker) -> Passage:
    """A document without text was found by its title."""
    return marker.whole_passage(excerpt) if excerpt.text else marker.passage_of(title_of(excerpt))


def make_hit(shown: Shown, passage: Passage, score: float, exact: bool) -> Hit:
    document = shown.excerpt
    section = passage.section or Section(0)
    return Hit(
        shown.index,
        document.id,
        score,
        title_of(document),
        location_of(document),
        passage.text,
        passage.matches,
        page=section.page,
        section=one_line(section.heading) if section.heading else None,
        link=link_to(document.location, section),
        date=date_of(document),
        type=type_of(document),
        exact=exact,
    )


def title_of(document: Excerpt) -> str:
    title = next((title for title in document.titles if title.strip()), None)
    name = to_uri(document.location).rstrip("/").rpartition("/")[2]
    return one_line(title or name or document.id)


def location_of(document: Excerpt) -> str:
    return safe(document.location or document.id, " ")


def date_of(document: Excerpt) -> str | None:
    moment = moment_of(document.date)
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z") if moment else None


def type_of(document: Excerpt) -> str | None:
    return type_name(document.type and safe(document.type))


def link_to(location: str, section: Section) -> str | None:
    if (uri := to_uri(location)).startswith("/") or drive_of(uri):
        url = to_url(uri)
    # A document may name any address, and a link must not run what it says.
    elif re.match(r"(?i)(?!javascript|vbscript|data)[a-z][a-z\d+.-]*://", location):
        url = safe(location, " ").replace(" ", "%20")
    else:
        return None
    if section.page is not None:
        return f"{url.partition('#')[0]}#page={section.page}"
    if section.anchor:
        return f"{url.partition('#')[0]}#{quote(section.anchor, safe='/:@!$&*+,;=?')}"
    return url
