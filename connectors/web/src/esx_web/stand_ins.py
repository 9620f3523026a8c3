"""Recognise a page that stands in for another: a redirect, a bot challenge or an empty app."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from selectolax.lexbor import LexborHTMLParser

#: No page with more text than this is a stand-in.
LONGEST = 600
#: No more than a heading or two.
BARE = 100

_REFRESH = r"(?i)\s*(\d{1,9})[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?[\"']?\s*([^\"'#]+)"
# A page that waits longer is meant to be read, and so is one with more than a line or two.
_LONGEST_DELAY = 15
_LONGEST_NOTICE = 250
# A script that does nothing else. One with a condition redirects only some visitors.
_SCRIPT_REDIRECT = (
    r"\s*(?:(?:window|document|top|self)\.)*location(?:(?:\.href)?\s*=|\.(?:replace|assign)\()"
    r"\s*[\"']([^\"'#]+)[^\"']*[\"'](?:\s*\+\s*[\w.]+)*[\s);]*"
)
_CHALLENGE_CODE = (
    rb"_cf_chl_opt|cf-browser-verification|_Incapsula_Resource\?(?!SWJIYLWA)|captcha-delivery\.com"
    rb"|px-captcha|gokuProps|sucuri_cloudproxy_js|bm-verify|anubis_challenge|/sgcaptcha/"
    rb"|ddos-guard/js-challenge"
)
_CHALLENGE_WORDS = (
    r"(?i)^just a moment\W*$|checking (?:your browser|if the site connection)"
    r"|(?:verify|verifying|confirm|making sure)(?: that)? you(?: are|['\u2019]re)"
    r" (?:a human|human|not a (?:ro)?bot)|enable javascript and cookies to continue"
    r"|pardon our interruption"
)
_MOUNT_IDS = ("root", "app", "__next", "__nuxt", "___gatsby", "svelte")
_MOUNT_POINTS = f"#{',#'.join(_MOUNT_IDS)},app-root,[ng-app],[data-reactroot]"
# Pages that have their text use these too, so they count only beside next to none.
_CONTAINERS = "main,div#main,div#content,div#main-content"
_SPINNERS = (
    ":is([aria-busy=true],[class*=spinner i],[class*=skeleton i])"
    ":not([hidden],[style*=none],[hidden] *,[style*=none] *)"
)
_SOURCE_OF_UNFILLED = (
    rf"""id=["']?(?:{"|".join(_MOUNT_IDS)})["'\s>]|<app-root|ng-app|data-reactroot"""
    r"|>\s*+(?i:loading|please wait)|(?:main|content)[^<>]{0,200}+>\s*+</(?:main|div)>"
    r"|aria-busy|[Ss]pinner|[Ss]keleton"
).encode()
_WAIT = (
    r"(?:loading|please wait|wird geladen|lädt|chargement|cargando|carregando|caricamento|загрузка"
    r"|加载中|読み込み中)(?:[\w ,.']{0,50}(?:\.\.\.|…|please wait\W{0,3}))?"
)
# In any language, a word or two that trail off.
_UNFILLED = (
    rf"(?i)\W*(?:{_WAIT}|[\w ]{{1,25}}(?:\.\.\.|…)"
    r"|(?:you need to|please) enable javascript[\w ]{0,50})?\W*"
)
_LOADING = rf"(?im)^{_WAIT}$"


@dataclass
class Signs:
    """What a page's markup shows, noted before it is tidied."""

    #: Where a browser goes next by itself, as written, and after how many seconds.
    target: str = ""
    delay: int = 0
    is_target_for_all: bool = True
    has_scripts: bool = False
    has_empty_mount_point: bool = False
    has_empty_container: bool = False

    def note_refresh(self, value: str, *, is_for_all: bool = True) -> None:
        """`value` is that of a Refresh header or tag. One in `noscript` is not for all."""
        if not self.target and (refresh := re.match(_REFRESH, value)):
            self.delay, self.target = int(refresh[1]), refresh[2].strip()
            self.is_target_for_all = is_for_all

    def note_scripts(self, tree: LexborHTMLParser) -> None:
        for script in tree.tags("script"):
            if "json" in (script.attrs.get("type") or ""):
                continue
            self.has_scripts = True
            if go := re.fullmatch(_SCRIPT_REDIRECT, script.text()):
                self.target, self.delay, self.is_target_for_all = go[1], 0, True

    def note_mount_point(self, tree: LexborHTMLParser) -> None:
        mount = tree.css_first(_MOUNT_POINTS)
        self.has_empty_mount_point = bool(mount and re.fullmatch(_UNFILLED, mount.text(strip=True)))
        self.has_empty_container = tree.css_first(_SPINNERS) is not None or any(
            not (node.inner_html or "").strip() for node in tree.css(_CONTAINERS)
        )

    def is_redirect(self, text: str) -> bool:
        if not self.target or self.delay > _LONGEST_DELAY:
            return False
        if not self.is_target_for_all:
            return not text
        return len(text) <= (_LONGEST_NOTICE if self.delay else LONGEST)

    def is_unfilled(self, text: str) -> bool:
        if self.has_empty_mount_point or (self.has_empty_container and len(text) <= BARE):
            return True
        return not text or re.search(_LOADING, text) is not None

    def needs_scripts(self, text: str) -> bool:
        return self.has_scripts and self.is_unfilled(text)


def only_asks_to_wait(text: str) -> bool:
    rest, count = re.subn(_LOADING, "", text)
    return count > 0 and len(rest) <= BARE


def may_be_unfilled(data: bytes) -> bool:
    """Without parsing: whether `Signs.is_unfilled` could hold for a page that has some text."""
    return re.search(_SOURCE_OF_UNFILLED, data) is not None


def is_challenge(data: bytes, fields: Mapping[str, str], links: Iterable[str]) -> bool:
    """For a short page. A guide may quote the same words, but it links to the rest of its site."""
    if not all(re.search(_CHALLENGE_CODE, link.encode()) for link in links):
        return False
    says_so = any(re.search(_CHALLENGE_WORDS, fields[name]) for name in ("title", "body"))
    return says_so or re.search(_CHALLENGE_CODE, data) is not None
