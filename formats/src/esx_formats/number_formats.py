"""A cell's number as Excel shows it, but without thousands separators, as people search."""

import operator
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache, partial

Formatter = Callable[[float], str]

BUILT_IN = {
    1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 14: "yyyy-mm-dd",
    15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm", 19: "h:mm:ss", 20: "h:mm",
    21: "h:mm:ss", 22: "yyyy-mm-dd h:mm", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss.0",
    # Those of East Asia. Some are a date in one country and a time in the next.
    **dict.fromkeys((27, 28, 29, 30, 31, 36, 50, 51, 54, 57, 58), "yyyy-mm-dd"),
    **dict.fromkeys((34, 35, 52, 53, 55, 56), "[<1]h:mm;yyyy-mm-dd"), 32: "h:mm", 33: "h:mm:ss",
    # Currency and accounting. The sign of the currency is that of the reader's own country.
    **dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0"),
    **dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00"),
}  # fmt: skip
_DATE_CODES = {
    "yyyy": "%Y", "yy": "%y", "mmmmm": "%b", "mmmm": "%B", "mmm": "%b", "mm": "%m",
    "m": "{0.month}", "dddd": "%A", "ddd": "%a", "dd": "%d", "d": "{0.day}",
}  # fmt: skip
_TOKEN = r'(?is)"[^"]*"?|\[[^\]]*\]?|[\\_*].|general|.'
_CONDITION = r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)\]"
_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq,
    "<>": operator.ne,
}  # fmt: skip
_CLOCK_FIRST = r"(?>\W*h+(?:\W*mm?(?!m))?(?:\W*s+(?:\.0+)?)?(?:\W*am?/pm?)?\W*)(?=[ymd])"
# Thousands that are set apart by hand, as in # ##0 or India's ##\,##\,##0.
_GROUPS = r"(?:#+[ \xa0\u202f',])+##0(?![0#?])"
_STOPWATCH = r"(h+\W)?(m+\W)?s+(?:[.,](0{1,3}))?"
_WORD = r"[^\W\d_]+"
_DIGITS = frozenset("0#?")
_LONGEST_CODE = 255


def general(value: float) -> str:
    return f"{value:.15g}"


