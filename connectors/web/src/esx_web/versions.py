"""A page's version: the fetcher's, and what else its document and links depend on."""

from typing import NamedTuple, Self

from esx import Content


class PageVersion(NamedTuple):
    """The ledger keeps this for the next `fetch`, and `extract` reads it from the content."""

    page: str = ""
    #: Where the seed redirected to, which decides the scope.
    landing: str = ""
    #: The folder to which the crawl keeps, if the seed's URL leaves that open.
    folder: str = ""
    #: Where this page redirected to.
    target: str = ""
    #: Another page that this one names as canonical.
    canonical: str = ""
    #: That page's version, if it is indexed in place of this one.
    canonical_version: str = ""
    #: If it was rendered, how that went.
    rendering: str = ""
    #: Not empty if it was read with `web.login`, and offered to sign out.
    signed_in: str = ""

    @classmethod
    def decode(cls, text: str | None) -> Self:
        return cls(*(text or "").split("\t")[: len(cls._fields)])

    def encode(self) -> str:
        # Never empty, since a page without a version would pass for one that was never read.
        return "\t".join(self).rstrip("\t") or "\t"

    def of_scope(self) -> str:
        """The part that must outlast a change of settings, `--restart` and the ledger."""
        return f"\t{self.landing}\t{self.folder}"


class PageContext(NamedTuple):
    """What else `fetch` tells `extract`. Unlike the version, it is not stored."""

    was_read: bool = False
    #: The page that this one names as canonical, if that is indexable.
    canonical: Content | None = None
    is_rendered: bool = False
    #: What comes before a heading's id in a link's fragment. None if no link can name one.
    anchor_prefix: str | None = ""
