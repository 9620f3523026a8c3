"""Raised text, written so that it does not run into the word or number before it."""

import re

_RAISED = str.maketrans("0123456789+-\u2212", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
# Anything longer is small print, not an exponent or a footnote's mark.
_LONGEST_MARK = 12
_WORD = r"(?<![^\W\d])(?:[kcdm\xb5\u03bc]m|ft|in|yd|mi|\w)\Z|([^\W\d])\Z"


def superscript(text: str, before: str) -> str:
    """How to write raised `text` after `before`: 10⁶, m², 1st, but Lindqvist ¹."""
    before = before[-4:]
    if len(text) > _LONGEST_MARK:
        return f" {text} " if before[-1:].isalnum() else text
    if not any(map(str.isdigit, text)):
        # The ends of 1st, Mme and XIXe belong to their words.
        is_mark = text[:1].isalpha() and re.search(r"[^\W\d]{3}\Z", before) and before[-1].islower()
        return f" {text}" if is_mark else text
    text = text.translate(_RAISED)
    if not before[-1:].strip():
        return text if text[-1].isspace() else f"{text} "
    # A unit or a variable keeps its exponent.
    word = re.search(_WORD, before)
    return f" {text}" if word and word[1] and not text[0].isspace() else text
