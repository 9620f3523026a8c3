"""Recognise the page that a visitor is sent to instead of the one asked for."""

import re

_LOGIN_PATH = (
    r"(?i)(?<![a-z])(?:(?:log|sign)[-_]?(?:in|on)|maintenance|unavailable|denied|expired"
    # These begin the names of ordinary pages too, such as /oauth-guide.
    r"|(?:sso|saml|oauth|openid|oidc|idp|adfs|cas|auth|authenticate|authorize|consent)(?![-_]))"
    r"(?![a-z])"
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
    return not _signs(target) <= _signs(asked)


def names_a_login(url: str) -> bool:
    return re.search(_LOGIN_PATH, url.partition("?")[0]) is not None


def asks_for_password(page: bytes) -> bool:
    return re.search(_PASSWORD_BOX, page) is not None


def _signs(url: str) -> set[str]:
    found = re.findall(_LOGIN_PATH, url.partition("?")[0]) + re.findall(_RETURN_PARAMETER, url)
    return {sign.lower().lstrip("?&") for sign in found}
