"""Show declarative shadow DOM as a browser does: in its host, with the host's children in slots."""

from typing import cast

from selectolax.lexbor import LexborNode

# Each level is copied into the one around it.
_DEEPEST = 64


def attach_shadows(root: LexborNode, depth: int = 0) -> None:
    # The innermost first, since a node is copied when it is moved.
    for host in reversed(root.css(":has(> template[shadowrootmode])") if depth < _DEEPEST else []):
        if template := next((each for each in host.iter() if _is_shadow(each)), None):
            _attach(host, template, depth)


def _is_shadow(node: LexborNode) -> bool:
    mode = node.tag == "template" and node.attrs.get("shadowrootmode")
    # Inside SVG, the name means nothing, and the element has no fragment.
    is_html = node.first_child is None and bool(mode and node.template_fragments())
    return is_html and str(mode).lower() in ("open", "closed")


def _attach(host: LexborNode, template: LexborNode, depth: int) -> None:
    template.insert_before(template.parser.create_node("div"))
    shadow = cast(LexborNode, template.prev)
    # The spaces keep the words of two components apart.
    shadow.insert_child(" ")
    for node in template.template_fragments()[0].iter(include_text=True):
        if node.is_element_node and node.tag != "template":
            attach_shadows(node, depth + 1)
        shadow.insert_child(node)
    shadow.insert_child(" ")
    template.decompose(recursive=False)
    # Its styles and ids hold only inside it. As a class, an id still says what an element is.
    shadow.strip_tags(["style"])
    for node in shadow.css("[id]"):
        node.attrs["class"] = f"{node.attrs.get('class') or ''} {node.id or ''}"
        del node.attrs["id"]
    _fill_slots(shadow, host)
    shadow.unwrap()


def _fill_slots(shadow: LexborNode, host: LexborNode) -> None:
    """A child that has no slot stays where it is, since a script may show it."""
    children: dict[str, list[LexborNode]] = {}
    for node in host.iter(include_text=True):
        if node.mem_id != shadow.mem_id and not node.is_comment_node:
            name = node.attrs.get("slot") if node.is_element_node else ""
            children.setdefault(name or "", []).append(node)
    slots = [(slot, children.pop(slot.attrs.get("name") or "", [])) for slot in shadow.css("slot")]
    for slot, assigned in reversed(slots):
        for node in assigned:
            slot.insert_before(node)
            node.decompose(recursive=False)
        if assigned or slot.first_child is None:
            slot.decompose(recursive=False)
        else:
            slot.unwrap()
