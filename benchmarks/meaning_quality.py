"""Search by words and meaning, beside words alone, on public questions; and what is embedded twice.

Embedding the sets takes minutes, so their vectors are kept with the tests' downloads, or in the
folder that ESX_BENCH_VECTORS names. No row here depends on time.
"""

import os
import random
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import esx
from benchmarks.harness import Row, Scratch, at_least, at_most, scratch
from benchmarks.retrieval import Collection, _pdf
from esx.embedding.cache import VectorCache
from support import servers
from support.distributions import default_kinds
from support.downloads import cache_folder


def run(scale: float) -> Iterator[Row]:
    with scratch() as place, patch.dict("os.environ", place.env):
        for name in ("scifact", "xquad-en", "xquad-de", "xquad-zh"):
            yield ranking(place, name, scale)
        yield from reuse(place, scale)
        for kind in default_kinds():
            with servers.start(kind, quick=False) as server:
                yield ranking(place, "scifact", scale, server.url, kind)


def ranking(
    place: Scratch, name: str, scale: float, to: str = "local", kind: str = "embedded"
) -> Row:
    collection, folder, job = Collection.read(name, scale), place.path / name, f"{name}-{kind}"
    _crawl(place, folder if folder.exists() else collection.write(folder), job, to)
    with closing(esx.open_searcher(name=job)) as searcher:

        def ndcg(mode: str) -> float:
            return collection.ndcg(
                lambda question: [
                    Path(hit.location).stem
                    for hit in searcher.search(esx.SearchRequest(question, facets=False, mode=mode))
                ]
            )

        words, both = ndcg("words"), ndcg("both")
    least = 0.72 if name == "scifact" else round(words - 0.01, 4)
    return Row(f"{name}, {kind}", "words alone", words, both, "nDCG@10", at_least(least))


def reuse(place: Scratch, scale: float) -> Iterator[Row]:
    """A book of 300 pages, as text and as a PDF whose other pages stay as they are."""
    abstracts = list(Collection.read("scifact", 1).documents.values())
    paragraphs = [each.partition("\n\n")[2] for each in abstracts[: max(round(600 * scale), 4)]]
    folder, rng = place.path / "book", random.Random(0)
    folder.mkdir()

    def embedded(**options: bool) -> int:
        report = esx.crawl(folder, name="book", **options)
        assert report.ok, report
        return report.embedded

    def write(name: str) -> None:
        pages = [" ".join(paragraphs[at : at + 2]) for at in range(0, len(paragraphs), 2)]
        text = "\n\n".join(paragraphs).encode()
        (folder / name).write_bytes(_pdf(pages) if name.endswith(".pdf") else text)

    for name in ("book.txt", "book.pdf"):
        write(name)
        _crawl(place, folder, "book", "local")
        counts = []
        for _ in range(5):
            at, extra = rng.randrange(len(paragraphs)), rng.choice(abstracts[1000:])[:400]
            if name == "book.txt" and len(counts) % 2:
                paragraphs.insert(at, " ".join(extra.split()))
            else:
                paragraphs[at] = paragraphs[at].replace(". ", ". This sentence is new. ", 1)
            write(name)
            counts.append(embedded())
        work = f"One paragraph of {name} changed, the worst of 5"
        yield Row(work, None, None, max(counts), "passages", at_most(3))

    shutil.copy(folder / "book.pdf", folder / "copy.pdf")
    (folder / "book.txt").rename(folder / "renamed.txt")
    again = embedded() + embedded(restart=True)
    shutil.rmtree(_state(place, "book"))
    again += embedded(restart=True)
    yield Row("Copied, renamed, restarted, state lost", None, None, again, "passages", at_most(0))


def _crawl(place: Scratch, folder: Path, job: str, to: str) -> None:
    """The job's state is made first, from an empty folder, so that the kept vectors can go in."""
    kept = Path(os.environ.get("ESX_BENCH_VECTORS") or cache_folder() / "vectors")
    VectorCache(str(kept)).close()
    if not list(place.home.glob(f"jobs/{job}-*")):
        (empty := place.path / "empty").mkdir(exist_ok=True)
        assert esx.crawl(empty, name=job, to=to, embed=True).ok
    _copy_vectors(kept, _state(place, job) / "cache")
    report = esx.crawl(folder, name=job, to=to)
    assert report.ok, report
    _copy_vectors(_state(place, job) / "cache", kept)


def _state(place: Scratch, job: str) -> Path:
    [folder] = place.home.glob(f"jobs/{job}-*")
    return folder


def _copy_vectors(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(target / "vectors.sqlite")) as database, database:
        database.execute("ATTACH ? AS source", (str(source / "vectors.sqlite"),))
        database.execute("INSERT OR IGNORE INTO vectors SELECT * FROM source.vectors")
