"""examples/esx-sql, against real PostgreSQL."""

import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sql

from esx import EsxError, crawl
from support.postgresql import PASSWORD, postgresql
from support.programs import needed
from support.stores import ClusterStore, LocalStore

pytestmark = pytest.mark.extended

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/esx-sql"
CODE = (EXAMPLE / "src/esx_sql/__init__.py").read_text("utf-8")
Suite = runpy.run_path(str(EXAMPLE / "tests/test_esx_sql.py"))["TestSqlite"]


@pytest.fixture(scope="module")
def url():
    with needed(), postgresql() as url:
        yield url


@pytest.fixture(autouse=True)
def _installed(install):
    install("sql", CODE)


class TestSqlite(Suite):
    pass


class TestPostgresql(Suite):
    @pytest.fixture(autouse=True)
    def _server(self, url):
        self.open(url)

    def setup_method(self):
        super(Suite, self).setup_method()


class Shop:
    """A table of a hundred rows that all changed at one moment, an hour ago."""

    def __init__(self, url, store, monkeypatch):
        import esx_sql

        self.url, self.store, self.read = url, store, []
        self.engine = sql.create_engine(url, poolclass=sql.NullPool)
        self.run("DROP TABLE IF EXISTS goods")
        self.run(
            "CREATE TABLE goods AS SELECT id, 'old' AS name, 1.50 AS price,"
            " now() - interval '1 hour' AS updated_at, NULL::date AS deleted_at"
            " FROM generate_series(1, 100) id"
        )
        encode = esx_sql.encode
        monkeypatch.setattr(esx_sql, "encode", lambda row: self.read.append(row) or encode(row))

    def run(self, statement):
        with self.engine.begin() as db:
            db.execute(sql.text(statement))

    def sync(self, url=None, **settings):
        self.read.clear()
        source, to = f"{url or self.url}#goods", self.store.to
        return crawl(source, connector="sql", to=to, settings={"sql": settings}, workers=1)

    @property
    def names(self):
        return {source["id"]: source["name"] for source in self.store.sources()}


@pytest.fixture
def shop(url, esx_home, monkeypatch):
    return Shop(url, LocalStore(esx_home, "127.0.0.1"), monkeypatch)


def test_a_pass_reads_the_rows_that_changed_and_no_others(url, one_cluster, monkeypatch):
    shop = Shop(url, ClusterStore(one_cluster), monkeypatch)
    assert shop.sync().indexed == 100
    shop.run("UPDATE goods SET name = 'new', updated_at = now() WHERE id < 10")
    shop.run("INSERT INTO goods VALUES (0, 'new', 2, now())")
    report = shop.sync()
    assert (report.ok, report.indexed, report.unchanged, len(shop.read)) == (True, 10, 91, 10)
    assert shop.names == {id: "new" if id < 10 else "old" for id in range(101)}
    assert {source["price"] for source in shop.store.sources()} == {1.5, 2}


def test_a_delete_is_found_even_if_an_insert_makes_up_for_it(shop):
    shop.sync()
    shop.run("UPDATE goods SET id = 0, updated_at = now() WHERE id = 50")
    report = shop.sync()
    assert (report.ok, report.indexed, report.deleted, report.unchanged) == (True, 1, 1, 99)
    assert shop.names.keys() == set(range(101)) - {50}


def test_a_row_marked_as_deleted_needs_no_full_listing(shop):
    shop.sync(deleted="deleted_at")
    shop.run("UPDATE goods SET deleted_at = now(), updated_at = now() WHERE id = 50")
    assert (shop.sync(deleted="deleted_at").deleted, len(shop.read)) == (1, 1)


def test_changes_with_the_time_of_the_last_row_read_are_found(shop):
    shop.run("UPDATE goods SET updated_at = now() WHERE id = 1")
    shop.sync(overlap="30m")
    shop.run(
        "UPDATE goods SET name = 'new', updated_at = (SELECT max(updated_at) FROM goods)"
        " WHERE id < 3"
    )
    assert (shop.sync(overlap="30m").indexed, len(shop.read)) == (2, 2)


@pytest.mark.parametrize("privileged", [True, False])
def test_a_transaction_that_commits_late_is_found(shop, privileged):
    shop.run("DROP ROLE IF EXISTS reader; CREATE ROLE reader LOGIN PASSWORD 'letmein'")
    shop.run("GRANT SELECT ON goods TO reader")
    url = shop.url if privileged else shop.url.replace(f"owner:{PASSWORD}", "reader:letmein")
    shop.sync(url, overlap="1ms")
    with shop.engine.begin() as slow:
        slow.execute(sql.text("UPDATE goods SET name = 'late', updated_at = now() WHERE id = 1"))
        for id in (2, 3):
            shop.run(f"UPDATE goods SET name = 'early', updated_at = now() WHERE id = {id}")
            assert shop.sync(url, overlap="1ms").indexed == 1
    assert (shop.sync(url, overlap="1ms").indexed, len(shop.read)) == (1, 3)
    assert shop.names[1] == "late"


