"""The `fs`, `server` and `tags` sections of a job file."""

import hashlib
import re
from typing import Annotated, Any, Literal, Self

from esx import Duration, Settings, Size, setting

_DEFAULT_CHARS = "10000000"


class Amount(str):
    """A number of characters, a percentage of a file's size, or -1 for all."""

    def __new__(cls, value: str | float) -> Self:
        match = re.fullmatch(r"(-1|\d+)(?:\.0*)?|(\d+\.?\d*|\.\d+) *%", str(value).strip())
        if not match:
            raise ValueError(f"expected a count, a percentage such as 80%, or -1, not {value!r}")
        # FSCrawler writes its default as 0.0.
        if not float(match[1] or match[2]):
            return super().__new__(cls, _DEFAULT_CHARS)
        return super().__new__(cls, match[1] or f"{match[2]}%")

    def of(self, size: int) -> int | None:
        """The limit for a file of this many bytes, if there is one."""
        if self.endswith("%"):
            return round(size * float(self[:-1]) / 100)
        return None if self == "-1" else int(self)


class Algorithm(str):
    """hashlib's name for a digest, from Java's spelling or its own. Empty means none."""

    def __new__(cls, value: str | bool) -> Self:
        name = str(value).strip().lower().replace("sha-", "sha").replace("-", "_")
        name = {"true": "sha256", "false": ""}.get(name, name)
        if name and (name not in hashlib.algorithms_guaranteed or name.startswith("shake")):
            raise ValueError(f"expected MD5, SHA-1, SHA-256, SHA-512 or the like, not {value!r}")
        return super().__new__(cls, name)


class FsSettings(Settings, frozen=True):
    url: Annotated[
        str | None,
        setting(
            "The folder, file or fsspec URL to crawl, unless one is typed."
            " Else `/tmp/es` for a job file, and the current folder without one.",
            alters=False,
        ),
    ] = None
    update_rate: Annotated[
        Duration, setting("Time between the passes of `esx run`.", alters=False)
    ] = Duration("15m")
    includes: Annotated[
        tuple[str, ...],
        setting("Index only what matches one of these patterns, such as `*.pdf`.", alters=False),
    ] = ()
    excludes: Annotated[
        tuple[str, ...],
        setting("Leave out the files and folders that match these patterns.", alters=False),
    ] = ()
    hidden: Annotated[
        bool, setting("Include files and folders whose names start with a dot.", alters=False)
    ] = False
    follow_symlinks: Annotated[
        bool, setting("Index what symbolic links lead to, each file once.", alters=False)
    ] = False
    ignore_above: Annotated[
        Size | None, setting("Leave out files larger than this, such as `512mb`.", alters=False)
    ] = None
    remove_deleted: Annotated[
        bool, setting("Delete the documents of files that are gone or excluded.", alters=False)
    ] = True
    index_content: Annotated[
        bool, setting("Extract text. Without it, only names, dates and sizes are indexed.")
    ] = True
    indexed_chars: Annotated[
        Amount,
        setting("Text kept of a file: a count, a percentage of its size (`80%`), or -1 for all."),
    ] = Amount(_DEFAULT_CHARS)
    json_support: Annotated[
        bool, setting("Read each file as a JSON object, whose fields are the document.")
    ] = False
    filename_as_id: Annotated[bool, setting("Use the file's name as its `_id`.")] = False
    add_filesize: Annotated[bool, setting("Write `file.filesize`.")] = True
    store_source: Annotated[
        bool, setting("Store the file itself, in Base64, in the field `attachment`.")
    ] = False
    checksum: Annotated[
        Algorithm | None, setting("Write `file.checksum`: `MD5`, `SHA-1`, `SHA-256` and so on.")
    ] = None
    attributes_support: Annotated[
        bool, setting("Write the file's owner, group and mode under `attributes`.")
    ] = False
    storage_options: Annotated[
        dict[str, Any], setting("Options for the fsspec back end, such as its keys.", secret=True)
    ] = {}
    timeout: Annotated[
        Duration, setting("How long a remote server may stay silent.", alters=False)
    ] = Duration("20s")
    concurrency: Annotated[
        int, setting("Remote files that each worker reads at once.", alters=False, ge=1, le=256)
    ] = 32


class ServerSettings(Settings, frozen=True):
    protocol: Annotated[
        Literal["local", "ssh", "ftp"], setting("How `fs.url` is reached.", alters=False)
    ] = "local"
    hostname: Annotated[
        str | None, setting("A host, or an alias from `~/.ssh/config`.", alters=False)
    ] = None
    port: Annotated[
        int,
        setting(
            "Left at 22, `~/.ssh/config` decides, and FTP uses 21.", alters=False, ge=1, le=65535
        ),
    ] = 22
    username: Annotated[
        str | None, setting("Else the user in `~/.ssh/config`, or your own.", alters=False)
    ] = None
    password: Annotated[
        str | None, setting("The user's password, or the passphrase of `pem_path`.", secret=True)
    ] = None
    pem_path: Annotated[
        str | None, setting("A private key. Else your agent and usual keys.", alters=False)
    ] = None
    known_hosts: Annotated[
        str | None, setting("Trusted host keys. Else `~/.ssh/known_hosts`.", alters=False)
    ] = None


class TagSettings(Settings, frozen=True):
    meta_filename: Annotated[
        str,
        setting(
            "A YAML or JSON file of fields for each document of the folder that holds it.",
            alters=False,
        ),
    ] = ".meta.yml"
    static_meta_filename: Annotated[
        str | None, setting("Such a file for every document of the job.", alters=False)
    ] = None
