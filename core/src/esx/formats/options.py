"""The `extract` settings: whether they can work, and which files they concern."""

import hashlib
from urllib.parse import urlsplit

from esx.errors import UsageError
from esx.formats import registry, types
from esx.formats.optional import still_missing
from esx.formats.text import codec_for
from esx.job import Job

#: Raise it when the same file and settings give another document. Everything is then read again.
REVISION = 2
_LIMITS = ("archive_depth", "archive_size", "archive_members", "time", "memory", "download_size")


def check(job: Job) -> None:
    """Refuse settings that would fail for every file."""
    extract = job.extract
    if extract.tika_for and not extract.tika:
        raise UsageError("extract.tika_for needs a server: set extract.tika=http://HOST:9998")
    if extract.tika and not _is_http(extract.tika):
        raise UsageError("extract.tika must be a URL such as http://localhost:9998")
    for choice in extract.tika_for:
        if _pattern(choice) == types.UNKNOWN and "/" not in choice:
            raise UsageError(
                f"extract.tika_for: unknown extension {choice!r}; "
                "give a media type such as application/pdf, or all"
            )
    if extract.encoding and not codec_for(extract.encoding):
        raise UsageError(
            f"extract.encoding: unknown encoding {extract.encoding!r}; give one such as cp1252"
        )
    if extract.tika:
        registry.check_reader(registry.TIKA, job)
    # Whoever names a language or a place for Tesseract expects it to be used.
    chosen = extract.ocr_languages != ("eng",) or extract.ocr_path or extract.ocr_data
    if extract.ocr is True or (extract.ocr and chosen):
        registry.check_reader(registry.OCR, job)


def recipe(media_type: str, traits: frozenset[str], job: Job) -> object:
    """The settings that could change the result for a file that last gave this type and traits."""
    extract = job.extract
    parts: dict[str, object] = {}
    chosen = goes_to_tika_first(media_type, job)
    if chosen or (extract.tika and "unread" in traits):
        # Not its URL: that may hold a key, and a server that has moved gives the same text.
        parts["tika"] = "first" if chosen else "fallback"
    if "nested" in traits and extract.tika_for and not chosen:
        parts["tika_for"] = sorted({_pattern(choice) for choice in extract.tika_for})
    if ("scan" in traits or "tika" in parts) and _uses_ocr(media_type, job):
        parts["ocr"] = [extract.ocr, extract.ocr_languages, extract.ocr_segmentation]
    if extract.ocr_pdf != "auto" and (media_type == types.PDF or "nested" in traits):
        parts["ocr_pdf"] = extract.ocr_pdf
    if extract.passwords and "encrypted" in traits:
        parts["passwords"] = job.shared(_mark_of_passwords)
    if extract.encoding and not types.is_media(media_type):
        parts["encoding"] = extract.encoding
    if "limited" in traits:
        parts["limits"] = [float(getattr(job.limits, name)) for name in _LIMITS]
    if missing := still_missing(traits):
        parts["missing"] = missing
    if readers := _unusual_readers(media_type, traits, job):
        parts["readers"] = readers
    return parts


def _uses_ocr(media_type: str, job: Job) -> bool:
    is_photo = media_type in types.OCR_IMAGES and not registry.wants_ocr(media_type, job)
    return not is_photo and registry.reads_scans(job)


def _mark_of_passwords(job: Job) -> str:
    """Slow to make, and so short that countless passwords share it: it gives none away."""
    passwords = ascii(sorted(job.extract.passwords)).encode()
    return hashlib.pbkdf2_hmac("sha256", passwords, b"extract.passwords", 200_000, 3).hex()


def _unusual_readers(media_type: str, traits: frozenset[str], job: Job) -> list[str]:
    """How the readers that could matter to a file differ from those of the standard install.

    The standard install gives an empty list, which is what the recipes in older ledgers assume.
    """
    # A file's stored kind tells neither its extension nor the types of the files inside it.
    any_reader = "unread" in traits or "nested" in traits
    matching = (media_type, types.wildcard(media_type))
    found = [
        f"{name} {module}"
        for name, module in registry.entries(job)
        if registry.package_of(module) != registry.STANDARD_PACKAGE
        and (any_reader or name in matching or name.startswith("."))
    ]
    if "unread" in traits and registry.STANDARD_PACKAGE not in registry.format_packages(job):
        found.append("no standard readers")
    return found


def goes_to_tika_first(media_type: str, job: Job) -> bool:
    matching = ("all", media_type, types.wildcard(media_type))
    return any(_pattern(choice) in matching for choice in job.extract.tika_for)


def _pattern(choice: str) -> str:
    choice = choice.strip().lower()
    if choice in ("all", "*", "*/*"):
        return "all"
    return choice if "/" in choice else types.by_name(f".{choice}")


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
