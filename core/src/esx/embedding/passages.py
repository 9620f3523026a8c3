"""Cut a text into the passages that a model embeds.

Whether a break becomes a cut depends only on the text near it, and not on the cuts before it. So
an edit changes the passages that it touches, and all others are found in the cache.
"""

import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

Span = tuple[int, int]

#: In characters. The longest is about 256 tokens of English, on which most models are trained.
LONGEST, _SHORTEST = 1200, 300
# In the scripts that take three bytes a character, a token holds about a third as many.
_DENSE = 3
# From the best place to cut to the worst. A paragraph ends at an empty line, or failing that at a
# line that ends with a sentence. Then come sentences, lines and words.
_PARAGRAPHS = r"\n[^\S\n]*\n\s*", r"[.!?؟।。！？][\"'”’)]?[^\S\n]*\n\s*"
_BREAKS = tuple(
    map(re.compile, (*_PARAGRAPHS, r"[.!?؟।][\"'”’)]?\s+|[。！？]\s*", r"\n\s*", r"\s+"))
)
_HAS_WORD = re.compile(r"[^\W_]")


def cut(text: str, section_starts: Iterable[int] = ()) -> list[Span]:
    """The start and end of each passage. Only white space and mere signs lie in none."""
    bounds = sorted({0, *(at for at in section_starts if 0 < at < len(text)), len(text)})
    spans = (each for start, end in pairwise(bounds) for each in _split(text, start, end, 0))
    return [(start, end) for start, end in spans if _HAS_WORD.search(text, start, end)]


def passage_text(text: str, span: Span) -> str:
    """What the model is given. Lines that are wrapped anew leave it the same."""
    return " ".join(text[span[0] : span[1]].split())


def _split(text: str, start: int, end: int, level: int) -> Iterator[Span]:
    piece = text[start:end].lstrip()
    start, piece = end - len(piece), piece.rstrip()
    end = start + len(piece)
    scale = _DENSE if len(piece.encode(errors="replace")) > 2 * len(piece) else 1
    longest = LONGEST // scale
    if len(piece) <= longest:
        yield start, end
    elif level == len(_BREAKS):
        yield from ((at, min(at + longest, end)) for at in range(start, end, longest))
    else:
        # A paragraph is a passage of its own if it can be. Within one, fewer cuts are better.
        apart = _SHORTEST // scale if level < len(_PARAGRAPHS) else longest
        cuts = _cuts(piece, _BREAKS[level], _SHORTEST // scale, apart)
        for first, last in pairwise([0, *cuts, len(piece)]):
            yield from _split(text, start + first, start + last, level if cuts else level + 1)


def _cuts(text: str, breaks: re.Pattern[str], shortest: int, apart: int) -> list[int]:
    """The breaks that outrank all others less than `apart` away, by a hash of what follows each."""
    found = (each.end() for each in breaks.finditer(text))
    places = [place for place in found if shortest <= place <= len(text) - shortest]
    ranks = [zlib.crc32(_opening(text, place)) for place in places]
    cuts: list[int] = []
    for place, rank in zip(places, ranks, strict=True):
        near = ranks[bisect_right(places, place - apart) : bisect_left(places, place + apart)]
        # Repeated text gives equal ranks.
        if rank == max(near) and (not cuts or place - cuts[-1] >= apart):
            cuts.append(place)
    return cuts


def _opening(text: str, start: int) -> bytes:
    return " ".join(text[start : start + 64].split())[:32].encode(errors="replace")
