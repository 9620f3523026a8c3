"""An HTTP client for connectors, which keeps to the job's limits and is polite to each host.

    fetcher = job.shared(Fetcher)                  # or job.shared(a_factory_of_your_own)
    response = fetcher.request("POST", url, headers={"Content-Type": "text/xml"}, body=query)
    response.raise_for_status()

    @hookimpl
    def fetch(resource, known_version, job):
        return job.shared(Fetcher).fetch(resource, known_version)

A crawler keeps to its scope with `follow`, avoids downloads with `accept`, and obeys Crawl-delay
with `set_delay`:

    try:
        return fetcher.fetch(
            resource,
            known_version,
            follow=is_in_scope,
            accept=lambda response: not response.media_type.startswith("video/"),
        )
    except Declined as declined:
        return Skipped(str(declined))              # declined.response.location: the redirect
"""

from esx.http.cookies import Cookies
from esx.http.fetcher import USER_AGENT, Fetcher
from esx.http.logins import asks_for_password, is_login_or_notice, names_a_login
from esx.http.response import Declined, HttpError, Response, TooLarge
from esx.http.robots import Robots

__all__ = [
    "USER_AGENT",
    "Cookies",
    "Declined",
    "Fetcher",
    "HttpError",
    "Response",
    "Robots",
    "TooLarge",
    "asks_for_password",
    "is_login_or_notice",
    "names_a_login",
]
