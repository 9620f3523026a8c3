"""Fonts that draw other characters than those stored: in Symbol, "m" is shown as μ."""

from functools import cache

# From code 0x20, and from 0xA0.
_SYMBOL_LOW = (
    " !∀#∃%&∋()*+,-./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"
    "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"
)
_SYMBOL_HIGH = (
    "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓"
    "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪ ⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭"
)
# The pictures that say something. The rest serve as bullets.
_PICTURES = {
    "wingdings": ("(*JKLoqx¨ßàáâçèðóûüýþ", "☎✉☺😐☹☐☐☒☐←→↑↓←→⇨⇔✗✓☒☑"),
    "wingdings 2": ("OPQRST£", "✗✓☒☑☒☒☐"),
    "wingdings 3": ("pq", "▲▼"),
    "webdings": ("ar", "✓✗"),
}
_PRIVATE = 0xF000

Font = dict[int, str]


def symbol_font(name: str, *, private_only: bool = False) -> Font | None:
    """A table for `str.translate`, or None for an ordinary font.

    Office stores such a character under its own code, or that plus U+F000.
    """
    name = name.strip("'\" ").lower()
    return _table(name, private_only) if name == "symbol" or name in _PICTURES else None


def may_name_symbol_font(markup: str) -> bool:
    return "Symbol" in markup or "dings" in markup


@cache
def unnamed_font(*, wingdings: bool) -> Font:
    """For text whose font is not known: Symbol, but for the usual characters of Wingdings."""
    usual = "JKL§¨Øàèðóûüýþ" if wingdings else ""
    pictures = {
        code: _table("wingdings", True)[code] for code in (_PRIVATE + ord(c) for c in usual)
    }
    return _table("symbol", True) | pictures


@cache
def _table(name: str, private_only: bool) -> Font:
    if name == "symbol":
        table = dict(enumerate(_SYMBOL_LOW, 0x20)) | dict(enumerate(_SYMBOL_HIGH, 0xA0))
    else:
        stored, shown = _PICTURES[name]
        table = dict.fromkeys(range(0x21, 0x100), "•") | {0x20: " "}
        table |= zip(map(ord, stored), shown, strict=True)
    private = {_PRIVATE + code: shown for code, shown in table.items()}
    return private if private_only else table | private
