"""Validate a job's sections, finding every problem and not only the first."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from esx import settings
from esx.errors import UsageError

Models = Mapping[str, type[settings.Settings]]

# Beside its sections, a job file may hold these. `type` is how a river names its connector.
TOP_KEYS = ("name", "connector", "type", "sources", "to", "plugins")


def read_sections(values: dict[str, Any], models: Models, problems: list[str]) -> dict[str, Any]:
    """Those that are valid. What is wrong with the others is added to `problems`."""
    problems += _unknown_sections(values, models)
    sections = {}
    for key, model in models.items():
        try:
            sections[key] = settings.read(model, values.get(key), key)
        except UsageError as error:
            problems += [str(error), *_further_problems(model, values.get(key), key, str(error))]
    return sections


def _unknown_sections(values: dict[str, Any], models: Models) -> Iterator[str]:
    for key in values:
        if key in models or key in TOP_KEYS:
            continue
        if key == "workers":
            yield "workers is an option of the command, and no setting: --workers N."
        # A setting typed without its section is the likeliest mistake.
        elif homes := [name for name, model in models.items() if key in model.__struct_fields__]:
            yield f"Unknown setting {key}. Did you mean {homes[0]}.{key}?"
        else:
            yield str(settings.unknown_key(key, [*models, *TOP_KEYS]))


def _further_problems(
    model: type[settings.Settings], raw: object, section: str, problem: str
) -> Iterator[str]:
    """Take out the key that a problem names, and validate the rest."""
    rest = dict(raw) if isinstance(raw, dict) else {}
    while culprits := [key for key in rest if _names(problem, f"{section}.{key}")]:
        del rest[max(culprits, key=len)]
        try:
            settings.read(model, rest, section)
            return
        except UsageError as error:
            problem = str(error)
        # A problem of the whole section may be just that the key was taken out.
        if not problem.startswith(f"Setting {section}:"):
            yield problem


def _names(problem: str, key: str) -> bool:
    return re.match(rf"(Unknown s|S)etting {re.escape(key)}(?![\w-])", problem) is not None
