"""Read property lists, binary ones too, also inside archives and mail."""

import plistlib

from esx import Content, Parsed, hookimpl


@hookimpl
def parse(content: Content) -> Parsed | None:
    if not content.name.lower().endswith(".plist"):
        return None
    values = plistlib.loads(content.read())
    text = "\n".join(f"{key}: {value}" for key, value in values.items())
    return Parsed(text, media_type="application/x-plist")
