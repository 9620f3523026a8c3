"""Whether a rendered page has what it should, though something that it asked for did not come.

Apps probe for optional files and call on trackers, so a miss alone says nothing. What counts is
what the page shows, and how that compares with the last pass.
"""

import hashlib
import re
from typing import NamedTuple, Self

from esx import ItemError
from esx_web import stand_ins
from esx_web.browser.requests import ADVICE, Miss
from esx_web.shells import Look

_NOT_FOUND = (
    r"(?im)^\W*(?:(?:oops|sorry|error)\W*)*(?:404|(?:404\W*)?(?:(?:this|the|that) )?"
    r"(?:(?:page|route|article|post|document|seite|p[aá]gina) )?"
    r"(?:(?:was )?not found|(?:could not|couldn.t|cannot|can.t) be found|does(?: not|n.t) exist"
    r"|nicht gefunden|introuvable|non trouvée|no encontrada|não encontrada|non trovata))"
    r"(?:\W*404)?\W*$"
)
# A page that says more is about the error, rather than a case of it.
_LONGEST_NOTICE = 200
_APOLOGY = (
    r"(?i)\berror\b|went wrong|failed to|(?:could not|couldn.t|cannot|unable to) (?:be )?"
    r"(?:load|fetch|connect)|try again"
)
# A line that an app shows in the place of its content, whether or not a request failed.
_ERROR_LINE = (
    r"(?im)^\W*(?:(?:oops|sorry|error)\W*)*(?:something(?: has)? (?:went|gone) wrong"
    r"|an? (?:unexpected )?error (?:has )?occurred|(?:unexpected )?application error"
    r"|(?:failed to|could not|couldn.t|unable to) (?:load|fetch)|error loading|network error)\b"
)
# React Router's own screen goes on with a stack trace, or with advice for the developer.
_ERROR_SCREEN = r"Unexpected Application Error!\s+(.*)"
_LEAST_KEPT = 0.9
_RESTART = "If that is how it should be, run again with --restart"


class Outcome(NamedTuple):
    """What is kept of a rendering: the length of its text, and a hash of each miss."""

    length: int = 0
    misses: frozenset[str] = frozenset()

    @classmethod
    def of(cls, look: Look, misses: list[Miss]) -> Self:
        marks = frozenset(_mark(miss) for miss in misses if not miss.is_excluded)
        return cls(0 if look.is_blank else len(look.text), marks)

    @classmethod
    def decode(cls, text: str) -> Self | None:
        length, *marks = text.split(" ")
        return cls(int(length), frozenset(marks)) if length.isdecimal() else None

    def encode(self) -> str:
        return " ".join([str(self.length), *sorted(self.misses)])


def lacks_file(file: str, misses: list[Miss]) -> bool:
    """Whether the file with the page's text is gone. Raises if it was withheld."""
    own = [miss for miss in misses if miss.name == file and miss.is_data]
    if any(miss.is_withheld for miss in own):
        raise failure("it did not get its data", own)
    return bool(own)


def says_not_found(text: str, misses: list[Miss]) -> bool:
    """Raises if it says so of data that may well exist, as docsify does after any error."""
    text = _without_error_screen(text)
    if len(text) > _LONGEST_NOTICE or not re.search(_NOT_FOUND, text):
        return False
    if withheld := [miss for miss in misses if miss.is_withheld]:
        raise failure("it did not get its data", withheld)
    return True


def check(look: Look, misses: list[Miss], *, has_data: bool, is_signed_in: bool) -> None:
    """Raise if the page itself shows that it needed what it missed."""
    if misses and look.is_blank:
        raise failure("it stayed empty", misses)
    if stand_ins.only_asks_to_wait(look.text):
        raise failure("it never finished loading", misses)
    wanted = [miss for miss in misses if not miss.is_excluded]
    has_little = len(look.text) <= stand_ins.LONGEST and not has_data
    if wanted and has_little and re.search(_APOLOGY, look.text):
        raise failure("it shows an error", wanted)
    for miss in wanted:
        is_needed = has_little or (miss.is_withheld and len(look.text) <= stand_ins.BARE)
        if (miss.status and is_needed) or (is_signed_in and miss.status in (401, 403)):
            raise failure("it did not get its data", [miss], ADVICE)


def check_for_error(text: str, misses: list[Miss]) -> None:
    """Raise if a shell was filled with an error. Services such as GraphQL report one with a 200."""
    if (error := _without_error_screen(text)) != text:
        raise failure(f'it shows the error "{error[:_LONGEST_NOTICE]}"', misses)
    longest = stand_ins.LONGEST if any(miss.is_withheld for miss in misses) else _LONGEST_NOTICE
    if len(text) <= longest and (said := re.search(_ERROR_LINE, text)):
        raise failure(f'it says "{said[0].strip()}"', misses)


def check_not_emptied(*, had_text: bool, has_text: bool) -> None:
    if had_text and not has_text:
        raise failure("its scripts no longer make any text", [], _RESTART)


def compare(
    outcome: Outcome, former: Outcome | None, misses: list[Miss], *, has_data: bool
) -> list[Miss]:
    """Raise if a new miss has cost the page its text. Return those that may have cost it some."""
    if former is None or outcome.length == former.length:
        return []
    is_short = outcome.length <= stand_ins.LONGEST
    new = [miss for miss in misses if _mark(miss) in outcome.misses - former.misses]
    new = [miss for miss in new if miss.is_data or is_short]
    if new and not (has_data and outcome.length >= _LEAST_KEPT * former.length):
        raise failure("it lacks what it had before", new, _RESTART)
    return [miss for miss in new if miss.status]


def failure(symptom: str, misses: list[Miss], advice: str = "") -> ItemError:
    # An error in a script is most often the result of another miss.
    causes = sorted(misses, key=lambda miss: miss.name == "error")[:3]
    message = f"{symptom}: {'; '.join(miss.reason for miss in causes)}" if causes else symptom
    return ItemError(f"{message}. {advice}" if advice else message)


def _without_error_screen(text: str) -> str:
    """Only the error, if the text begins as such a screen does."""
    screen = re.match(_ERROR_SCREEN, text)
    return screen[1] if screen else text


def _mark(miss: Miss) -> str:
    return hashlib.blake2b(f"{miss.name} {miss.status}".encode(), digest_size=4).hexdigest()
