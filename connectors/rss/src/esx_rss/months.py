"""The month that a word names. Some begin alike: "mar" is November in Finnish."""

import re
import unicodedata

# January to December, without accents. A word may stop short of its name, or add an ending.
_NAMES = {
    "en": "january february march april may june july august september october november december",
    "cs": "led unor brez dub kvet cervn/cerven cervenc/cervenec srp zari rij listopad prosin",
    "da": "januar februar marts april maj juni juli august september oktober november december",
    "de": "januar/janner februar marz/mrz april mai juni juli august september oktober november"
    " dezember",
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre"
    " diciembre",
    "fi": "tammi helmi maalis huhti touko kesa heina elo syys loka marras joulu",
    "fr": "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
    "hr": "sijec velja ozuj trav svib lip srp kolovoz ruj listopad studen prosin",
    "it": "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre"
    " dicembre",
    "nl": "januari februari maart/mrt april mei juni juli augustus september oktober november"
    " december",
    "no": "januar februar mars april mai juni juli august september oktober november desember",
    "pl": "stycz lut marca/marzec kwie maj czerw lip sierp wrze pazdziernik listopad grud",
    "pt": "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro"
    " dezembro",
    "ro": "ianuarie februarie martie aprilie mai iunie iulie august septembrie octombrie noiembrie"
    " decembrie",
    "ru": "январ феврал март апрел маи/мая июн июл август сентябр октябр ноябр декабр",
    "tr": "ocak subat mart nisan mayis haziran temmuz agustos eylul ekim kasim aralik",
}
_ENGLISH_DAY = r"(?:mon|tue|wed|thu|fri|sat|sun)"
_FINNISH_DAY = r"(?:ma|ti|ke|to|pe|la|su)|\w+(?:ntai|stai|viikko)(?:na)?"
_SHORTEST = 3


def month_of(word: str, weekday: str, language: str) -> int | None:
    """None if no language has the word. Raises ValueError if it could be either of two months."""
    word, weekday = _plain(word), _plain(weekday)
    found = {code: month for code, names in _NAMES.items() if (month := _match(word, names))}
    if "en" in found and re.match(_ENGLISH_DAY, weekday):
        return found["en"]
    is_finnish_day = bool(re.fullmatch(_FINNISH_DAY, weekday))
    if "en" in found and language != "fi" and (language in found or not is_finnish_day):
        return found["en"]
    # Feeds in every language write English dates, so the language alone does not decide.
    if language in found and (weekday or "en" not in found):
        return found[language]
    if len(set(found.values())) > 1:
        raise ValueError("the month depends on the language")
    return next(iter(found.values()), None)


def _match(word: str, names: str) -> int | None:
    """The month whose name has the longest start in common with the word, if only one has."""
    fits = [
        (min(len(word), len(name)), month)
        for month, spellings in enumerate(names.split(), 1)
        for name in spellings.split("/")
        if len(word) >= _SHORTEST and (name.startswith(word) or _is_inflected(word, name))
    ]
    best = {month for length, month in fits if length == max(fits)[0]}
    return best.pop() if len(best) == 1 else None


def _is_inflected(word: str, name: str) -> bool:
    return word.startswith(name) and (len(word) <= len(name) + 4 or "kuu" in word)


def _plain(word: str) -> str:
    letters = unicodedata.normalize("NFD", word.lower().replace("\u0131", "i"))
    return "".join(letter for letter in letters if letter.isalpha())
