"""Get from a cluster the text of the hits that are shown, without loading a whole book."""

import re
from collections.abc import Callable

import msgspec

from esx.cluster import Json
from esx.model import Section
from esx.sections import overlapping
from esx.targets.cluster_vectors import PASSAGES
from esx.targets.excerpts import Excerpt, read_sections
from esx.targets.fields import SearchFields

_FRAGMENTS, _FRAGMENT_LENGTH, _CONTEXT = 8, 700, 300
# The highlighter finds whole sentences ten times faster than fragments of a given length. But a
# table may be all one sentence, so this is only for texts of up to so many characters.
_LONGEST_IN_SENTENCES = 1_000_000
# The highlighter does not say where a fragment is. Offsets count code points, as Python does.
_LOCATE = """
def source = params._source;
for (def name : params.path) { source = source[name]; }
String text = source;
int total = text.codePointCount(0, text.length()), context = params.context;
def found = [];
for (String fragment : params.fragments) {
  int from = text.indexOf(fragment), to = from + fragment.length();
  if (from < 0) { found.add([-1, "", ""]); continue; }
  int at = text.codePointCount(0, from), left = total - at - text.codePointCount(from, to);
  found.add([
    at,
    text.substring(text.offsetByCodePoints(from, at < context ? -at : -context), from),
    text.substring(to, text.offsetByCodePoints(to, left < context ? left : context))
  ]);
}
return ["total": total, "found": found];
"""


def long_excerpt(
    id: str,
    length: int,
    layout: SearchFields,
    fetch: Callable[[Json], Json | None],
    highlighted: Callable[[str], Json],
) -> Excerpt | None:
    """The fragments of a long text that match best, each as a section of its own.

    `fetch` gives the document for a request's options. None if no fragment matches.
    """
    options = {
        "fragment_size": _FRAGMENT_LENGTH if length > _LONGEST_IN_SENTENCES else 0,
        "number_of_fragments": _FRAGMENTS,
        "order": "score",
        "pre_tags": [""],
        "post_tags": [""],
    }
    fields = {name: options | {"highlight_query": highlighted(name)} for name in layout.text[:2]}
    hit = fetch(
        {
            "_source": {"excludes": [*layout.text, "attachment", PASSAGES]},
            "highlight": {"fields": fields},
        }
    )
    found = hit.get("highlight", {}) if hit else {}
    name = next((name for name in fields if name in found), None)
    if not hit or not name:
        return None
    source, fragments = hit["_source"], found[name]
    sections = read_sections(source["esx"].pop("sections", []))
    params = {"path": name.split("."), "fragments": fragments, "context": _CONTEXT}
    script = {"script": {"source": _LOCATE, "params": params}}
    if not (located := fetch({"_source": False, "script_fields": {"at": script}})):
        return None
    [places] = located["fields"]["at"]
    inside, start, texts = [], 0, []
    for fragment, (offset, before, after) in zip(fragments, places["found"], strict=True):
        # The words at the edges may be cut.
        before = re.sub(r"^\S*", "", before) if len(before) == _CONTEXT else before
        after = re.sub(r"\S*$", "", after) if len(after) == _CONTEXT else after
        texts.append(text := before + fragment + after)
        offset = offset - len(before) if places["total"] == length else -1
        inside += _sections_in(sections, offset, len(text), start)
        start += len(text) + 1
    return msgspec.structs.replace(
        Excerpt.of(id, source, layout), text="\n".join(texts), sections=inside, text_after=True
    )


def _sections_in(sections: list[Section], offset: int, length: int, start: int) -> list[Section]:
    """The sections of a fragment at `offset`, counted as if it began at `start`."""
    if offset < 0:
        return [Section(start)]
    return [
        msgspec.structs.replace(section, offset=start + max(section.offset - offset, 0))
        for section in overlapping([Section(0), *sections], offset, offset + length)
    ]
