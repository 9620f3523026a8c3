"""The headers and footers that Word keeps after their first or even pages were switched off."""

from collections.abc import Callable, Iterable, Iterator

from esx_formats import tags

_OFF = ("0", "false", "off")


class Margins:
    """A section may take them over from an earlier one, so any switch counts for all."""

    def __init__(self) -> None:
        #: The ids of the links to them, by the pages that they are for.
        self._links: dict[str, set[str]] = {"default": set(), "first": set(), "even": set()}
        self._has_title_page = False

    def noted(self, stretches: Iterable[str]) -> Iterator[str]:
        """Pass the body's markup on."""
        for stretch in stretches:
            if (first := stretch.find("sectPr")) >= 0:
                start = stretch.rfind("<", 0, first)
                # A section's properties may have begun in the stretch before.
                self._note(stretch if stretch.startswith("</", start) else stretch[start:])
            yield stretch

    def _note(self, markup: str) -> None:
        if "erReference" in markup:
            for tag in tags.pattern("headerReference|footerReference").findall(markup):
                found = tags.attributes(tag[2])
                self._links.setdefault(found.get("type", ""), set()).add(found.get("id", ""))
        self._has_title_page = self._has_title_page or _is_on("titlePg", markup)

    def unused(self, settings: Callable[[], str]) -> set[str]:
        """The ids of the links to those that no page shows."""
        unused, shown = set[str](), set[str]()
        for pages, links in self._links.items():
            is_off = pages == "first" and not self._has_title_page
            if pages == "even" and links:
                is_off = not _is_on("evenAndOddHeaders", settings())
            (unused if is_off else shown).update(links)
        return unused - shown


def _is_on(switch: str, markup: str) -> bool:
    if (start := markup.find(switch)) < 0:
        return False
    found = tags.pattern(switch).finditer(markup, markup.rfind("<", 0, start))
    return any(tags.value(tag[3]) not in _OFF for tag in found)
