"""Say how a pass went, and what to try next."""

import os
import sys

from esx.cli.terminal import counted, say, show
from esx.config.jobfile import is_job_file
from esx.engine.report import Note, Report
from esx.escapes import shell_word

_NOTES_SHOWN = 5
_CAUSES_SHOWN = 10
_SIGNS = {"add": "+", "change": "~", "delete": "-"}


def counts(report: Report) -> str:
    would = "would be " if report.dry_run else ""
    parts = [f"{report.indexed:,} {would}indexed", f"{report.unchanged:,} unchanged"]
    optional = {
        f"{would}deleted": report.deleted,
        "with other readers": report.readers_changed,
        "skipped": report.skipped,
        "failed": report.failed,
        "truncated": report.truncated,
    }
    parts += [f"{number:,} {word}" for word, number in optional.items() if number]
    parts += [f"{counted(report.embedded, 'passage')} embedded"] if report.embedded else []
    return ", ".join(parts + ([counted(report.warnings, "warning")] if report.warnings else []))


def summarise(report: Report, *, list_changes: bool) -> None:
    for change in report.changes if list_changes else ():
        show(f"{_SIGNS[change.action]} {change.action:6} {change.uri}")
    for cause in report.causes[:_CAUSES_SHOWN]:
        more = f" and {cause.count - 1:,} more" if cause.count > 1 else ""
        say(f"warning: {cause.example}{more}: {cause}")
    if len(report.causes) > _CAUSES_SHOWN:
        say(f"warning: and {counted(len(report.causes) - _CAUSES_SHOWN, 'other cause')}")
    _notes("failed", report.failures, report.failed)
    for message in report.notices:
        say(f"note: {message}")
    for message in report.problems:
        say(f"problem: {message}")
    if report.seconds:
        say(f"{report.job}: {counts(report)} in {report.seconds:.1f} s")
    if report.interrupted:
        say("Interrupted.")
    if report.dry_run:
        say("Dry run: nothing was written.")


def suggest(report: Report, *, export: bool, default_target: bool) -> None:
    job = shell_word(report.job)
    if report.dry_run:
        return
    if report.interrupted:
        if export:
            return say("An unfinished export replaces no earlier one. Run it again.")
        return say("Finished work is kept; run the same command to go on.")
    if default_target and (report.indexed or report.unchanged):
        say("No --to was given, so the documents are in the local index.")
    if report.failed or report.warnings or report.truncated:
        say(f"Details: esx status {job}")
    if export and not report.problems:
        head = "Get-Content -First 1" if sys.platform == "win32" else "head -n 1"
        say(f"Next: {head} {shell_word(report.target)}")
    elif not export and (report.indexed or report.unchanged):
        say(f'Next: esx search "some words" --name {job}')


def tell_of_job_file(sources: list[str]) -> None:
    if len(sources) == 1 and is_job_file(sources[0]) and os.path.exists(sources[0]):
        say(f"If that is a job file, and no document, run it: esx run {shell_word(sources[0])}")


def _notes(label: str, notes: list[Note], total: int) -> None:
    for note in notes[:_NOTES_SHOWN]:
        say(f"{label}: {note}")
    if total > _NOTES_SHOWN:
        say(f"{label}: and {total - _NOTES_SHOWN:,} more")
