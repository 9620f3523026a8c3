"""esx status"""

from typing import TYPE_CHECKING, Annotated

import typer

from esx.cli.options import job_names
from esx.cli.terminal import AsJson, Debug, counted, moment, print_json, say, show

if TYPE_CHECKING:
    from esx.engine.status import JobStatus

_NOTES_SHOWN = 50


def status(
    job: Annotated[
        str | None,
        typer.Argument(metavar="[JOB]", help="[default: every job]", autocompletion=job_names),
    ] = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> int:
    """Show each job's state, and all that failed, is cut or was not read.

    Exits 1 if a job needs attention.
    """
    from esx.engine.status import status as read_status

    found = read_status(job)
    code = int(not all(entry.ok for entry in found))
    if as_json:
        print_json(found)
        return code
    if not found:
        say("No job has run yet. Try: esx crawl FOLDER")
    for number, entry in enumerate(found):
        if number:
            show()
        _print(entry, _NOTES_SHOWN if job else 3, [each.name for each in found])
    return code


def _print(entry: "JobStatus", notes_shown: int, names: list[str]) -> None:
    import msgspec

    from esx.cli.summary import counts
    from esx.engine.report import Report
    from esx.paths import native_path

    users = entry.accounts
    sources = [
        f"{each} as {users[each]}" if each in users else native_path(each) for each in entry.sources
    ]
    more = f" and {len(sources) - 3:,} more" if len(sources) > 3 else ""
    totals = [entry.state, counted(entry.documents, "document")]
    for label, notes in (("cut", entry.truncated), ("with a warning", entry.warnings)):
        totals += [f"{len(notes):,} {label}"] if notes else []
    totals += ["kept by a service"] if entry.service else []
    show(f"{entry.name}: {', '.join(totals)}")
    if names.count(entry.name) > 1:
        show(f"  id        {entry.id}")
    if entry.target:
        show(f"  from      {', '.join(sources[:3])}{more} ({entry.connector})")
        show(f"  to        {entry.target}")
    for message in entry.attention:
        show(f"  attention {message}")
    if entry.last_run:
        report = msgspec.convert(entry.last_run, Report)
        show(f"  last run  {moment(report.started)}, {report.seconds:.1f} s")
        show(f"            {counts(report)}")
        for label, messages in (("problem", report.problems), ("note", report.notices)):
            for message in messages[:notes_shown]:
                show(f"  {label:9} {message}")
    if changes := entry.changes:
        done = f"{changes['indexed']:,} indexed, {changes['deleted']:,} deleted"
        show(f"  since     {done}; the last change at {moment(changes['time'])}")
        for message in changes["problems"][:notes_shown]:
            show(f"  problem   {message}")
    for cause in entry.causes[:notes_shown] if len(entry.warnings) > notes_shown else ():
        show(f"  cause     {cause.count:,} x {cause}")
    listed = {"failed": entry.failed, "warning": entry.warnings, "cut": entry.truncated}
    for label, notes in listed.items():
        for note in notes[:notes_shown]:
            show(f"  {label:9} {note}")
        if len(notes) > notes_shown:
            show(f"  {label:9} and {len(notes) - notes_shown:,} more; --json lists them all")
