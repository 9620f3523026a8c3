"""Where esx keeps its state, and how it opens a state file."""

import os
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from esx.chunking import chunks
from esx.errors import UsageError
from esx.paths import names_a_device, real_path

__all__ = ["home", "open_database", "slug", "state_folder"]

_KEYS_AT_ONCE = 500


def home() -> Path:
    if chosen := os.environ.get("ESX_HOME"):
        return Path(real_path(Path(chosen).expanduser()))
    import platformdirs

    return Path(real_path(platformdirs.user_data_path("esx", appauthor=False)))


def state_folder(*parts: str) -> Path:
    """Create a folder of state. Only its user may enter it, since it holds documents' text."""
    folder = home()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for part in parts:
            folder /= part
            folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot keep state in {folder}: {error.strerror}. Set ESX_HOME to a writable folder."
        ) from None
    return folder


def slug(name: str) -> str:
    """A form of a job's name that is valid for an index and for a file."""
    # In many scripts, vowels are combining marks.
    letters = unicodedata.normalize("NFC", name.lower())
    marks = "".join(c for c in letters if unicodedata.category(c).startswith("M"))
    plain = re.sub(rf"[^\w.+{marks}-]+", "-", letters).strip("-_.+")
    return plain.encode()[:100].decode(errors="ignore") or "esx"


def file_name(name: str) -> str:
    """A slug or an index's name, neither of which starts with `_`, fit to start a file's name."""
    return f"_{name}" if names_a_device(name) else name


def is_writable(path: Path) -> bool:
    """Whether a state file may be changed. SQLite also makes files beside it."""
    return os.access(path.parent, os.W_OK) and (os.access(path, os.W_OK) or not path.exists())


def database_uri(path: Path, mode: str) -> str:
    """SQLite takes no host in a URI, so the server of a share goes into the path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri()) + f"?mode={mode}"


def open_database(
    path: Path, schema: str | None, version: int, *, create: bool
) -> sqlite3.Connection:
    """Open a SQLite file in autocommit mode. One of a newer format is refused, untouched.

    An empty one is given the `schema`, if there is one.
    """
    mode = "rwc" if create else "rw"
    if not create and not is_writable(path):
        # Even a reader makes a log, unless it is told that nothing is writing.
        mode = "ro" if Path(f"{path}-wal").exists() else "ro&immutable=1"
    database = sqlite3.connect(
        database_uri(path, mode),
        uri=True,
        timeout=60,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > version:
            raise UsageError(
                f"{path} has format {found}, from a newer esx; this one reads format {version}."
                " Upgrade esx."
            )
        if schema and found == 0:
            database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        if schema and found == 0:
            database.executescript(
                f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT"
            )
    except BaseException:
        database.close()
        raise
    return database


def delete_database(path: Path) -> None:
    """Its log goes first, so that it is never replayed into a later file of this name."""
    for suffix in ("-wal", "-shm", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def select_in(
    rows_of: Callable[[str, Sequence[Any]], Iterable[Any]],
    query: str,
    keys: Sequence[Any],
    *parameters: Any,
) -> Iterator[Any]:
    """Rows for many keys, whose place in the query is `{}`, after any other parameters."""
    for some in chunks(keys, _KEYS_AT_ONCE):
        yield from list(rows_of(query.format(",".join("?" * len(some))), (*parameters, *some)))
