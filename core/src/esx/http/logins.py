"""Recognise the page that a visitor is sent to instead of the one asked for."""

import re

_NOTICE = "maintenance|unavailable|denied|expired"
_LOGIN_PATH = (
    rf"(?i)(?<![a-z])(?:(?:log|sign)[-_]?(?:in|on)|{_NOTICE}"
    # These begin the names of ordinary pages too, such as /oauth-guide.
    r"|(?:sso|saml|oauth|openid|oidc|idp|adfs|cas|auth|authenticate|authorize|consent)(?![-_]))"
    r"(?![a-z])"
)
# What the names of such pages are otherwise made of.
_USUAL_WORD = (
    r"(?i).{0,2}|access|account|and|are|been|currently|down|error|for|has|link|members?|mode|page"
    r"|password|permission|planned|please|progress|required|scheduled|server|service|session|site"
    r"|sorry|system|temporarily|the|this|token|under|undergoing|users?|website|your?"
)
_RETURN_PARAMETER = (
    r"(?i)[?&](?:next|continue|service|destination|goto|rd|came_from|return\w*|redirect\w*"
    r"|callback\w*|samlrequest|client_id)="
)
_PASSWORD_BOX = rb"(?i)<input\s[^<>]{0,1000}?type\s*=\s*[\"']?password"


def is_login_or_notice(target: str, asked: str) -> bool:
    """Whether a redirect's URL looks like a login or an outage notice.

    A word such as "auth" counts only if the URL asked for lacks it: /auth may lead to /auth/.
    """
    return not _signs(_without_headlines(target)) <= _signs(asked)


def names_a_login(url: str) -> bool:
    return re.search(_LOGIN_PATH, _without_headlines(url).partition("?")[0]) is not None


def asks_for_password(page: bytes) -> bool:
    return re.search(_PASSWORD_BOX, page) is not None


def _without_headlines(url: str) -> str:
    """/news/boiler-maintenance-tips and /how-to-log-in-from-home-abroad are ordinary pages."""
    address, mark, query = url.partition("?")
    if not re.search(_LOGIN_PATH, address):
        return url
    parts = address.split("/")
    start = 3 if "//" in address else 0
    parts[start:] = ["" if _is_headline(part) else part for part in parts[start:]]
    return "/".join(parts) + mark + query


def _is_headline(name: str) -> bool:
    stem = re.split("[.;#]", name)[0]
    words = re.split("[-_+]|%20", re.sub(_LOGIN_PATH, "", stem))
    count = sum(word.isalpha() and not re.fullmatch(_USUAL_WORD, word) for word in words)
    # A login is often named for its product, as in /acme-cloud-login.
    return count >= (2 if re.search(f"(?i){_NOTICE}", stem) else 3)


def _signs(url: str) -> set[str]:
    found = re.findall(_LOGIN_PATH, url.partition("?")[0]) + re.findall(_RETURN_PARAMETER, url)
    return {sign.lower().lstrip("?&") for sign in found}
