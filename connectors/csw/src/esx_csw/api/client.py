"""Ask one host for JSON, and turn the links in its replies into requests to that same host."""

import json
import posixpath
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

from esx import ItemError, Job, origin_of
from esx.http import Fetcher, HttpError
from esx_csw.sending import send

Json = dict[str, Any]

_ACCEPT = "application/geo+json, application/json;q=0.9, */*;q=0.1"


class NotJson(ItemError):
    """The server answered, but not as an API would."""


class Request(NamedTuple):
    """One with a `body` is a POST."""

    url: str
    body: Json | None = None
    headers: dict[str, str] | None = None


class Reply(NamedTuple):
    """`request` has the URL at which redirects ended."""

    request: Request
    values: Json

    def links(self, relation: str) -> list[Json]:
        """Those that may lead to JSON. OGC also spells a relation as a URI that ends in it."""
        links = self.values.get("links")
        found = [
            link
            for link in (links if isinstance(links, list) else ())
            if isinstance(link, dict)
            and isinstance(link.get("href"), str)
            and str(link.get("rel")).rpartition("/")[2].lower() == relation
            and ("json" in str(link.get("type") or "json") or relation == "next")
            and "ld+json" not in str(link.get("type"))
        ]
        return sorted(found, key=lambda link: "json" not in str(link.get("type") or "json"))

    def follow(self, link: Json) -> Request:
        """The request for a link. A server behind a proxy often names an address of its own."""
        here = self.request.url
        url = urljoin(here, link["href"])
        if origin_of(url) != origin_of(here):
            url = self._on_this_host(url, is_next=link.get("rel") == "next")
        given = link.get("headers")
        headers = {k: str(v) for k, v in given.items()} if isinstance(given, dict) else {}
        body = link["body"] if isinstance(link.get("body"), dict) else {}
        if link.get("merge"):
            body, headers = (self.request.body or {}) | body, (self.request.headers or {}) | headers
        return Request(url, body if str(link.get("method")).upper() == "POST" else None, headers)

    def _on_this_host(self, url: str, *, is_next: bool) -> str:
        here, there = urlsplit(self.request.url), urlsplit(url)
        own = [each["href"] for each in self.links("self")]
        if is_next and there.query:
            path = here.path
        elif own and origin_of(own[0]) == origin_of(url):
            step = posixpath.relpath(there.path or "/", urlsplit(own[0]).path or "/")
            path = posixpath.normpath(posixpath.join(here.path or "/", step))
        else:
            place = url.partition("?")[0]
            raise ItemError(f"it links to another host, {place}. Name that as a source of its own")
        return here._replace(path=path, query=there.query).geturl()


class Client:
    def __init__(self, job: Job, fetcher: Fetcher, source: str) -> None:
        self._fetcher = fetcher
        self._secrets = job.secrets
        typed, shown = job.secrets.reveal(source).partition("#")[0], query_of(source)
        #: The keys typed in the source, which a server may not repeat in its links.
        self._keys = {k: v for k, v in query_of(typed).items() if shown.get(k) != v}
        #: The source without them.
        self.url = with_query(typed, {k: v for k, v in shown.items() if k not in self._keys})

    def address(self, url: str) -> str:
        """What may be stored of a URL."""
        return self._secrets.redact(url.partition("?")[0])

    def send(self, request: Request) -> Reply:
        url, body = request.url, request.body
        if missing := {k: v for k, v in self._keys.items() if k not in query_of(url)}:
            url = with_query(url, query_of(url) | missing)
        headers = {"Accept": _ACCEPT} | (request.headers or {})
        if body is not None:
            headers["Content-Type"] = "application/json"

        data = None if body is None else json.dumps(body).encode()
        reply = send(self._fetcher, url, data, headers)
        try:
            values = json.loads(reply.data)
        except (ValueError, RecursionError):
            values = None
        if not reply.ok:
            raise HttpError(reply.status_line + _explanation(values), reply)
        if not isinstance(values, dict):
            raise NotJson(
                f"the server sent {reply.media_type or 'something'} that is no valid JSON"
            )
        return Reply(request._replace(url=reply.url), values)


def query_of(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query, keep_blank_values=True))


def with_query(url: str, query: dict[str, str]) -> str:
    return urlsplit(url)._replace(query=urlencode(query, safe=":,/")).geturl()


def _explanation(values: Any) -> str:
    fields = values if isinstance(values, dict) else {}
    text = fields.get("description") or fields.get("detail") or fields.get("message")
    return f": {' '.join(str(text).split())[:300]}" if text else ""
