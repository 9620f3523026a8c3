"""Get from a cluster the text of the hits that are shown, without loading a whole book."""

from collections.abc import Callable, Sequence
from functools import cache
from heapq import nlargest

import msgspec

from esx.cluster import Json
from esx.model import Section
from esx.retrieval.passages import Marker
from esx.retrieval.query import Term
from esx.retrieval.view import Ranking
from esx.sections import overlapping
from esx.targets.analysis import SIGNS, fold, word_spans, words_of
from esx.targets.cluster_vectors import PASSAGES
from esx.targets.excerpts import Excerpt, read_sections
from esx.targets.fields import SearchFields

# A fragment is two steps long, and has its context on each side.
_FRAGMENTS, _STEP, _CONTEXT = 8, 200, 300
# Terms that share two such steps fit in one passage. One in the step after them counts for less.
_STEP_TO_MEET, _SHARE_BEYOND = 90, 0.5
_MOST_TERMS, _MOST_HIGHLIGHTS, _MOST_SPELLINGS = 32, 500, 8
_EACH_WORD = {
    "boundary_scanner": "word",
    "number_of_fragments": _MOST_HIGHLIGHTS,
    "order": "score",
    "pre_tags": [""],
    "post_tags": [""],
}
# Latin, Greek and Cyrillic, punctuation, ligatures, and letters of another width.
_FOLDED = ((0, 0x530), (0x1E00, 0x2070), (0x3000, 0x3004), (0xFB00, 0xFB07), (0xFF01, 0xFF9E))
# The highlighter's own fragments can take minutes: Java seeks a sentence's start as far back as the
# last ? or !, for each match. A function of Painless may loop only so often, hence `tries`.
# A word counts less where the text is full of it. The offsets count code points, as Python does.
# Words are sought in the text as `_plain` gives it, and `ends` says where each step ends in that.
_BEST_FRAGMENTS = """
void fold(String text, int from, int to, String[] folds, StringBuilder plain) {
  char space = (char) 32, last = plain.length() > 0 ? plain.charAt(plain.length() - 1) : space;
  for (int at = from; at < to; at++) {
    char letter = text.charAt(at);
    String other = folds[letter];
    if (other != null && other.isEmpty()) { continue; }
    if (other != null) { letter = other.charAt(0); }
    if (other != null && other.length() > 1) { plain.append(other); }
    else if (letter != space || last != space) { plain.append(letter); }
    last = letter;
  }
}
boolean joins(String text, int at) {
  if (at < 0 || at >= text.length()) { return false; }
  char letter = text.charAt(at);
  return letter < 0xe00 && Character.isLetterOrDigit(letter);
}
int whole(String text, int at) {
  if (at <= 0 || at >= text.length()) { return at <= 0 ? 0 : text.length(); }
  return Character.charCount(text.codePointAt(at - 1)) > 1 ? at - 1 : at;
}
void mark(String text, String sought, boolean open, int[] ends, boolean[] has) {
  int size = sought.length(), at = text.indexOf(sought), n = 0;
  for (int tries = 0; at >= 0 && tries < 100000; tries++) {
    int next = at + 1;
    if (!(joins(text, at - 1) && joins(text, at))
        && (open || !(joins(text, at + size - 1) && joins(text, at + size)))) {
      while (ends[n] <= at) { n++; }
      has[n] = true;
      if (n > 0) { has[n - 1] = true; }
      next = ends[n];
    }
    at = text.indexOf(sought, next);
  }
}
int credit(boolean[] has, double weight, double beyond, double[] scores) {
  int count = 0;
  for (boolean each : has) { if (each) { count++; } }
  double rarity = Math.log(1 + has.length / (count + 0.5));
  for (int n = 0; n < has.length; n++) {
    if (has[n]) { scores[n] += weight * rarity; }
    else if (n + 1 < has.length && has[n + 1]) { scores[n] += weight * rarity * beyond; }
  }
  return count;
}
int best(double[] scores) {
  int found = 0;
  for (int n = 1; n < scores.length; n++) { if (scores[n] > scores[found]) { found = n; } }
  return found;
}
def source = null;
for (def path : params.paths) {
  source = params._source;
  for (def name : path) { source = source instanceof Map ? source[name] : null; }
  if (source != null && source != "") { break; }
}
String text = source;
String[] folds = new String[65536];
for (def pair : params.folds.entrySet()) { folds[pair.getKey().codePointAt(0)] = pair.getValue(); }
int step = params.step, context = params.context, length = text.length();
int[] ends = new int[length / step + 1];
StringBuilder folded = new StringBuilder();
for (int n = 0; n < ends.length; n++) {
  fold(text, n * step, (int) Math.min((n + 1) * step, length), folds, folded);
  ends[n] = folded.length();
}
String plain = folded.toString().toLowerCase(Locale.ROOT);
double[] scores = new double[ends.length + 1];
def fragments = [];
for (def term : params.terms) {
  boolean[] has = new boolean[scores.length];
  for (String sought : term.spellings) { mark(plain, sought, term.prefix, ends, has); }
  int count = credit(has, term.weight, params.beyond, scores);
  if (count == 0 && term.needed) { return ["fragments": fragments]; }
}
for (int n = best(scores); scores[n] > 0 && fragments.size() < params.most; n = best(scores)) {
  int from = whole(text, n * step - context), to = whole(text, (n + 2) * step + context);
  fragments.add([text.codePointCount(0, from), text.substring(from, to)]);
  scores[n] = 0;
  scores[n + 1] = 0;
}
return ["total": text.codePointCount(0, text.length()), "fragments": fragments];
"""


