"""Guess the forms of a word, for an index whose own words cannot be listed.

Every guess is checked with the stemmer. So a form may be missed, but none is wrong.
"""

from functools import lru_cache

from esx.retrieval.stems import stem, stems
from esx.targets.analysis import fold

_ROMANCE = "a as e es o os ar er ir ado ada ados adas ido ida idos idas ando mente"
_NORDIC = "a e s t en et er ar or na ne ens ets ers ene erne erna arna orna ade ede te"
_ENDINGS = {
    "english": "s es e ed ing ings ly y ies ied er ers al ally ion ions ation ations ate ates ated"
    " ating ment ments ness ity ities ive ives able ance ence ent ant ic ics ical ize ized ful",
    "german": "e em en er ern es s n nen st sten ung ungen lich liche lichen isch ische in innen",
    "dutch_porter": "e en s je jes ing ingen lijk lijke heid heden end ende",
    "french": "s x e es é ée és ées er ir ez ent ait aient ant ante ants ation ations ement ements"
    " al aux ale ales if ifs ive ives eur eurs euse euses ique iques ité ités",
    "spanish": f"{_ROMANCE} an en ó aron aba aban ía ían iendo ación aciones idad idades",
    "portuguese": f"{_ROMANCE} am em ou ava aram endo ação ações idade idades",
    "italian": "a e i o are ere ire ato ata ati ate ito ita ano ono ando azione azioni mente ità",
    "russian": "а я ы и у ю е о ом ем ой ей ов ев ам ям ах ях ами ями ь й ый ий ая ое ые ие ого ому"
    " ых ым ть ет ут ит ат л ла ли",
    **dict.fromkeys(("danish", "norwegian", "swedish"), _NORDIC),
    "finnish": "n t a ä en in ssa ssä sta stä lla llä lle ksi ja jä na nä",
    "hungarian": "k t ak ek ok at et ot ban ben ba be nak nek ra re val vel ról ről",
    "romanian": "a e i ul ului ii ile ilor ele elor ei uri urile",
    "turkish": "ler lar i ı u ü in ın un de da den dan e a leri ları si sı",
}
_UMLAUTS = str.maketrans("aou", "äöü")


@lru_cache(maxsize=2**12)
def guessed_forms(word: str, stemmer: str) -> frozenset[str]:
    root = stem(word, stemmer)
    bases = {word, root, root[:-1], root[:-2], root + root[-1], word[: len(root)]}
    if stemmer == "german" and (at := max(map(root.replace("au", "a.").rfind, "aou"))) >= 0:
        bases.add(root[:at] + root[at].translate(_UMLAUTS) + root[at + 1 :])
    endings = ["", *_ENDINGS.get(stemmer, _ROMANCE).split()]
    guesses = {base + ending for base in bases if base for ending in endings}
    roots, wanted = zip(guesses, stems(guesses, stemmer), strict=True), fold(root)
    return frozenset(each for each, own in roots if fold(own) == wanted)
