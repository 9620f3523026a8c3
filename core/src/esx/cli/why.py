"""esx why"""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from esx.cli.options import job_names
from esx.cli.terminal import AsJson, Debug, counted, moment, print_json, show

if TYPE_CHECKING:
    from esx.engine.explanation import Explanation


def why(
    job: Annotated[
        str, typer.Argument(metavar="JOB", help="As esx status lists it.", autocompletion=job_names)
    ],
    place: Annotated[str, typer.Argument(metavar="PATH_OR_URL", help="Or a document's id.")],
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Say why something is in the index, or is not."""
    from esx.engine import explanation

    answers = explanation.why(job, place)
    if as_json:
        return print_json(answers[0])
    for answer in answers:
        show(answer.uri)
        for line in _lines(answer):
            show(f"  {line}")


def _lines(answer: "Explanation") -> list[str]:
    state = "unchanged since it was indexed" if answer.state == "unchanged" else answer.state
    if answer.state == "unchanged" and answer.reason:
        state = "indexed by an earlier run"
    reason = answer.reason or _why_unseen(answer)
    lines = [f"{state}: {reason}" if reason else state]
    if answer.documents:
        when = f", written {moment(answer.indexed_at)}" if answer.indexed_at else ""
        earlier = " from an earlier run" if answer.state == "failed" else ""
        lines.append(f"{counted(answer.documents, 'document')}{earlier} in {answer.target}{when}")
    if answer.warning:
        lines.append(f"warning: {answer.warning}")
    if answer.truncated:
        lines.append("its text was truncated at the character limit")
    return lines


def _why_unseen(answer: "Explanation") -> str | None:
    """A file's bare name is taken for a path at the top of the source, where it may not be."""
    from esx.paths import is_local, to_path, to_uri

    uri = to_uri(answer.uri)
    if answer.state == "never seen" and is_local(uri) and not os.path.lexists(to_path(uri)):
        return "there is no such file. Give its path, from here or from the job's source"
    return None
