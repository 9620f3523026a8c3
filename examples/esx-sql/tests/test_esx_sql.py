from contextlib import contextmanager

import sqlalchemy as sql

from esx.testing import Conformance


class TestSqlite(Conformance):
    connector = "sql"

    def setup_method(self):
        super().setup_method()
        self.open(f"sqlite:///{self.folder}/shop.db")
        self.run("PRAGMA journal_mode = WAL")

    def open(self, url):
        self.source, self.engine = f"{url}#notes", sql.create_engine(url, poolclass=sql.NullPool)
        self.run("DROP TABLE IF EXISTS notes")
        self.run("CREATE TABLE notes (id TEXT PRIMARY KEY, body TEXT, updated_at TIMESTAMP)")

    def run(self, statement, **values):
        with self.engine.begin() as db:
            db.execute(sql.text(statement), values)

    def put(self, key, text):
        self.remove(key)
        self.run("INSERT INTO notes VALUES (:key, :text, CURRENT_TIMESTAMP)", key=key, text=text)

    def remove(self, key):
        self.run("DELETE FROM notes WHERE id = :key", key=key)

    @contextmanager
    def failing(self):
        self.run("ALTER TABLE notes RENAME TO away")
        yield
        self.run("ALTER TABLE away RENAME TO notes")
