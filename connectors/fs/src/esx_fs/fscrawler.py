"""Rewrite a job from FSCrawler's spelling into esx's. No other module knows the old keys.

Each of its keys is one of: a setting of the same name; `_RENAMED`; `_ACCEPTED`, since esx's own way
gives the user the same; `_REFUSED`, with what to use instead; or part of a group that a method of
`_Translation` rewrites.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from esx import Job, did_you_mean
from esx_fs.settings import Algorithm, FsSettings, ServerSettings, TagSettings

Values = dict[str, Any]


def _boolean(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("expected true or false")
    return word in ("true", "yes", "on", "1")


def _same(value: Any) -> Any:
    return value


def _choice(**meanings: object) -> Callable[[Any], Any]:
    """Reads one of some words, in any spelling. A meaning that is an exception is a refusal."""

    def read(value: object) -> object:
        for word, meaning in meanings.items():
            if _squashed(word) == _squashed(str(value)):
                if isinstance(meaning, ValueError):
                    raise meaning
                return meaning
        raise ValueError(f"expected {' or '.join(meanings)}")

    return read


def _languages(value: object) -> list[str]:
    return re.findall(r"[^+,\s]+", "+".join(map(str, _items(value))))


def _segmentation(value: object) -> int:
    if not (digits := str(value).strip()).isdecimal() or int(digits) not in (1, *range(3, 14)):
        raise ValueError("expected 1, or 3 to 13. Modes 0 and 2 give no text")
    return int(digits)


def _semantic_search(value: object) -> None:
    if _boolean(value):
        raise ValueError(
            "esx does not write content_semantic. Remove the key, and run with --embed"
        )


_RENAMED: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "fs.provider": ("server.protocol", _choice(local="local", ssh="ssh", ftp="ftp")),
    "fs.ocr.enabled": ("extract.ocr", _boolean),
    "fs.ocr.language": ("extract.ocr_languages", _languages),
    "fs.ocr.path": ("extract.ocr_path", _same),
    "fs.ocr.data_path": ("extract.ocr_data", _same),
    "fs.ocr.page_seg_mode": ("extract.ocr_segmentation", _segmentation),
    "fs.ocr.pdf_strategy": (
        "extract.ocr_pdf",
        _choice(auto="auto", no_ocr="never", ocr_only="always", ocr_and_text="always"),
    ),
    "fs.pdf_ocr": ("extract.ocr_pdf", lambda value: None if _boolean(value) else "never"),
    "elasticsearch.ca_certificate": ("elasticsearch.ca_cert", _same),
    "elasticsearch.index_folder": ("fs.folder_index", _same),
}
#: Each with a check of its value.
_ACCEPTED: dict[str, Callable[[Any], object]] = {
    "fs.hash_algorithm": Algorithm,
    "fs.lang_detect": _boolean,
    "fs.continue_on_error": _boolean,
    "fs.ocr.preserve_interword_spacing": _boolean,
    "fs.ocr.output_type": _choice(txt=None, hocr=ValueError("esx indexes plain text. Use txt")),
    "elasticsearch.push_templates": _boolean,
    "elasticsearch.force_push_templates": _boolean,
    "elasticsearch.semantic_search": _semantic_search,
    "elasticsearch.bulk_operation": _choice(
        index=None, create=ValueError("create would leave edited files out of date. Use index")
    ),
}
#: Keys, or whole sections.
_REFUSED = {
    "rest": "a job takes no uploads. Remove the section; esx serve gives a search API",
    "workplace_search": "esx does not write to Workplace Search. Remove the section; esx serve"
    " gives a search page",
    "fs.tika_config_path": "esx has no Tika inside. Give that file to a Tika server, and name the"
    " server in extract.tika",
    "kibana": "esx makes no dashboards. Remove the section or set kibana.push_dashboard to false,"
    " and make a data view of the index in Kibana",
}
_LOGIN = ("hostname", "port", "username", "password", "pem_path")
_STATIC, _DISK, _CHAIN = (f"passwords.providers.{name}" for name in ("static", "disk", "chained"))
_GROUPED = (
    *(f"fs.providers.{provider}.{key}" for provider in ("ssh", "ftp") for key in _LOGIN),
    *("passwords.provider", f"{_STATIC}.value", f"{_STATIC}.values", f"{_DISK}.url"),
    *(f"{_CHAIN}.providers", "elasticsearch.path_prefix", "kibana.push_dashboard"),
)
_SECTIONS = (
    *("fs", "server", "tags", "passwords", "elasticsearch"),
    *(key for key in _REFUSED if "." not in key),
)
# In the environment, these are separated by commas.
_LISTS = (".includes", ".excludes", ".filters", ".urls", ".values", ".providers", ".language")
# Not a comma of a pattern's own, as in `[,;]` or `*.{doc,pdf}`.
_BETWEEN_ITEMS = r",(?![^\[]*\]|[^{]*\})"


def translate(values: Values, file: Path | None) -> list[str]:
    """Rewrite a job file's values in place or, without `file`, those that options have added."""
    translation = _Translation(values, is_file=file is not None)
    translation.run()
    return translation.problems


