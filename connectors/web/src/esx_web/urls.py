"""One spelling for each URL: a browser's, less what only tracks the visitor."""

import re
from urllib.parse import quote, urlsplit

from ada_url import join_url

from esx import UsageError, origin_of

_TRACKING = (
    r"(?i)(?:utm_\w+|mtm_\w+|pk_(?:campaign|kwd|source|medium)|(?:g|d|fb|ms|msc|tt|tw|y)clid"
    r"|msclkid|[gw]braid|gad_source|gclsrc|srsltid|igshid|mc_[ce]id|mkt_tok|_g[al]|_hs(?:enc|mi)"
    r"|jsessionid|phpsessid)(?:=|$)"
)


def resolve(link: str, base: str | None = None) -> str | None:
    """The http or https URL that a link leads to, without login or fragment."""
    try:
        url = join_url(base or link, link).partition("#")[0]
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    if "@" in url:
        url = re.sub(r"^(https?://)[^/]*@", r"\1", url)
    if ";" in url:
        url = re.sub(r"(?i);jsessionid=[^/?;]*", "", url)
    if "?" in url:
        url, _, query = url.partition("?")
        if kept := [part for part in query.split("&") if part and not re.match(_TRACKING, part)]:
            url += "?" + "&".join(kept)
    return url


def is_route(fragment: str) -> bool:
    """Whether a fragment names a page of an app, as `#/guide` and `#!guide` do."""
    return fragment.startswith(("/", "!"))


def route_in(link: str) -> str:
    """A link's route with its `#`, or else nothing. `#/` is the app's own page."""
    fragment = link.partition("#")[2].partition("#")[0].strip()
    if not (is_route(fragment) and fragment.strip("!/")):
        return ""
    return "#" + quote(fragment, safe="/!?=&%:@$*+,;()[]'|")


def split_route(url: str) -> tuple[str, str]:
    """What the server is asked for, and the rest."""
    address, mark, route = url.partition("#")
    return address, mark + route


def with_query_in(codec: str, link: str) -> str:
    """Browsers send a link's query in the encoding of its page, though its path in UTF-8."""
    if codec.replace("_", "-").startswith("utf-"):
        return link

    def escaped(letters: re.Match[str]) -> str:
        return quote(letters[0].encode(codec, "xmlcharrefreplace"))

    start, mark, query = link.partition("?")
    return start + mark + re.sub(r"[^\0-\x7f]+", escaped, query)


def seed(typed: str) -> str:
    is_bare_host = re.match(r"[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:/|$)", typed.strip())
    url = resolve(f"https://{typed.strip()}" if is_bare_host else typed)
    if url is None:
        raise UsageError(f"{typed} is not an http or https URL, such as https://example.org/docs/")
    return url


def host(url: str) -> str:
    return urlsplit(url).hostname or ""


def is_same_site(old: str, new: str) -> bool:
    """The same host, but for `www.` and a move to https."""
    before, after = (origin_of(url).replace("://www.", "://", 1) for url in (old, new))
    if before.startswith("http:") and after.startswith("https:"):
        return host(before) == host(after)
    return before == after


def path(url: str) -> str:
    return url[len(origin_of(url)) :].partition("?")[0].partition("#")[0]


def may_be_folder(path: str) -> bool:
    """Whether a path has neither a closing slash nor an extension, as /news and /v1.2 have not."""
    return re.search(r"(?i)(?:/|\.[a-z][a-z\d]{1,4})$", path) is None


def folder(url: str) -> str:
    """A URL or path, up to the last slash before its query."""
    return url.partition("?")[0].rpartition("/")[0] + "/"
