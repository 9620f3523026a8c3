"""Get from a cluster the text of the hits that are shown, without loading a whole book."""

from collections.abc import Callable

import msgspec

from esx.cluster import Json
from esx.model import Section
from esx.sections import overlapping
from esx.targets.cluster_vectors import PASSAGES
from esx.targets.excerpts import Excerpt, read_sections
from esx.targets.fields import SearchFields, first_text

_FRAGMENTS, _FRAGMENT_LENGTH = 8, 700
# The highlighter does not say where a fragment is. Offsets count code points, as Python does.
_LOCATE = """
def text = params._source;
for (def name : params.path) { text = text[name]; }
def found = [text.codePointCount(0, text.length())];
for (def fragment : params.fragments) {
  int at = text.indexOf(fragment);
  found.add(at < 0 ? -1 : text.codePointCount(0, at));
}
return found;
"""


def long_excerpt(
    id: str,
    layout: SearchFields,
    fetch: Callable[[Json], Json | None],
    highlighted: Callable[[str], Json],
) -> Excerpt | None:
    """The fragments of a long text that match best, each as a section of its own.

    `fetch` gives the document for a request's options. None if no fragment matches.
    """
    options = {
        "fragment_size": _FRAGMENT_LENGTH,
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
    offsets = [-1] * len(fragments)
    if sections:
        script = {"source": _LOCATE, "params": {"path": name.split("."), "fragments": fragments}}
        located = fetch({"_source": False, "script_fields": {"at": {"script": script}}})
        if located and str(located["fields"]["at"][0]) == first_text(source, "esx.length"):
            offsets = located["fields"]["at"][1:]
    inside, start = [], 0
    for fragment, offset in zip(fragments, offsets, strict=True):
        inside += _sections_in(sections, offset, len(fragment), start)
        start += len(fragment) + 1
    return msgspec.structs.replace(
        Excerpt.of(id, source, layout), text="\n".join(fragments), sections=inside, text_after=True
    )


def _sections_in(sections: list[Section], offset: int, length: int, start: int) -> list[Section]:
    """The sections of a fragment at `offset`, counted as if it began at `start`."""
    if offset < 0:
        return [Section(start)]
    return [
        msgspec.structs.replace(section, offset=start + max(section.offset - offset, 0))
        for section in overlapping([Section(0), *sections], offset, offset + length)
    ]
