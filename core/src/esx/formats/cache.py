"""Text that was slow to make, kept in a job's state folder under a hash of what it came from."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from esx.formats.collector import TextCollector
from esx.job import Job
from esx.state import delete_database, open_database

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS texts (key BLOB UNIQUE NOT NULL, text BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS uses (uri BLOB, version BLOB, key BLOB, UNIQUE (uri, version, key))
"""
_FILE = "texts.sqlite"
_LARGEST = 256 * 2**20
_BYTES_USED = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_OLDEST_TENTH = """
    DELETE FROM texts
    WHERE rowid <= (SELECT min(rowid) + (max(rowid) - min(rowid)) / 10 FROM texts)
"""


def cached_text(out: TextCollector, key: bytes, make: Callable[[], str]) -> str:
    """What `make` gave for this hash before, in any worker or run of the job; else call it.

    A cache that is absent, full or damaged only costs time.
    """
    job = out.job
    if job.dry_run or not job.cache_folder:
        return make()
    from filelock import FileLock

    folder, database = Path(job.cache_folder), None
    with ExitStack() as stack:
        with suppress(OSError, sqlite3.Error, zlib.error):
            # Not its parents: on another machine of a Dask cluster, the job has no state.
            folder.mkdir(mode=0o700, exist_ok=True)
            # Two workers often meet copies of a file at once. The second waits for the first.
            stack.enter_context(FileLock(folder / f"{key[0]:02x}.lock"))
            job.progress()
            database = stack.enter_context(closing(_open(folder / _FILE)))
            use = _bytes(out.uri), _bytes(out.version), key
            database.execute("REPLACE INTO uses VALUES (?, ?, ?)", use)
            for (packed,) in database.execute("SELECT text FROM texts WHERE key = ?", (key,)):
                return zlib.decompress(packed).decode()
        text = make()
        if database:
            with suppress(sqlite3.Error):
                packed = zlib.compress(text.encode())
                database.execute("REPLACE INTO texts VALUES (?, ?)", (key, packed))
                if database.execute(_BYTES_USED).fetchone()[0] > _LARGEST:
                    database.execute(_DROP_OLDEST_TENTH)
        return text


def forget_unused(
    job: Job, versions: Callable[[list[str]], Iterable[tuple[str, str | None]]]
) -> None:
    """Erase the texts of files that are gone or changed. `versions` gives those that are left."""
    if not job.cache_folder or not (path := Path(job.cache_folder, _FILE)).exists():
        return
    with suppress(OSError, sqlite3.Error), closing(_open(path)) as database:
        used = set(database.execute("SELECT DISTINCT uri, version FROM uses"))
        present = versions([uri.decode(errors="surrogatepass") for uri, _ in used])
        if gone := used - {(_bytes(uri), _bytes(version)) for uri, version in present}:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN")
            database.executemany("DELETE FROM uses WHERE uri = ? AND version = ?", gone)
            database.execute("DELETE FROM texts WHERE key NOT IN (SELECT key FROM uses)")
            database.execute("COMMIT")


def _bytes(text: str | None) -> bytes:
    return (text or "").encode(errors="surrogatepass")


def _open(path: Path) -> sqlite3.Connection:
    try:
        return open_database(path, _SCHEMA, 1, create=True)
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        delete_database(path)
        return open_database(path, _SCHEMA, 1, create=True)
