"""Add fields to every document."""

from esx import Document, hookimpl


@hookimpl
def map(document: Document) -> None:
    text = document.fields.get("content") or ""
    document.fields["words"] = len(text.split())
