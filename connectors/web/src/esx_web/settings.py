"""The `web` section of a job."""

from typing import Annotated, Literal

import esx
from esx import Duration, setting


class Auth(esx.Settings, frozen=True):
    username: Annotated[str | None, setting("For HTTP Basic authentication.", alters=False)] = None
    password: Annotated[str | None, setting("The user's password.", secret=True)] = None
    token: Annotated[str | None, setting("A bearer token, in their place.", secret=True)] = None


class Login(esx.Settings, frozen=True):
    url: Annotated[str | None, setting("The page that has the login form.", alters=False)] = None
    username: Annotated[str | None, setting("The name to sign in with.", alters=False)] = None
    password: Annotated[str | None, setting("The user's password.", secret=True)] = None
    fields: Annotated[
        dict[str, str], setting("Values for other boxes of the form, by name.", secret=True)
    ] = {}


class Browser(esx.Settings, frozen=True):
    hosts: Annotated[
        tuple[str, ...], setting("Other hosts from which pages may load scripts and data.")
    ] = ()
    path: Annotated[
        str | None, setting("Chromium, Chrome or Edge, if it is not found.", alters=False)
    ] = None
    sandbox: Annotated[
        bool, setting("Use Chromium's sandbox, unless run by root.", alters=False)
    ] = True


class WebSettings(esx.Settings, frozen=True):
    urls: Annotated[
        tuple[str, ...], setting("The seeds, unless the command names some.", alters=False)
    ] = ()
    includes: Annotated[
        tuple[str, ...],
        setting("Patterns such as `/docs/*` that replace the default scope, the seed's folder."),
    ] = ()
    excludes: Annotated[
        tuple[str, ...], setting("Patterns such as `/tags/*` or `*?print=*` to leave out.")
    ] = ()
    follow_only: Annotated[
        tuple[str, ...],
        setting("Patterns of pages, such as listings, that are followed but not indexed."),
    ] = ()
    max_depth: Annotated[
        int | None, setting("Links to follow from the seed or a sitemap.", alters=False, ge=0)
    ] = None
    max_pages: Annotated[
        int | None, setting("Pages and documents after which to stop.", alters=False, ge=1)
    ] = None
    fields: Annotated[
        dict[str, str], setting("Extra fields, each with the CSS selector that fills it.")
    ] = {}
    remove: Annotated[
        tuple[str, ...], setting("CSS selectors of elements to leave out of `body`.")
    ] = ()
    indexed_chars: Annotated[int, setting("Characters of `body` to keep; -1 for all.", ge=-1)] = (
        10_000_000
    )
    concurrency: Annotated[
        int, setting("Requests at once to one host.", alters=False, ge=1, le=256)
    ] = 4
    delay: Annotated[
        Duration, setting("The least time between requests to one host.", alters=False)
    ] = Duration("0s")
    robots: Annotated[
        bool, setting("Obey robots.txt. Switch it off only for a site of yours.", alters=False)
    ] = True
    sitemaps: Annotated[bool, setting("Crawl the pages that sitemaps list.", alters=False)] = True
    user_agent: Annotated[
        str | None, setting("In place of esx's own. Robots rules go by its first word.")
    ] = None
    render: Annotated[
        bool | Literal["auto"],
        setting("Run JavaScript in Chromium: `auto` for pages that come empty, `true` for all."),
    ] = False
    browser: Browser = Browser()
    auth: Auth = Auth()
    login: Login = Login()
    headers: Annotated[
        dict[str, str], setting("Headers, such as `Cookie`, for the seed's host.", secret=True)
    ] = {}
    update_rate: Annotated[
        Duration, setting("Time between the passes of `esx run`.", alters=False)
    ] = Duration("24h")

    @property
    def has_session(self) -> bool:
        """Whether there is a session that a logout link would end."""
        return self.login.url is not None or "cookie" in map(str.lower, self.headers)

    @property
    def robot_name(self) -> str:
        """What robots.txt and robots tags call this crawler."""
        return (self.user_agent or "esx").replace("/", " ").strip().partition(" ")[0].lower()
