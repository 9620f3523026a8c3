"""A feed's address: the form that identifies it, and the secrets that this form leaves out."""

import hashlib
import os
import re
from typing import Any
from urllib.parse import quote, unquote

from esx import Secrets
from esx.paths import from_url, is_local, real_uri

MASK = "***"
_MARKED = r"\*{3}[\da-f]{10}"
_SHORTEST_SECRET = 4
_LONGEST_WORD = 11


def normal(address: str, folders: dict[str, str] | None = None) -> str:
    """Turn `feed:` and `file:` URLs into what they stand for, and a path into its real one."""
    if (address := address.strip())[:5].lower() == "feed:":
        address = re.sub(r"(?i)^feed:(?://)?(?=https?:)", "", address)
        address = re.sub(r"(?i)^feed://", "http://", address)
    if address.lower().startswith("file://"):
        address = from_url(address)
    return real_uri(address, folders) if os.path.exists(address) else address


def identify(address: str) -> str:
    """The address without its login, and with a short hash in place of its keys.

    Private feeds often differ in nothing but their keys, and must stay apart in any order.
    """
    return identify_normal(normal(address))


def identify_normal(address: str) -> str:
    """`identify` for what `normal` gave, which spares another look at the disk."""
    if is_local(address):
        return address
    secrets = Secrets()
    public = secrets.hide(address, in_path=True)
    return _with_hash(public, secrets.reveal(public))


def former_identity(address: str) -> str:
    """What `identify` gave in 0.1.0. Ids are made from it. It may hold a key: never store it."""
    secrets = Secrets()
    public = secrets.hide(normal(address))
    return _with_hash(secrets.former_label(public), secrets.reveal(public))


def _with_hash(public: str, keyed: str) -> str:
    if keyed == public or MASK in keyed:
        return keyed
    mark = hashlib.pbkdf2_hmac("sha256", keyed.encode(errors="replace"), b"esx", 1000, 5)
    return f"{re.sub(_MARKED, MASK, public)}#{mark.hex()}"


def user_suffix(label: str) -> str:
    """What tells a feed from one with the same URL and another login, if its job has such."""
    user = "@" in label and re.match(r"\w+://([^/?#@]*)@", label)
    return f"#{user[1]}" if user else ""


def without_secrets(identity: str) -> str:
    """What the addresses of a feed have in common, whatever their keys and logins."""
    return re.sub(_MARKED, MASK, identity.partition("#")[0])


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