def test_times_without_a_zone_that_lag_the_servers_clock_are_followed(shop):
    shop.run("ALTER TABLE goods ALTER updated_at TYPE timestamp USING updated_at - interval '9 h'")
    lagging = "UPDATE goods SET name = 'new', updated_at = now() - interval '8 h' WHERE id = {}"
    with shop.engine.begin() as slow:
        slow.execute(sql.text(lagging.format(1)))
        shop.run(lagging.format(2))
        shop.sync()
    assert (shop.sync().indexed, len(shop.read)) == (1, 2)


@pytest.mark.parametrize("time", ["1798916707", "date()", "datetime('now', '-8 hours')", "NULL"])
def test_an_edit_is_found_whatever_its_time_is_like(tmp_path, esx_home, time):
    url, store = f"sqlite:///{tmp_path}/shop.db", LocalStore(esx_home, "goods")
    for statements in (
        f"CREATE TABLE t (id, name, updated_at); INSERT INTO t VALUES (1, 'old', {time}),"
        f" (2, 'other', coalesce({time}, datetime()))",
        "UPDATE t SET name = 'new' WHERE id = 1",
    ):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
            db.executescript(statements)
        assert crawl(f"{url}#t", connector="sql", name="goods", to="local", workers=1).ok
    assert {source["name"] for source in store.sources()} == {"new", "other"}


def test_a_change_of_columns_reaches_every_row(shop):
    shop.sync()
    shop.run("ALTER TABLE goods DROP price, ADD tier text DEFAULT 'free'")
    assert shop.sync().indexed == 100
    assert {(row.get("price"), row["tier"]) for row in shop.store.sources()} == {(None, "free")}
    assert (shop.sync().ok, shop.read) == (True, [])


def test_a_restored_backup_is_noticed(shop):
    shop.run("DROP TABLE IF EXISTS backup; CREATE TABLE backup AS TABLE goods")
    shop.run("UPDATE goods SET name = 'mistake', updated_at = now() WHERE id = 1")
    shop.sync()
    shop.run("DROP TABLE goods; ALTER TABLE backup RENAME TO goods")
    assert (shop.sync().indexed, shop.names[1]) == (1, "old")


def test_a_flag_marks_deletes_and_a_deleted_row_does_not_hide_its_successor(shop):
    shop.run("ALTER TABLE goods ADD gone boolean DEFAULT false")
    shop.run("INSERT INTO goods VALUES (1, 'former', 1, now(), NULL, true)")
    shop.run("UPDATE goods SET gone = true WHERE id = 2; UPDATE goods SET price = 'NaN'")
    for _ in range(2):
        assert shop.sync(deleted="gone").ok
        assert shop.names == dict.fromkeys({1, *range(3, 101)}, "old")


def test_a_row_that_leaves_a_query_is_deleted(shop):
    query = """SELECT id, id::text AS "Code", name, updated_at FROM goods WHERE name LIKE 'o%';"""
    assert shop.sync(query=query, key="Code").indexed == 100
    shop.run("UPDATE goods SET name = 'new', updated_at = now() WHERE id = 1")
    assert shop.sync(query=query, key="Code").deleted == 1


@pytest.mark.parametrize(
    ("old", "new", "settings", "message"),
    [
        (PASSWORD, "wrongword", {}, "password authentication failed"),
        ("/postgres", "/other", {}, 'database "other" does not exist'),
        ("", "", {"key": "code"}, "column q.code does not exist"),
        ("", "", {"key": "name"}, "name is NULL or repeated"),
        ("", "", {"updated": "changed"}, "column q.changed does not exist"),
        ("", "", {"query": "SELEKT 1"}, "syntax error"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(shop, esx_home, old, new, settings, message):
    shop.sync()
    head, _, tail = shop.url.rpartition(old) if old else (shop.url, "", "")
    try:
        [problem] = shop.sync(head + new + tail, **settings).problems
    except EsxError as error:
        problem = str(error)
    assert message in problem
    assert not any(each in problem for each in ("\n", PASSWORD, "wrongword"))
    assert len(shop.names) == 100
    stored = [path for path in esx_home.rglob("*") if path.is_file()]
    assert not [path for path in stored if PASSWORD.encode() in path.read_bytes()]
