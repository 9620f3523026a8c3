"""A feed's address: the form that identifies it, and the secrets that this form leaves out."""

import hashlib
import os
import re
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from esx import Secrets

MASK = "***"
_SHORTEST_SECRET = 4
_LONGEST_WORD = 11


def normal(address: str) -> str:
    """Turn `feed:` and `file:` URLs into what they stand for, and a path into its real one."""
    address = re.sub(r"(?i)^feed:(?://)?(?=https?:)", "", address.strip())
    address = re.sub(r"(?i)^feed://", "http://", address)
    if address.lower().startswith("file://"):
        from urllib.request import url2pathname

        address = url2pathname(urlsplit(address).path)
    return os.path.realpath(address) if os.path.exists(address) else address


def identify(address: str) -> str:
    """The address without its login, and with a short hash in place of its keys.

    Private feeds often differ in nothing but their keys, and must stay apart in any order.
    """
    secrets = Secrets()
    public = secrets.hide(normal(address))
    keyed = secrets.reveal(public)
    if keyed == public or MASK in keyed:
        return keyed
    mark = hashlib.pbkdf2_hmac("sha256", keyed.encode(errors="replace"), b"esx", 1000, 5)
    return f"{public}#{mark.hex()}"


def shown(address: str) -> str:
    """Even without its scheme, a URL may hold a password."""
    if "://" in address:
        return Secrets().redact(address)
    return Secrets().redact(f"://{address}").removeprefix("://")


def scrub(value: Any, secrets: list[str]) -> Any:
    """Mask a feed's own password and keys wherever the feed repeats them."""
    if isinstance(value, dict):
        return {key: scrub(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [scrub(item, secrets) for item in value]
    if isinstance(value, str):
        value = re.sub(r"(?<=://)[^/?#\s@:\"<]*:[^/?#\s@\"<]*@", "", value)
        for secret in secrets:
            value = re.sub(_pattern(secret), MASK, value)
    return value


def _pattern(secret: str) -> str:
    plain = unquote(secret)
    forms = {secret, plain, quote(plain, safe=""), quote(secret, safe="")}
    spellings = "|".join(map(re.escape, sorted(forms, key=lambda form: (-len(form), form))))
    if len(secret) < _SHORTEST_SECRET or (secret.isalpha() and len(secret) <= _LONGEST_WORD):
        # With `?key=news`, the word "news" must survive in prose.
        return rf"(?<==)(?:{spellings})(?!\w)"
    return spellings
