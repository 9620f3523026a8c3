"""Give entries their articles, and never take one away because it cannot be fetched again."""

from collections.abc import Callable
from typing import Any

from esx import Incomplete
from esx_rss.reply import Article

#: In an entry's note, what comes before the hash of a link whose article the document has.
MARK = " "


class FullText:
    def __init__(
        self, articles: dict[str, Article], memo: dict[str, Any], warn: Callable[[str], None]
    ) -> None:
        self._articles = articles
        noted = (note.partition(MARK)[2] for note in memo.get("notes", ()))
        self._indexed = {*memo.get("articles", "").split(), *noted}
        if faults := [article.fault for article in articles.values() if article.fault]:
            warn(f"{len(faults)} of {len(articles)} articles were not fetched, as {faults[0]}")

    def gap(self, link: str, feed: str) -> Incomplete | None:
        """If the job's state was lost, the index may hold the only copy of an article."""
        article = self._articles.get(link)
        if article and article.fault and link in self._indexed and not article.is_successor:
            reason = f"{article.fault}, so the entry with that article was kept as it was"
            return Incomplete(feed, reason, expected=True)
        return None

    def add(self, link: str, fields: dict[str, Any], note: str) -> str:
        """Return the entry's note."""
        if not (article := self._articles.get(link)) or article.fault:
            return note
        fields["article"] = article.text
        self._indexed.add(link)
        return f"{note}{MARK}{link}"

    def memo(self) -> dict[str, str]:
        indexed = " ".join(link for link in self._articles if link in self._indexed)
        return {"articles": indexed} if indexed else {}
