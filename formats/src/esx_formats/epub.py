"""EPUB: its pages, in reading order."""

from esx import Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
    read_html,
    types,
)
from esx_formats.package import Package, describe


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    _read(content, content.collector)
    return Parsed()


def _read(file: File, out: TextCollector) -> None:
    package = Package(file, out)
    listed = package.tree("meta-inf/container.xml").iter("{*}rootfile")
    contents = next((package.resolve("", node.get("full-path", "")) for node in listed), None)
    if contents is None:
        raise Unreadable("it is damaged")
    root = package.tree(contents)
    for metadata in root.iter("{*}metadata"):
        describe(file, metadata, keywords="subject")
    ciphers = package.tree("meta-inf/encryption.xml").iter("{*}CipherReference")
    encrypted = {package.resolve("", node.get("URI", "")) for node in ciphers}
    items = {node.get("id"): node for node in root.iter("{*}item")}
    spine = [node.get("idref") for node in root.iter("{*}itemref")]
    for item in (items[key] for key in dict.fromkeys([*spine, *items]) if key in items):
        if not (name := package.resolve(contents, item.get("href", ""))):
            continue
        if "html" in item.get("media-type", "") or item.get("media-type") == types.SVG:
            if name in encrypted:
                raise Unreadable("it is encrypted")
            with package.open(name) as stream:
                read_html(out, stream, types.XHTML)
        elif item.get("media-type", "").startswith("image/"):
            package.picture(name)
