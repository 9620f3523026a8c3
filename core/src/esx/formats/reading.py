"""Give each file to its reader or to Tika, and turn a reader's faults into warnings."""

import errno
import io
import re
from collections.abc import Callable, Sequence
from typing import IO

from msgspec.structs import replace

from esx import sections
from esx.errors import EsxError, ItemError, describe
from esx.formats import credentials, types
from esx.formats.collector import TextCollector
from esx.formats.detect import detect
from esx.formats.file import File, Unreadable
from esx.formats.language import detect_language, language_code
from esx.formats.limits import StopReading
from esx.formats.options import goes_to_tika_first
from esx.formats.registry import INSTALL_ADVICE, ParseHook, Readers
from esx.formats.text import clean
from esx.job import Job
from esx.model import Content, Parsed

#: The characters that are kept of one resource, unless a job says otherwise.
MAX_CHARS = 10_000_000
_LONGEST_VALUE = 2000


def parse(
    content: Content, job: Job, *, max_chars: int | None = MAX_CHARS, passwords: Sequence[str] = ()
) -> Parsed:
    """Read a file's text, up to `max_chars`, and its metadata.

    A file that is encrypted, damaged or past a limit comes back with a `warning`. Only faults
    that may pass are raised: the disk failing, or the Tika server being away.
    """
    parsed = content.parsed
    if parsed is None:
        out, resource = TextCollector(job, max_chars, passwords), content.resource
        out.uri, out.version = resource.uri, resource.version or content.version
        with content.open() as stream:
            parsed = _read_resource(File.of(content, stream, out))
    else:
        if parsed.media_type == types.UNKNOWN:
            parsed = replace(parsed, media_type=types.by_name(content.name))
        text, moved = sections.convert(parsed.sections, parsed.text, clean)
        parsed = replace(parsed, text=text, sections=moved)
        if max_chars is not None and len(parsed.text) > max_chars:
            kept = sections.within(parsed.sections, max_chars)
            parsed = replace(parsed, text=parsed.text[:max_chars], sections=kept, truncated=True)
    # What a file declares is often just the language of its author's program.
    if (language := detect_language(parsed.text)) and language != language_code(parsed.language):
        parsed.language = language
    content.parsed = credentials.without_keys(parsed, job)
    return content.parsed


def media_type(content: Content) -> str:
    """Tell a file's type from its bytes, without reading its text."""
    with content.open() as stream:
        file = File.of(content, stream, TextCollector(Job(), 0))
        try:
            return detect(file)
        finally:
            file.close()


def read_member(
    out: TextCollector,
    name: str,
    opener: Callable[[], IO[bytes]],
    *,
    size: int = 0,
    packed: bool = False,
    header: str = "",
) -> None:
    """Read a file inside the current one, of any format, within the job's limits.

    `size` is what the container declares, and `header` a Content-Type. `packed` bytes count
    against the limit as they are unpacked. A fault in the member becomes a warning.
    """
    out.traits.add("nested")
    out.limits.count_member()
    # Pictures and films are not unpacked, so their size does not matter.
    if not types.is_media(types.by_name(name)) and not out.limits.allows(size=size):
        return
    with out.limits.inside(name) as allowed, out.member(name):
        if not allowed:
            return
        file = None
        try:
            with opener() as stream:
                file = File.nested(
                    name, out.limits.metered(stream) if packed else stream, header, out
                )
                file.media_type = detect(file)
                _read(file)
                if not file.head.strip(file.head[:1]):
                    # One byte repeated has no reader, but it is what archive bombs are made of.
                    # Unpacking it all lets the size limit report that.
                    _drain(file.stream)
        except Exception as error:
            out.warn_unreadable(_explain(error))
        finally:
            if file:
                file.close()


def read_attachment(out: TextCollector, name: str, data: bytes, header: str = "") -> None:
    """Read a file inside the current one, whose bytes are at hand."""
    read_member(out, name, lambda: io.BytesIO(data), header=header)


def _read_resource(file: File) -> Parsed:
    try:
        file.media_type = detect(file)
        _read(file)
    except StopReading:
        pass
    finally:
        file.close()
    parsed = file.collector.result(file.media_type)
    if file.metadata:
        _add_metadata(parsed, file.metadata)
    return parsed


