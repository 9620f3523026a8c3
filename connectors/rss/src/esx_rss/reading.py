"""Turn a reply into a document for each entry, or into the feeds that it leads to."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urldefrag

from msgspec.structs import replace

from esx import (
    Content,
    Document,
    Incomplete,
    ItemError,
    Job,
    Memo,
    Resource,
    Secrets,
    is_http,
    parse_html,
)
from esx_rss import addresses, fields, identity, opml, parsing
from esx_rss.full_text import FullText
from esx_rss.reply import FeedVersion, Polled
from esx_rss.subscriptions import round_robin
from esx_rss.values import absolute, distinct, present

_UUID = r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_FEED_TYPES = (
    "application/rss+xml",
    "application/atom+xml",
    "application/rdf+xml",
    "application/feed+json",
)


def read(content: Content, job: Job) -> Iterator[Document | Resource | Incomplete | Memo]:
    # Content from a plugin's `fetch` comes without the poller's context.
    context = content.context
    polled = context if isinstance(context, Polled) else Polled(scope=content.resource.uri)
    text = parsing.text_of(content, job)
    base = content.url or ""
    if polled.secrets:
        base = Secrets().redact(base)
    feed = parsing.parse(text)
    if polled.version:
        content.version = replace(polled.version, is_page=feed is None).encode()
    if feed is None and opml.is_list(text):
        yield from _with_keys_masked(_listed(text, content, polled), content, job)
        return
    if feed is None:
        for link in _with_keys_masked([_advertised(text, base, content, polled)], content, job):
            yield from _under_its_first_url(link, content.resource)
        return
    for warning in feed.warnings:
        content.warn(addresses.scrub(warning, polled.secrets))
    shared = {"feedname": polled.name or fields.title(feed.channel), "type": job.elasticsearch.type}
    made = [
        fields.of_entry(entry, feed, base, content.warn, raw=job.settings.raw)
        for entry in feed.entries
    ]
    resource = content.resource
    entries, record = identity.identified(feed, made, resource.memo or {}, content.warn)
    # A UUID in a feed's path is as often the id of a public show, which its links need.
    in_entries = [
        secret
        for secret in polled.secrets
        if not re.fullmatch(_UUID, secret) or f"={secret}" in job.secrets.reveal(content.url or "")
    ]
    # The sources of an unnamed crawl have nothing to do with each other, unless only keys differ.
    place = "" if job.named else addresses.without_secrets(resource.source)
    full_text = FullText(polled.articles, resource.memo or {}, content.warn)
    for key, note, guid, link_hash, own in entries:
        content_key = _content_key([place, guid, own], polled.secrets)
        own = present(shared) | own
        if polled.categories:
            own["categories"] = distinct([*own.get("categories", ()), *polled.categories])
        if gap := full_text.gap(link_hash, resource.uri):
            yield gap
            continue
        note = full_text.add(link_hash, own, note)
        if polled.secrets:
            own = addresses.scrub(own, in_entries)
        document = Document(f"{polled.scope}\0{key}", job.secrets.mask_links(own), note=note)
        document.content_key = content_key
        if job.named and polled.is_one_of_logins:
            address = resource.uri.rpartition("#")[0]
            document.duplicate_key = f"{address}\0{polled.name}\0{content_key}"
            document.likeness = resource.uri + key
        elif resource.depth and not job.named:
            # Each source of an unnamed crawl has ids of its own, and several may lead to one feed.
            # The ledger keeps this key, and the scope may hold a secret.
            document.duplicate_key = f"{resource.uri}\0{key}"
            document.likeness = resource.source + key
        yield document
    yield Memo(feed.schedule | record | full_text.memo())


def _content_key(parts: list[Any], secrets: list[str]) -> str:
    """A private feed may repeat its key in every link, so a new key must make no difference."""
    plain = addresses.scrub(parts, secrets) if secrets else parts
    return hashlib.sha256(ascii(plain).encode()).hexdigest()[:20]


def _with_keys_masked(
    links: Iterable[Resource | Incomplete], content: Content, job: Job
) -> Iterator[Resource | Incomplete]:
    keys = job.secrets.keys_of("")
    for link in links:
        if isinstance(link, Resource):
            link.uri = keys.mask(link.uri, in_path=True)
            if keys.has_found_key(link.uri) and (version := FeedVersion.decode(content.version)):
                # Keys are never stored, so the next poll must get them from here again.
                content.version = replace(version, validators="").encode()
        yield link


def _under_its_first_url(
    feed: Resource | Incomplete, page: Resource
) -> Iterator[Resource | Incomplete | Memo]:
    """A page's feed stays one resource when its URL changes, so that its entries keep their ids."""
    if isinstance(feed, Resource):
        first = (page.memo or {}).get("feed", feed.uri)
        # Ids are made from the key in a URL, and a former key is not stored.
        if first != feed.uri and addresses.MASK not in first:
            feed = Resource(first, meta=feed.meta | {"url": feed.uri})
        yield Memo({"feed": feed.uri})
    yield feed


