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


def read_job_file(path: Path) -> dict[str, Any]:
    """Parse JSON or YAML and fill in `${VARIABLE}`. Errors never quote the file's text."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix.lower() == ".json":
        values = read_json(data, str(path))
    else:
        values = read_yaml(data, str(path), scalar=Typed, unique_keys=True)
    if not isinstance(values, dict):
        raise UsageError(f'{path} must hold keys and values, such as {{"name": "docs"}}.')
    return {key: _expand(value, path) for key, value in _nested(values).items()}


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


def _expand(value: Any, path: Path) -> Any:
    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ and match[2] is None:
            raise UsageError(f"{path} uses ${{{match[1]}}}, which is not set in the environment.")
        return os.environ.get(match[1], match[2])

    if isinstance(value, dict):
        return {str(key): _expand(item, path) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, path) for item in value]
    if isinstance(value, str) and "${" in value:
        return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", variable, value)
    return value
