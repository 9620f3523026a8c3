"""Take out what a site marks as not for search, and what the user names."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

_EXCLUDED = ("data-elastic-exclude", "data-pagefind-ignore")


def remove_excluded(tree: LexborHTMLParser, by_user: tuple[str, ...] = ()) -> None:
    """What the site or the user leaves out by name goes, whatever it holds."""
    # Looking for a name in the source is far quicker than trying a selector on every element.
    source = tree.raw_html or b""
    by_site = [f"[{name}]" for name in _EXCLUDED if name.encode() in source]
    for selector in filter(None, (",".join(by_site), *by_user)):
        # From the end, so that no node is touched after its ancestor has gone.
        for node in reversed({node.mem_id: node for node in tree.css(selector)}.values()):
            if (excluded := tree.body if node.tag == "html" else node) is not None:
                _remove(excluded, keep_included=selector not in by_user)


def _remove(node: LexborNode, *, keep_included: bool) -> None:
    included = node.css("[data-elastic-include]") if keep_included else []
    inner = {each.mem_id for kept in included for each in kept.css("[data-elastic-include]")[1:]}
    kept = [each for each in included if each.mem_id not in inner and each.mem_id != node.mem_id]
    if kept or node.tag == "body":
        node.inner_html = "<br>".join(each.html or "" for each in kept)
    else:
        node.decompose(recursive=False)
