"""Which names and values look like secrets."""

import re
from functools import lru_cache
from urllib.parse import unquote, unquote_plus

# These make a secret of any name that ends in them, however it is spelled.
_ENDING = re.compile(
    r"(?:password|passwd|passwort|passphrase|passcode|passkey|secret|token|jwt|signature"
    r"|credential|authorization|cookie|(?:api|app|application|auth|access|account|subscription"
    r"|secret|private|client|consumer|developer|licen[sc]e|session|signing|encryption|master"
    r"|shared|security|service|user|feed|rss|token)[_-]?key|(?:auth|access)[_-]?code)s?\d?$"
)
# These count only as a whole last word, since `bypass` and `author` are no secrets.
_LAST_WORDS = frozenset(["pass", "pw", "pwd", "psw", "pswd", "sig", "auth", "hmac", "bearer"])
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PLAIN_WORD = re.compile(
    r"\d{1,4}|(?:[a-z]{1,20}|[A-Z]{1,12}|[a-z]{0,12}(?:[A-Z][a-z]{2,19}){1,5}|[^\x00-\x7f]\D*)"
    r"(?:\d{1,2}|(?:19|20)\d\d)?"
)
_NO_KEY = re.compile(r"(?i).{0,3}|true|false|none|null")
_PAGING = re.compile(r"(?i)(?:pag(?:e|ing|ination)|next|continuation|resumption|skip)[_-]?token$")
_UNSPEAKABLE = re.compile(r"(?i)[b-df-hj-np-tv-xz]{7}")
_HEX = re.compile(r"(?i)[\da-f]+")
_UUID = re.compile(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_LONGEST_NAME = 100
_SHORTEST_RANDOM_KEY = 20
# Shorter runs of hexadecimal digits are usually the ids of database rows.
_SHORTEST_HEX_KEY = 32


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """Whether a setting or parameter such as `api_key` or `user[password]` may hold a secret."""
    name = unquote(name[-_LONGEST_NAME:]).rstrip("[]")
    if name.lower() == "key" or _ENDING.search(name.lower()):
        return True
    words = _WORDS.findall(name)
    return bool(words) and words[-1].lower() in _LAST_WORDS


def is_secret(name: str, value: str) -> bool:
    """Whether a parameter holds a secret. `key` often just names a page, as in `?key=news`."""
    if name.lower() == "key":
        return not is_plain(value)
    return is_secret_name(name)


def is_secret_in_link(name: str, value: str) -> bool:
    """As `is_secret`, where a site chose the name. A masked link is of no use to a reader."""
    if name.lower() == "key":
        return is_random(unquote(value)) and not is_uuid(value)
    return not (_NO_KEY.fullmatch(value) or _PAGING.search(name))


def is_plain(value: str) -> bool:
    """Whether a value is made of words and short numbers, as `annual-report-2024` is."""
    pieces = re.split(r"[\W_]+", unquote_plus(value))
    return all(
        _PLAIN_WORD.fullmatch(piece) and not _UNSPEAKABLE.search(piece) for piece in pieces if piece
    )


def is_random(value: str) -> bool:
    """Whether a value is so long and disorderly that it may be a key, though nothing names it."""
    if len(value) < _SHORTEST_RANDOM_KEY or not re.fullmatch(r"(?a)[\w=+~-]+", value):
        return False
    if _HEX.fullmatch(value):
        return len(value) >= _SHORTEST_HEX_KEY
    disorderly = sum(len(piece) for piece in re.split("[_-]", value) if not is_plain(piece))
    return is_uuid(value) or (disorderly >= 16 and 2 * disorderly > len(value))


def is_uuid(value: str) -> bool:
    return _UUID.fullmatch(value) is not None
