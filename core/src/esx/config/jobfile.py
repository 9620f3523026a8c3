"""Read a job file, and lay `--set` values over it."""

import copy
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from esx.config.jsonfile import read_json
from esx.config.yamlfile import read_yaml
from esx.errors import UsageError
from esx.settings import Repeated, Typed

SUFFIXES = (".json", ".yaml", ".yml")
# A default follows :- as in a shell, or := as in FSCrawler, and may hold variables itself.
# Java's properties, such as user.home, count too, or they would pass for plain text.
_VARIABLE = r"\$\{(?:env:|sys:)?(\w+(?:\.\w+)*)(?::[-=]((?:\$\{[^}]*\}|[^}])*+))?\}"
# Later versions of FSCrawler keep a job in JOB/_settings.yaml.
IN_FOLDER = "_settings"


def is_job_file(source: str) -> bool:
    """Whether it is named like a job file, or is the folder of a job that has several."""
    if os.path.isdir(source):
        return os.path.basename(os.path.normpath(source)) == IN_FOLDER
    return "://" not in source and source.lower().endswith(SUFFIXES)


def name_of_job_file(path: Path) -> str:
    return (path.absolute().parent.name if path.stem == IN_FOLDER else "") or path.stem


def read_job_file(path: Path, problems: list[str]) -> dict[str, Any]:
    """Parse JSON or YAML, or a folder of such files, and fill in `${VARIABLE}`.

    Faults that leave the rest readable are added to `problems`. None quotes the file's text.
    """
    values: dict[str, Any] = {}
    try:
        for part in _parts(path):
            _merge(values, _expand(_parse(part), part, problems), f"{part} repeats ", problems)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    return values


def _parts(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = (file for file in sorted(path.iterdir()) if not file.name.startswith("."))
    if not (parts := [file for file in files if file.suffix.lower() in SUFFIXES]):
        raise UsageError(f"{path} holds no JSON or YAML file.")
    return parts


def _parse(path: Path) -> dict[str, Any]:
    data = path.read_bytes()
    if path.suffix.lower() == ".json" and data.strip():
        values = read_json(data, str(path))
    else:
        values = read_yaml(data, str(path), scalar=Typed, unique_keys=True)
    if not isinstance(values, dict | None):
        raise UsageError(f'{path} must hold keys and values, such as {{"name": "docs"}}.')
    return _nested(values or {})


def _merge(values: dict[str, Any], later: dict[str, Any], where: str, problems: list[str]) -> None:
    """A later value wins, but not over a list: an exclusion must not vanish unnoticed."""
    for key, value in later.items():
        earlier = values.get(key)
        if isinstance(earlier, dict) and isinstance(value, dict):
            _merge(earlier, value, f"{where}{key}.", problems)
        elif isinstance(earlier, list) and value not in (None, earlier):
            problems.append(f"{where}{key} from an earlier file. Keep the whole list in one.")
        elif value is not None or key not in values:
            values[key] = value


def assign(values: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. A typed value that is repeated adds to the earlier ones."""
    *sections, name = key.split(".")
    for section in sections:
        if not isinstance(values.get(section), dict):
            values[section] = {}
        values = values[section]
    earlier = values.get(name)
    if isinstance(value, Repeated) and isinstance(earlier, Repeated):
        value = Repeated([*earlier, *value])
    if isinstance(value, dict) and isinstance(earlier, dict):
        value = earlier | value
    values[name] = value


def parse_assignments(assignments: Iterable[str]) -> dict[str, Repeated]:
    """Read `KEY=VALUE` arguments."""
    values: dict[str, Repeated] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise UsageError("--set takes KEY=VALUE, as in --set limits.time=10m.")
        values.setdefault(key.strip(), Repeated()).append(Typed(value))
    return values


def _nested(values: dict[str, Any]) -> dict[str, Any]:
    """Accept `section.key: value` at the top of a file, as `--set` spells it."""
    nested: dict[str, Any] = {}
    # A section comes before the dotted keys that add to it, wherever it stands in the file.
    for key in sorted(values, key=lambda key: str(key).count(".")):
        assign(nested, str(key), copy.deepcopy(values[key]))
    return nested


def _expand(value: Any, path: Path, problems: list[str]) -> Any:
    if isinstance(value, dict):
        return {str(key): _expand(item, path, problems) for key, item in value.items()}
    if isinstance(value, list):
        items = [(item, _expand(item, path, problems)) for item in value]
        return [expanded for item, expanded in items if expanded is not None or item is None]
    if not isinstance(value, str) or "${" not in value:
        return value
    unset: list[str] = []

    def fill(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name in os.environ:
            return os.environ[name]
        if default is None:
            unset.append(name)
        return re.sub(_VARIABLE, fill, default or "")

    filled = re.sub(_VARIABLE, fill, value)
    problems += [f"{path} uses ${{{name}}}, which is not set in the environment." for name in unset]
    return None if unset else filled
