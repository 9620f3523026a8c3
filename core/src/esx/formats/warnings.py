"""What went wrong while one resource was read, and in which nested file."""

from esx.formats.text import clean

_SHOWN = 3


class Warnings:
    """Distinct messages, and the traits that say which settings could remove their cause."""

    def __init__(self) -> None:
        self.traits: set[str] = set()
        # The names of the nested files that are open, outermost first.
        self.path: list[str] = []
        self._messages: dict[str, None] = {}

    def add(self, message: str) -> None:
        """Record a message about the file that is being read, after its path."""
        place = "/".join(name[-80:] for name in self.path if name)
        line = clean(f"{place}: {message}" if place else message)
        self._messages["".join(c if c.isprintable() else " " for c in line)] = None

    def add_first(self, message: str) -> None:
        """Record a message about the whole resource, where the summary cannot leave it out."""
        self._messages = {message: None, **self._messages}

    def summary(self) -> str | None:
        if not self._messages:
            return None
        shown = "; ".join(list(self._messages)[:_SHOWN])
        more = len(self._messages) - _SHOWN
        return f"{shown}; and {more} more" if more > 0 else shown
