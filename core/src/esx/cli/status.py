"""esx status"""

from typing import TYPE_CHECKING, Annotated

import typer

from esx.cli.terminal import AsJson, Debug, counted, moment, print_json, say, show

if TYPE_CHECKING:
    from esx.engine.history import JobStatus

_NOTES_SHOWN = 50


def status(
    job: Annotated[str | None, typer.Argument(metavar="[JOB]", help="[default: every job]")] = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Show each job's last run, its counts and what failed."""
    from esx.engine import history

    found = [history.status(record) for record in history.records(job)]
    if as_json:
        return print_json(found)
    if not found:
        say("No job has run yet. Try: esx crawl FOLDER")
    for number, entry in enumerate(found):
        if number:
            show()
        _print(entry, _NOTES_SHOWN if job else 3)


def _print(entry: "JobStatus", notes_shown: int) -> None:
    import msgspec

    from esx.cli.summary import counts
    from esx.engine.report import Report

    sources = entry.sources
    more = f" and {len(sources) - 3:,} more" if len(sources) > 3 else ""
    show(f"{entry.name}: {entry.state}, {counted(entry.documents, 'document')}")
    show(f"  from      {', '.join(sources[:3])}{more} ({entry.connector})")
    show(f"  to        {entry.target}")
    if entry.last_run:
        report = msgspec.convert(entry.last_run, Report)
        show(f"  last run  {moment(report.started)}, {report.seconds:.1f} s")
        show(f"            {counts(report)}")
        for label, messages in (("problem", report.problems), ("note", report.notices)):
            for message in messages[:notes_shown]:
                show(f"  {label:9} {message}")
    for label, notes in (("failed", entry.failed), ("warning", entry.warnings)):
        for note in notes[:notes_shown]:
            show(f"  {label:9} {note}")
        if len(notes) > notes_shown:
            show(f"  {label:9} and {len(notes) - notes_shown:,} more; --json lists them all")
