"""Keys in the links of a site: those that the user typed, and those that the site hands out."""

import re
from collections.abc import Callable, Iterable, Mapping

from esx.secrets.masking import MASK, Key, keys_in, marked, may_have_parameter, replaced
from esx.secrets.recognition import is_secret_in_link

_MARKED = re.compile(r"\*\*\*[\da-f]{10}")
# A masked value, with the name of its parameter if it has one.
_MASKED = re.compile(r"(?:(?<=[?&;#])([^=?&;#/]{1,300}+)=)?(\*\*\*[\da-f]{0,10})")


class FoundKeys:
    """The keys that were found in links, by their masks.

    They are never stored. A later run learns them by reading the page that links to them again.
    """

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def mask(self, key: Key) -> str:
        self._values[mask := marked(key)] = key.value
        return mask

    def restore(self, url: str) -> str:
        if MASK not in url:
            return url
        return _MARKED.sub(lambda found: self._values.get(found[0], found[0]), url)

    def used_in(self, links: Iterable[str]) -> dict[str, str]:
        """What another process must be given, through `update`, to restore these links."""
        masks = (mask for link in links if MASK in link for mask in _MARKED.findall(link))
        return {mask: self._values[mask] for mask in masks if mask in self._values}

    def update(self, values: Mapping[str, str]) -> None:
        self._values.update(values)


class Keys:
    """Masks and restores the keys in the links that one source leads to.

    A key that was typed in the source is masked as it is there. Any other gets a hash after its
    `***`, so that different links stay different. `values` are the typed keys, and `by_name` has
    those that are parameters.
    """

    def __init__(
        self,
        source: str,
        masks: dict[Key, str],
        found: FoundKeys,
        hide: Callable[[str, dict[Key, str]], str],
    ) -> None:
        self._source = source
        self._found = found
        self._hide = hide
        self._masks = {(key.name, key.value): mask for key, mask in masks.items()}
        self._values = {(name, mask): value for (name, value), mask in self._masks.items()}
        self.values = [key.value for key in masks]
        self.by_name = {key.name: key.value for key in masks if key.name}

    def mask(self, url: str, *, in_path: bool = False) -> str:
        """A link that can be shown and stored. `in_path` is as for `Secrets.hide`."""
        if not (in_path or may_have_parameter(url)):
            return url
        return replaced(url, keys_in(url, in_path=in_path), self._mask)

    def _mask(self, key: Key) -> str:
        if typed := self._masks.get((key.name, key.value)):
            return typed
        is_key = not key.name or key.value in self.values or is_secret_in_link(key.name, key.value)
        return self._found.mask(key) if is_key else key.value

    def for_request(self, url: str) -> str:
        """For a masked link: a URL that `Secrets.reveal` can restore, with the typed keys too."""
        if url == self._source or MASK not in url or not self._values:
            return url
        real, masks, position = "", {}, 0
        for found in _MASKED.finditer(url):
            name = found[1] or ""
            value = self._values.get((name, found[2]))
            if value := value or (self.by_name.get(name) if found[2] == MASK else None):
                real += url[position : found.start(2)]
                masks[Key(name, value, len(real))] = found[2]
                real, position = real + value, found.end()
        return self._hide(real + url[position:], masks) if masks else url

    def has_found_key(self, url: str) -> bool:
        """Whether a masked link can be followed only after the page that has it was read."""
        return MASK in url and not set(_MARKED.findall(url)) <= set(self._masks.values())

    def can_restore(self, url: str) -> bool:
        return not self.has_found_key(self._found.restore(url))
