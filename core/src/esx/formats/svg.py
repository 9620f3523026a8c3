"""Where the lines of an SVG drawing's text start, in a file of its own or in a page."""

from collections.abc import Mapping


def starts_line(span: Mapping[str, str | None], height: str | None) -> bool:
    """Whether a `tspan` with these attributes leaves the line whose `y` is `height`.

    Programs also place the pieces of one word, to set its letters closer.
    """
    return span["y"] != height if "y" in span else "x" in span
