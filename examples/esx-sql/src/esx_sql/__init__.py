"""Index the rows of URL#TABLE, and after that only those that change."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Any

import msgspec

import esx
from esx import Content, Cursor, Document, Gone, Job, Resource, hookimpl, setting

# When the oldest open transaction began, or NULL if this user may not see that.
OLDEST_TRANSACTION = """SELECT CASE WHEN every(xact_start IS NOT NULL) THEN min(xact_start) END
    FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE locktype = 'virtualxid' AND datname = current_database() AND usename IS NOT NULL"""
encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


class Settings(esx.Settings, frozen=True):
    query: Annotated[str | None, setting("A SELECT to read in place of the table.")] = None
    key: Annotated[str, setting("The column that identifies a row.")] = "id"
    updated: Annotated[str, setting("The column with its time of change.")] = "updated_at"
    deleted: Annotated[str | None, setting("A column that is NULL until it is deleted.")] = None
    overlap: Annotated[esx.Duration | None, setting("How late a change may show.")] = None


@hookimpl
def discover(source: str, job: Job, cursor: Any) -> Iterator[Resource | Gone | Cursor]:
    import sqlalchemy as sql  # Here, so that workers start without it.

    own, (url, _, table) = job.settings, job.secrets.reveal(source, with_login=True).rpartition("#")
    if not (url and table):
        raise esx.UsageError(f"Name a table: {source.rstrip('#')}#TABLE")
    name = f"({own.query.strip().rstrip(';')}\n) q" if own.query else table
    rows, updated = sql.text(name.replace(":", r"\:")), sql.column(own.updated)
    live = [sql.column(own.deleted).is_(None)] if own.deleted else []
    select = sql.select(sql.text("*")).select_from(rows).execution_options(yield_per=5000)
    if cursor:
        since, newest = (sql.literal(each, sql.types.NullType()) for each in cursor)
        select = select.where((updated >= since) | (updated > newest))
    try:
        with sql.create_engine(url, poolclass=sql.NullPool).connect() as db:
            postgresql = db.dialect.name == "postgresql"
            # No change that is still to be committed bears a time much before this.
            clock = db.scalar(sql.text(OLDEST_TRANSACTION) if postgresql else sql.func.now())
            overlap = timedelta(seconds=own.overlap or (2 if postgresql else 600))
            db.rollback()  # The rest is read after the clock, and in one snapshot.
            db.execution_options(**{"isolation_level": "REPEATABLE READ"} if postgresql else {})
            total = db.scalar(sql.select(sql.func.count()).select_from(rows).where(*live))
            newest = db.scalar(sql.select(sql.func.max(updated)).select_from(rows))
            for row in db.execute(select).mappings():
                if row.get(own.key) is None:
                    raise esx.UsageError(f"A row has no {own.key}. Set sql.key to its key column")
                uri, data = f"{source}/{row[own.key]}", encode(dict(row))
                if own.deleted and row[own.deleted] is not None:
                    yield Gone(uri=uri)
                else:
                    yield Resource(uri, hashlib.sha1(data).hexdigest(), data=data)
    except sql.exc.DBAPIError as error:
        fault = next(iter(error.orig.args), None)  # pg8000 gives a dict.
        raise esx.Unavailable(fault["M"] if isinstance(fault, dict) else str(error.orig)) from None
    # A row that was deleted outright leaves no time behind, but esx then finds the total short.
    yield Cursor([str(clock - overlap), str(newest)] if clock and newest else cursor, total=total)


@hookimpl
def extract(content: Content) -> Iterator[Document]:
    yield Document(content.resource.uri, msgspec.json.decode(content.read()))
