"""The speed of a question on the embedded index, beside FTS5, and of the command."""

import random
import re
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from msgspec import json

import esx
from benchmarks.harness import Row, esx_command, faster, measure, scratch, within
from benchmarks.retrieval import Collection
from esx.targets.local_index import LocalIndex, prepare_document
from esx.targets.word_follower import WordFollower


def run(scale: float) -> Iterator[Row]:
    count = round(500_000 * scale)
    with (
        scratch() as place,
        patch.dict("os.environ", place.env),
        closing(sqlite3.connect(place.path / "fts5.sqlite")) as peer,
    ):
        peer.execute("CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = porter)")
        with peer:
            insert = partial(peer.executemany, "INSERT INTO words VALUES (?)")
            questions = many_documents(place.path / "many", count, lambda batch: insert(zip(batch)))

        def in_fts5(question: str) -> list:
            words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
            statement = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank LIMIT 10"
            return peer.execute(statement, [words]).fetchall()

        theirs, ours = median_ms(in_fts5, questions), median_ms(esx.search, questions)
        work = f"A question on {count:,} documents, through esx.search"
        yield Row(work, "FTS5, words ORed", theirs, ours, "ms", faster(20))
        status = measure(esx_command("status"), env=place.env, repeat=7)
        search = measure(esx_command("search", questions[1]), env=place.env, repeat=7)
        assert search.stdout
        work = "esx search, whole process"
        yield Row(work, "esx status", status.seconds, search.seconds, "s", within(2))


def many_documents(
    folder: Path, count: int, on_batch: Callable[[list[str]], object] = len
) -> list[str]:
    """Fill the folder's index, and return questions. A document is six sentences of SciFact."""
    collection, rng = Collection.read("scifact", 1), random.Random(0)
    sentences = [s for text in collection.documents.values() for s in re.split(r"(?<=\.)\s+", text)]
    folder.mkdir()
    (folder / "first.txt").write_text(" ".join(sentences[:6]), encoding="utf-8")
    assert esx.crawl(folder).ok
    texts = (" ".join(rng.choices(sentences, k=6)) for _ in range(count))
    for batch in _stored_like_the_first(folder.name, texts):
        on_batch(batch)
    assert esx.search("", type="txt").total == count + 1
    return [question for question, _ in collection.questions[::10]]


def _stored_like_the_first(name: str, texts: Iterator[str]) -> Iterator[list[str]]:
    """Store each text as a crawl stored the index's one file, which spares making the files."""
    with closing(LocalIndex(name, create=False)) as index:
        [first] = index.sources().values()
        with closing(WordFollower(name)) as follower:
            for number, batch in enumerate(iter(lambda: list(islice(texts, 500)), [])):
                documents = []
                for at, text in enumerate(batch, number * 500):
                    file = f"{at:07}.txt"
                    first["content"], first["file"]["filename"] = text, file
                    first["path"] |= {
                        "virtual": f"{number:04}",
                        "real": f"/many/{number:04}/{file}",
                    }
                    documents.append(prepare_document(file, json.encode(first)))
                with index.transaction():
                    index.add(documents, layout=1)
                yield batch
            follower.finish()


def median_ms(search: Callable[[str], object], questions: list[str]) -> float:
    times = []
    for question in questions:
        began = time.perf_counter()
        assert search(question)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000
