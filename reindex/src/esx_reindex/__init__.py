"""Copy and migrate Elasticsearch and OpenSearch indices."""

import typer

app = typer.Typer()
