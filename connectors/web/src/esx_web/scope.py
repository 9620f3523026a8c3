"""Which URLs belong to a crawl."""

import re
from urllib.parse import unquote

from esx import Job, UsageError, origin_of
from esx_web import kinds, logouts, urls
from esx_web.settings import WebSettings


class Scope:
    """The scope of one seed. `landing` is where the seed redirects to, if it does.

    `folder` settles what a URL such as /news leaves open: whether it is a folder or lies in one.
    """

    def __init__(self, seed: str, landing: str, job: Job, folder: str = "") -> None:
        settings: WebSettings = job.settings
        self.keys = job.secrets.keys_of(seed)
        self.seed = seed
        self.landing = landing
        self.folder = folder
        start = landing or seed
        self.home = origin_of(start)
        self._origins = _with_other_scheme(origin_of(seed)) | _with_other_scheme(self.home)
        named, reached = urls.path(seed), urls.path(start)
        is_folder = urls.may_be_folder(named) or reached.startswith(named + "/")
        self.main_folder = folder or urls.folder(reached)
        self._folders = (self.main_folder, named + "/" if is_folder else urls.folder(named))
        self._excludes = _Patterns(settings.excludes) if settings.excludes else None
        self._includes = _Patterns(settings.includes) if settings.includes else None
        self._follow_only = _Patterns(settings.follow_only) if settings.follow_only else None
        self._loads_from = _Patterns(tuple(map(_host_pattern, settings.browser.hosts)))
        self._has_routes = bool(settings.render)
        self._has_session = settings.has_session

    def is_logout(self, url: str) -> bool:
        return self._has_session and logouts.is_url(url)

    def is_follow_only(self, url: str) -> bool:
        return self._follow_only is not None and self._follow_only.match(url, by_path=True)

    def may_load(self, url: str) -> bool:
        """Whether a page may have this script or data. Those seldom lie in the page's folder."""
        is_named = self._loads_from.match(url, by_path=False)
        return is_named or self.is_own_host(url) or self.contains(url)

    def excludes(self, url: str) -> bool:
        return self._excludes is not None and self._excludes.match(url, by_path=True)

    def contains(self, url: str, *, documents: bool = True) -> bool:
        """With `documents`, what looks like one may be anywhere on the host."""
        if url in (self.seed, self.landing):
            return True
        if self.excludes(url):
            return False
        is_own_host = self.is_own_host(url)
        if self._includes:
            return self._includes.match(url, by_path=is_own_host)
        in_folder = (urls.path(url) + "/").startswith(self._folders)
        return is_own_host and (in_folder or (documents and kinds.may_be_document(url)))

    def is_own_host(self, url: str) -> bool:
        return origin_of(url) in self._origins

    def admit(self, link: str, base: str, *, documents: bool = True) -> str | None:
        """The URL to visit for a link, if there is one."""
        url = urls.resolve(link, base)
        if url is None:
            return None
        if self._has_routes and "#" in link:
            url += urls.route_in(link)
        url, origin = self.keys.mask(url), origin_of(url)
        is_downgrade = origin.startswith("https:") and self.home.startswith("http:")
        if origin != self.home and origin in self._origins and not is_downgrade:
            # A link to the site's old address would cost a redirect, and be read twice.
            url = self.home + url[len(origin) :]
        if url == self.landing:
            return self.seed
        wanted = self.contains(url, documents=documents) and not kinds.is_asset(urls.path(url))
        return url if wanted else None


class _Patterns:
    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._paths = _compile([_path_pattern(p) for p in patterns if not _is_url(p)])
        self._urls = _compile([_url_pattern(p) for p in patterns if _is_url(p)])

    def match(self, url: str, *, by_path: bool) -> bool:
        """Without `by_path`, only patterns that name a host count."""
        origin = origin_of(url)
        rest = unquote(url[len(origin) :])
        return bool((by_path and self._paths.match(rest)) or self._urls.match(origin + rest))


def check_patterns(settings: WebSettings) -> None:
    for name in ("includes", "excludes", "follow_only"):
        for pattern in getattr(settings, name):
            bare = pattern.removesuffix("$") if name == "follow_only" else pattern
            if not bare.strip() or re.search(r"^\^|\\|\$$|(?:^|/)\.[*+]", bare):
                raise UsageError(
                    f"Setting web.{name}: {pattern!r} is not a pattern such as /docs/* or *.pdf."
                    " Only * is special; regular expressions are not read."
                )
    for host in settings.browser.hosts:
        if not re.fullmatch(r"(?i)(?:https?://)?[\w*.:\[\]-]+(?:/\S*)?", host):
            raise UsageError(
                f"Setting web.browser.hosts: {host!r} is not a host such as cdn.example.org."
            )


def _host_pattern(host: str) -> str:
    return host if _is_url(host) else f"*://{host}"


def _is_url(pattern: str) -> bool:
    return re.match(r"(?i)(?:https?|\*|http\*)://", pattern) is not None


def _url_pattern(pattern: str) -> str:
    scheme, _, rest = pattern.partition("://")
    host, _, path = rest.partition("/")
    return re.escape(f"{scheme}://{host}").replace(r"\*", "[^/]*") + _path_pattern("/" + path)


def _path_pattern(pattern: str) -> str:
    start = {"/": "", "*": "", "?": ".*", "#": ".*"}.get(pattern[0], "(?:.*[/?&])?")
    # What a pattern names includes all that lies below it, with any query.
    end = "" if pattern.endswith(("/", "*", "=")) else r"(?:[/?&#]|\Z)"
    if pattern.endswith("$"):
        pattern, end = pattern[:-1], r"(?:[?&]|\Z)"
    return start + ".*".join(map(re.escape, re.split(r"\*+", unquote(pattern)))) + end


def _compile(choices: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(choices) or "(?!)", re.IGNORECASE | re.DOTALL)


def _with_other_scheme(origin: str) -> set[str]:
    host = origin.partition("://")[2]
    has_port = re.search(r":\d+$", host)
    return {origin} if has_port else {f"http://{host}", f"https://{host}"}
