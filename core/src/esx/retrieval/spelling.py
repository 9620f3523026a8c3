"""Find the word that was meant, for one that no document has."""

from collections.abc import Sequence

from esx.chunking import chunks
from esx.retrieval.query import Term
from esx.retrieval.scope import Scope
from esx.retrieval.view import IndexView, Match
from esx.targets.analysis import fold

# A shorter word is one edit away from too many others.
_SHORTEST, _SHORTEST_FOR_TWO_EDITS, _LONGEST = 4, 8, 40
_AT_ONCE = 8


def correction(
    term: Term, views: Sequence[IndexView], scope: Scope, *, keep_initial: bool
) -> Term | None:
    """The nearest word, and among equals the commonest, that documents in the scope have."""
    word = fold(term.words[0])
    if not term.is_word or not _SHORTEST <= len(word) <= _LONGEST or any(map(str.isdigit, word)):
        return None
    most = 2 if len(word) >= _SHORTEST_FOR_TWO_EDITS else 1
    initial = word[0] if keep_initial else ""
    near = dict.fromkeys(
        each for view in views for each in view.near(word, most) if fold(each).startswith(initial)
    )
    distances = {each: edits(word, fold(each), most) for each in near}
    for distance in range(most + 1):
        nearest = [Term.of(each, quoted=True) for each in near if distances[each] == distance]
        # The first of them may all be in documents that are out of the scope.
        for some in chunks([each for each in nearest if len(each.words) == 1], _AT_ONCE):
            matches = [Match(((each,),), scope=scope) for each in some]
            counts = list(map(sum, zip(*(view.counts(matches) for view in views), strict=True)))
            if any(counts):
                return Term.of(some[counts.index(max(counts))].typed)
    return None


def edits(one: str, other: str, most: int) -> int:
    """The letters to add, drop, change or swap to make one word the other, or else `most` + 1."""
    if one == other:
        return 0
    if not most or abs(len(one) - len(other)) > most:
        return most + 1
    same = 0
    while one[same : same + 1] == other[same : same + 1]:
        same += 1
    one, other = one[same:], other[same:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return 1 + min(edits(*rest, most - 1) for rest in rests)
