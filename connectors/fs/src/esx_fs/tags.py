"""Fields that the user lays over documents: those of one folder, or all of a job."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from esx import ItemError, Job, Readers, Resource, UsageError, describe, full_path, read_yaml
from esx.folders import Amend, Names, Permissions
from esx.paths import to_path
from esx_fs.settings import TagSettings

Fields = dict[str, Any]
#: Gives a remote file's bytes, from its URI.
Read = Callable[[str], bytes]

# Each resource carries its folder's tags to a worker, and into the ledger.
LARGEST = 2**18


def _read(
    uri: str, read: Read | None = None, permissions: Permissions | None = None
) -> tuple[bytes, Readers | None]:
    """A file's bytes, and their readers if a link led to them.

    Whoever may write in the folder could otherwise show themselves any file's values.
    """
    if read:
        return read(uri), permissions.behind_link(uri) if permissions else None
    with open(to_path(uri), "rb") as file:
        readers = permissions.behind_link(uri, file.fileno()) if permissions else None
        return file.read(LARGEST + 1), readers


def static_tags(job: Job) -> Fields:
    settings: TagSettings = job.sections["tags"]
    if not settings.static_meta_filename:
        return {}
    path = full_path(settings.static_meta_filename, job.folder)
    try:
        return _parse(_read(path)[0], path)
    except (OSError, ItemError) as error:
        raise UsageError(f"Setting tags.static_meta_filename: {describe(error)}") from None


def folder_tags(
    folder: str, names: Names | None, read: Read | None, job: Job, permissions: Permissions | None
) -> Amend | None:
    """What puts a folder's tags on its files. Without `names`, the folder was not listed.

    A tag file that cannot be understood may be meant to hide something, so that is an error.
    """
    wanted: str = job.sections["tags"].meta_filename
    if not (name := wanted if names is None else wanted and names.find(wanted)):
        return None
    try:
        data, readers = _read(folder + name, read, permissions)
    except OSError as error:
        if names is None and isinstance(error, FileNotFoundError):
            return None
        raise ItemError(f"{folder}{name} cannot be read: {error.strerror or error}") from None
    tags = _parse(data, folder + name)
    digest = hashlib.sha256(json.dumps(tags).encode()).hexdigest()[:16]

    def amend(resource: Resource) -> None:
        resource.meta["tags"] = tags
        resource.version = resource.version and f"{resource.version}-{digest}"
        if readers is not None and resource.readers is not None:
            resource.readers &= readers

    return amend if tags else None


def merged(fields: Fields, tags: Fields) -> Fields:
    """Objects are merged at every depth; any other value is replaced. `tags` is not shared."""
    result = dict(fields)
    for name, value in tags.items():
        if isinstance(value, dict):
            below = result.get(name)
            result[name] = merged(below if isinstance(below, dict) else {}, value)
        else:
            result[name] = list(value) if isinstance(value, list) else value
    return result


def _parse(data: bytes, where: str) -> Fields:
    if len(data) > LARGEST:
        raise ItemError(f"{where} is larger than {LARGEST // 1024}kb, the most that tags may take")
    try:
        if where.lower().endswith(".json") and data.strip():
            tags = json.loads(data)
        else:
            tags = read_yaml(data, where, scalar=_scalar)
        # Also refuses what YAML can say and JSON cannot, such as a set.
        tags = json.loads(json.dumps(tags, allow_nan=False))
    except UsageError as error:
        raise ItemError(str(error)) from None
    except (ValueError, TypeError, RecursionError) as error:
        raise ItemError(f"{where} is not valid as JSON: {error}") from None
    if not isinstance(tags, dict | None):
        raise ItemError(f"{where} must hold keys and values, such as content: HIDDEN")
    return tags or {}


def _scalar(text: str) -> object:
    """A number or boolean only if JSON spells it the same: 007, 1.10 and `no` stay text."""
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if json.dumps(value) == text else text
