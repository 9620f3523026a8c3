"""Copy and migrate Elasticsearch and OpenSearch indices."""


def __getattr__(name: str) -> object:
    # Not at import: a script's workers load this package too, and need no commands.
    if name != "app":
        raise AttributeError(f"module 'esx_reindex' has no attribute {name!r}")
    from esx_reindex.cli import app

    return app
