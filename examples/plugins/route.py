"""Send invoices to an index of their own."""

from esx import Content, Document, hookimpl


@hookimpl
def map(document: Document, content: Content) -> None:
    if content.name.lower().startswith("invoice"):
        document.index = "invoices"
