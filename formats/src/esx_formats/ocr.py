"""Text in pictures, through the Tesseract program."""

import os
import re
import subprocess

from esx import ItemError, Job, Parsed, UsageError, describe, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
)

_SIGNATURES = rb"(?s)\x89PNG\r\n\x1a\n|\xff\xd8|II\*|MM\0\*|GIF8[79]a|BM|RIFF....WEBP"
_INSTALL = "install Tesseract (Debian: apt install tesseract-ocr; macOS: brew install tesseract)"


def check(job: Job) -> None:
    """Refuse a job whose Tesseract or languages are not installed."""
    try:
        listing = _run(["--list-langs"], b"", timeout=30)
    except ItemError as error:
        raise UsageError(f"extract.ocr needs the tesseract program: {_INSTALL}") from error
    installed = listing.stdout.decode(errors="replace").splitlines()[1:]
    for language in "+".join(job.extract.ocr_languages).split("+"):
        if language not in installed:
            raise UsageError(
                f"Tesseract has no language {language!r}: install it, or set "
                f"extract.ocr_languages to some of {', '.join(installed)}"
            )


def recognise(image: bytes, job: Job, dpi: int | None = None) -> str:
    arguments = ["stdin", "stdout", "-l", "+".join(job.extract.ocr_languages)]
    # Segmentation mode 1 also turns a page that was scanned sideways.
    arguments += ["--psm", "1", *(["--dpi", str(dpi)] if dpi else [])]
    result = _run(arguments, image, timeout=job.limits.time)
    if result.returncode < 0:
        raise ItemError(f"Tesseract was ended by signal {-result.returncode}")
    if result.returncode:
        raise Unreadable("Tesseract cannot open the picture")
    return result.stdout.decode(errors="replace").replace("\f", "\n").strip()


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    # Tesseract takes input that it does not know as a list of paths and URLs to open.
    if not re.match(_SIGNATURES, file.head):
        raise Unreadable("it is damaged")
    out.write(recognise(file.stream.read(), out.job))


def _run(arguments: list[str], data: bytes, timeout: float) -> subprocess.CompletedProcess[bytes]:
    # There is a worker for each core already.
    environment = {**os.environ, "OMP_THREAD_LIMIT": "1"}
    command = ["tesseract", *arguments]
    try:
        return subprocess.run(
            command, input=data, capture_output=True, env=environment, timeout=timeout
        )
    except subprocess.TimeoutExpired as error:
        raise ItemError("Tesseract took too long: raise limits.time") from error
    except OSError as error:
        raise ItemError(f"cannot run Tesseract: {describe(error)}") from error
