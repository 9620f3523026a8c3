"""Whether a seed such as /news is a section of its site, or a page such as /wiki/Home."""

import logging

from esx import Content, origin_of
from esx_web import urls

log = logging.getLogger("esx")


def folder_of(seed: Content, former: str) -> str:
    """The folder to keep to; empty if the URL says it. A section links to pages below itself."""
    url = seed.url or seed.resource.uri
    path = urls.path(url)
    if not urls.may_be_folder(path):
        return ""
    # Decided once, or one edit of this page could empty or flood the index.
    if decided := former or (seed.resource.memo or {}).get(path):
        return str(decided)
    from esx import parse_html
    from esx_web import page

    tree = parse_html(seed.data or b"", content_type=seed.headers.get("content-type", ""))
    base, below = page.base(tree, url), f"{origin_of(url)}{path}/"
    linked = (urls.resolve(link, base) or "" for link in page.links(tree))
    folder = f"{path}/" if any(link.startswith(below) for link in linked) else urls.folder(path)
    log.info("Keeping to %s%s. For another scope, set web.includes.", origin_of(url), folder)
    return folder
