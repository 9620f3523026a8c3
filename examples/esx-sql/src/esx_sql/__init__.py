"""Index the rows of URL#TABLE, and after that only those that change."""

import hashlib
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec

import esx
from esx import Content, Cursor, Document, Gone, Job, Resource, hookimpl, setting

# When the oldest open transaction began, or NULL if this user may not see that.
OLDEST_TRANSACTION = """SELECT CASE WHEN every(xact_start IS NOT NULL) THEN min(xact_start) END
    FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE locktype = 'virtualxid' AND datname = current_database() AND usename IS NOT NULL"""
NOT_DELETED, ZONE_STEP = ["", "0", "f", "false", "n", "no"], timedelta(minutes=15)
encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


class Settings(esx.Settings, frozen=True):
    query: Annotated[str | None, setting("A SELECT to read in place of the table.")] = None
    key: Annotated[str, setting("The column that identifies a row.")] = "id"
    updated: Annotated[str, setting("The column with its time of change.")] = "updated_at"
    deleted: Annotated[str | None, setting("A column that is set once it is deleted.")] = None
    overlap: Annotated[esx.Duration | None, setting("How late a change may show.")] = None


@hookimpl
def discover(source: str, job: Job, cursor: Any) -> Iterator[Resource | Gone | Cursor]:
    import sqlalchemy as sql  # Here, so that workers start without it.

    own, (url, _, table) = job.settings, job.secrets.reveal(source, with_login=True).rpartition("#")
    if not (url and table):
        raise esx.UsageError(f"Name a table: {source.rstrip('#')}#TABLE")
    query = (own.query or f"SELECT * FROM {table}").strip().rstrip(";").replace(":", r"\:") + "\n"
    names = {own.key, own.updated, own.deleted or own.key}
    rows = sql.text(query).columns(*map(sql.column, names)).subquery("q")
    key, updated, live = rows.c[own.key], rows.c[own.updated], sql.true()
    if own.deleted:
        mark = sql.func.lower(sql.cast(rows.c[own.deleted], sql.String))
        live = sql.func.coalesce(mark, "").in_(NOT_DELETED)
    wanted = live
    if cursor:
        since, newest = (sql.literal(each, sql.types.NullType()) for each in cursor[:2])
        wanted = (updated >= since) | (updated > newest) | updated.is_(None)
    columns = key.label("esx_key"), sql.case((live, 1)).label("esx_live"), sql.text("q.*")
    select = sql.select(*columns).where(wanted).execution_options(yield_per=5000)
    try:
        with sql.create_engine(url, poolclass=sql.NullPool).connect() as db:
            postgresql, now = db.dialect.name == "postgresql", db.scalar(sql.func.now())
            # No change that is still to be committed bears a time much before this.
            clock = db.scalar(sql.text(OLDEST_TRANSACTION)) if postgresql else now
            overlap = timedelta(seconds=own.overlap or (2 if postgresql else 600))
            db.rollback()  # The rest is read after the clock, and in one snapshot.
            db.execution_options(**{"isolation_level": "REPEATABLE READ"} if postgresql else {})
            total = db.scalar(sql.select(sql.func.count()).select_from(rows).where(live))
            newest = db.scalar(sql.select(sql.func.max(updated)))
            none = sql.select(sql.text("q.*")).select_from(rows).where(sql.false())
            header = list(db.execute(none).keys())
            # Neither a migration nor a restored backup gives rows a new time.
            if cursor and header != cursor[2:]:
                raise esx.CursorExpired("its columns have changed")
            if cursor and str(newest) < cursor[1]:
                raise esx.CursorExpired("its latest change is gone")
            odd = sql.select(key).where(live).group_by(key).having(sql.func.count(key) != 1)
            if not cursor and db.execute(odd.limit(1)).first():
                raise esx.UsageError(f"{own.key} is NULL or repeated. Set sql.key to a unique key")
            for row in db.execute(select).mappings():
                fields = {name: value for name, value in row.items() if value == value}  # No NaN.
                uri, is_live = f"{source}/{fields.pop('esx_key')}", fields.pop("esx_live")
                data = encode(fields)
                version = hashlib.sha1(data).hexdigest()
                yield Resource(uri, version, data=data) if is_live else Gone(uri=uri)
    except sql.exc.DBAPIError as error:
        fault = next(iter(error.orig.args), None)  # pg8000 gives a dict.
        raise esx.Unavailable(fault["M"] if isinstance(fault, dict) else str(error.orig)) from None
    # A bare date, or a number, may stay the same while its row changes.
    if not re.match(r"\d{4}-\d\d-\d\d.\d\d:\d\d", str(newest)):
        cursor = None
    elif clock:
        cursor = [str(clock - overlap - zone_lag(now + overlap, newest)), str(newest), *header]
    # A row that was deleted outright leaves no time behind, but esx then finds the total short.
    yield Cursor(cursor, total=total)


def zone_lag(now: datetime, newest: datetime | str) -> timedelta:
    """How far the column's zone may lie behind the database's, to judge by its newest time."""
    if getattr(newest, "tzinfo", None):
        return timedelta()
    lag = now.replace(tzinfo=None) - datetime.fromisoformat(str(newest)[:19])
    return min(max(lag // ZONE_STEP, 0), 26 * 4) * ZONE_STEP


@hookimpl
def extract(content: Content) -> Iterator[Document]:
    yield Document(content.resource.uri, msgspec.json.decode(content.read()))
