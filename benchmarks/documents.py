"""The folders of real documents that several benchmarks read."""

import shutil
import subprocess
import tarfile
from pathlib import Path

from benchmarks.harness import corpus
from support.downloads import cached, cached_venv
from support.programs import Unavailable, find

NOT_DOCUMENTS = shutil.ignore_patterns("SOURCES.tsv", "reference.jsonl.gz")
WITHOUT_OCR = ("--set", "extract.ocr=false")
# Never profile esx on these: they show its speed on documents that it was not tuned on.
_FROM_PYPI = ("python-docx==1.2.0", "python-pptx==1.0.2", "odfpy==1.4.1")
_FROM_DEBIAN = ("r-cran-survival", "r-cran-openxlsx", "r-cran-readxl")
_SUFFIXES = (".pdf", ".docx", ".xlsx", ".xls", ".pptx", ".odt", ".ods", ".odp")


def corpus_documents() -> Path:
    return corpus() / "documents"


def other_documents() -> Path:
    """Every document among the manuals, examples and test files of a few packages."""
    return cached("other-documents", _fetch)


def copy(source: Path, folder: Path, copies: int) -> int:
    """Fill a new folder with copies of another, and count its files."""
    for number in range(copies):
        shutil.copytree(source, folder / str(number), ignore=NOT_DOCUMENTS)
    return sum(path.is_file() for path in folder.rglob("*"))


def _fetch(folder: Path) -> None:
    (packages := folder / "packages").mkdir()
    pip = cached_venv("pip", ["pip"]) / "bin/pip"
    as_source = [f"--no-binary={name.partition('=')[0]}" for name in _FROM_PYPI]
    for command in (
        [str(pip), "download", "-q", "--no-deps", *as_source, *_FROM_PYPI],
        [find("apt-get"), "download", "-qq", *_FROM_DEBIAN],
    ):
        done = subprocess.run(command, cwd=packages, capture_output=True, text=True, check=False)
        if done.returncode:
            raise Unavailable(f"cannot fetch the documents: {done.stderr.strip()[-200:]}")
    for package in list(packages.iterdir()):
        if package.suffix == ".deb":
            subprocess.run([find("dpkg-deb"), "-x", package, packages], check=True)
        else:
            with tarfile.open(package) as archive:
                archive.extractall(packages, filter="data")
    found = (path for path in packages.rglob("*") if path.suffix in _SUFFIXES)
    for number, path in enumerate(sorted(path for path in found if not path.is_symlink())):
        path.rename(folder / f"{number:03}-{path.name}")
    shutil.rmtree(packages)
