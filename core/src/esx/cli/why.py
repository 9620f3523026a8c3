"""esx why"""

from typing import TYPE_CHECKING, Annotated

import typer

from esx.cli.terminal import AsJson, Debug, counted, moment, print_json, show

if TYPE_CHECKING:
    from esx.engine.history import Explanation


def why(
    job: Annotated[str, typer.Argument(metavar="JOB", help="As esx status lists it.")],
    place: Annotated[str, typer.Argument(metavar="PATH_OR_URL", help="Or a document's id.")],
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Say why something is in the index, or is not."""
    import msgspec

    from esx.engine.history import explain, records

    answers = [(record, explain(record, place)) for record in records(job)]
    # Jobs may share a name; those that know nothing of the place have nothing to add.
    answers = [answer for answer in answers if answer[1].state != "never seen"] or answers[:1]
    if as_json:
        record, verdict = answers[0]
        return print_json({**msgspec.structs.asdict(verdict), "target": record.target})
    for record, verdict in answers:
        show(verdict.uri)
        for line in _lines(verdict, record.target):
            show(f"  {line}")


def _lines(verdict: "Explanation", target: str) -> list[str]:
    state = "unchanged since it was indexed" if verdict.state == "unchanged" else verdict.state
    if verdict.state == "unchanged" and verdict.reason:
        state = "indexed by an earlier run"
    lines = [f"{state}: {verdict.reason}" if verdict.reason else state]
    if verdict.documents:
        when = f", written {moment(verdict.indexed_at)}" if verdict.indexed_at else ""
        earlier = " from an earlier run" if verdict.state == "failed" else ""
        lines.append(f"{counted(verdict.documents, 'document')}{earlier} in {target}{when}")
    if verdict.warning:
        lines.append(f"warning: {verdict.warning}")
    if verdict.truncated:
        lines.append("its text was truncated at the character limit")
    return lines
