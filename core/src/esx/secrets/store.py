"""The secrets of one job, and the labels that stand for its sources without them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, unquote

from esx.secrets.former import FormerLabels
from esx.secrets.links import FoundKeys, Keys
from esx.secrets.logins import Logins, SplitUrl, other_logins, split_login
from esx.secrets.masking import (
    MASK,
    Key,
    keys_in,
    mark,
    marked,
    may_have_parameter,
    redact,
    replaced,
)
from esx.secrets.recognition import is_uuid

_LINK = re.compile(r"""https?://[^\s"'<>]+""")
# Shorter secrets cannot be told from ordinary words in a message.
_SHORTEST = 4
# A shorter value of `key=`, such as `page123`, is as likely to name a page as to be a key.
_SHORTEST_SURE_KEY = 8


class Secrets:
    """The passwords and keys that a job's user typed.

    `hide` turns a typed source into its label, the form that is shown and stored, and remembers
    the rest. `reveal` and `login` give that back for a request. `redact` masks it in a message.

    A label has no login, and `***` for each key, so it outlasts a change of either. Only where two
    sources of a job would then be alike does it keep the user's name, or add a hash to the `***`.
    """

    def __init__(self) -> None:
        self.found = FoundKeys()
        self._values: set[str] = set()
        self._logins = Logins()
        self._labels: dict[bool, dict[str, str]] = {False: {}, True: {}}
        self._typed: dict[str, str] = {}
        self._masks: dict[str, dict[Key, str]] = {}
        self._revealed: dict[str, str] = {}
        self._keys_in_paths: set[str] = set()
        self._shown_users: set[str] = set()
        self._former: dict[str, str] = {}
        self._former_labels = FormerLabels()

    def add(self, values: Iterable[str | None]) -> None:
        self._values.update(value for value in values if value and len(value) >= _SHORTEST)

    def hide(self, url: str, *, in_path: bool = False) -> str:
        """Return a source that is safe to show and store, and remember what was taken from it.

        With `in_path`, a long random part of the path counts as a key. That suits a feed, but in
        a page's URL such a part is nearly always an id.
        """
        return self.hide_all([url], in_path=in_path)[0]

    def hide_all(self, urls: Iterable[str], *, in_path: bool = False) -> list[str]:
        """`hide` for sources that belong together. Their order has no effect on their labels."""
        urls, labels = list(urls), self._labels[in_path]
        new = {url: split_login(url) for url in urls if not (url in labels or self._is_label(url))}
        keys = {url: keys_in(split.bare, in_path=in_path) for url, split in new.items()}
        alike = defaultdict(set)
        for url, split in new.items():
            alike[replaced(split.bare, keys[url], _mask)].add(split.bare)
        for (url, split), rivals in zip(new.items(), other_logins(new.values()), strict=True):
            mask = _mask
            label = replaced(split.bare, keys[url], mask)
            if len(alike[label]) > 1 or self._revealed.get(label, split.bare) != split.bare:
                mask = marked
                label = replaced(split.bare, keys[url], mask)
            if rivals or self._is_taken(label, split):
                label = self._with_user(label, split, rivals)
            labels[url] = label
            self._former.setdefault(label, self._former_labels.of(url))
            if label != split.bare or split.login:
                self._remember(label, split, {key: mask(key) for key in keys[url]})
        return [labels.get(url, url) for url in urls]

    def _is_label(self, url: str) -> bool:
        return url in self._revealed or _user_at_host(url) in self._shown_users

    def _is_taken(self, label: str, split: SplitUrl) -> bool:
        """Whether an earlier call gave this label to a URL with another login."""
        earlier = split_login(self._typed.get(label, "")).login
        return bool(split.login and earlier and earlier != split.login)

    def _with_user(self, label: str, split: SplitUrl, rivals: list[SplitUrl]) -> str:
        assert split.login
        account = split.login.account(split.bare)
        user = quote(account or "", safe="")
        if not account or any(other.login and other.login.user == account for other in rivals):
            user += MASK + mark(split.typed)
        label = f"{label[: split.offset]}{user}@{label[split.offset :]}"
        self._shown_users.add(_user_at_host(label))
        return label

    def _remember(self, label: str, split: SplitUrl, masks: dict[Key, str]) -> None:
        self._typed[label] = split.with_login
        if label != split.bare:
            self._revealed[label] = split.bare
            self._masks[label] = masks
        self._keys_in_paths.update(
            key.value for key in masks if not (key.name or is_uuid(key.value))
        )
        for key in masks:
            self.add([key.value, unquote(key.value), key.value.strip("'\"{}")])
        if login := split.login:
            self._logins.add(label, login)
            user, _, password = split.typed.partition(":")
            self.add([password, login.password])
            self.add([] if login.account(split.bare) else [user, login.user])

    def reveal(self, url: str, *, with_login: bool = False) -> str:
        """Put the keys back into a label or a masked link, to send a request."""
        known = self._typed if with_login else self._revealed
        return self.found.restore(known.get(url, url))

    def keys_of(self, source: str) -> Keys:
        """The keys that `hide` masked in this URL, for use with the links that it leads to."""
        return Keys(source, self._masks.get(source, {}), self.found, self._hide_link)

    def _hide_link(self, link: str, masks: dict[Key, str]) -> str:
        """Unlike a source, a link need not outlast its keys, so they can always be marked."""
        label = replaced(link, masks, marked)
        self._revealed[label], self._masks[label] = link, masks
        return label

    def login(self, url: str) -> tuple[str, str | None] | None:
        """The user and password typed for this URL, or else for its scheme, host and port."""
        return self._logins.of(url)

    def account(self, label: str) -> str | None:
        """The name of the user that was typed for a source. A token is none."""
        login = self._logins.of(label)
        return login.account(label) if login else None

    def former_label(self, label: str) -> str:
        """The label that release 0.1.0 gave to the same typed source."""
        return self._former.get(label) or self._former_labels.of(label)

    def describe_label(self, label: str, typed: str, former: str) -> None:
        """For a connector that makes a label of its own: say what was typed, and its old label."""
        self._former[label] = former
        if login := split_login(typed).login:
            self._logins.add(label, login)

    def mask_links(self, value: Any) -> Any:
        """Mask the keys of links anywhere in a JSON value. Different links stay different."""
        if isinstance(value, str):
            if "://" in value and self._may_hold_key(value):
                return _LINK.sub(lambda link: self._mask_link(link[0]), value)
        elif isinstance(value, dict):
            return {name: self.mask_links(item) for name, item in value.items()}
        elif isinstance(value, list):
            return [self.mask_links(item) for item in value]
        return value

    def _may_hold_key(self, text: str) -> bool:
        return bool(self._keys_in_paths) or may_have_parameter(text)

    def _mask_link(self, link: str) -> str:
        if not self._may_hold_key(link):
            return link
        # Without `self.found`, since these links are not followed.
        keys = Keys("", {}, FoundKeys(), self._hide_link)
        if self._keys_in_paths:
            typed = (key for key in keys_in(link, in_path=True) if key.value in self._keys_in_paths)
            link = replaced(link, typed, marked)
        return keys.mask(link)

    def redact(self, text: str) -> str:
        # Known values go first: a pattern cannot tell where one with a quote or space in it ends.
        for value in sorted(self._values, key=len, reverse=True):
            if value in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", MASK, text)
        return redact(text, self._is_shown if self._shown_users else None)

    def _is_shown(self, login: re.Match[str]) -> bool:
        return any(shown.startswith(login[0]) for shown in self._shown_users)


def _mask(key: Key) -> str:
    may_name_a_page = key.name.lower() == "key" and len(key.value) < _SHORTEST_SURE_KEY
    return marked(key) if may_name_a_page else MASK


def _user_at_host(url: str) -> str:
    found = re.search(r"://([^/?#:@]*@[^/?#@]*)", url)
    return found[1] if found else ""