def _read(file: File) -> None:
    """Try Tika if the job prefers it for this type, then the readers, then Tika as a fallback."""
    if not file.head or credentials.leaves_out(file):
        return
    out, detected = file.collector, file.media_type
    job = out.job
    readers = job.shared(Readers)
    hook = readers.for_file(file.label, detected)
    if detected in types.OCR_IMAGES:
        out.traits.add("scan")
    if job.extract.tika and hook and types.family(detected) not in ("text", "archive"):
        # Tika will need the bytes again if the reader fails.
        file.rewound()
    tika_first = bool(job.extract.tika_for) and goes_to_tika_first(detected, job)
    if tika_first:
        if _attempt(readers.tika(after_plugins=True), file) is True:
            return
        file.rewound()
    mark = out.mark()
    outcome = _attempt(hook, file)
    if outcome is True:
        return
    if not outcome and types.is_media(file.media_type):
        if file.media_type == "image/tiff":
            out.warn_scanned()
        return
    out.traits.add("unread")
    if outcome and not out.limits.depth:
        # A library reports a failing disk as a damaged file. Reading the file once more raises
        # the disk's own error, so that the item fails and is tried again on the next run.
        _drain(file.rewound())
    if job.extract.tika and not tika_first and (not outcome or file.stream.seekable()):
        own_text = out.roll_back(mark)
        tika_read_it = _attempt(readers.tika(after_plugins=False), file) is True
        if tika_read_it and (out.mark().length > mark.length or not outcome):
            return
        out.roll_back(mark)
        out.restore(own_text)
    _warn_unread(file, detected, outcome or None)


def _warn_unread(file: File, detected: str, fault: str | None) -> None:
    """Warn of a file that probably holds text. A program or an unknown binary file does not."""
    out, no_reader = file.collector, f"no reader for {detected}"
    if fault is None and types.family(detected):
        out.warn_unreadable(no_reader, INSTALL_ADVICE)
    elif (fault and detected != types.OLE) or file.media_type in types.FOR_TIKA:
        out.warn_unreadable(fault or no_reader)
    elif detected == types.UNKNOWN and types.family(types.by_name(file.label)) == "text":
        advice = "if it is text, set extract.encoding, such as utf-16-le"
        out.warn_unreadable("it is binary, or its encoding is unknown", advice)


def _attempt(hook: ParseHook | None, file: File) -> bool | str:
    """Call `parse`. Give True if the file was read, False if all passed, or else the fault."""
    try:
        parsed = hook(content=file, job=file.collector.job) if hook else None
    except Exception as error:
        return _explain(error)
    except BaseException as error:
        # Each Rust library has a class of this name, and none is an Exception.
        if type(error).__name__ != "PanicException":
            raise
        return "it is damaged"
    if parsed is None:
        return False
    if not isinstance(parsed, Parsed):
        raise ItemError(f"parse gave {type(parsed).__name__} where Parsed or None was due")
    if parsed != _NOTHING_MORE:
        _collect(parsed, file)
    return True


# What a reader returns when it has written everything to the collector.
_NOTHING_MORE = Parsed()


def _collect(parsed: Parsed, file: File) -> None:
    out = file.collector
    if parsed.media_type != types.UNKNOWN:
        file.media_type = parsed.media_type
    file.describe(title=parsed.title, author=parsed.author, date=parsed.date)
    file.describe(keywords=", ".join(parsed.keywords), language=parsed.language)
    file.describe(created=parsed.created, description=parsed.description)
    out.traits.update(parsed.traits)
    out.truncated |= parsed.truncated
    if parsed.warning:
        out.warn(parsed.warning)
    out.write(parsed.text, parsed.sections)


def _explain(error: Exception) -> str:
    """Word a reader's fault for a warning, or raise it if the file is not to blame."""
    # Parsers raise OSError too: with no number, or EINVAL from a seek to a nonsense offset.
    from_system = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    if from_system or isinstance(error, EsxError | MemoryError | ImportError):
        raise error
    if isinstance(error, Unreadable):
        return str(error) or "it is damaged"
    if re.search("(?i)encrypt|password", str(error)):
        return "it is encrypted"
    return f"it is damaged or of an unusual kind, {describe(error)[:160]}"


def _drain(stream: IO[bytes]) -> None:
    while stream.read(2**20):
        pass


def _add_metadata(parsed: Parsed, metadata: dict[str, str]) -> None:
    from esx.formats.dates import iso_date

    values = {key: " ".join(clean(text[:_LONGEST_VALUE]).split()) for key, text in metadata.items()}
    parsed.title = values.get("title")
    parsed.author = values.get("author")
    parsed.language = values.get("language")
    parsed.date = iso_date(values["date"]) if "date" in values else None
    parsed.created = iso_date(values["created"]) if "created" in values else None
    parsed.description = values.get("description")
    keywords = (word.strip() for word in re.split("[,;]", values.get("keywords", "")))
    parsed.keywords = list(dict.fromkeys(filter(None, keywords)))
