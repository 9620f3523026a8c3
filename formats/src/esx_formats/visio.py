"""Visio drawings since 2013: the text and the data of each page's shapes."""

from collections.abc import Iterator

from esx import Parsed, hookimpl
from esx.formats import File, Unreadable
from esx_formats.package import Element
from esx_formats.relationships import LinkedPackage, link_id, parts_by_kind


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    package, out = LinkedPackage(content, content.collector), content.collector
    if not (main := package.top.get("document")):
        raise Unreadable("it is damaged")
    lists = parts_by_kind(package.links(main))
    masters = {
        node.get("ID"): {shape.get("ID"): _text(shape) for shape in _shapes(package, part)}
        for node, part in _listed(package, lists.get("masters"), "Master")
    }
    for number, (page, part) in enumerate(_listed(package, lists.get("pages"), "Page"), 1):
        out.section(page=number, heading=(name := page.get("Name") or page.get("NameU")))
        out.write(name)
        for shape in _shapes(package, part):
            has_own = shape.find("{*}Text") is not None
            out.write(_text(shape) if has_own else _inherited_text(shape, masters))
            for cell in shape.iterfind("{*}Section[@N='Property']/{*}Row/{*}Cell[@N='Value']"):
                out.write(cell.get("V") if cell.get("U") == "STR" else None)
        for link in package.links(part).values():
            if link.kind in ("oleObject", "package"):
                package.embedded(link.part)
    out.section()
    for comment in package.tree(lists.get("comments")).iter("{*}CommentEntry"):
        out.write(comment.text)
    return Parsed()


def _listed(package: LinkedPackage, part: str | None, tag: str) -> Iterator[tuple[Element, str]]:
    links = package.links(part) if part else {}
    for node in package.tree(part).iter(f"{{*}}{tag}"):
        for relation in node.iterchildren("{*}Rel"):
            if link := links.pop(link_id(relation), None):
                yield node, link.part


def _shapes(package: LinkedPackage, part: str) -> list[Element]:
    return list(package.whole_tree(part).iter("{*}Shape"))


def _text(shape: Element) -> str:
    texts = ("".join(text.itertext()) for text in shape.iterchildren("{*}Text"))
    return "".join(texts).replace("\u2028", "\n").strip()


def _inherited_text(shape: Element, masters: dict[str, dict[str, str]]) -> str:
    """A shape with no text of its own shows that of the stencil's shape that it was made from."""
    owner = next((each for each in (shape, *shape.iterancestors()) if each.get("Master")), shape)
    texts = masters.get(owner.get("Master"), {})
    first = next(iter(texts), "") if owner is shape else ""
    return texts.get(shape.get("MasterShape") or first, "")
