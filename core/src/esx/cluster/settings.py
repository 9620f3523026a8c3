"""The settings of an index."""

from typing import Any


def flat_settings(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Settings may be nested or dotted, and may leave out `index.`: give them one spelling."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            flat |= flat_settings(value, f"{prefix}{key}.")
        else:
            flat["index." + f"{prefix}{key}".removeprefix("index.")] = value
    return flat
