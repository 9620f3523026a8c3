"""The analysis in esx's own mapping, so that a plain `match` query gains from it too.

A searched field of text has its words and their stems, without case or accents. Its sub-field
`words` has the words alone, split as the embedded index splits them.
"""

from collections.abc import Sequence

import msgspec

from esx.cluster import Cluster, Index, Json, Refusal, flat_settings, mapped_fields, overlay, path
from esx.errors import UsageError
from esx.plan import Plan
from esx.targets.analysis import RAISED, UNSPACED, WORD_BREAK, fold
from esx.targets.cluster_fallbacks import defines_analyzer
from esx.targets.fields import SearchFields

STEMS, WORDS = "esx_stems", "esx_words"
_OTHER_SCRIPTS = ("russian", "greek", "arabic", "hindi")
#: Each of these changes only words of its own script, so one field can have them all.
STEMMED_BY_SERVER = ("english", *_OTHER_SCRIPTS)
_SEARCH = "esx_search"
#: What a search needs of the `esx` object.
TEXT_FACTS = {
    "language": {"type": "keyword"},
    "length": {"type": "long"},
    "readers": {"type": "keyword"},
    # A longer term could make the server refuse the document.
    "reader_rules": {"type": "keyword", "ignore_above": 10_922},
}
#: Above the longest text that a reader gives. Offsets spare the highlighter that work anyway.
HIGHLIGHT_LIMIT = {"index.highlight.max_analyzed_offset": 25_000_000}

_UNSPACED = "".join(char if char == "-" else f"\\x{{{ord(char):x}}}" for char in UNSPACED)
_LETTER = (
    r"[\p{L}\p{N}\p{M}\x{ad}\x{200c}\x{200d}"
    rf"&&[^{_UNSPACED}{RAISED}\x{{2bc}}\x{{ff66}}-\x{{ff9f}}]]"
)
_WORD = (
    rf"[{_UNSPACED}]\p{{M}}*|[\x{{ff66}}-\x{{ff9d}}][\x{{ff9e}}\x{{ff9f}}]?"
    rf"|{_LETTER}++(?:(?!{WORD_BREAK})[{RAISED}]++{_LETTER}*+)?|[{RAISED}]+"
    r"|(?<=[a-zA-Z])(?:\+\+|#(?![a-zA-Z]))"
)
# Java tries a class's ranges one by one, so plain letters and punctuation are kept from _WORD.
_TOKEN = (
    r" ?+(\p{Alnum}++(?!\P{ASCII})|(?=[\P{ASCII}\p{Alnum}+#])"
    rf"(?:[\p{{Alnum}}[\xc0-\x{{6ff}}&&\p{{L}}&&[^\x{{2bc}}]]]++(?!\P{{ASCII}})|{_WORD}))"
)
# Likewise, only what is not ASCII is compared with the accents.
_ACCENTS = r"\P{ASCII}(?<=[\x{300}-\x{36f}\x{591}-\x{5bd}\x{5c1}\x{5c2}\x{ad}\x{200c}\x{200d}])"
_CASE = [
    "cjk_width",
    "esx_lowercase",
    "decimal_digit",
    "arabic_normalization",
    "persian_normalization",
]
# A stemmer passes over a marked word, and would be slow to find that it has nothing to do.
_STEMS = ["esx_english", "esx_mark_ascii", *(f"esx_{name}" for name in _OTHER_SCRIPTS)]
_BEFORE_STEMS = [*_CASE, "esx_elision", "esx_possessive", "esx_pairs", "asciifolding"]
_ANALYSIS = {
    "tokenizer": {"esx_words": {"type": "pattern", "pattern": _TOKEN, "group": 1}},
    "filter": {
        # Besides the usual, this takes the accents off Greek.
        "esx_lowercase": {"type": "lowercase", "language": "greek"},
        "esx_accents": {"type": "pattern_replace", "pattern": _ACCENTS, "replacement": ""},
        "esx_elision": {"type": "elision", "articles": ["c", "d", "j", "l", "m", "n", "qu", "s"]},
        "esx_possessive": {"type": "stemmer", "language": "possessive_english"},
        "esx_pairs": {"type": "cjk_bigram", "output_unigrams": True},
        **{f"esx_{name}": {"type": "stemmer", "language": name} for name in _OTHER_SCRIPTS},
        "esx_english": {"type": "stemmer", "language": "porter2"},
        "esx_mark_ascii": {"type": "keyword_marker", "keywords_pattern": r"\p{ASCII}++"},
    },
    "analyzer": {
        WORDS: {
            "char_filter": ["esx_letters"],
            "tokenizer": "esx_words",
            "filter": [*_CASE, "asciifolding", "esx_accents"],
        },
        # The word stays beside its stem, for `term`, `prefix` and `wildcard` queries.
        STEMS: {
            "tokenizer": "standard",
            "filter": [*_BEFORE_STEMS, "keyword_repeat", *_STEMS, "remove_duplicates"],
        },
        _SEARCH: {"tokenizer": "standard", "filter": [*_BEFORE_STEMS, *_STEMS]},
    },
}
_WORDS_FIELD = {"words": {"type": "text", "analyzer": WORDS}}
_KEYWORD = {"type": "keyword", "ignore_above": 8191}


