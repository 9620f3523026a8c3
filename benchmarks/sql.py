"""examples/esx-sql on PostgreSQL: a pass that reads only the rows that changed."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sql

from benchmarks.harness import Row, at_most, esx_command, faster, measure, scratch
from support.postgresql import postgresql

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/esx-sql/src/esx_sql/__init__.py"
TABLE = """
    CREATE TABLE notes AS SELECT id, 'Note ' || id AS title, md5(id::text) AS content,
        now() - id * interval '1 second' - interval '1 minute' AS updated_at
    FROM generate_series(1, {count}) id;
    ALTER TABLE notes ADD PRIMARY KEY (id);
    CREATE INDEX ON notes (updated_at)
"""
# Added to a copy of the example, to count the rows that the database sends.
COUNTING = """
import atexit, sys
read, plain = [0], encode
def encode(row):
    read[0] += 1
    return plain(row)
atexit.register(lambda: read[0] and print("rows read", read[0], file=sys.stderr, flush=True))
"""


def run(scale: float) -> Iterator[Row]:
    count = round(1_000_000 * scale)
    with postgresql() as url, scratch() as place:
        engine = sql.create_engine(url, poolclass=sql.NullPool, isolation_level="AUTOCOMMIT")

        def execute(statement: str) -> None:
            with engine.connect() as db:
                db.execute(sql.text(statement))

        def change_ten() -> None:
            execute(
                "UPDATE notes SET content = md5(content), updated_at = now()"
                " WHERE id IN (SELECT id FROM notes ORDER BY random() LIMIT 10)"
            )
            time.sleep(2)  # Or the example's overlap has the next pass read these too.

        def crawl(expected: dict[str, int], **options):
            command = esx_command("crawl", "--connector", script, f"{url}#notes", "--json")
            result = measure(command, env=place.env, **options)
            assert expected.items() <= json.loads(result.stdout).items(), result.stdout
            return result

        execute(TABLE.format(count=count))
        execute("VACUUM ANALYZE notes")
        script = place.path / "esx_sql.py"
        script.write_text(EXAMPLE.read_text("utf-8") + COUNTING, "utf-8")
        full = crawl({"indexed": count}, repeat=1)
        ten = crawl({"indexed": 10, "unchanged": count - 10}, before=change_ten, repeat=5)
        execute("DELETE FROM notes WHERE id = 1")
        relisted = crawl({"deleted": 1, "unchanged": count - 1}, repeat=1)
    work = f"Ten of {count:,} rows changed, local index"
    yield Row(work, "a full pass that indexes all", full.seconds, ten.seconds, "s", faster(50))
    yield Row(work, "a full listing that finds one delete", relisted.seconds, ten.seconds, "s")
    read = int(ten.stderr.rpartition("rows read")[2].split()[0])
    yield Row(f"{work}: rows read", None, None, read, "", at_most(20))
