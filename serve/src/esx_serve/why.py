"""Answer "why is this not here?" from the jobs' ledgers and, where they know nothing, the index."""

import os
from collections.abc import Sequence
from unicodedata import normalize

from msgspec.structs import replace

import esx
from esx import EsxError, Explanation, Reader, ReadRequest, SearchFilter, SearchRequest, printable
from esx_serve.access import Caller
from esx_serve.backend import Backend
from esx_serve.faults import message_for
from esx_serve.status import Job

_UNSEEN = "never seen"
_MOST_ANSWERS = 10
_MOST_NAMESAKES = 100


def explain(place: str, jobs: Sequence[Job], backend: Backend, caller: Caller) -> list[Explanation]:
    place, reader = _unquoted(place.strip()), caller.reader()
    if not place or "\0" in place:
        raise esx.UsageError("Give a path or a URL.")
    jobs = [job for job in jobs if job.state not in ("damaged", "waiting")]

    def recorded(place: str) -> list[Explanation]:
        return [answer for job in jobs for answer in esx.why(job.id, place, reader=reader)]

    answers = recorded(place)
    try:
        backend.check()
        found = _known(answers) or [
            answer
            for each in _in_index(place, backend, reader)
            for answer in _known(recorded(each.uri)) or [each]
        ]
    except EsxError as error:
        # Only the index could tell of a place that no ledger knows.
        if not (found := _known(answers)):
            raise
        warning = f"it cannot be found just now. {message_for(error, caller)}"
        found = [replace(each, warning=warning) if each.documents else each for each in found]
    found = found or [_unseen(place, answers, jobs, caller)]
    return [replace(each, reason=each.reason and printable(each.reason)) for each in found]


def _unquoted(place: str) -> str:
    """A file manager's "Copy as path" adds quotation marks."""
    return place[1:-1] if len(place) > 1 and place[0] == place[-1] in "\"'" else place


def _known(answers: list[Explanation]) -> list[Explanation]:
    return [answer for answer in answers if answer.state != _UNSEEN]


def _is_whole(place: str) -> bool:
    is_in_home = place.startswith("~") and (place == "~" or "/" in _folded(place))
    return "://" in place or place.startswith("/") or is_in_home or os.path.isabs(place)


def _in_index(place: str, backend: Backend, reader: Reader | None) -> list[Explanation]:
    """The documents with this id, at or below this place, or whose path ends with it."""
    anywhere = SearchFilter(reader=reader)
    if document := backend.read(ReadRequest(place, anywhere, length=0)):
        return [Explanation(document.location, "indexed", documents=1)]
    end = _folded(f"/{place}")
    name = end.rpartition("/")[2]
    if not _is_whole(place):
        phrase = name.replace('"', " ")
        request = SearchRequest(f'"{phrase}"', anywhere, True, limit=_MOST_NAMESAKES, mode="words")
        named = backend.search(request)
        locations = sorted({hit.location for hit in named if _folded(hit.location).endswith(end)})
        return [Explanation(each, "indexed", documents=1) for each in locations[:_MOST_ANSWERS]]
    there = backend.search(SearchRequest("", replace(anywhere, under=(place,)), limit=1))
    states = (
        "indexed" if _folded(hit.location).endswith(f"/{name}") else "folder" for hit in there
    )
    return [Explanation(printable(place), state, documents=there.total) for state in states]


def _folded(path: str) -> str:
    return normalize("NFC", path).lower().replace("\\", "/")


def _unseen(
    place: str, answers: list[Explanation], jobs: Sequence[Job], caller: Caller
) -> Explanation:
    # A job that gives no reason has the place within its source.
    answer = min(answers, key=lambda each: bool(each.reason), default=Explanation(place, _UNSEEN))
    if answer.reason:
        return answer
    if any(job.progress and not job.last_run for job in jobs):
        return replace(answer, reason="the first crawl is still under way")
    if not _is_whole(place):
        reason = "no document has this name. To learn whether it was left out, give its whole path"
        return replace(answer, uri=printable(place), reason=reason)
    if caller.is_owner and not jobs:
        return replace(answer, reason="it is not in the index, and no job is on record here")
    is_here = os.path.isabs(answer.uri) and os.path.isabs(place)
    if caller.is_owner and is_here and not os.path.lexists(place):
        return replace(answer, reason="there is no such file")
    return answer
