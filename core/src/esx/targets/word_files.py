"""The files of a tantivy index: `meta.json` names the segments, whose files never change."""

import os
import shutil
import struct
import sys
import time
import zlib
from contextlib import suppress
from math import inf
from pathlib import Path

from msgspec import json

_META = "meta.json"
#: Its time is when the index last held no deleted words.
_CLEAN = "clean"
#: A segment's file ends with JSON that holds its checksum, the length of that, and a magic number.
_FOOTER = struct.Struct("<II")
_KINDS = ("term", "idx", "pos", "store", "fast", "fieldnorm")
_BLOCK = 2**20
#: tantivy's thread that writes a new segment has failed. The cause is not passed on.
_NOT_WRITTEN = "index writer was killed"


def commit_id(folder: Path) -> object:
    """A value that changes with each commit. None if there is none."""
    try:
        return (folder / _META).read_bytes(), folder
    except OSError:
        return None


def activity(folder: Path) -> object:
    """A value that changes while anyone writes to the index."""
    try:
        return sorted((entry.name, entry.stat().st_size) for entry in os.scandir(folder))
    except FileNotFoundError:
        return folder.exists() and object()


def are_intact(folder: Path, *, verify_all: bool = False) -> bool:
    """Verify the files that were touched after their commit, which tantivy would trust."""
    meta = folder / _META
    try:
        committed = 0 if verify_all else meta.stat().st_mtime_ns
        touched = [file for file in _segment_files(folder) if file.stat().st_mtime_ns > committed]
        if not all(map(_has_its_checksum, touched)):
            return False
    except (OSError, ValueError, LookupError, TypeError):
        return False
    if touched and not verify_all:
        # They were only copied, and need no second look.
        with suppress(OSError):
            meta.touch()
    return True


def link(shared: Path, private: Path) -> None:
    """Make an index that starts as the shared one, and can be written without touching that."""
    private.mkdir()
    with suppress(OSError, ValueError, LookupError, TypeError):
        shutil.copy2(shared / _META, private / _META)
        for file in _segment_files(shared):
            if sys.platform == "win32":
                # There, few users may make a link.
                shutil.copy2(file, private / file.name)
            else:
                (private / file.name).symlink_to(file)


def delete(folder: Path) -> None:
    """Raises unless `meta.json` goes. Files that Windows keeps then belong to no index."""
    (folder / _META).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


def delete_unused(folder: Path) -> None:
    """With the lock held. tantivy keeps the segments that were there when its writer began."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        used = set(_segment_files(folder))
        for file in folder.iterdir():
            if file.suffix[1:] in (*_KINDS, "del") and file not in used:
                # Windows keeps a file that a search has mapped, until a later call.
                with suppress(OSError):
                    file.unlink()


def seconds_since_clean(folder: Path) -> float:
    try:
        return abs(time.time() - (folder / _CLEAN).stat().st_mtime)
    except OSError:
        return inf


def note_clean(folder: Path) -> None:
    with suppress(OSError):
        (folder / _CLEAN).touch()


def is_disk_fault(error: Exception) -> bool:
    """Whether the disk refused a write. tantivy tells the cause only in words."""
    causes = ("No space left", "quota exceeded", "Permission denied", "Read-only", "File too large")
    is_named = any(cause in str(error) for cause in (*causes, _NOT_WRITTEN))
    return is_named or _has_code(error, 5, 19, 39, 112, 1295)


def is_in_use(error: Exception) -> bool:
    """Windows refuses to replace a file while a search or a virus scanner has it open."""
    return _has_code(error, 5, 32, 33) or (sys.platform == "win32" and _NOT_WRITTEN in str(error))


def _has_code(error: Exception, *numbers: int) -> bool:
    """Windows gives its words in the user's language, and so its numbers are compared."""
    forms = ("(os error {})", "code: {},", "[WinError {}]")
    codes = (form.format(number) for number in numbers for form in forms)
    return sys.platform == "win32" and any(code in str(error) for code in codes)


def _segment_files(folder: Path) -> list[Path]:
    segments = json.decode((folder / _META).read_bytes())["segments"]
    names = []
    for segment in segments:
        name = segment["segment_id"].replace("-", "")
        names += [f"{name}.{kind}" for kind in _KINDS]
        if deletes := segment.get("deletes"):
            names.append(f"{name}.{deletes['opstamp']}.del")
    return [folder / name for name in names]


def _has_its_checksum(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            end = file.seek(-_FOOTER.size, os.SEEK_END)
            length, _ = _FOOTER.unpack(file.read())
            left = file.seek(end - length)
            expected = json.decode(file.read(length))["crc"]
        except (OSError, ValueError, LookupError, TypeError):
            return False
        file.seek(0)
        checksum = 0
        while block := file.read(min(left, _BLOCK)):
            checksum, left = zlib.crc32(block, checksum), left - len(block)
    return bool(checksum == expected)
