"""EPUB: its pages, in reading order."""

from collections.abc import Iterable

from esx import Parsed, hookimpl
from esx.formats import (
    File,
    TextCollector,
    Unreadable,
    read_html,
    types,
)
from esx_formats.package import Element, Package, describe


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
    spine = dict.fromkeys(node.get("idref") for node in root.iter("{*}itemref"))
    titles = _chapter_titles(package, contents, items.values())
    for item in (items[key] for key in dict.fromkeys([*spine, *items]) if key in items):
        if not (name := package.resolve(contents, item.get("href", ""))):
            continue
        if "html" in item.get("media-type", "") or item.get("media-type") == types.SVG:
            if name in encrypted:
                raise Unreadable("it is encrypted")
            if name in titles:
                out.section(heading=titles[name], anchor=item.get("href"))
            elif item.get("id") not in spine:
                out.section()
            with package.open(name) as stream:
                read_html(out, stream, types.XHTML)
        elif item.get("media-type", "").startswith("image/"):
            out.section()
            package.picture(name)


def _chapter_titles(package: Package, contents: str, items: Iterable[Element]) -> dict[str, str]:
    """What the table of contents calls each file, for chapters that have no marked heading."""
    titles: dict[str, str] = {}
    for item in items:
        listing = "ncx" in item.get("media-type", "") or "nav" in item.get("properties", "").split()
        if listing and (part := package.resolve(contents, item.get("href", ""))):
            for link in package.tree(part).iter("{*}a", "{*}content"):
                label = link if link.get("href") else link.getparent().find("{*}navLabel")
                target = (link.get("href") or link.get("src", "")).partition("#")[0]
                if label is not None and (name := package.resolve(part, target)):
                    titles.setdefault(name, "".join(label.itertext()))
    return titles
