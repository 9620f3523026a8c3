"""Turn what was fetched into a document and links. This is the half that runs in workers."""

import hashlib
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

import esx
from esx import Content, Document, ItemError, Job, Memo, Parsed, Resource, Section
from esx.formats import StopReading, TextCollector, is_placeholder_title, iso_time
from esx_web import canonical, directives, kinds, page, stand_ins, traps, urls
from esx_web.links import Links
from esx_web.scope import Scope
from esx_web.settings import WebSettings
from esx_web.versions import PageContext, PageVersion

_LOGIN_FORM_CHARS = 500
_CHALLENGED = "a bot challenge came in its place; ask the site's owner to let the crawler through"
_NEEDS_SCRIPTS = (
    "its text is made by JavaScript, which was not run, so little or none was indexed"
    " (set web.render={})"
)


def read(content: Content, job: Job) -> Iterator[Document | Resource | Memo]:
    resource, settings, links = content.resource, job.settings, job.shared(Links)
    url, version = content.url or resource.uri, PageVersion.decode(content.version)
    scope = links.scope(resource.source, version.landing, version.folder)
    if url != resource.uri and not scope.contains(url):
        reason = f"moved to {url}, outside the crawl's scope"
        yield _left_out(resource, reason, likeness=url.partition("?")[0])
        return
    if header := content.headers.get("content-disposition"):
        from esx_web import file_names

        content.file_name = file_names.from_header(header)
    found, parsed = _parse(content, url, job)
    if not (parsed.text or parsed.warning or _is_indexed_without_text(parsed.media_type)):
        reason = kinds.unwanted(parsed.media_type)
        yield _left_out(resource, reason, likeness=reason)
        return
    if parsed.media_type in kinds.HTML and not scope.contains(url, documents=False):
        reason = "a page, not a document, and outside the seed's folder"
        yield _left_out(resource, reason, likeness=reason)
        return
    rules = found.rules
    if header := content.headers.get("x-robots-tag"):
        rules = rules | directives.in_header(header, settings.robot_name)
    targets = links.resolve(found.links, found.base, scope)
    targets.pop(url, None)
    is_short = parsed.media_type in kinds.HTML and len(found.body.text) <= stand_ins.LONGEST
    # A redirect's key may differ each time, and a masked link leads nowhere.
    link = resource.uri if scope.keys.has_found_key(url) else url
    document = _document(content, link, found, parsed)
    if is_short and stand_ins.is_challenge(content.read(), document.fields, targets):
        raise ItemError(_CHALLENGED)
    checksum, redirect = document.fields["checksum"], None
    if is_short and (target := _redirect_target(found, url, scope)):
        document, redirect = _redirect(content, target, scope), found.signs.target
    elif "noindex" in rules:
        document.drop("marked noindex")
    elif scope.is_follow_only(url) or scope.is_follow_only(resource.uri):
        document.drop("matches web.follow_only")
    elif version.canonical_version and _adds_nothing(parsed, content, job):
        document.drop(f"its canonical URL is {version.canonical}")
        yield Resource(version.canonical)
    elif is_short and found.signs.needs_scripts(found.body.text):
        content.warn(_NEEDS_SCRIPTS.format("true" if settings.render else "auto"))
    if resource.uri == resource.source:
        if "nofollow" in rules and targets and not redirect:
            content.warn("the seed is marked nofollow, so none of its links were followed")
        document.note = version.of_scope()
        folder = {urls.path(url): version.folder} if version.folder else {}
        yield Memo(folder | {"notes": [document.note]})
    yield document
    if "nofollow" in rules:
        targets = {link: written for link, written in targets.items() if written == redirect}
    if any(map(scope.keys.has_found_key, targets)):
        # Keys are never stored, so the next run must get them from this page again.
        content.version = version._replace(page="").encode()
    yield from traps.follow(content, url, targets, checksum)


def _redirect_target(found: page.HtmlPage, url: str, scope: Scope) -> str | None:
    """Where a page leads, if it does nothing but send its visitors on."""
    if not found.signs.is_redirect(found.body.text):
        return None
    target = scope.keys.mask(urls.resolve(found.signs.target, found.base) or url)
    return None if target == url else target


def _redirect(content: Content, target: str, scope: Scope) -> Document:
    """Such a page counts as a permanent redirect would."""
    from esx.http import is_login_or_notice

    resource, shown = content.resource, target.partition("?")[0]
    if is_login_or_notice(target, resource.uri) and _context(content).was_read:
        raise ItemError(f"it now leads to {shown}, which looks like a login or a notice")
    if resource.uri == resource.source and not scope.admit(target, target):
        raise ItemError(f"it only leads to {shown}, outside the crawl's scope; make that the seed")
    return _left_out(resource, f"it only redirects to {shown}", likeness=shown)