def searchable_plan(plan: Plan, *, analysis: bool) -> Plan:
    """The plan, with what a search needs in its index."""
    settings, mappings = flat_settings(plan.index.settings), plan.index.mappings
    analysis = analysis and not defines_analyzer(settings, "default")
    index = msgspec.structs.replace(
        plan.index,
        settings=_settings(analysis) | settings,
        mappings=_searchable(mappings, [SearchFields.of(plan)], analysis),
    )
    return msgspec.structs.replace(plan, index=index)


def upgrade_body(cluster: Cluster, index: Index) -> Json:
    """The settings and mappings that give an older index of esx's all that a search can use."""
    if not (layouts := stored_layouts(index.mappings)):
        raise UsageError(f"esx has not crawled into {index.name}, so there is nothing to upgrade.")
    analysis = not defines_analyzer(index.settings, "default") and _has_filters(cluster, index.name)
    mappings = _searchable(index.mappings, layouts, analysis)
    facts = overlay({"properties": TEXT_FACTS}, located_stamp(mappings, layouts))
    stamp = {"properties": {"esx": facts}}
    kept: Json = {
        key: mappings[key] for key in ("properties", "dynamic_templates") if key in mappings
    }
    settings = {k: v for k, v in _settings(analysis).items() if k not in index.settings}
    return {"settings": settings, "mappings": overlay(stamp, kept)}


def located_stamp(mappings: Json, layouts: Sequence[SearchFields]) -> Json:
    """What `esx` must map, for documents that have no other location than their resource."""
    mapped = dict(mapped_fields(mappings))
    linked = all(layout.link in mapped for layout in layouts)
    return {} if linked else {"properties": {"resource": _KEYWORD}}


def stored_layouts(mappings: Json) -> tuple[SearchFields, ...]:
    stored = mappings.get("_meta", {}).get("esx", {}).get("layouts", {})
    return msgspec.convert(list(stored.values()), tuple[SearchFields, ...])


def is_under(field: str, paths: Sequence[str]) -> bool:
    return any(field == each or field.startswith(f"{each}.") for each in paths)


def _settings(analysis: bool) -> Json:
    if not analysis:
        return dict(HIGHLIGHT_LIMIT)
    # The server's filters leave the accents on Cyrillic and on classical Greek.
    letters = map(chr, [*range(0x400, 0x500), *range(0x1F00, 0x2000)])
    folds = [f"{c}=>{fold(c.casefold())}" for c in letters if c.isalpha() and fold(c) != c]
    own = {"char_filter": {"esx_letters": {"type": "mapping", "mappings": folds}}} | _ANALYSIS
    # A field that the documents themselves add takes three of the limit's places, not two.
    return HIGHLIGHT_LIMIT | flat_settings({"analysis": own, "mapping.total_fields.limit": 1500})


def _has_filters(cluster: Cluster, index: str) -> bool:
    sample = {"tokenizer": "standard", "filter": ["asciifolding"], "text": "a"}
    try:
        cluster.request("POST", path(index, "_analyze"), sample)
    except Refusal as refusal:
        return refusal.status != 400
    return True


def _searchable(mappings: Json, layouts: Sequence[SearchFields], analysis: bool) -> Json:
    """A mapping with what a search needs. What its author chose for a field is kept.

    Without `analysis`, that is only offsets, and the locations that a filter needs.
    """
    mains = [each for layout in layouts for each in layout.text[:2]]
    links = [layout.link for layout in layouts]
    searched = [each for at in layouts for each in (*at.title, *at.text, at.folder) if each]

    def prepare(name: str, field: Json) -> Json:
        if "properties" in field and field.get("type", "object") == "object":
            inner = field["properties"].items()
            return field | {"properties": {n: prepare(f"{name}.{n}", f) for n, f in inner}}
        kind = field.get("type")
        if name in links and kind == "keyword" and not field.get("index", True):
            return _KEYWORD
        extra = all(layout.is_extra(name.partition(".")[0]) for layout in layouts)
        if not field.get("index", True) or not (extra or is_under(name, searched)):
            return field
        if kind == "text" and name in mains and "term_vector" not in field:
            field = {"index_options": "offsets"} | field
        return _analysed(field) if analysis and kind in ("text", "keyword") else field

    fields = mappings.get("properties", {})
    mappings = mappings | {"properties": {n: prepare(n, each) for n, each in fields.items()}}
    return _with_dynamic_analysis(mappings) if analysis else mappings


def _with_dynamic_analysis(mappings: Json) -> Json:
    """Analyse the text of fields that documents add, and else map it as a server would."""
    text = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}
    ours = {"esx_text": {"match_mapping_type": "string", "mapping": _analysed(text)}}
    theirs = [each for each in mappings.get("dynamic_templates", []) if "esx_text" not in each]
    return mappings | {"dynamic_templates": [*theirs, ours]}


def _analysed(field: Json) -> Json:
    if field["type"] == "text" and not field.keys() & {"analyzer", "search_analyzer"}:
        field = field | {"analyzer": STEMS, "search_analyzer": _SEARCH}
    return field | {"fields": _WORDS_FIELD | field.get("fields", {})}
