"""Text in pictures, through the Tesseract program."""

import hashlib
import io
import os
import subprocess
import sys
from itertools import count, groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

from esx import ItemError, Job, Parsed, UsageError, describe, full_path, hookimpl
from esx.formats import File, TextCollector, Unreadable, cached_text

if TYPE_CHECKING:
    from PIL.Image import Image

#: More would take Tesseract minutes and gigabytes. An A2 sheet at 300 dpi has 35 million.
MOST_PIXELS = 40_000_000
_FORMATS = ("TIFF", "PNG", "JPEG", "GIF", "BMP", "WEBP")
_INSTALL = "install Tesseract (Debian: apt install tesseract-ocr; macOS: brew install tesseract)"
# Of 100. Text that lies the wrong way round is read as nonsense, at about half of this.
_CONFIDENT = 70
_THUMBNAIL = 500
# Tesseract straightens this many degrees itself.
_SLIGHT_SKEW = 2


class _Reading(NamedTuple):
    text: str
    sure_letters: int
    letters: int


def check(job: Job) -> None:
    """Refuse a job whose Tesseract or languages are not installed."""
    try:
        listing = _run(job, ["--list-langs"], b"", timeout=30)
    except ItemError as error:
        path = job.extract.ocr_path
        cure = f"none runs at {path} (extract.ocr_path)" if path else _INSTALL
        raise UsageError(f"extract.ocr needs the tesseract program: {cure}") from error
    installed = listing.stdout.decode(errors="replace").splitlines()[1:]
    if job.extract.ocr_data and not installed:
        raise UsageError(
            f"Tesseract finds no language in {job.extract.ocr_data} (extract.ocr_data)"
        )
    for language in "+".join(job.extract.ocr_languages).split("+"):
        if language not in installed:
            raise UsageError(
                f"Tesseract has no language {language!r}: install it, or set "
                f"extract.ocr_languages to some of {', '.join(installed)}"
            )


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    from PIL import Image, UnidentifiedImageError

    out = content.collector
    try:
        picture = Image.open(content.rewound(), formats=_FORMATS)
    except UnidentifiedImageError:
        raise Unreadable("it is damaged") from None
    except Image.DecompressionBombError:
        raise Unreadable("it has too many pixels for OCR") from None
    # The further frames of other formats are an animation.
    for number in count() if picture.format == "TIFF" else [0]:
        try:
            picture.seek(number)
        except EOFError:
            break
        if picture.format == "TIFF":
            out.section(page=number + 1)
        out.write(recognise(_as_printed(picture), out))
    return Parsed()


def recognise(page: "Image", out: TextCollector) -> str:
    """The text of a grey picture, whichever way it is turned."""
    job, extract = out.job, out.job.extract
    key = hashlib.sha256(page.tobytes())
    options = page.size, extract.ocr_languages, extract.ocr_segmentation, extract.ocr_data
    key.update(repr(options).encode())
    text = cached_text(out, key.digest(), lambda: _read_upright(page, job))
    job.progress()
    return text


def _as_printed(picture: "Image") -> "Image":
    """In grey, on white, with square pixels: those of a fax are twice as high as wide."""
    from PIL import Image

    across, down = (float(dots) or 1 for dots in picture.info.get("dpi", (1, 1)))
    if picture.mode.startswith("I;16"):
        picture = picture.convert("I").point(lambda level: level * (1 / 256))
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    stretch = across / down if 1 / 4 < across / down < 4 else 1
    scale = min(1, (MOST_PIXELS / (picture.width * picture.height * stretch)) ** 0.5)
    size = round(picture.width * scale) or 1, round(picture.height * stretch * scale) or 1
    return picture.convert("L").resize(size)


