"""Copy and migrate Elasticsearch and OpenSearch indices."""

from esx_reindex.cli import app

__all__ = ["app"]
