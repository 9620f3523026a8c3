"""`rss.full_text`: the articles of a feed's entries, each fetched once.

Their texts are kept in the job's state for as long as the entries are in the feed, since a feed is
read whole whenever one of its entries changes.
"""

import hashlib
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urldefrag

from msgspec import DecodeError, json

from esx import Content, Job, is_http
from esx.opening import replace_file
from esx_rss import addresses, fields, parsing
from esx_rss.article_pages import ArticlePages
from esx_rss.parsed_feed import FeedEntry, ParsedFeed
from esx_rss.record import hashed
from esx_rss.reply import Article, Polled
from esx_rss.stand_ins import Subject
from esx_rss.values import absolute

_ATTEMPTS = 3
_AT_ONCE = 4
# So that a feed which is briefly empty or cut short does not have its articles fetched again.
_MOST_SCROLLED_OFF = 100

Articles = dict[str, Article]


class _Page(NamedTuple):
    url: str
    guid: str
    title: str
    entry: FeedEntry

    @property
    def dateline(self) -> str:
        parsed = self.entry.parsed
        return hashed(f"{self.title}\0{parsed.get('published') or parsed.get('updated')}")

    def succeeds(self, known: Article) -> bool:
        """Whether a new entry has the link of a former one, as each issue of a bulletin may."""
        has_new_guid = bool(known.guid and self.guid) and known.guid != hashed(self.guid)
        return has_new_guid and known.dateline != self.dateline


def attach(content: Content, polled: Polled, job: Job) -> None:
    """Put the articles into `polled`, by the hash of each link."""
    feed = parsing.parse(parsing.text_of(content, job))
    if feed is None:
        return
    feed_url = job.secrets.reveal(content.url or "")
    path = _cache_path(content.resource.uri, job)
    known = _load(path)
    # The memo is empty after --restart, which is the way to have failed pages tried again.
    if not job.memo(content.resource.source):
        known = {key: article for key, article in known.items() if not article.fault}
    pages = {
        key: page
        for key, page in _article_pages(feed, feed_url).items()
        # An old entry is still indexed while its removal waits to be confirmed.
        if key in known or not _is_older(page.entry, job.settings.keep)
    }
    for key, page in pages.items():
        if key in known and page.succeeds(known[key]):
            known[key] = Article(may_pass=True, is_successor=True)
    articles = {key: known[key] for key in pages if key in known}
    due = [key for key in pages if key not in known or known[key].may_pass]
    article_pages, home = job.shared(ArticlePages), _home(feed, feed_url)

    def read(key: str) -> Article:
        entry = pages[key].entry
        title, summary = (
            fields.title(entry.parsed, feed.is_atom),
            fields.texts(entry, feed.is_atom)[0],
        )
        return article_pages.read(pages[key].url, feed_url, Subject(title, summary, home))

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        articles.update(zip(due, threads.map(read, due), strict=True))
    titled = {(articles[key].text, page.title or page.url) for key, page in pages.items()}
    uses = Counter(text for text, _ in titled)
    former_texts = {article.entry: article.text for article in known.values() if article.entry}
    for key in due:
        article, page = articles[key], pages[key]
        if article.text and uses[article.text] > 1:
            # A consent wall, say, or a notice that scripts are needed.
            article = Article(fault=f"{page.url} gives the text of another page", may_pass=True)
        former = known.get(key, Article())
        article.attempts, article.is_successor = former.attempts + 1, former.is_successor
        article.guid, article.dateline = hashed(page.guid), page.dateline
        article.may_pass &= article.attempts < _ATTEMPTS
        article.fault = addresses.scrub(article.fault, polled.secrets)
        article.entry = hashed(page.guid and f"{page.guid}\0{page.title}")
        # An entry whose link has changed keeps its article until the new page gives one.
        if article.fault and (text := former_texts.get(article.entry)):
            article.text, article.fault = text, ""
        articles[key] = article
    polled.articles = articles
    if not job.dry_run:
        scrolled_off = [item for item in known.items() if item[0] not in pages]
        _save(path, articles | dict(scrolled_off[:_MOST_SCROLLED_OFF]))
    if polled.version and any(article.may_pass for article in articles.values()):
        # Without validators, the next poll reads the feed even if it is unchanged.
        polled.version.validators = ""


def _article_pages(feed: ParsedFeed, base: str) -> dict[str, _Page]:
    """A page that several entries link to, or the site's home, is the article of none."""
    found = []
    for entry in feed.entries:
        link, parsed = fields.link(entry.parsed), entry.parsed
        page = _Page(_url(link, base), parsed.get("id") or "", parsed.get("title") or "", entry)
        found.append((hashed(link), page))
    uses = Counter(url for url, _ in {(page.url, page.title) for _, page in found})
    home = _home(feed, base)
    return {
        key: page
        for key, page in found
        if is_http(page.url) and uses[page.url] == 1 and page.url.rstrip("/") != home
    }


def _home(feed: ParsedFeed, base: str) -> str:
    return _url(fields.link(feed.channel), base).rstrip("/")


def _url(link: str, base: str) -> str:
    with suppress(ValueError):
        return urldefrag(absolute(link, base) or "").url
    return ""


def _is_older(entry: FeedEntry, seconds: float | None) -> bool:
    date = fields.date(entry, warn=lambda _: None)
    return bool(seconds and date and date > "1971" and _timestamp(date) < time.time() - seconds)


def _timestamp(date: str) -> float:
    return datetime.fromisoformat(date).timestamp()


def _cache_path(uri: str, job: Job) -> Path | None:
    name = hashlib.sha256(uri.encode(errors="replace")).hexdigest()[:24]
    return Path(job.cache_folder, "articles", f"{name}.json") if job.cache_folder else None


def _load(path: Path | None) -> Articles:
    with suppress(OSError, DecodeError):
        if path:
            return json.decode(path.read_bytes(), type=Articles)
    return {}


def _save(path: Path | None, articles: Articles) -> None:
    if path:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Two sources may lead to one feed.
        partial = path.with_suffix(f".{id(articles)}")
        partial.write_bytes(json.encode(articles))
        replace_file(str(partial), str(path))
