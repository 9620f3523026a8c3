"""The `fs` section of a job file."""

from typing import Annotated

from esx import Duration, Settings, setting


class FsSettings(Settings, frozen=True):
    url: Annotated[str | None, setting("The folder to crawl.", alters=False)] = None
    update_rate: Annotated[Duration, setting("Time between passes.", alters=False)] = Duration(
        "15m"
    )
    includes: Annotated[tuple[str, ...], setting("Only these files.", alters=False)] = ()
    excludes: Annotated[tuple[str, ...], setting("Not these.", alters=False)] = ()
    hidden: Annotated[bool, setting("Include hidden files and folders.", alters=False)] = False
    remove_deleted: Annotated[bool, setting("Delete what is gone.", alters=False)] = True
    indexed_chars: Annotated[int, setting("Characters of text.")] = 100_000