def long_excerpt(
    layout: SearchFields,
    ranking: Ranking,
    marker: Marker,
    fetch: Callable[[Json], Json | None],
    highlighted: Callable[[Sequence[Term], str], Json],
) -> Excerpt | None:
    """The fragments of a long text that match best, each as a section of its own.

    `fetch` gives the document for a request's options. None if only the whole text can tell.
    The highlighter says how the text spells the words, and a script where they stand together.
    """
    terms = nlargest(_MOST_TERMS, ranking.weights, key=ranking.weights.__getitem__)
    words = [term for term in terms if Term.of(term.typed).is_word]
    names = layout.text[:2]
    without_text = {"excludes": [*layout.text, "attachment", PASSAGES]}
    spelt: dict[Term, list[str]] = {}
    while True:
        fields = {
            name: _EACH_WORD | {"highlight_query": highlighted(words, name)} for name in names
        }
        if not (hit := fetch({"_source": without_text, "highlight": {"fields": fields}})):
            return None
        marked = [text for texts in hit.get("highlight", {}).values() for text in texts]
        spelt = _spellings(marker, marked) | spelt
        # One word may take all the highlights. In a long query the commonest words matter little.
        left = [term for term in words if term not in spelt]
        if not (ranking.narrow and len(marked) >= _MOST_HIGHLIGHTS and 0 < len(left) < len(words)):
            break
        words = left
    if len(marked) >= _MOST_HIGHLIGHTS:
        # Where the terms meet, one may be in a form that the highlights had no room for.
        for term in marker.meeting:
            spelt.setdefault(term, []).extend(map(_plain, marker.usual_forms(term)))
    params = {
        "paths": [name.split(".") for name in names],
        "terms": _sought(terms, ranking, spelt),
        "folds": _folds(),
        "step": _STEP_TO_MEET if marker.meeting else _STEP,
        "beyond": _SHARE_BEYOND if marker.meeting else 0.0,
        "context": _CONTEXT,
        "most": _FRAGMENTS,
    }
    script = {"script": {"source": _BEST_FRAGMENTS, "params": params}}
    located = fetch({"_source": False, "script_fields": {"best": script}})
    if not located or not (best := located["fields"]["best"][0])["fragments"]:
        return None
    source = hit["_source"]
    sections = read_sections(source["esx"].pop("sections", []))
    # With another length, an ingest pipeline has changed the text and moved its pages.
    sections = sections if best["total"] == source["esx"].get("length") else []
    inside, start, texts = [], 0, []
    for offset, fragment in best["fragments"]:
        first, last = _uncut(fragment, offset, best["total"])
        texts.append(text := fragment[first:last])
        inside += _sections_in(sections, offset + first, len(text), start)
        start += len(text) + 1
    excerpt, more = Excerpt.of(hit["_id"], source, layout), offset + last < best["total"]
    return msgspec.structs.replace(excerpt, text="\n".join(texts), sections=inside, text_after=more)


def _spellings(marker: Marker, marked: list[str]) -> dict[Term, list[str]]:
    """How the highlighted words spell each term that is a single word."""
    found: dict[Term, list[str]] = {}
    for text in dict.fromkeys(marked):
        for start, end, word in word_spans(text):
            for term in marker.terms_starting_with(word):
                if len(term.words) == 1:
                    found.setdefault(term, []).append(_plain(text[start:end]))
    return found


def _sought(terms: list[Term], ranking: Ranking, spelt: dict[Term, list[str]]) -> list[Json]:
    """Each term and phrase with its weight, as typed and as the text spells it."""
    weights = {**ranking.phrases, **{term: ranking.weights[term] for term in terms}}
    spellings = {t: [_plain(_between_signs(t.typed)), *spelt.get(t, ())] for t in weights}
    return [
        {
            "spellings": list(dict.fromkeys(spellings[term]))[:_MOST_SPELLINGS],
            "weight": weight,
            "prefix": term.prefix,
            # The text may spell a phrase in a way that `_plain` does not know.
            "needed": term in terms and len(term.words) > 1 and (ranking.narrow or term.quoted),
        }
        for term, weight in weights.items()
    ]


def _between_signs(typed: str) -> str:
    spans = list(word_spans(typed))
    return typed[spans[0][0] : spans[-1][1]]


def _plain(text: str) -> str:
    """In lower case, without accents, and with one space for the signs between two words."""
    folds = _folds()
    return " ".join("".join(folds.get(char, char) for char in text).lower().split())


@cache
def _folds() -> dict[str, str]:
    """What each character is within a word, where lower case alone does not give that."""
    chars = (chr(code) for bounds in _FOLDED for code in range(*bounds))
    folds = {
        char: " ".join(map(fold, words_of(f"a{char}a")))[1:-1]
        for char in chars
        # A raised digit may be a footnote's mark, and no part of the word.
        if char not in SIGNS and (char.isdecimal() or not char.isnumeric())
    }
    # The lower case of a sigma depends on its place.
    return {char: plain for char, plain in folds.items() if plain != char.lower() or char == "Σ"}


def _uncut(fragment: str, offset: int, total: int) -> tuple[int, int]:
    """The bounds of a fragment without the words at its edges, which may have been cut."""
    spans = list(word_spans(fragment))
    if len(spans) < 3:
        return 0, len(fragment)
    first = spans[1][0] if offset and not spans[0][0] else 0
    is_cut = offset + len(fragment) < total and spans[-1][1] == len(fragment)
    return first, spans[-1][0] if is_cut else len(fragment)


def _sections_in(sections: list[Section], offset: int, length: int, start: int) -> list[Section]:
    """The sections of a fragment at `offset`, counted as if it began at `start`."""
    return [
        msgspec.structs.replace(section, offset=start + max(section.offset - offset, 0))
        for section in overlapping([Section(0), *sections], offset, offset + length)
    ]
