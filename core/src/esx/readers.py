"""Who may read a document, who is asking, and how an index stores the first to test the second."""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Self

from msgspec import Struct

#: The name that every reader has.
ANYONE = "*"
#: Starts a stored name that is needed to read a document, but is not enough.
MAYBE = "maybe:"
_DENIED = "-"
_ENTRY = r"-?(?:user|group):.+|\*"

_Rule = tuple[str, ...]


class Readers(Struct, frozen=True):
    """The people who pass every one of some rules. With no rule, that is nobody.

    A rule is a list of entries, and the first that names a person decides: `user:NAME`,
    `group:NAME` and `*` let them in, and with a `-` in front the first two keep them out.
    In `rules`, a comma follows an entry and a semicolon follows a rule.
    """

    rules: str = ""

    @classmethod
    def of(cls, *entries: str) -> "Readers":
        """One rule, such as `of("-user:bob", "group:staff")`. Join several with `&`."""
        for entry in entries:
            if not re.fullmatch(_ENTRY, entry):
                raise ValueError(f"{entry!r} names no reader: write user:NAME, group:NAME or *")
        return Readers(",".join(_shortest(map(_escaped, entries))))

    def __and__(self, other: "Readers") -> "Readers":
        """Those who are among both."""
        return Readers(_joined(self.rules, other.rules))


EVERYBODY, NOBODY = Readers(ANYONE), Readers()


class Reader(Struct, frozen=True):
    """The person who asks. `Reader()` could be anybody, and sees only what all may read.

    Without `groups`, it is not known who this is, so whatever keeps someone out keeps them out too.
    `uid` finds the files of a user who had no name when they were crawled.
    """

    user: str | None = None
    groups: tuple[str, ...] | None = None
    uid: int | None = None

    @classmethod
    def of_account(cls, name: str) -> Self:
        """A user with the groups that this machine gives them now, if it knows them."""
        if sys.platform == "win32":
            return cls(name)
        import os
        import pwd

        try:
            account = pwd.getpwnam(name)
            numbers = os.getgrouplist(account.pw_name, account.pw_gid)
        except (KeyError, ValueError, OSError):
            # A name must not pass for the number of an account.
            return cls(None if name.startswith("#") else name)
        groups = [*map(group_name, numbers), *(f"#{number}" for number in numbers)]
        return cls(user_name(account.pw_uid), tuple(dict.fromkeys(groups)), account.pw_uid)

    @property
    def names(self) -> frozenset[str]:
        """Every entry that means this person."""
        return _names(self)

    def may_read(self, readers: Readers) -> bool:
        names, is_known = self.names, self.groups is not None
        return all(_passes(rule, names, is_known) for rule in _parsed(readers.rules))


@lru_cache(maxsize=2**10)
def to_stored(readers: Readers) -> tuple[list[str] | None, str | None]:
    """The values of `esx.readers` and `esx.reader_rules`.

    Mostly a list of names says it all. If not, the rules are stored, beside the names in the
    narrowest of them. Those are marked, so that a query which ignores the rules shows too little.
    """
    if ";" not in readers.rules and not any(map(_is_denial, _parsed(readers.rules)[0])):
        return list(_parsed(readers.rules)[0]) or None, None
    allowed = ([each for each in rule if not _is_denial(each)] for rule in _parsed(readers.rules))
    narrowest = min(allowed, key=lambda names: (ANYONE in names, len(names)))
    return [MAYBE + name for name in narrowest], readers.rules


def from_stored(names: Any, rules: Any) -> Readers:
    """The reverse of `to_stored`. Anything else that an index may hold there means nobody."""
    if isinstance(rules, str):
        return Readers(rules)
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return Readers(",".join(names))
    return NOBODY


def user_name(number: int) -> str:
    """The name that stands for this user id and no other, or else `#` and the number."""
    if sys.platform != "win32":
        import pwd

        try:
            if pwd.getpwnam(name := pwd.getpwuid(number).pw_name).pw_uid == number:
                return name
        except KeyError:
            pass
    return f"#{number}"


def group_name(number: int) -> str:
    """As `user_name`."""
    if sys.platform != "win32":
        import grp

        try:
            if grp.getgrnam(name := grp.getgrgid(number).gr_name).gr_gid == number:
                return name
        except KeyError:
            pass
    return f"#{number}"


@lru_cache(maxsize=256)
def _names(reader: Reader) -> frozenset[str]:
    users = [reader.user, None if reader.uid is None else f"#{reader.uid}"]
    names = [f"user:{user}" for user in users if user]
    names += [f"group:{group}" for group in reader.groups or ()]
    return frozenset([ANYONE, *map(_escaped, names)])


def _passes(rule: _Rule, names: frozenset[str], is_known: bool) -> bool:
    for entry in rule:
        if entry in names:
            return True
        if _is_denial(entry) and (not is_known or entry[1:] in names):
            return False
    return False


@lru_cache(maxsize=2**15)
def _parsed(rules: str) -> tuple[_Rule, ...]:
    return tuple(tuple(filter(None, rule.split(","))) for rule in rules.split(";"))


def _shortest(entries: Iterable[str]) -> _Rule:
    """A rule without the entries that can decide nothing."""
    first: dict[str, str] = {}
    for entry in entries:
        first.setdefault(entry.removeprefix(_DENIED), entry)
        if entry == ANYONE:
            break
    rule, is_open = [each for each in first.values() if each != ANYONE], ANYONE in first
    # The last entries only repeat what happens to those who are not named.
    while rule and _is_denial(rule[-1]) != is_open:
        rule.pop()
    if is_open:
        return (*rule, ANYONE)
    return tuple(rule if any(map(_is_denial, rule)) else sorted(rule))


@lru_cache(maxsize=2**12)
def _joined(one: str, other: str) -> str:
    """All the rules, but for those that everyone passes who passes another."""
    rules = sorted({*_parsed(one), *_parsed(other)})
    for rule in rules[:]:
        if any(each != rule and _implies(each, rule) for each in rules):
            rules.remove(rule)
    return ";".join(map(",".join, rules))


def _implies(narrow: _Rule, wide: _Rule) -> bool:
    denials = (at for at, entry in enumerate(wide) if _is_denial(entry))
    certain = set(wide[: next(denials, None)])
    return ANYONE in certain or all(_is_denial(each) or each in certain for each in narrow)


def _is_denial(entry: str) -> bool:
    return entry.startswith(_DENIED)


def _escaped(entry: str) -> str:
    return re.sub("[%,;\ud800-\udfff]", lambda found: f"%{ord(found[0]):X}", entry)
