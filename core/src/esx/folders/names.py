"""The names in one folder, kept small enough to hold for a whole tree."""

from collections.abc import Iterable


class Names:
    """One string in place of a set, which would take five times the memory."""

    __slots__ = ("_joined",)

    def __init__(self, names: Iterable[str]) -> None:
        self._joined = f"/{'/'.join(names)}/"

    def find(self, name: str) -> str | None:
        """How the folder spells this name, in whatever letter case, if it holds it."""
        wanted = name.lower()
        if f"/{wanted}/" not in self._joined.lower():
            return None
        spellings = [each for each in self.all() if each.lower() == wanted]
        return name if name in spellings else spellings[0]

    def all(self) -> list[str]:
        return self._joined[1:-1].split("/")
