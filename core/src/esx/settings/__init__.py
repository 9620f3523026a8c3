"""Settings: how they are declared and validated, and those that every job has."""

from esx.settings.declaration import (
    Declared,
    Settings,
    altering,
    declared,
    has_secret,
    secret_values,
    setting,
)
from esx.settings.validation import Repeated, Typed, read, unknown_key

__all__ = [
    "Declared",
    "Repeated",
    "Settings",
    "Typed",
    "altering",
    "declared",
    "has_secret",
    "read",
    "secret_values",
    "setting",
    "unknown_key",
]
