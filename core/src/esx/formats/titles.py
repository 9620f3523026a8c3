"""Tell a title that somebody chose from one that a program filled in."""

import re

_UNTITLED = (
    "untitled|no title|unknown|unnamed|anonymous|unspecified|none|null|ohne titel|unbenannt"
    "|sans titre|sans nom|sin t[ií]tulo|senza (?:titolo|nome)|sem t[ií]tulo|naamloos|bez tytułu"
    "|namnlös|без (?:имени|названия)|無題|无标题|未命名|제목 없음"
)
_KINDS = (
    "title|document|doc|dokument|documento|документ|presentation|präsentation|présentation"
    "|presentación|presentazione|apresentação|presentatie|презентация|slide|folie|diapositiv[aeo]"
    "|dia|слайд|スライド|幻灯片|슬라이드|sheet|spreadsheet|book|workbook|mappe|classeur|page|layout"
    "|drawing|image|scan|scanned (?:document|image)|print|pdf|プレゼンテーション|演示文稿"
)
_SOURCES = "docx?|rtf|odt|wpd|xlsx?|ods|pptx?|odp|pdf|e?ps|dvi|tex|indd|qx[dp]|p65|pmd|cdr|fm|tmp"
_PLACEHOLDER = (
    r"(?i)\W*|\W*(?:"
    rf"(?:{_UNTITLED})(?: (?:{_KINDS}))?|(?:new |no |word )?(?:{_KINDS})(?: title)?"
    rf"|(?:powerpoint[ -])(?:{_KINDS})|(?:{_KINDS}) (?:d[eio] )?powerpoint"
    r")[ _-]?\d{0,3}\W*"
    # What a printer driver makes of the name of the file that it was given.
    rf"|microsoft (?:office )?(?:word|powerpoint|excel|visio) - .*|.*\.(?:{_SOURCES})"
)


def is_placeholder_title(title: str) -> bool:
    """Whether a file's name would say more than this title: "untitled", "Slide 1" and the like."""
    return re.fullmatch(_PLACEHOLDER, " ".join(title[:500].split())) is not None