def _adds_nothing(parsed: Parsed, content: Content, job: Job) -> bool:
    """Whether the canonical page, which `fetch` has downloaded, says what this one does."""
    if (other := _context(content).canonical) is None or parsed.truncated:
        return False
    text = _parse(replace(other), other.url or other.resource.uri, job)[1].text
    return canonical.covers(text, parsed.text, strictly=canonical.is_later_page(content, other))


def _context(content: Content) -> PageContext:
    """Content from a plugin's `fetch` has none."""
    return content.context if isinstance(content.context, PageContext) else PageContext()


def _left_out(resource: Resource, reason: str, likeness: str) -> Document:
    """Unlike `Skipped`, this lets the engine notice many known pages going the same way."""
    return Document(resource.uri, {}, likeness=likeness, dropped=reason)


def _parse(content: Content, url: str, job: Job) -> tuple[page.HtmlPage, Parsed]:
    settings: WebSettings = job.settings
    limit = None if settings.indexed_chars < 0 else settings.indexed_chars
    found = page.HtmlPage(url)
    if content.parsed is None and (media_type := _media_type(content)) in kinds.HTML:
        # The collector gives the text and headings the form, and the limits, of any file's.
        out = TextCollector(job, limit)
        context, address = _context(content), urls.split_route(url)[0]
        found = page.read(
            content.read(), content.headers, address, settings, out, is_rendered=context.is_rendered
        )
        with suppress(StopReading):
            out.write(found.body.text, _linkable(found.body.sections, context.anchor_prefix))
        content.parsed = out.result(media_type)
        content.parsed.language = str(found.fields.get("language", "")) or None
        headings = [section.heading for section in content.parsed.sections if section.heading]
        found.fields.setdefault("headings", headings)
    return found, esx.parse(content, job, max_chars=limit)


def _linkable(sections: list[Section], prefix: str | None) -> list[Section]:
    """In an app that keeps its route in the fragment, a bare anchor would lead to another page."""
    if prefix == "":
        return sections
    return [
        replace(each, anchor=unquote(prefix) + each.anchor if prefix and each.anchor else None)
        for each in sections
    ]


def _media_type(content: Content) -> str:
    claimed = content.headers.get("content-type", "").partition(";")[0].strip().lower()
    return claimed if kinds.is_page(content.data or b"", claimed) else esx.media_type(content)


def _is_indexed_without_text(media_type: str) -> bool:
    """Whether a file of this type is indexed even without text."""
    return kinds.is_readable(media_type) and media_type != "application/octet-stream"


def _document(content: Content, url: str, found: page.HtmlPage, parsed: Parsed) -> Document:
    headings = found.fields.get("headings")
    own_title = str(found.fields.get("title") or parsed.title or "")
    # A site may well have a page called "Presentation", so that gives way only to a heading.
    if (headings or "untitled" in own_title.lower()) and is_placeholder_title(own_title):
        own_title = headings[0] if headings else ""
    own_title = unicodedata.normalize("NFC", own_title)
    title, body = own_title or content.name or url, parsed.text
    optional = {
        "language": parsed.language or content.headers.get("content-language"),
        "last_modified": _iso_date(content.headers.get("last-modified")),
    }
    checksum = _sha256(title + body)
    fields: dict[str, Any] = {"url": url, "title": title, "body": body, "checksum": checksum}
    fields["content_type"] = parsed.media_type
    fields |= {k: v for k, v in (optional | found.fields).items() if v and k not in fields}
    # A redeploy changes the date of pages whose text stays the same.
    document = Document(url, fields, volatile=("last_modified",))
    if body.strip() and not parsed.truncated:
        # A title that is only the file's name must not keep copies apart.
        document.duplicate_key = checksum if own_title else _sha256(body)
        if len(body) < _LOGIN_FORM_CHARS and _is_login_form(content.data or b""):
            # A login form may repeat the URL that was asked for, or the time.
            document.likeness = f"login {own_title}"
    else:
        # The text says too little to tell what is the same: think of two scans.
        data = content.read()
        document.likeness = hashlib.sha256(data).hexdigest()
        is_file = bool(data) and parsed.media_type not in kinds.HTML
        document.duplicate_key = document.likeness if is_file else _sha256(url)
    return document


def _is_login_form(data: bytes) -> bool:
    if b"<input" not in data.lower():
        return False
    # This loads the HTTP client, which a worker otherwise does without.
    from esx.http import asks_for_password

    return asks_for_password(data)


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


@lru_cache(maxsize=256)
def _iso_date(header: str | None) -> str | None:
    try:
        return iso_time(parsedate_to_datetime(header or ""))
    except (ValueError, OverflowError):
        return None
