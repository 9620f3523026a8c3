"""PDF: whether recorded pages agree with pdfminer's, and whether long files cost in proportion."""

import bisect
import itertools
import json
import random
import re
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import esx
from benchmarks.harness import Row, at_least, at_most, corpus, measure, scratch, texts
from formats import documents
from support.downloads import cached_venv

FILES = 10
PAGES = 20
PEER = """
import json, sys
from pdfminer.high_level import extract_text
text = extract_text(sys.argv[1], page_numbers=set(map(int, sys.argv[2:])))
json.dump(text.split("\\f"), sys.stdout)
"""
READ = """
import sys, esx
parsed = esx.parse(esx.Content(esx.Resource("a.pdf"), location=sys.argv[1]), esx.Job())
assert parsed.sections[-1].page == int(sys.argv[2]) and not parsed.truncated
"""


def run(scale: float) -> Iterator[Row]:
    yield from growth(max(10, round(1000 * scale)))
    yield pages(max(FILES, round(200 * scale)))


def growth(few: int) -> Iterator[Row]:
    """Less what one page costs, which is mostly start-up. 10,000 such pages just fit the cap."""
    costs = []
    with scratch() as place:
        for count in 1, few, 10 * few:
            book = place.path / "book.pdf"
            book.write_bytes(documents.pdf(*itertools.islice(texts(950), count)))
            costs.append(measure([sys.executable, "-c", READ, book, count]))
    work = f"{10 * few:,} pages against {few:,}"
    for name, unit, field in ("CPU time", "s", "cpu_seconds"), ("memory", "MB", "peak_mb"):
        base, small, large = (getattr(cost, field) for cost in costs)
        note = f"{large:.2f} against {small:.2f} {unit}; one page, {base:.2f}"
        times = (large - base) / max(small - base, 0.001)
        yield Row(f"{work}: {name}", None, None, times, "times", at_most(12), note)


def pages(count: int) -> Row:
    """Sample the peer's sentences from the corpus's longest PDFs, and look up each one's page."""
    parsed = {path: read(path) for path in sorted((corpus() / "documents/pdf").glob("*.pdf"))}
    several = [path for path, each in parsed.items() if len(each.sections) > 2]
    longest = sorted(several, key=lambda path: len(parsed[path].text))[-FILES:]
    python = cached_venv("pdfminer", ["pdfminer.six"]) / "bin/python"
    chance, agreed, absent, sampled = random.Random(0), 0, 0, 0
    for path in longest:
        # pdfminer is slow, so of a long file it reads pages from all over.
        last = max(section.page or 0 for section in parsed[path].sections)
        numbers = sorted(chance.sample(range(last), min(last, PAGES)))
        their_pages = json.loads(measure([python, "-c", PEER, path, *numbers], repeat=1).stdout)
        sentences = [
            (number + 1, sentence)
            for number, page in zip(numbers, their_pages, strict=False)
            for sentence in map(letters, re.findall(r"[A-Z][^.!?]{40,200}[.!?]", page))
            if len(sentence) > 30
        ]
        chance.shuffle(sentences)
        page_of = PageFinder(parsed[path])
        wanted = count * (longest.index(path) + 1) // FILES
        for number, sentence in sentences:
            # One that is repeated has no single page to agree on.
            if page_of.text.count(sentence) > 1:
                continue
            if (page := page_of(sentence)) == 0:
                absent += 1
                continue
            sampled += 1
            agreed += page == number
            if sampled == wanted:
                break
    note = f"{agreed} of {sampled}; {absent} more are not in esx's text in that order"
    work = f"Sentences of {len(longest)} PDFs on pdfminer's page"
    return Row(work, None, None, agreed / sampled, "", at_least(1), note)


class PageFinder:
    """Gives the recorded page on which some letters start, or 0 if the text lacks them."""

    def __init__(self, parsed: esx.Parsed):
        starts = [section.offset for section in parsed.sections]
        pieces = [letters(parsed.text[a:b]) for a, b in itertools.pairwise([*starts, None])]
        self.text, self.sections = "".join(pieces), parsed.sections
        self.ends = list(itertools.accumulate(map(len, pieces)))

    def __call__(self, sentence: str) -> int | None:
        at = self.text.find(sentence)
        return 0 if at < 0 else self.sections[bisect.bisect_right(self.ends, at)].page


def read(path: Path) -> esx.Parsed:
    return esx.parse(esx.Content(esx.Resource(path.name), location=str(path)), esx.Job())


def letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text))
