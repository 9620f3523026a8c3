"""Bytes to text and metadata. A family's module and library load when such a file is met."""

from msgspec.structs import replace

from esx.formats import types
from esx.formats.detect import detect
from esx.formats.file import File
from esx.formats.options import check, recipe
from esx.formats.reading import Reading
from esx.job import Job
from esx.model import Content, Parsed

__all__ = ["check", "media_type", "parse", "recipe"]


def parse(content: Content, job: Job, *, max_chars: int | None = 100_000) -> Parsed:
    """Read a file's text, up to `max_chars`, and its metadata.

    A file that is encrypted, damaged or past a limit comes back with a `warning`. Only faults
    that may pass are raised: the disk failing, or the Tika server being away.
    """
    parsed = content.parsed
    if parsed is None:
        with content.open() as stream:
            parsed = Reading(job, max_chars).parse(File.of(content, stream))
    else:
        if parsed.media_type == types.UNKNOWN:
            parsed = replace(parsed, media_type=types.by_name(content.name))
        if max_chars is not None and len(parsed.text) > max_chars:
            parsed = replace(parsed, text=parsed.text[:max_chars], truncated=True)
    content.parsed = parsed
    return parsed


def media_type(content: Content) -> str:
    """Tell a file's type from its bytes, without reading its text."""
    with content.open() as stream:
        file = File.of(content, stream)
        try:
            return detect(file)
        finally:
            file.close()