@lru_cache(1024)
def formatter(code: str, since_1904: bool) -> Formatter:
    sections: list[list[str]] = [[]]
    for token in re.findall(_TOKEN, code[:_LONGEST_CODE]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    epoch = datetime(1904, 1, 1) if since_1904 else datetime(1899, 12, 30)
    if not re.search(_CONDITION, code):
        return _by_sign(sections, epoch)
    choices = [(re.search(_CONDITION, "".join(each)), _section(each, epoch)) for each in sections]

    def show(value: float) -> str:
        for test, chosen in choices:
            if not test or _COMPARISONS[test[1]](value, float(test[2])):
                return chosen(value)
        return general(value)

    return show


def _by_sign(sections: list[list[str]], epoch: datetime) -> Formatter:
    """The sections for negative numbers and zero count if they have other words, such as DR."""
    usual, *words = (re.findall(_WORD, _literals(each)) for each in sections[:3])
    first = _section(sections[0], epoch)
    own = {
        sign: _section(tokens, epoch)
        for sign, tokens, said in zip((-1, 0), sections[1:], words, strict=False)
        if said and said != usual
    }

    def show(value: float) -> str:
        chosen = own.get((value > 0) - (value < 0))
        return chosen(abs(value)) if chosen else first(value)

    return show if own else first


def _section(tokens: list[str], epoch: datetime) -> Formatter:
    bare = "".join(token for token in tokens if len(token) == 1).lower()
    if elapsed := next((t for t in tokens if re.fullmatch(r"(?i)\[(h+|m+|s+)\]", t)), None):
        return partial(_duration, elapsed[1].lower(), "s" in bare)
    if (watch := re.fullmatch(_STOPWATCH, _codes(tokens).strip("\0"))) and (
        watch[3] or not watch[1]
    ):
        return partial(_stopwatch, bool(watch[1]), bool(watch[2]), len(watch[3] or ""))
    # Beside the places of a number, letters are a unit that was left without quotes.
    is_number = re.search(r"#|0\.0|^0", bare)
    if not is_number and (re.search("[ydhs]|mmm", bare) or bare in ("m", "mm")):
        return partial(_date, _date_pattern(tokens), epoch)
    places = [
        at for at, token in enumerate(tokens) if token in _DIGITS or token.lower() == "general"
    ]
    if not places and "@" not in bare and re.search(_WORD, word := _literals(tokens).strip()):
        return lambda _: word
    # Exponents, fractions and numbers shown in thousands are of more use in full.
    if not places or re.search(r"e[+-]|\?/|/\?|#/#|,(?![0#?])", bare):
        return general
    first = places[0] - (places[0] > 0 and tokens[places[0] - 1] == ".")
    before = "".join(map(_literal, tokens[:first])).lstrip()
    after = "".join(map(_literal, tokens[places[-1] + 1 :])).rstrip().removesuffix(".")
    number = _number([token for token in tokens[first : places[-1] + 1] if token != ","])
    scale = 100 if "%" in bare else 1
    if not before and not after and scale == 1:
        return number

    def show(value: float) -> str:
        digits = number(abs(value) * scale)
        return f"{'-' * bool(value < 0 and digits.strip('0.'))}{before}{digits}{after}"

    return show


def _number(tokens: list[str]) -> Formatter:
    if groups := re.match(_GROUPS, "".join(_literal(token)[:1] or "_" for token in tokens)):
        tokens = tokens[groups.end() - 1 :]
    mask = "".join(token if len(token) == 1 else "_" for token in tokens)
    if plain := re.fullmatch(r"[#?]*(0[0#]*|)(?:\.(0*)([#?]*))?", mask):
        decimals = len(plain[2] or "")
        if plain[3]:
            return partial(_rounded, decimals, len(plain[3]))
        width = len(plain[1]) + (decimals and decimals + 1)
        shape = f"z0{max(width, 1)}.{decimals}f"
        return lambda value: format(_half_up(value), shape)
    if not _DIGITS.intersection(tokens):
        return general
    pieces = [token if token in _DIGITS else f"\\{_literal(token)}" for token in tokens]
    if mask.count(".") != 1:
        return partial(_fill, pieces)
    point = mask.index(".")
    decimals = sum(token in _DIGITS for token in tokens[point:])
    # The digits after the point fill their places just as those before it do.
    pieces[point:] = ["0" if piece in _DIGITS else piece for piece in pieces[point:]]
    return lambda value: _fill(pieces, value * 10**decimals)


def _rounded(decimals: int, optional: int, value: float) -> str:
    places = decimals + optional
    # With more places than a number has digits, `_half_up` would show in the last.
    text = general(round(_half_up(value), places) if abs(value) < 10 ** (14 - places) else value)
    text = "0" if text == "-0" else text
    whole, _, fraction = text.partition(".")
    return f"{whole}.{fraction.ljust(decimals, '0')}" if decimals and "e" not in text else text


def _half_up(value: float) -> float:
    """Excel shows 2.5 as 3 and 1.005 as 1.01, where Python rounds to even or sees 1.00499..."""
    return value if value % 1 == 0 or abs(value) > 1e9 else value * (1 + 1e-15)


def _fill(mask: list[str], value: float) -> str:
    """Lay digits into a mask such as 00000-0000, from the right."""
    digits, shown = list(f"{abs(_half_up(value)):.0f}"), []
    zeros_from = mask.index("0") if "0" in mask else len(mask)
    for at in reversed(range(len(mask))):
        if mask[at] not in _DIGITS:
            shown.append(mask[at][1:])
        elif digits or at >= zeros_from:
            shown.append(digits.pop() if digits else "0")
    return "-" * (value < 0) + "".join([*digits, *reversed(shown)]).strip()


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*@":
        return ""
    return token.strip('"') if token[0] == '"' else token[-1]


def _literals(tokens: list[str]) -> str:
    return "".join(_literal(token) for token in tokens if token[0] in '"\\')


def _codes(tokens: list[str]) -> str:
    """A character for each token: NUL for one that is quoted, escaped or in brackets."""
    return "".join(token.lower() if len(token) == 1 else "\0" for token in tokens)


def _date_pattern(tokens: list[str]) -> str:
    """For `strftime`, and then `format`, since only that drops zeros on every system."""
    code = _codes(tokens)
    if "e" in code and "y" not in code and re.search("[md]", code):
        # The year of an era, as in Japan and Taiwan.
        code = re.sub("[ge]", "y", code)
    clock = "%H:%M:%S" if "s" in code else "%H:%M" if "h" in code else ""
    if first := re.match(_CLOCK_FIRST, code):
        tokens, code = tokens[first.end() :], code[first.end() :]
    day = re.split(r"h|m+\0?:|m+\0s|s", code)[0]

    def part(match: re.Match[str]) -> str:
        if match[0][0] in "ymd":
            return _DATE_CODES.get(match[0], "")
        return re.sub("[%{}]", r"\g<0>\g<0>", _literal(tokens[match.start()]))

    if re.search("mmm|ddd", day) or re.fullmatch("\0*(?:yy|yyyy|mm?)\0*", day):
        day = re.sub("y+|m+|d+|.", part, day)
    elif re.search("[yd]", day):
        label = re.sub("(?s).", part, re.split("[ymd]", day)[0])
        day = f"{label.strip()} %Y-%m-%d" if re.search(_WORD, label) else "%Y-%m-%d"
    else:
        day = ""
    return f"{day.strip()} {clock}".strip()


@lru_cache(4096)
def _date(pattern: str, epoch: datetime, value: float) -> str:
    try:
        moment = epoch + timedelta(seconds=round(value * 86400))
        return moment.strftime(pattern).format(moment)
    except (OverflowError, ValueError):
        return general(value)


def _duration(unit: str, with_seconds: bool, value: float) -> str:
    if not 0 <= value < 1e9:
        return general(value)
    minutes, seconds = divmod(round(value * 86400), 60)
    if unit == "s":
        return str(60 * minutes + seconds)
    start = f"{minutes // 60}:{minutes % 60:02}" if unit == "h" else str(minutes)
    return start + f":{seconds:02}" * with_seconds


def _stopwatch(with_hours: bool, with_minutes: bool, decimals: int, value: float) -> str:
    """A larger unit that the format would drop is given too, unless it is zero."""
    if not 0 <= value < 1e9:
        return general(value)
    seconds, fraction = divmod(round(value % 1 * 86400 * 10**decimals), 10**decimals)
    parts = [seconds // 3600, seconds // 60 % 60, seconds % 60]
    first = 0 if with_hours or parts[0] else 1 if with_minutes or parts[1] else 2
    return ":".join(f"{part:02}" for part in parts[first:]) + f".{fraction:0{decimals}}" * bool(
        decimals
    )
