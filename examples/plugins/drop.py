"""Keep confidential files out of the index. One that was indexed earlier is deleted."""

from esx import Document, hookimpl


@hookimpl
def map(document: Document) -> None:
    if "confidential" in (document.fields.get("content") or "").lower():
        document.drop("marked confidential")