def _listed(text: str, content: Content, polled: Polled) -> Iterator[Resource | Incomplete]:
    """The feeds of an OPML list that a server sent."""
    if not polled.may_be_page:
        raise ItemError("not a feed: it is an OPML list of feeds")
    try:
        outlines = opml.outlines(text)
    except SyntaxError as error:
        raise ItemError(f"cannot be read as OPML: {error}") from None
    if not outlines:
        raise ItemError("it lists no feed: none of its outlines has an xmlUrl")
    listed: dict[str, dict[str, Any]] = {}
    for url, name, categories in outlines:
        url = addresses.normal(url)
        if not is_http(url):
            fault = "which is not an http:// or https:// URL"
        elif addresses.shown(url) != url:
            # Links are kept in the job's record, where no secret may go.
            fault = "which holds a login or key. Save the list as a file, and name that"
        else:
            listed[url] = {"name": name, "categories": categories}
            continue
        shown = addresses.shown(url)
        yield Incomplete(shown, f"{content.resource.uri} lists {shown}, {fault}")
    for url in round_robin(listed):
        yield Resource(url, meta={"list": content.resource.uri} | listed[url])


def _advertised(text: str, base: str, content: Content, polled: Polled) -> Resource:
    """The first feed that a page names. Later ones hold its comments, or repeat it."""
    page = parse_html(text)
    if declared := page.css_first("base[href]"):
        base = absolute(declared.attributes["href"], base) or base
    links = [link.attributes for link in page.css("link[href][type][rel]")]
    # Readers of RSS and Atom are many more, so those feeds are the better kept.
    for link in sorted(links, key=lambda link: "json" in (link["type"] or "").lower()):
        rel, kind = ((link[name] or "").lower() for name in ("rel", "type"))
        url, kind = absolute(link["href"], base) or "", kind.partition(";")[0].strip()
        # JSON Feed 1 had no type of its own, and pages advertise their APIs with this one.
        is_feed = kind in _FEED_TYPES or (kind == "application/json" and "feed" in url[-12:])
        if is_feed and {"alternate", "feed"} & {*rel.split()} and is_http(url):
            url = addresses.scrub(urldefrag(url).url, polled.secrets)
            if addresses.MASK in url and "#" in content.resource.uri:
                url += "#" + content.resource.uri.rpartition("#")[2]
            if polled.may_be_page and url != content.resource.uri:
                return Resource(url, meta={"page": content.resource.uri})
            # A feed that turns into a page is an error page, whatever the site's template names.
            raise ItemError(f"not a feed: it is a web page, which advertises {url}")
    raise ItemError(f"not a feed: {_what_it_is(text, content)}")


def _what_it_is(text: str, content: Content) -> str:
    head = text.lstrip()[:2000].lower()
    if not head:
        return "it is empty"
    if "<opml" in head:
        return "it is an OPML list; save it, and name the file"
    if re.search(r"<(?:!doctype html|html|head|body)\b", head):
        return "it is a web page that advertises no feed"
    if head.startswith(("{", "[")):
        return "it is JSON, but names no version of JSON Feed"
    served = content.headers.get("content-type", "").partition(";")[0]
    return "it is neither RSS, Atom nor JSON Feed" + (f" (served as {served})" if served else "")
