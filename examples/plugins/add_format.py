"""Read property lists, binary ones too. The connector still makes the document."""

import plistlib

from esx import Content, Parsed, hookimpl


@hookimpl
def extract(content: Content) -> None:
    if content.name.lower().endswith(".plist"):
        values = plistlib.loads(content.read())
        text = "\n".join(f"{key}: {value}" for key, value in values.items())
        content.parsed = Parsed(text, media_type="application/x-plist")
