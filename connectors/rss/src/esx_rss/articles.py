"""`rss.full_text`: the articles of a feed's entries, each fetched once.

Their texts are kept in the job's state for as long as the entries are in the feed, since a feed is
read whole whenever one of its entries changes.
"""

import hashlib
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import urldefrag

from msgspec import DecodeError, json
from msgspec.structs import replace

from esx import Content, Job, is_http
from esx_rss import addresses, fields, parsing
from esx_rss.article_pages import ArticlePages
from esx_rss.parsed_feed import FeedEntry, ParsedFeed
from esx_rss.record import hashed
from esx_rss.reply import Article, Polled
from esx_rss.values import absolute

_ATTEMPTS = 3
_AT_ONCE = 4
# So that a feed which is briefly empty or cut short does not have its articles fetched again.
_MOST_SCROLLED_OFF = 100

Articles = dict[str, Article]


def attach(content: Content, polled: Polled, job: Job) -> None:
    """Put the articles into `polled`, by the hash of each link."""
    feed = parsing.parse(parsing.text_of(content, job))
    if feed is None:
        return
    feed_url = job.secrets.reveal(content.url or "")
    urls = _article_urls(feed, feed_url, job.settings.keep)
    path = _cache_path(content.resource.uri, job)
    known = _load(path)
    pages = job.shared(ArticlePages)

    def read(key: str) -> Article:
        former = known.get(key)
        if former and not former.may_pass:
            return former
        article = pages.read(urls[key], feed_url)
        attempts = 1 + (former.attempts if former else 0)
        fault = addresses.scrub(article.fault, polled.secrets)
        may_pass = article.may_pass and attempts < _ATTEMPTS
        return replace(article, fault=fault, may_pass=may_pass, attempts=attempts)

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        polled.articles = dict(zip(urls, threads.map(read, urls), strict=True))
    scrolled_off = [item for item in known.items() if item[0] not in urls]
    _save(path, polled.articles | dict(scrolled_off[:_MOST_SCROLLED_OFF]))
    if polled.version and any(article.may_pass for article in polled.articles.values()):
        # Without validators, the next poll reads the feed even if it is unchanged.
        polled.version.validators = ""


def _article_urls(feed: ParsedFeed, base: str, keep: float | None) -> dict[str, str]:
    """A page that several entries link to, or the site's home, is the article of none."""
    links = {fields.link(entry.parsed): entry for entry in feed.entries}
    pages = {link: _page(link, base) for link in links}
    titles = {(pages[fields.link(each.parsed)], each.parsed.get("title")) for each in feed.entries}
    uses = Counter(page for page, _ in titles)
    home = _page(fields.link(feed.channel), base).rstrip("/")
    return {
        hashed(link): page
        for link, page in pages.items()
        if is_http(page) and uses[page] == 1 and page.rstrip("/") != home
        if not (keep and _is_older(links[link], keep))
    }


def _page(link: str, base: str) -> str:
    with suppress(ValueError):
        return urldefrag(absolute(link, base) or "").url
    return ""


def _is_older(entry: FeedEntry, seconds: float) -> bool:
    date = fields.date(entry, warn=lambda _: None)
    return bool(date and date > "1971" and _timestamp(date) < time.time() - seconds)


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
        os.replace(partial, path)
