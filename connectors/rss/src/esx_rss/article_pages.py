"""Fetch the page that an entry links to, and take its main text."""

import functools
import ipaddress
import re
import socket
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser

from esx import (
    EsxError,
    ItemError,
    Job,
    Unavailable,
    decode_text,
    is_http,
    main_text,
    parse_html,
    remove_excluded,
)
from esx.formats import MAX_CHARS, header_charset
from esx.http import (
    Fetcher,
    HttpError,
    Response,
    Robots,
    TooLarge,
    asks_for_password,
    is_login_or_notice,
)
from esx_rss.reply import Article
from esx_rss.stand_ins import Subject, has_login_beside_article, is_stand_in
from esx_rss.values import absolute

_PAGE_TYPES = ("text/html", "application/xhtml+xml", "text/plain", "")
_LARGEST_PAGE = MAX_CHARS
_LONGEST_NOTICE = 500
_MOST_MOVES = 4
_REFRESH = r"(?i)\s*\d\d?\s*[;,]\s*url\s*=\s*[\"']?([^\"'#]+)"
_MOST_UNANSWERED = 8
_BUSY = (202, 408, 425, 429)


class ArticlePages:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._fetcher = Fetcher(
            job,
            per_host=min(job.settings.per_host, 4),
            overall=job.settings.concurrency,
            headers={"Accept": "text/html, application/xhtml+xml, text/plain;q=0.5"},
            retries=1,
            max_wait=5,
            gives_up=True,
            max_unanswered=_MOST_UNANSWERED,
        )
        self._robots = Robots(self._fetcher)
        self._is_internal = functools.cache(_is_internal)

    def close(self) -> None:
        self._fetcher.close()

    def read(self, url: str, feed_url: str, subject: Subject | None = None) -> Article:
        """`feed_url` is empty for a file."""
        try:
            return Article(self._text(url, feed_url, subject or Subject()))
        except EsxError as error:
            return Article(fault=self._job.redact(str(error)), may_pass=_may_pass(error))

    def _text(self, url: str, feed_url: str, subject: Subject) -> str:
        for _ in range(_MOST_MOVES):
            response = self._download(url, feed_url, subject.home)
            text, moved_to = self._parsed(response)
            if len(text) >= _LONGEST_NOTICE:
                return text
            if not moved_to or moved_to == response.url:
                self._check_short(response, text, subject)
                return text
            _check_move(url, moved_to, subject.home)
            url = moved_to
        raise ItemError(f"{url} redirects too often")

    def _check_short(self, response: Response, text: str, subject: Subject) -> None:
        tree = self._tree(response)
        if asks_for_password(response.data) and not has_login_beside_article(tree, text):
            raise ItemError(f"{response.url} asks for a password")
        if not text:
            raise ItemError(f"{response.url} has no text")
        if response.media_type != "text/plain" and is_stand_in(tree, text, subject):
            raise Unavailable(f"{response.url} shows its article only to a browser")

    def _download(self, url: str, feed_url: str, home: str) -> Response:
        def follow(target: str) -> bool:
            _check_move(url, target, home)
            self._check(target, feed_url)
            return True

        self._check(url, feed_url)
        response = self._fetcher.request(
            "GET",
            url,
            follow=follow,
            accept=lambda response: response.ok and response.media_type in _PAGE_TYPES,
            max_size=_LARGEST_PAGE,
        )
        response.raise_for_challenge()
        response.raise_for_status()
        if response.declined:
            raise ItemError(f"{url} is {response.media_type}, and no web page")
        return response

    def _check(self, url: str, feed_url: str) -> None:
        # Else any stranger's feed could have the intranet, or this machine's services, indexed.
        if feed_url and self._is_internal(_host(url)) and not self._is_internal(_host(feed_url)):
            raise ItemError(f"{url} is on a private network, and its feed is not")
        if not self._robots.allows(url):
            raise ItemError(f"{url} is forbidden by robots.txt")

    def _parsed(self, response: Response) -> tuple[str, str | None]:
        """The main text, and where a refresh tag leads, which is how static sites redirect."""
        content_type, default = response.headers.get("content-type", ""), self._job.extract.encoding
        if response.media_type == "text/plain":
            return decode_text(response.data, header_charset(content_type), default), None
        tree = self._tree(response)
        tag = tree.css_first("meta[http-equiv=refresh i]")
        refresh = re.match(_REFRESH, (tag and tag.attributes.get("content")) or "")
        remove_excluded(tree)
        return main_text(tree).text, absolute(refresh and refresh[1], response.url)

    def _tree(self, response: Response) -> LexborHTMLParser:
        content_type, default = response.headers.get("content-type", ""), self._job.extract.encoding
        return parse_html(response.data, content_type=content_type, default=default)


def _check_move(url: str, target: str, home: str) -> None:
    _host(target)
    is_home = urlsplit(target)[2:4] == ("/", "") != urlsplit(url)[2:4]
    is_home = is_home or target.rstrip("/") == home
    if is_home or not is_http(target) or is_login_or_notice(target, url):
        raise Unavailable(f"{url} redirects to {target}, which is not the article")


def _may_pass(error: EsxError) -> bool:
    if not isinstance(error, HttpError) or isinstance(error, TooLarge):
        return isinstance(error, Unavailable)
    # A feed is often published a moment before its article.
    return error.response is None or error.response.status in (404, *_BUSY, *range(500, 600))


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        raise ItemError(f"{url} is not a valid URL") from None


def _is_internal(host: str) -> bool:
    try:
        found = [ipaddress.ip_address(each[4][0]) for each in socket.getaddrinfo(host, None)]
    except (OSError, ValueError):
        # Only a proxy may know the name.
        return False
    return not all((getattr(each, "ipv4_mapped", None) or each).is_global for each in found)
