"""What a poll hands to the worker that reads its reply, and what it leaves for the next poll."""

from typing import Self

from msgspec import DecodeError, Struct, json


class FeedVersion(Struct, array_like=True):
    """`settings` is a hash of those of the feed's own settings that shape its documents."""

    settings: str
    validators: str
    is_page: bool = False

    @classmethod
    def decode(cls, text: str | None) -> Self | None:
        try:
            return json.decode(text or "", type=cls)
        except DecodeError:
            return None

    def encode(self) -> str:
        return json.encode(self).decode()


class Article(Struct, omit_defaults=True):
    """The text of an entry's page, or else the `fault`, and whether to try again.

    `entry` is a hash of the entry's guid and title. `guid` and `dateline` are hashes of its guid,
    and of its title and date. `is_successor` says that another entry had the link before.
    """

    text: str = ""
    fault: str = ""
    may_pass: bool = False
    attempts: int = 0
    entry: str = ""
    guid: str = ""
    dateline: str = ""
    is_successor: bool = False


class Polled(Struct):
    """`scope` is the feed's part of its entries' ids. `secrets` must reach no document."""

    scope: str
    name: str | None = None
    categories: tuple[str, ...] = ()
    version: FeedVersion | None = None
    secrets: list[str] = []
    may_be_page: bool = False
    #: The job has the same address with another login. What both are shown is indexed once.
    is_one_of_logins: bool = False
    #: By the hash of each entry's link.
    articles: dict[str, Article] = {}
