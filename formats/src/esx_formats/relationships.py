"""The links between the parts of an Office Open XML, Visio or XPS package."""

from typing import NamedTuple

from esx.formats import File, TextCollector
from esx_formats.package import Element, Package, describe


class Link(NamedTuple):
    kind: str
    part: str


class LinkedPackage(Package):
    """Notes the document's metadata on opening. `top` has the first parts, by their kind."""

    def __init__(self, file: File, out: TextCollector) -> None:
        super().__init__(file, out)
        self.top = parts_by_kind(self.links(""))
        describe(file, self.tree(self.top.get("core-properties", "docprops/core.xml")))

    def links(self, source: str, *, addresses: bool = False) -> dict[str, Link]:
        """A part's links to other parts, by their ids. `addresses` writes those to the web."""
        folder, slash, name = source.rpartition("/")
        listing = f"{folder}{slash}_rels/{name}.rels"
        links = {}
        for node in self.tree(listing) if listing in self.entries else ():
            kind, target = node.get("Type", "").rpartition("/")[2], node.get("Target", "")
            if kind == "slideLayout" and "slidemaster" in name:
                continue  # A master lists dozens, and only those that slides use are read.
            if node.get("TargetMode") != "External":
                if part := self.resolve(source, target):
                    links[node.get("Id")] = Link(kind, part)
            elif addresses and kind == "hyperlink":
                self.out.write(target)
        return links


def parts_by_kind(links: dict[str, Link]) -> dict[str, str]:
    return {link.kind: link.part for link in links.values()}


def link_id(node: Element) -> str:
    return next((value for key, value in node.items() if key.endswith("}id")), "")
