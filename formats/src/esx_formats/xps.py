"""XPS: pages on which each run of letters has its own place, as in a PDF."""

from collections.abc import Iterator
from contextlib import suppress

from esx import Parsed, hookimpl
from esx.formats import File, Unreadable
from esx_formats.package import Element, local_name
from esx_formats.relationships import LinkedPackage

# In hundredths of the font's size: a letter whose width is not given, and the narrowest space.
_USUAL_WIDTH, _SPACE = 55, 15


@hookimpl(trylast=True)
def parse(content: File) -> Parsed:
    package, out = LinkedPackage(content, content.collector), content.collector
    if not (sequence := package.top.get("fixedrepresentation")):
        raise Unreadable("it is damaged")
    documents = _sources(package, sequence, "DocumentReference")
    pages = (page for part in documents for page in _sources(package, part, "PageContent"))
    for number, part in enumerate(dict.fromkeys(pages), 1):
        out.section(page=number)
        page = package.whole_tree(part)
        lines = "".join(_pieces(page)).split("\n")
        out.write(text := "\n".join(filter(None, map(str.strip, lines))))
        addresses = (node.get("FixedPage.NavigateUri", "") for node in page.iter("{*}*"))
        out.write("\n".join(dict.fromkeys(each for each in addresses if "://" in each)))
        if not text:
            for brush in page.iter("{*}ImageBrush"):
                if picture := package.resolve(part, brush.get("ImageSource", "")):
                    package.picture(picture)
    return Parsed()


def _sources(package: LinkedPackage, part: str, tag: str) -> list[str]:
    nodes = package.tree(part).iter(f"{{*}}{tag}")
    found = [package.resolve(part, node.get("Source", "")) for node in nodes]
    if not found or None in found:
        package.out.warn_unreadable("some of its pages are missing")
    return list(dict.fromkeys(filter(None, found)))


def _pieces(page: Element) -> Iterator[str]:
    last_end = last_y = 0.0
    for run in page.iter("{*}Glyphs"):
        # Text that starts with a brace is escaped with a pair of them.
        text = run.get("UnicodeString", "").removeprefix("{}")
        try:
            x, y, end, size = _place(run, len(text))
        except ValueError:
            yield f"\n{text}\n"
            continue
        if abs(y - last_y) > size / 2:
            yield "\n"
        elif not -size < x - last_end < size * _SPACE / 100:
            yield " "
        yield text
        last_end, last_y = end, y


def _place(run: Element, count: int) -> tuple[float, float, float, float]:
    """Where a run starts and ends on the page, and its font's size there."""
    x, y, size = (float(run.get(key, 0)) for key in ("OriginX", "OriginY", "FontRenderingEmSize"))
    given = [each.split(",") for each in run.get("Indices", "").split(";")][:count]
    widths = [float(each[1]) for each in given if len(each) > 1 and each[1]]
    width = (sum(widths) + _USUAL_WIDTH * (count - len(widths))) * size / 100
    for node in (run, *run.iterancestors()):
        matrix = node.get("RenderTransform", "")
        if len(node) and local_name(node[0]).endswith("RenderTransform") and len(node[0]):
            matrix = node[0][0].get("Matrix", "")
        with suppress(ValueError):
            wide, _, _, high, right, down = map(float, matrix.split(","))
            if wide and high:
                x, y = x * wide + right, y * high + down
                width, size = width * abs(wide), size * abs(high)
    return x, y, x + width, size