class _Translation:
    """Takes FSCrawler's sections out as dotted keys, rewrites those, and puts them back."""

    def __init__(self, values: Values, *, is_file: bool) -> None:
        self.problems: list[str] = []
        self._values = values
        self._is_file = is_file
        models = {"fs": FsSettings, "server": ServerSettings, "tags": TagSettings}
        fields = {section: model.__struct_fields__ for section, model in models.items()}
        fields["elasticsearch"] = Job().elasticsearch.__struct_fields__
        ours = [f"{section}.{name}" for section, names in fields.items() for name in names]
        self._old = [*_RENAMED, *_ACCEPTED, *_REFUSED, *_GROUPED]
        self._known = {_squashed(key): key for key in (*ours, *self._old) if "." in key}
        self._keys: Values = {}

    def run(self) -> None:
        for section in _SECTIONS:
            if isinstance(self._values.get(section, ""), dict | None) or section in _REFUSED:
                self._take(section, self._values.pop(section, None))
        if self._is_file:
            # The manual's example has it there, in a comment.
            if isinstance(self._values.get("provider"), str):
                self._take("fs.provider", self._values.pop("provider"))
            self._add_environment()
            self._keys.setdefault("fs.excludes", ["*/~*"])
            self._split_lists()
        self._refuse()
        for key, check in _ACCEPTED.items():
            self._pop(key, check)
        self._rename()
        if "/" in str(_last(self._keys.get("tags.meta_filename"))):
            self.problems.append(
                "Setting tags.meta_filename: give a name without a folder."
                " For one file that tags the whole job, use tags.static_meta_filename."
            )
        self._login()
        self._passwords()
        self._nodes()
        self._put_back()

    def _take(self, key: str, value: Any) -> None:
        if known := self._known.get(_squashed(key)):
            key = known
        elif isinstance(value, dict) and value:
            for name, item in value.items():
                self._take(f"{key}.{name}", item)
            return
        if key in self._keys:
            self.problems.append(f"Setting {key} is given twice, in two spellings.")
        if isinstance(value, str) and value.endswith("@{secret}"):
            value = value.removesuffix("@{secret}")  # It only keeps a value out of logs.
        # An empty value means the default, but an unknown key is still a mistake.
        value = None if value == {} else value
        if value is not None or not (known or self._group_of(f"{key}.") == key or key in _SECTIONS):
            self._keys[key] = value

    def _add_environment(self) -> None:
        """The file wins, as it does in FSCrawler."""
        for origin, name, value in _environment():
            section, _, rest = name.lower().replace(".", "_").partition("_")
            if name.lower() == "name":
                self._values["name"] = self._values.get("name") or value
            elif key := self._known.get(_squashed(name)):
                ours = _RENAMED.get(key, (key,))[0]
                comma = _BETWEEN_ITEMS if key.startswith("fs.") else ","
                items = [item.strip() for item in re.split(comma, value)]
                if self._get(ours) is None:
                    self._keys.setdefault(key, items if key.endswith(_LISTS) else value)
            elif section in _REFUSED:
                self._keys.setdefault(f"{section}.{rest}", value)
            elif section in _SECTIONS:
                self.problems.append(f"{origin} names no setting.")

    def _split_lists(self) -> None:
        """`*.doc,*.pdf` is two patterns, while `Smith, J*` is one."""
        for key in ("elasticsearch.urls", f"{_CHAIN}.providers"):
            if isinstance(value := self._keys.get(key), str):
                # A comma in a URL's password is followed by no scheme.
                comma = r"\s*,\s*(?=\w+://)" if key.endswith(".urls") else ","
                self._keys[key] = [part.strip() for part in re.split(comma, value)]
        for key in ("fs.includes", "fs.excludes"):
            if isinstance(value := self._keys.get(key), str):
                parts = [part.strip() for part in re.split(_BETWEEN_ITEMS, value)]
                self._keys[key] = parts if all("*" in part for part in parts) else value

    def _refuse(self) -> None:
        pushes = self._pop("kibana.push_dashboard", _boolean)
        harmless = ["kibana"] if pushes is False else []
        if pushes:
            self._keys["kibana.push_dashboard"] = pushes
        for refused, advice in _REFUSED.items():
            given = [key for key in self._keys if f"{key}.".startswith(f"{refused}.")]
            if given and refused not in harmless:
                self.problems.append(f"Setting {refused}: {advice}.")
            for key in given:
                del self._keys[key]

    def _rename(self) -> None:
        renamed = {key: self._pop(key, convert) for key, (_, convert) in _RENAMED.items()}
        # FSCrawler's true means "if Tesseract is there", where ours insists on it.
        place = renamed["fs.ocr.path"] or self._get("extract.ocr_path")
        if renamed["fs.ocr.enabled"] and not (place or shutil.which("tesseract")):
            renamed["fs.ocr.enabled"] = "auto"
        for key, value in renamed.items():
            self._set(_RENAMED[key][0], value, key)

    def _login(self) -> None:
        """A job may describe several servers. Only that of its provider counts."""
        protocol = str(_last(self._keys.get("server.protocol", ""))).lower()
        if not protocol and any(key.startswith("fs.providers.") for key in self._keys):
            self.problems.append("Setting fs.provider: choose ssh, ftp or local.")
        for provider in ("ssh", "ftp"):
            for name in _LOGIN:
                key = f"fs.providers.{provider}.{name}"
                if (value := self._pop(key)) is not None and provider == protocol:
                    self._set(f"server.{name}", value, key)

    def _passwords(self) -> None:
        providers = _choice(noop="noop", static="static", disk="disk", chained="chained")
        chosen = [self._pop("passwords.provider", providers)]
        chain = self._pop(f"{_CHAIN}.providers", lambda names: list(map(providers, _items(names))))
        static = [
            *_items(self._keys.pop(f"{_STATIC}.values", ())),
            *_items(self._keys.pop(f"{_STATIC}.value", ())),
        ]
        folder = self._pop(f"{_DISK}.url")
        if chosen == ["chained"]:
            chosen = chain or []
            if not chosen or "chained" in chosen:
                self.problems.append(f"Setting {_CHAIN}.providers: name disk, static or both.")
        elif chosen == [None] and (static or folder or chain):
            self.problems.append("Setting passwords.provider: choose static, disk or chained.")
        if "static" in chosen:
            if not static:
                self.problems.append(f"Setting {_STATIC}.values: give at least one password.")
            self._put("extract.passwords", [*_items(self._get("extract.passwords") or ()), *static])
        if "disk" in chosen:
            self._set("fs.password_files", True, "passwords.provider")
            self._set("fs.password_folder", folder, f"{_DISK}.url")

    def _nodes(self) -> None:
        if nodes := self._keys.get("elasticsearch.nodes"):
            # An option gives them as JSON.
            self._keys["elasticsearch.nodes"] = nodes = (
                [{"url": each} if isinstance(each, str) else each for each in _items(nodes)]
                if self._is_file
                else nodes
            )
        if (
            isinstance(nodes, list)
            and len(nodes) == 1
            and isinstance(nodes[0], dict)
            and nodes[0].keys() == {"cloud_id"}
        ):
            self._set("elasticsearch.cloud_id", nodes.pop()["cloud_id"], "elasticsearch.nodes")
        # Last, since options may yet name other nodes.
        if self._is_file or not (
            prefix := str(self._pop("elasticsearch.path_prefix") or "").strip("/")
        ):
            return
        urls = [
            url
            for each in _items(self._keys.pop("elasticsearch.urls", ()))
            for url in str(each).split(",")
        ]
        for node in _items(self._keys.pop("elasticsearch.nodes", ())):
            parts = {"scheme": "http", "host": "127.0.0.1", "port": 9200} | (
                node if isinstance(node, dict) else {"url": node}
            )
            self.problems += [
                f"Unknown setting elasticsearch.nodes.{name}. Known: host, port, scheme, url."
                for name in parts.keys() - {"scheme", "host", "port", "url"}
            ]
            urls.append(str(parts.get("url") or "{scheme}://{host}:{port}".format_map(parts)))
        if not urls:
            self.problems.append("Setting elasticsearch.path_prefix: set elasticsearch.urls too.")
        self._keys["elasticsearch.urls"] = [f"{url.rstrip('/')}/{prefix}" for url in urls]

    def _put_back(self) -> None:
        for key, value in self._keys.items():
            if self._group_of(f"{key}.") == key:
                example = next(old for old in self._old if old.startswith(f"{key}."))
                self.problems.append(f"Setting {key}: expected keys, such as {example}.")
            elif key not in self._old and (group := self._group_of(key)):
                # After a mistyped separator comes the value, which may be a password.
                name = re.sub(r"(?s)([:\s]).+", r"\1...", key[len(group) + 1 :])
                names = [old[len(group) + 1 :] for old in self._old if old.startswith(f"{group}.")]
                hint = did_you_mean(name, names, f"{group}.") or f" Known: {', '.join(names)}."
                self.problems.append(f"Unknown setting {group}.{name}.{hint}")
            else:
                self._put(key, value)

    def _group_of(self, key: str) -> str | None:
        """The innermost section around a key that only FSCrawler has."""
        while key := key.rpartition(".")[0]:
            if key not in ("fs", "elasticsearch") and any(
                old.startswith(f"{key}.") for old in self._old
            ):
                return key
        return None

    def _pop(self, key: str, convert: Callable[[Any], Any] = _same, default: Any = None) -> Any:
        if (value := self._keys.pop(key, None)) is None:
            return default
        try:
            if key.endswith(_LISTS):
                return convert(value)
            if self._is_file and isinstance(value, list) and len(value) != 1:
                raise ValueError("expected one value, not a list")
            return convert(_last(value))
        except ValueError as error:
            self.problems.append(f"Setting {key}: {error}.")
            return default

    def _get(self, key: str) -> Any:
        section, _, name = key.partition(".")
        others = self._values.get(section)
        return others.get(name) if isinstance(others, dict) else self._keys.get(key)

    def _set(self, key: str, value: Any, origin: str) -> None:
        """An option may override the file, but a file must not say two things."""
        if value is None:
            return
        present = self._get(key)
        if self._is_file and present is not None and str(present).lower() != str(value).lower():
            self.problems.append(f"Settings {origin} and {key} disagree. Keep one of them.")
        self._keys[key] = value

    def _put(self, key: str, value: Any) -> None:
        *sections, name = key.split(".")
        values = self._values
        for section in sections:
            if values.get(section) is None:
                values[section] = {}
            if not isinstance(values := values[section], dict):
                return  # Validation reports a section that is no table.
        values[name] = value


def _environment() -> Iterator[tuple[str, str, str]]:
    """Each value with its origin and name: `-Dfs.url` for Java first, then `FSCRAWLER_FS_URL`."""
    options = re.findall(r"""(?<!\S)-D([\w.-]+)=((?:"[^"]*"|\S)+)""", os.getenv("FS_JAVA_OPTS", ""))
    for name, value in dict(options).items():
        yield f"-D{name} in FS_JAVA_OPTS", name, value.replace('"', "")
    for variable, value in sorted(os.environ.items()):
        if variable.startswith("FSCRAWLER_") and value:
            yield f"The variable {variable}", variable.removeprefix("FSCRAWLER_"), value


def _squashed(key: str) -> str:
    """`metaFilename`, `meta_filename`, `meta-filename` and `METAFILENAME` are one key."""
    return re.sub(r"[._-]", "", key.lower())


def _items(value: Any) -> Iterator[Any]:
    return iter(value if isinstance(value, list | tuple) else [value])


def _last(value: Any) -> Any:
    """Each `--set` gives a list of its values."""
    return value[-1] if isinstance(value, list) and value else value
