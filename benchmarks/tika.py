"""Reading documents, beside Apache Tika: whole processes on all cores, with one cap and no OCR."""

import itertools
import json
import re
import shutil
import statistics
import unicodedata
import zipfile
from collections.abc import Iterator
from pathlib import Path

from formats.peer import VERSION, compiled, java

from benchmarks.documents import NOT_DOCUMENTS, WITHOUT_OCR, copy, corpus_documents
from benchmarks.harness import (
    Row,
    Scratch,
    Target,
    at_least,
    esx_command,
    faster,
    measure,
    scratch,
    text_files,
    texts,
)
from esx.formats import types
from formats import documents
from support.downloads import maven_artifact

AS_TIKA = ("--set", "fs.indexed_chars=100000", *WITHOUT_OCR)


def run(scale: float) -> Iterator[Row]:
    repeat = 3 if scale >= 1 else 1
    copies = max(1, round(10 * scale))
    with scratch() as place:
        race = Race(place, repeat)
        original = shutil.copytree(corpus_documents(), race.folder, ignore=NOT_DOCUMENTS)
        original = shutil.copytree(original, place.path / "original")
        yield race.run("The corpus", faster(8))
        yield from race.recall("The corpus", 0.99, 0.98)

        race.unpack_tikas_test_files()
        race.run("Tika's test files", repeat=1)
        yield from race.recall(f"{race.count()} of Tika's test files", 0.99, 0.96)

        race.fill(original, copies)
        yield race.run(f"{copies} copies of the corpus", faster(6))

        for family in sorted(original.iterdir()):
            race.fill(family, copies)
            yield race.run(f"{family.name}: {race.count()} files", repeat=1)

        count = round(50_000 * scale)
        text_files(race.emptied(), count)
        yield race.run(f"{count:,} text files of 2 KB", faster(2.5))

        pages = max(50, round(2000 * scale))
        for number, folder in enumerate([race.emptied()] * 10):
            book = documents.pdf(*itertools.islice(texts(2000, number), pages))
            (folder / f"{number}.pdf").write_bytes(book)
        yield race.run(f"10 PDFs of {pages:,} pages")

        rows = max(2000, round(200_000 * scale))
        for number, folder in enumerate([race.emptied()] * 4):
            lines = itertools.islice(texts(80, number), rows)
            cells = ([*line.split()[:6], row, row / 7] for row, line in enumerate(lines))
            (folder / f"{number}.xlsx").write_bytes(documents.xlsx(cells))
        yield race.run(f"4 spreadsheets of {rows:,} rows")


class Race:
    """Both programs on one folder."""

    def __init__(self, place: Scratch, repeat: int):
        self.place, self.repeat = place, repeat
        self.folder = place.path.resolve() / "in"
        self.ours, self.theirs = place.path / "out.ndjson", place.path / "tika.out"
        classpath = compiled(Path(__file__).with_name("TikaBaseline.java"))
        self.tika = [java(), "-cp", classpath, "TikaBaseline", self.folder, self.theirs]

    def emptied(self) -> Path:
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        return self.folder

    def fill(self, source: Path, copies: int) -> None:
        copy(source, self.emptied(), copies)

    def unpack_tikas_test_files(self) -> None:
        """Those of its Microsoft module, but for the types that esx leaves to Tika."""
        module = f"org.apache.tika:tika-parser-microsoft-module:{VERSION}:jar:tests"
        folder = self.emptied()
        with zipfile.ZipFile(maven_artifact(module)) as jar:
            for name in jar.namelist():
                is_file = name.startswith("test-documents/") and not name.endswith("/")
                if is_file and types.by_name(name) not in types.FOR_TIKA:
                    jar.extract(name, folder)

    def count(self) -> int:
        return sum(path.is_file() for path in self.folder.rglob("*"))

    def run(self, work: str, target: Target | None = None, repeat: int | None = None) -> Row:
        repeat = repeat or self.repeat
        theirs = measure(self.tika, env={"LC_ALL": "C.UTF-8"}, repeat=repeat)
        crawl = esx_command("crawl", self.folder, "--to", self.ours, *AS_TIKA)
        ours = measure(crawl, env=self.place.env, before=self.place.reset, repeat=repeat)
        with self.ours.open("rb") as lines:
            if (written := sum(1 for _ in lines)) != self.count():
                raise RuntimeError(f"{work}: esx wrote {written} of {self.count()} documents")
        note = f"CPU: {ours.cpu_seconds:.1f} s against {theirs.cpu_seconds:.1f} s"
        return Row(work, "Tika", theirs.seconds, ours.seconds, "s", target, note)

    def recall(self, files: str, least_pooled: float, least_mean: float) -> Iterator[Row]:
        """The share of Tika's words that esx found in the last run."""
        with self.ours.open("rb") as lines:
            sources = [json.loads(line)["_source"] for line in lines]
        found = {each["path"]["real"]: words(each.get("content") or "") for each in sources}
        fields = self.theirs.read_bytes().decode().split("\0")[:-1]
        wanted = dict(zip(fields[::2], map(words, fields[1::2]), strict=True))
        counts = [(len(each & found[path]), len(each)) for path, each in wanted.items() if each]
        pooled = sum(hits for hits, _ in counts) / sum(total for _, total in counts)
        mean = statistics.mean(hits / total for hits, total in counts)
        work = f"{files}: Tika's words found"
        yield Row(f"{work}, pooled", None, None, pooled, "", at_least(least_pooled))
        yield Row(f"{work}, mean per file", None, None, mean, "", at_least(least_mean))


def words(text: str) -> set[str]:
    # A ligature or a soft hyphen does not make another word.
    text = unicodedata.normalize("NFKC", re.sub("\xad\n?", "", text))
    joined = re.sub(r"(?<=\w)-[ \t]*\r?\n\s*", "", text)
    return set(re.findall(r"[^\W\d_]{3,}", joined.lower()))
