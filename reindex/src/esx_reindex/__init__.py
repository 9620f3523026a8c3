"""Copy, dump, restore and migrate Elasticsearch and OpenSearch indices."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from esx_reindex.api import migrate, reindex
    from esx_reindex.migration.options import MigrationReport
    from esx_reindex.report import CopyReport

__all__ = ["CopyReport", "MigrationReport", "migrate", "reindex"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Not at import: a script's workers load this package too, and need none of them.
        if name != "app" and name not in __all__:
            raise AttributeError(f"module 'esx_reindex' has no attribute {name!r}")
        return getattr(import_module(f"esx_reindex.{'cli' if name == 'app' else 'api'}"), name)