def _read_upright(page: "Image", job: Job) -> str:
    best = _read(page, job, job.extract.ocr_segmentation)
    if best.sure_letters * 2 > best.letters:
        return best.text
    # Tesseract turns a page only by right angles, and only if it has several lines.
    angle = _angle_of_lines(page)
    straight = abs(angle) <= _SLIGHT_SKEW
    if straight and not best.letters:
        return ""
    for turn in [180] if straight else [angle, angle + 180]:
        from PIL.Image import Resampling

        turned = page.rotate(turn, Resampling.BILINEAR, expand=True, fillcolor=255)
        # Mode 3 takes the page as it lies.
        best = max(best, _read(turned, job, 3), key=lambda reading: reading.sure_letters)
        if best.sure_letters * 2 > best.letters:
            break
    return best.text


def _angle_of_lines(page: "Image") -> int:
    """The turn, in degrees, after which dark and light rows alternate most sharply."""
    from PIL import ImageOps
    from PIL.Image import Resampling

    ink = ImageOps.invert(ImageOps.autocontrast(page.reduce(max(page.size) // _THUMBNAIL or 1)))
    ink = ink.crop(ink.getbbox()).convert("F")

    def sharpness(angle: int) -> float:
        turned = ink.rotate(angle, Resampling.BILINEAR, expand=True)
        means = memoryview(turned.resize((1, turned.height), Resampling.BOX).tobytes()).cast("f")
        return sum((below - above) ** 2 for above, below in pairwise(means)) * turned.width**2

    rough = max(sorted(range(-90, 90, 3), key=abs), key=sharpness)
    return max((rough, rough - 1, rough + 1), key=sharpness)


def _read(page: "Image", job: Job, segmentation: int) -> _Reading:
    image = io.BytesIO()
    page.save(image, "PPM")
    arguments = ["stdin", "stdout", "-l", "+".join(job.extract.ocr_languages)]
    arguments += ["--psm", str(segmentation), "-c", "tessedit_create_tsv=1"]
    result = _run(job, arguments, image.getvalue(), timeout=job.limits.time)
    job.progress()
    if result.returncode < 0:
        raise ItemError(f"Tesseract was ended by signal {-result.returncode}")
    if result.returncode:
        raise Unreadable("Tesseract cannot open the picture")
    # A row has a level, five numbers that place it, a box, a confidence and a word.
    rows = (row.split("\t") for row in result.stdout.decode(errors="replace").splitlines()[1:])
    words = [row for row in rows if len(row) == 12 and row[11].strip()]
    lines = (" ".join(row[11] for row in line) for _, line in groupby(words, lambda row: row[1:5]))
    sure = sum(len(row[11]) for row in words if float(row[10]) >= _CONFIDENT)
    return _Reading("\n".join(lines), sure, sum(len(row[11]) for row in words))


def _run(
    job: Job, arguments: list[str], data: bytes, timeout: float
) -> subprocess.CompletedProcess[bytes]:
    # There is a worker for each core already.
    environment = {**os.environ, "OMP_THREAD_LIMIT": "1"}
    if job.extract.ocr_data:
        environment["TESSDATA_PREFIX"] = full_path(job.extract.ocr_data, job.folder)
    command = [_program(job), *arguments]
    try:
        return subprocess.run(
            command, input=data, capture_output=True, env=environment, timeout=timeout
        )
    except subprocess.TimeoutExpired as error:
        raise ItemError("Tesseract took too long for one page: raise limits.time") from error
    except OSError as error:
        raise ItemError(f"cannot run Tesseract: {describe(error)}") from error


def _program(job: Job) -> str:
    if not job.extract.ocr_path:
        return _on_windows() if sys.platform == "win32" else "tesseract"
    path = full_path(job.extract.ocr_path, job.folder)
    return os.path.join(path, "tesseract") if os.path.isdir(path) else path


def _on_windows() -> str:
    """A bare name would be looked for in the current folder, which may be the one crawled."""
    # Its installer leaves PATH as it is.
    usual = os.path.join(os.environ.get("PROGRAMFILES", "C:\\Program Files"), "Tesseract-OCR")
    folders = [*filter(os.path.isabs, os.get_exec_path()), usual]
    programs = [os.path.join(folder, "tesseract.exe") for folder in folders]
    return next(filter(os.path.isfile, programs), programs[-1])
