"""The secrets of one job, and the labels that stand for its sources without them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import quote, unquote

from esx.secrets.former import FormerLabels
from esx.secrets.logins import Logins, SplitUrl, split_login
from esx.secrets.masking import MASK, Key, keys_in, mark, redact, replaced
from esx.urls import origin_of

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
        self._values: set[str] = set()
        self._logins = Logins()
        self._labels: dict[str, str] = {}
        self._revealed: dict[str, str] = {}
        self._shown_users: set[str] = set()
        self._former: dict[str, str] = {}
        self._former_labels = FormerLabels()

    def add(self, values: Iterable[str | None]) -> None:
        self._values.update(value for value in values if value and len(value) >= _SHORTEST)

    def hide(self, url: str) -> str:
        """Return a source that is safe to show and store, and remember what was taken from it."""
        return self.hide_all([url])[0]

    def hide_all(self, urls: Iterable[str]) -> list[str]:
        """`hide` for sources that belong together. Their order has no effect on their labels."""
        urls = list(urls)
        new = {
            url: split_login(url)
            for url in urls
            if url not in self._labels and not self._is_label(url)
        }
        alike = defaultdict(set)
        for split in new.values():
            alike[_masked(split.bare)].add(split.bare)
        for (url, split), rivals in zip(new.items(), _other_logins(new.values()), strict=True):
            label = _masked(split.bare)
            if len(alike[label]) > 1 or self._revealed.get(label, split.bare) != split.bare:
                label = _masked(split.bare, marked=True)
            if rivals:
                label = self._with_user(label, split, rivals)
            self._remember(url, label, split)
        return [self._labels.get(url, url) for url in urls]

    def _is_label(self, url: str) -> bool:
        return url in self._revealed or _user_at_host(url) in self._shown_users

    def _with_user(self, label: str, split: SplitUrl, rivals: list[SplitUrl]) -> str:
        assert split.login
        account = split.login.account(split.bare)
        user = quote(account or "", safe="")
        if not account or any(other.login and other.login.user == account for other in rivals):
            user += MASK + mark(split.typed)
        label = f"{label[: split.offset]}{user}@{label[split.offset :]}"
        self._shown_users.add(_user_at_host(label))
        return label

    def _remember(self, url: str, label: str, split: SplitUrl) -> None:
        self._labels[url] = label
        self._former.setdefault(label, self._former_labels.of(url))
        if label != split.bare:
            self._revealed[label] = split.bare
        for key in keys_in(split.bare):
            self.add([key.value, unquote(key.value), key.value.strip("'\"{}")])
        if login := split.login:
            self._logins.add(label, login)
            user, _, password = split.typed.partition(":")
            self.add([password, login.password])
            self.add([] if login.account(split.bare) else [user, login.user])

    def reveal(self, url: str) -> str:
        """Put the keys that `hide` masked back into a label, to send a request."""
        return self._revealed.get(url, url)

    def keys_of(self, source: str) -> "Keys":
        """The keys that `hide` masked in this URL, for use with the links that it leads to."""
        return Keys(self, source)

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

    def redact(self, text: str) -> str:
        text = redact(text, self._is_shown if self._shown_users else None)
        for value in sorted(self._values, key=len, reverse=True):
            if value in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", MASK, text)
        return text

    def _is_shown(self, login: re.Match[str]) -> bool:
        return any(shown.startswith(login[0]) for shown in self._shown_users)


def _masked(bare: str, *, marked: bool = False) -> str:
    def mask(key: Key) -> str:
        may_name_a_page = key.name.lower() == "key" and len(key.value) < _SHORTEST_SURE_KEY
        return MASK + mark(key.value) if marked or may_name_a_page else MASK

    return replaced(bare, keys_in(bare), mask)


def _user_at_host(url: str) -> str:
    found = re.search(r"://([^/?#:@]*@[^/?#@]*)", url)
    return found[1] if found else ""


def _other_logins(urls: Iterable[SplitUrl]) -> list[list[SplitUrl]]:
    """For each URL that has a login, those that name the same place with another, or with none."""
    urls = list(urls)
    by_origin = defaultdict(list)
    for url in urls:
        by_origin[origin_of(url.bare)].append(url)
    return [
        [
            other
            for other in by_origin[origin_of(url.bare)]
            if other.typed != url.typed and _is_same_place(url, other)
        ]
        if url.typed
        else []
        for url in urls
    ]


def _is_same_place(one: SplitUrl, other: SplitUrl) -> bool:
    paths = (url.bare.partition("://")[2].partition("/")[2].rstrip("/") for url in (one, other))
    outer, inner = sorted(paths)
    if one.bare.lower().startswith("http"):
        return outer == inner
    # A folder holds those below it, and one user's view of it need not be another's.
    users = {url.login.user if url.login else None for url in (one, other)}
    is_inside = not outer or f"{inner}/".startswith(f"{outer}/")
    return outer == inner or (is_inside and len(users) > 1 and None not in users)


class Keys:
    """The keys that were typed in one source's URL. A site may repeat them in all its links.

    `by_name` has the real value of each, by its parameter's name.
    """

    def __init__(self, secrets: Secrets, source: str) -> None:
        self._secrets = secrets
        self._source = source
        typed = secrets.reveal(source)
        pairs = zip(_query(typed), _query(source), strict=False)
        self._masked = {real: masked for real, masked in pairs if real != masked}
        self._real = {masked: real for real, masked in self._masked.items()}
        # One mask may cover several parameters, on sites that separate them with semicolons.
        shown, parts = (re.split("[?&;#]", url) for url in (source, typed))
        hidden = (part.partition("=") for part in parts if part not in shown)
        self.by_name = {name: value for name, _, value in hidden if value}

    def mask(self, url: str) -> str:
        """A link with these keys masked as they are in the source, so that it can be stored."""
        return _replace_parameters(url, self._masked)

    def for_request(self, url: str) -> str:
        """For a link in which these keys are masked: a URL that `Secrets.reveal` can restore."""
        if url == self._source:
            return url
        real = _replace_parameters(url, self._real)
        for name, value in self.by_name.items():
            real = real.replace(f"{name}={MASK}", f"{name}={value}")
        return url if real == url else self._secrets.hide(real)


def _query(url: str) -> list[str]:
    return url.partition("?")[2].split("&")


def _replace_parameters(url: str, replacements: dict[str, str]) -> str:
    if not replacements or "?" not in url:
        return url
    return f"{url.partition('?')[0]}?{'&'.join(replacements.get(p, p) for p in _query(url))}"
