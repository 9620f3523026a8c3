"""Search by words and meaning, beside words alone, on public questions; and what is embedded twice.

No row here depends on time.
"""

import random
import re
import shutil
import textwrap
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch
from xml.sax.saxutils import escape

from formats.documents import docx, paragraph, pdf

import esx
from benchmarks.harness import Row, Scratch, at_least, at_most, scratch
from benchmarks.retrieval import Collection
from support import servers
from support.distributions import default_kinds

#: The paragraphs of each page.
Book = list[list[str]]
CHANGES, LINES_ON_A_PAGE = 10, 32


def run(scale: float) -> Iterator[Row]:
    with scratch() as place, patch.dict("os.environ", place.env):
        for name in ("scifact", "xquad-en", "xquad-de", "xquad-zh"):
            yield ranking(place, name, scale)
        for kind in default_kinds():
            with servers.start(kind, quick=False) as server:
                yield ranking(place, "scifact", scale, server.url, kind)
    # Apart from the others, whose jobs would lend their vectors.
    with scratch() as place, patch.dict("os.environ", place.env):
        yield from reuse(place, scale)


def ranking(
    place: Scratch, name: str, scale: float, to: str = "local", kind: str = "embedded"
) -> Row:
    collection, folder, job = Collection.read(name, scale), place.path / name, f"{name}-{kind}"
    folder = folder if folder.exists() else collection.write(folder)
    report = esx.crawl(folder, name=job, to=to, embed=True)
    assert report.ok, report
    with closing(esx.open_searcher(name=job)) as searcher:

        def ndcg(mode: str) -> float:
            return collection.ndcg(
                lambda question: [
                    Path(hit.location).stem
                    for hit in searcher.search(esx.SearchRequest(question, facets=False, mode=mode))
                ]
            )

        words, both = ndcg("words"), ndcg("both")
    least = at_least(0.72 if name == "scifact" else round(words - 0.01, 4))
    note = f"{report.embedded:,} passages embedded"
    return Row(f"{name}, {kind}", "words alone", words, both, "nDCG@10", least, note)


def reuse(place: Scratch, scale: float) -> Iterator[Row]:
    """A book of 300 pages, each with two of SciFact's abstracts."""
    documents = Collection.read("scifact", 1).documents.values()
    abstracts = [" ".join(each.partition("\n\n")[2].split()) for each in documents]
    book = [abstracts[2 * page : 2 * page + 2] for page in range(max(round(300 * scale), 2))]
    folder, rng = place.path / "book", random.Random(0)
    folder.mkdir()

    def embedded(**options: bool) -> int:
        report = esx.crawl(folder, name="book", embed=True, **options)
        assert report.ok, report
        return report.embedded

    def changes(name: str, render: Callable[[Book], bytes]) -> list[int]:
        """In turn, a paragraph of up to 1,000 characters is inserted and a sentence is added."""
        counts = []
        for number in range(CHANGES + 1):
            page, at = rng.choice(book), rng.randrange(2)
            if number % 2:
                page.insert(at, textwrap.shorten(abstracts.pop(), 1000, placeholder="."))
            elif number:
                page[at] = page[at].replace(". ", ". This sentence is new. ", 1)
            (folder / name).write_bytes(render(book))
            counts.append(embedded())
        return counts[1:]

    for name, render in (("book.txt", _text), ("book.docx", _word), ("book.pdf", _pdf)):
        counts = changes(name, render)
        work = f"One paragraph of {name} changed, the worst of {CHANGES}"
        yield Row(work, None, None, max(counts), "passages", at_most(3), str(counts))
    for _ in range(2):
        book[len(book) // 2].insert(0, abstracts.pop()[:500])
        (folder / "flowing.pdf").write_bytes(_pdf(book, flowing=True))
        moved = embedded()
    work = "One inserted in the middle of a PDF, which moves the text of all later pages"
    yield Row(work, None, None, moved, "passages")

    def none(work: str, **options: bool) -> Row:
        return Row(work, None, None, embedded(**options), "passages", at_most(0))

    shutil.copy(folder / "book.pdf", folder / "copy.pdf")
    yield none("A file copied")
    (folder / "book.txt").rename(folder / "renamed.txt")
    yield none("A file renamed")
    yield none("--restart", restart=True)
    for file in place.home.glob("jobs/*/ledger*"):
        file.unlink()
    yield none("The ledger lost")
    shutil.rmtree(place.home / "jobs")
    yield none("The ledger and the cache lost, and --restart", restart=True)


def _text(book: Book) -> bytes:
    return "\n\n".join(each for page in book for each in page).encode()


def _word(book: Book) -> bytes:
    return docx("".join(paragraph(escape(each)) for page in book for each in page))


def _pdf(book: Book, *, flowing: bool = False) -> bytes:
    """Only a new line shows where a paragraph starts."""
    plain = partial(re.sub, r"[^ -~]|[()\\]", " ")
    pages = [[line for each in page for line in textwrap.wrap(plain(each), 100)] for page in book]
    if flowing:
        lines = [line for page in pages for line in page]
        pages = [lines[at : at + LINES_ON_A_PAGE] for at in range(0, len(lines), LINES_ON_A_PAGE)]
    return pdf(*map("\n".join, pages), size=7)
