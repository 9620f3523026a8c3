"""esx remove"""

from typing import Annotated

import typer

from esx.cli import options
from esx.cli.terminal import Debug, counted, has_keyboard, safe, say
from esx.errors import UsageError


def remove(
    job: Annotated[
        str,
        typer.Argument(
            metavar="JOB",
            help="Its name or id, its source or its job file.",
            autocompletion=options.job_names,
        ),
    ],
    keep_documents: Annotated[
        bool, typer.Option("--keep-documents", help="Only forget the job.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    assignments: options.Assignments = None,
    debug: Debug = False,
) -> int:
    """Delete a job's documents and its state. Its source is left alone."""
    from esx import recorded
    from esx.engine import removal

    if keep_documents and removal.forget_unreadable(job):
        say(f"Forgot {job}, whose ledger could not be read.")
        return 0
    record = removal.the_job(job)
    sources = ", ".join(record.sources[:3])
    if keep_documents:
        question = f"Forget job {record.name} ({sources}), and keep its documents?"
    else:
        documents = counted(removal.count(record), "document")
        question = f"Delete job {record.name} ({sources}) and its {documents} in {record.target}?"
    if not yes:
        try:
            confirmed = typer.confirm(safe(question), err=True)
        except typer.Abort:
            if has_keyboard():
                raise
            raise UsageError(
                "Nobody answered. To remove it without a question, add --yes."
            ) from None
        if not confirmed:
            say("Nothing was removed.")
            return 1
    if keep_documents:
        removal.remove(record, None)
        say(f"Forgot job {record.name}. Its documents stay in {record.target}.")
    else:
        deleted = removal.remove(record, recorded.job_of(record, assignments or ()))
        say(f"Removed job {record.name} and {counted(deleted, 'document')}.")
    return 0
