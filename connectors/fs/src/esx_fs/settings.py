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
        # FSCrawler wrote its default as 0.0, and takes a plain 0 for no text at all.
        if not float(match[1] or match[2]) and match[0] != "0":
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


class Pattern(str):
    """A regular expression that is looked for anywhere in a text."""

    def __new__(cls, value: object) -> Self:
        pattern = super().__new__(cls, value)
        if re.search(r"(?<!\\)\[[^\]]*&&", pattern):
            raise ValueError(f"{value}: Python has no && within [ ]. List the characters")
        try:
            pattern.is_in("")
        except re.error as error:
            raise ValueError(f"{value} is no regular expression of Python's: {error}") from None
        return pattern

    def is_in(self, text: str) -> bool:
        # A leading .* changes no answer, but makes a miss take the square of a line's length.
        pattern = re.sub(r"^(\(\?[a-z]+\))?\.\*\??(?!\+)", r"\1", self)
        return re.search(pattern, text, re.MULTILINE) is not None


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
    watch: Annotated[
        bool,
        setting("Between those passes, follow a local folder's changes.", alters=False),
    ] = True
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
    xml_support: Annotated[
        bool, setting("Read each file as XML, whose elements and attributes are the document.")
    ] = False
    add_as_inner_object: Annotated[
        bool, setting("Put JSON or XML fields under `object`, beside the file's own fields.")
    ] = False
    filters: Annotated[
        tuple[Pattern, ...], setting("Index only text that matches all these regular expressions.")
    ] = ()
    raw_metadata: Annotated[
        bool, setting("Write what is known of a file under `meta.raw` too, by Tika's names.")
    ] = False
    virtual_path: Annotated[
        Literal["folder", "file"],
        setting("What `path.virtual` holds: `HR`, or as in FSCrawler 2 and 3, `/HR/pay.txt`."),
    ] = "folder"
    index_folders: Annotated[
        bool | None,
        setting("Write a document for each folder. Unset, only with `folder_index`.", alters=False),
    ] = None
    folder_index: Annotated[
        str | None, setting("The index for folders; else `JOB_folder`.", alters=False)
    ] = None
    password_files: Annotated[
        bool,
        setting("Try `FILE.password`, then `.password` in each folder above.", alters=False),
    ] = False
    password_folder: Annotated[
        str | None,
        setting("A local tree that mirrors the source and holds those files.", alters=False),
    ] = None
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
    acl_support: Annotated[
        bool, setting("Write those, and under `attributes.acl` who may read the file.")
    ] = False
    temp_dir: Annotated[
        str | None, setting("Where large downloads wait. Else `TMPDIR`.", alters=False)
    ] = None
    storage_options: Annotated[
        dict[str, Any], setting("Options for the fsspec back end, such as its keys.", secret=True)
    ] = {}
    timeout: Annotated[
        Duration, setting("How long a remote server may stay silent.", alters=False)
    ] = Duration("20s")
    concurrency: Annotated[
        int, setting("Remote files that each worker reads at once.", alters=False, ge=1, le=256)
    ] = 32

    @property
    def is_structured(self) -> bool:
        return (self.json_support or self.xml_support) and self.index_content

    @property
    def writes_attributes(self) -> bool:
        return self.attributes_support or self.acl_support

    @property
    def writes_folders(self) -> bool:
        return bool(self.folder_index) if self.index_folders is None else self.index_folders

    @property
    def reads_password_files(self) -> bool:
        return self.password_files or bool(self.password_folder)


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
