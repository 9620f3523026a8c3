"""Ranking beside bm25s on public questions."""

import gzip
import io
import itertools
import json
import math
import re
import statistics
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import esx
from benchmarks.harness import (
    Row,
    Scratch,
    at_least,
    corpus,
    scratch,
)
from support import servers
from support.distributions import FULLEST

SETS = {
    "scifact": "english",
    "xquad-en": "english",
    "xquad-de": "german",
    "xquad-ar": "arabic",
    "xquad-zh": None,
}


@dataclass(frozen=True)
class Collection:
    """Documents by id, and each question with the ids of the documents that answer it."""

    documents: dict[str, str]
    questions: list[tuple[str, set[str]]]

    @classmethod
    def read(cls, name: str, scale: float) -> "Collection":
        folder = corpus() / "retrieval" / name
        with gzip.open(folder / "corpus.jsonl.gz") as lines:
            rows = map(json.loads, lines)
            documents = {row["_id"]: f"{row['title']}\n\n{row['text']}".strip() for row in rows}
        answers = defaultdict(set)
        for line in (folder / "qrels.tsv").read_text().splitlines()[1:]:
            question, document, _ = line.split("\t")
            answers[question].add(document)
        asked = map(json.loads, (folder / "queries.jsonl").read_text("utf-8").splitlines())
        questions = [(row["text"], answers[row["_id"]]) for row in asked if row["_id"] in answers]
        return cls(documents, questions[:: max(round(1 / scale), 1)])

    def write(self, folder: Path) -> Path:
        folder.mkdir()
        for id, text in self.documents.items():
            (folder / f"{id}.txt").write_text(text, encoding="utf-8")
        return folder

    def ndcg(self, best_ten: Callable[[str], list[str]]) -> float:
        def gain(ranks) -> float:
            return sum(1 / math.log2(rank + 2) for rank in ranks)

        return statistics.mean(
            gain(rank for rank, id in enumerate(best_ten(question)) if id in right)
            / gain(range(min(len(right), 10)))
            for question, right in self.questions
        )


def run(scale: float) -> Iterator[Row]:
    with scratch() as place, patch.dict("os.environ", place.env):
        for name in SETS:
            yield ranking(place, name, scale)
        yield pages(place, scale)
        with servers.start(FULLEST, quick=False) as server:
            yield ranking(place, "scifact", scale, server.url)


def ranking(place: Scratch, name: str, scale: float, to: str = "local") -> Row:
    collection, folder = Collection.read(name, scale), place.path / name
    job = name if to == "local" else f"{name}-cluster"
    assert esx.crawl(folder if folder.exists() else collection.write(folder), name=job, to=to).ok
    with closing(esx.open_searcher(name=job)) as searcher:

        def best_ten(question: str) -> list[str]:
            hits = searcher.search(esx.SearchRequest(question, facets=False))
            return [Path(hit.location).stem for hit in hits]

        ours = collection.ndcg(best_ten)
    theirs = collection.ndcg(_bm25s(collection, SETS[name]))
    least = theirs - 0.005 if name != "scifact" else 0.69 if to == "local" else 0.68
    work = f"{name}, {'embedded' if to == 'local' else 'OpenSearch'}"
    return Row(work, "bm25s with stems", theirs, ours, "nDCG@10", at_least(round(least, 4)))


def _bm25s(collection: Collection, language: str | None) -> Callable[[str], list[str]]:
    import bm25s
    import Stemmer

    stemmer = Stemmer.Stemmer(language) if language else None
    stop = set(bm25s.stopwords.STOPWORDS_EN) if language == "english" else set()

    def tokens(text: str) -> list[str]:
        if stemmer:
            return stemmer.stemWords(
                [w for w in re.findall(r"\w\w+", text.lower()) if w not in stop]
            )
        runs = re.findall(r"[a-z\d]+|[^\Wa-z\d]+", text.lower())
        pairs = (
            [r] if r.isascii() or len(r) < 2 else map("".join, itertools.pairwise(r)) for r in runs
        )
        return list(itertools.chain.from_iterable(pairs))

    ids, index = list(collection.documents), bm25s.BM25()
    index.index(list(map(tokens, collection.documents.values())), show_progress=False)

    def best_ten(question: str) -> list[str]:
        found, _ = index.retrieve([tokens(question) or [""]], k=10, show_progress=False)
        return [ids[number] for number in found[0]]

    return best_ten


def pages(place: Scratch, scale: float) -> Row:
    """Each article is a PDF with a paragraph on each page. An id such as a07p2 names both."""
    collection, folder = Collection.read("xquad-en", scale), place.path / "articles"
    folder.mkdir()
    by_article = itertools.groupby(sorted(collection.documents), lambda id: id.partition("p")[0])
    for article, ids in by_article:
        (folder / f"{article}.pdf").write_bytes(_pdf([collection.documents[id] for id in ids]))
    assert esx.crawl(folder, name="articles").ok
    right = 0
    with closing(esx.open_searcher(name="articles")) as searcher:
        for question, answers in collection.questions:
            for hit in searcher.search(esx.SearchRequest(question, limit=1, facets=False)):
                right += f"{Path(hit.location).stem}p{(hit.page or 0) - 1}" in answers
    share = 100 * right / len(collection.questions)
    return Row("xquad-en as PDFs: right file and page first", None, None, share, "%", at_least(90))


def _pdf(texts: list[str]) -> bytes:
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    def named(**entries) -> DictionaryObject:
        values = (NameObject(f"/{v}") if isinstance(v, str) else v for v in entries.values())
        return DictionaryObject(
            zip((NameObject(f"/{key}") for key in entries), values, strict=True)
        )

    font = named(Type="Font", Subtype="Type1", BaseFont="Helvetica", Encoding="WinAnsiEncoding")
    writer, out = PdfWriter(), io.BytesIO()
    for text in texts:
        page, stream = writer.add_blank_page(595, 842), StreamObject()
        wrapped = textwrap.wrap(text, 100, break_on_hyphens=False)
        lines = (f"<{line.encode('cp1252', 'replace').hex()}> Tj T*" for line in wrapped)
        stream.set_data(f"BT /F 9 Tf 12 TL 40 800 Td {' '.join(lines)} ET".encode())
        page[NameObject("/Resources")] = named(Font=named(F=font))
        page.replace_contents(stream)
    writer.write(out)
    return out.getvalue()
