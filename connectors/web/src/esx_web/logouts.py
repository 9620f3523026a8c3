"""Know a link that signs its visitor out. It must not be followed, and it shows a good session."""

import re
from urllib.parse import unquote

from esx import origin_of

# The last part of a path, or an action in a query. /docs/how-to-log-out is a page.
_URL = (
    r"(?i)[/=?&:](?:(?:user|account|do|wp|auth|saml|sso)[-_.]?)?"
    r"(?:(?:log|sign)[-_]?(?:out|off)|end[-_]?session|abmelden|d[eé]connexion)"
    r"(?:\.(?!html|md|pdf)\w+)?/?(?:[?&=;]|$)"
)
# The user's name may follow in brackets.
_LABEL = (
    r"(?i)\W*(?:(?:log|sign) ?-?(?:out|off)|abmelden|(?:se )?déconne\w+|cerrar sesión)"
    r"(?: ?[(\[][^()\[\]]*)?\W*"
)
_TARGETS = rb"""(?i)\s(?:href|action)\s*=\s*["']?([^"'<>\s]+)"""
_SHORT_TEXTS = rb">\s*+([^<>]{6,60})</(?i:a|button|span)>"


def is_url(url: str) -> bool:
    return re.search(_URL, unquote(url[len(origin_of(url)) :])) is not None


def is_label(text: str) -> bool:
    return re.fullmatch(_LABEL, " ".join(text.split())) is not None


def is_offered(page: bytes) -> bool:
    """Without parsing, since this runs beside the engine."""
    if any(re.search(_URL, f"/{target}") for target in targets(page)):
        return True
    return any(is_label(text.decode(errors="replace")) for text in re.findall(_SHORT_TEXTS, page))


def targets(page: bytes) -> list[str]:
    """Where its links and forms lead, as written."""
    return [target.decode(errors="replace") for target in re.findall(_TARGETS, page)]
