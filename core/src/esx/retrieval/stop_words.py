"""The words of a question that say nothing about its subject."""

from collections.abc import Mapping, Sequence

from esx.retrieval.stems import UNKNOWN

# tantivy's English list lacks the words that questions are made of. As documents seldom have
# those, they would count the most.
_ENGLISH = frozenset(
    """a an and are as at be been but by can could did do does for from had has have how i if in
    into is it its my of on or s should such than that the their then there these they this to was
    we were what when where which who whom whose why will with would you""".split()  # noqa: SIM905
)
_ARABIC = frozenset(
    """في من على إلى الى عن ما ماذا متى أين كيف كم لماذا هل هو هي أي الذي التي أن كان كانت تم
    مع""".split()  # noqa: SIM905
)
_OWN = {"en": _ENGLISH, UNKNOWN: _ENGLISH, "ar": _ARABIC}
_LISTED = {
    "da": "danish",
    "nl": "dutch",
    "fi": "finnish",
    "fr": "french",
    "de": "german",
    "hu": "hungarian",
    "it": "italian",
    "no": "norwegian",
    "nb": "norwegian",
    "pt": "portuguese",
    "ru": "russian",
    "es": "spanish",
    "sv": "swedish",
}
# So many show that a query is in a rare language. Fewer may be chance: "man" and "bin" are German.
_ENOUGH = 3


def stop_words(words: Sequence[str], languages: Mapping[str, int]) -> set[str]:
    """Those of a query, in that language of the documents in which it has the most."""
    common = sum(languages.values()) / 10
    candidates = (
        found
        for language in sorted(languages, key=languages.__getitem__, reverse=True)
        if len(found := _in_language(words, language)) >= _ENOUGH or languages[language] >= common
    )
    return max(candidates, key=len, default=set())


def _in_language(words: Sequence[str], language: str) -> set[str]:
    if language in _OWN:
        return {word for word in words if word in _OWN[language]}
    if language not in _LISTED:
        return set()
    import tantivy

    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace())
    analyzer = builder.filter(tantivy.Filter.stopword(_LISTED[language])).build()
    return set(words) - set(analyzer.analyze(" ".join(words)))
