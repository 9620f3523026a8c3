"""Reading whole documents, beside kreuzberg: whole processes on all cores, with no cap or OCR."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import documents
from benchmarks.harness import Row, esx_command, faster, measure, scratch
from support.downloads import cached_venv

VERSION = "4.10.4"
PEER = """
import pathlib, sys
from multiprocessing import Pool
from kreuzberg import ExtractionConfig, extract_file_sync

CONFIG = ExtractionConfig(use_cache=False, enable_quality_processing=False, disable_ocr=True)

def read(path):
    try:
        return extract_file_sync(str(path), config=CONFIG).content
    except Exception:
        return None

if __name__ == "__main__":
    paths = sorted(path for path in pathlib.Path(sys.argv[1]).rglob("*") if path.is_file())
    failed = 0
    with Pool() as pool, open(sys.argv[2], "w", encoding="utf-8", errors="replace") as out:
        for text in pool.imap_unordered(read, paths, 4):
            failed += text is None
            out.write(text or "")
    print(failed)
"""


def run(scale: float) -> Iterator[Row]:
    yield race("other documents", documents.other_documents(), 1.4, scale)
    yield race("the corpus", documents.corpus_documents(), 1.8, scale)


def race(name: str, source: Path, target: float, scale: float) -> Row:
    python = cached_venv("kreuzberg", [f"kreuzberg=={VERSION}"]) / "bin/python"
    repeat, copies = 3 if scale >= 1 else 1, max(1, round(10 * scale))
    with scratch() as place:
        folder, out = place.path / "in", place.path / "out.ndjson"
        count = documents.copy(source, folder, copies)
        (script := place.path / "peer.py").write_text(PEER, encoding="utf-8")
        theirs = measure([python, script, folder, place.path / "peer.txt"], repeat=repeat)
        crawl = esx_command("crawl", folder, "--to", out, *documents.WITHOUT_OCR)
        ours = measure(crawl, env=place.env, before=place.reset, repeat=repeat)
        with out.open("rb") as lines:
            if (written := sum(1 for _ in lines)) != count:
                raise RuntimeError(f"esx wrote {written} of {count} documents")
    note = (
        f"CPU: {ours.cpu_seconds:.1f} s against {theirs.cpu_seconds:.1f} s; "
        f"kreuzberg refused {theirs.stdout.split()[-1]} of {count:,} files"
    )
    work = f"{copies} copies of {name}, whole text"
    return Row(work, "kreuzberg", theirs.seconds, ours.seconds, "s", faster(target), note)
