"""Decide by name which files and folders are left out."""

import fnmatch
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from stat import FILE_ATTRIBUTE_DIRECTORY, FILE_ATTRIBUTE_HIDDEN, FILE_ATTRIBUTE_SYSTEM

from msgspec import Struct

from esx.folders.local import file_status
from esx.paths import is_local
from esx.settings.units import Size
from esx.typed_paths import as_meant

_ALWAYS_EXCLUDED = {
    **dict.fromkeys(("~$*", ".~lock.*#"), "an Office lock file"),
    **dict.fromkeys(
        (
            "$recycle.bin/",
            "recycler/",
            "#recycle/",
            "@recycle/",
            ".trash/",
            ".trashes/",
            ".trash-*/",
        ),
        "a recycle bin",
    ),
    **dict.fromkeys(("lost+found/", "system volume information/"), "a system folder"),
}


class Selection(Struct, frozen=True):
    """Which files are wanted. Patterns are globs, in any letter case.

    If a `section` of the job has settings of these same names, reasons point the user to them.
    `sidecars` are patterns for files that describe others, each with the reason to skip it.
    """

    includes: Sequence[str] = ()
    excludes: Sequence[str] = ()
    hidden: bool = False
    follow_symlinks: bool = False
    ignore_above: Size | None = None
    section: str | None = None
    sidecars: Mapping[str, str] = {}

    def hint(self, setting: str) -> str:
        return f" ({self.section}.{setting})" if self.section else ""


class Patterns:
    """Globs, each with a label. One with a slash inside is matched against the path."""

    def __init__(self, labels: dict[str, str]) -> None:
        names = {glob: label for glob, label in labels.items() if "/" not in glob}
        paths = {
            glob if glob.startswith(("/", "*")) else f"*/{glob}": label
            for glob, label in labels.items()
            if "/" in glob
        }
        self._name_labels, self._path_labels = list(names.values()), list(paths.values())
        self._match_name = _compile(names).match
        self._match_path = _compile(paths).match if paths else None

    def label(self, parent: str, name: str) -> str | None:
        """The label of the first match. `parent` starts and ends with a slash."""
        if found := self._match_name(name):
            return self._name_labels[int(found.lastindex or 0) - 1]
        if self._match_path and (found := self._match_path(parent + name)):
            return self._path_labels[int(found.lastindex or 0) - 1]
        return None


class Filters:
    """A job's rules for one root. A file that the user `named` is wanted even if it is hidden."""

    def __init__(self, selection: Selection, root: str, *, named: bool = False) -> None:
        rules = {
            glob: f"excluded by the pattern {pattern}" + selection.hint("excludes")
            for pattern in selection.excludes
            for glob in _globs(pattern, root)
        }
        self._root = root.rstrip("/")
        self._hint_for_hidden = selection.hint("hidden includes it")
        if not named:
            hidden = {".*": f"hidden{self._hint_for_hidden}"}
            rules = _ALWAYS_EXCLUDED | ({} if selection.hidden else hidden) | rules
        file_rules = {**selection.sidecars, **_for_files(rules)}
        wanted = {glob: pattern for pattern in selection.includes for glob in _globs(pattern, root)}
        # `*.pdf` and `*.*` are about files, whatever a folder may be called.
        places = {g: p for g, p in wanted.items() if "." not in g.rpartition("/")[2]}
        #: Whether `hidden_by_attribute` can have anything to say.
        self.heeds_attributes = sys.platform == "win32" and not (named or selection.hidden)
        self.includes_all = not wanted
        self.not_included = f"does not match {' or '.join(selection.includes)}"
        self.not_included += selection.hint("includes")
        self.excluded_file = Patterns(file_rules).label
        self.excluded_folder = Patterns(_for_folders(rules)).label
        self.included_file = Patterns(_for_files(wanted)).label
        self.included_folder = Patterns(_for_folders(places)).label

    def hidden_by_attribute(self, status: object) -> str | None:
        """The reason to skip what Windows hides."""
        attributes = getattr(status, "st_file_attributes", 0) if self.heeds_attributes else 0
        if attributes & FILE_ATTRIBUTE_HIDDEN:
            return f"hidden{self._hint_for_hidden}"
        # On a folder, this attribute may only mean that it has an icon of its own.
        if attributes & FILE_ATTRIBUTE_SYSTEM and not attributes & FILE_ATTRIBUTE_DIRECTORY:
            return f"a system file{self._hint_for_hidden}"
        return None

    def reaches(self, path: str) -> bool:
        """Whether a walk gets to this path, which is relative to the root."""
        parent = "/"
        for name in path.split("/"):
            if self.excluded_folder(parent, name) or self._is_hidden(self._root + parent + name):
                return False
            parent += f"{name}/"
        return True

    def _is_hidden(self, uri: str) -> bool:
        if self.heeds_attributes and is_local(uri):
            with suppress(OSError):
                return bool(self.hidden_by_attribute(file_status(uri)))
        return False


def _globs(pattern: str, root: str) -> list[str]:
    """A pattern's choices, and the same from the root down if it spells the root out."""
    written = re.sub(r"^\./", "/", as_meant(pattern.strip()).replace(os.sep, "/"))
    # A name may also hold braces and commas of its own.
    globs = list(dict.fromkeys([written, *_choices(written)])) if written else []
    inside = root.rstrip("/") + "/"
    whole = [each for each in globs if os.path.normcase(each).startswith(os.path.normcase(inside))]
    return globs + [each[len(inside) - 1 :] for each in whole]


def _choices(glob: str) -> list[str]:
    """Spell out `{a,b}`, and `/**/`, which may stand for no folder at all. fnmatch has neither."""
    if not (found := re.search(r"\{([^{}]*,[^{}]*)\}|/\*\*/", glob)):
        return [glob] if glob else []
    parts = found[1].split(",") if found[1] else ["/", "/*/"]
    before, after = glob[: found.start()], glob[found.end() :]
    return [each for part in parts for each in _choices(before + part + after)]


def _for_files(labels: dict[str, str]) -> dict[str, str]:
    return {glob: label for glob, label in labels.items() if not glob.endswith("/")}


def _for_folders(labels: dict[str, str]) -> dict[str, str]:
    """`old/*` covers the folder `old`, which then need not be opened."""
    return {re.sub(r"(?<=[^*])/\*+$|/$", "", glob): label for glob, label in labels.items()}


def _compile(globs: Iterable[str]) -> re.Pattern[str]:
    """One expression with a group for each glob."""

    def spellings(glob: str) -> set[str]:
        # macOS stores accents decomposed, and `report [1].pdf` may mean just that.
        forms = {unicodedata.normalize("NFC", glob), unicodedata.normalize("NFD", glob)}
        return forms | {form.replace("[", "[[]") for form in forms}

    groups = (f"({'|'.join(map(fnmatch.translate, spellings(glob)))})" for glob in globs)
    return re.compile("|".join(groups) or "(?!)", re.IGNORECASE)
