"""Find a page's login form, and fill it in as a browser would."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from esx import ItemError, origin_of, parse_html
from esx.formats import encoding_of, html_charset
from esx.http import Response, asks_for_password
from esx_web import page, urls
from esx_web.settings import Login

_FOR_NAMES = ("text", "email", "tel")


class LoginForm(NamedTuple):
    #: Where it was found, without a query.
    page: str
    action: str
    encoding: str
    #: What a browser would send if nothing were typed.
    values: list[tuple[str, str]]
    name_box: str | None
    password_box: str

    @property
    def origin_header(self) -> dict[str, str]:
        return {"Origin": origin_of(self.page)}

    def filled(self, login: Login) -> list[tuple[str, str]]:
        typed = {self.password_box: login.password or ""} | login.fields
        if self.name_box and login.username:
            typed.setdefault(self.name_box, login.username)
        return [pair for pair in self.values if pair[0] not in typed] + list(typed.items())

    def is_on(self, data: bytes) -> bool:
        if not asks_for_password(data):
            return False
        boxes = (self.name_box, self.password_box)
        return any(_boxes(form) == boxes for form in _candidates(parse_html(data)))


def find(response: Response) -> LoginForm:
    content_type, shown = response.headers.get("content-type", ""), response.url.partition("?")[0]
    tree = parse_html(response.data, content_type=content_type)
    forms = _candidates(tree)
    posted = [form for form in forms if (form.attrs.get("method") or "").lower() == "post"]
    if not posted:
        raise ItemError(
            f"{shown} has no form that posts a password. If scripts do the signing in there,"
            " copy the session's cookie into web.headers"
        )
    form = posted[0]
    action = form.attrs.get("action")
    target = urls.resolve(action, page.base(tree, response.url)) if action else response.url
    codec = encoding_of(response.data, html_charset(response.data, content_type))
    codec = "utf-8" if codec.replace("_", "-").startswith("utf-") else codec
    return LoginForm(shown, target or response.url, codec, _values(form), *_boxes(form))


def _candidates(tree: LexborHTMLParser) -> list[LexborNode]:
    """A form to register or to change a password asks for it twice, or says that it is new."""
    found = []
    for form in tree.css("form"):
        boxes = form.css("input[type=password i][name]")
        if len(boxes) == 1:
            found.append((boxes[0].attrs.get("autocomplete") == "new-password", form))
    return [form for _, form in sorted(found, key=lambda each: each[0])]


def _boxes(form: LexborNode) -> tuple[str | None, str]:
    """The names of the boxes for the user and the password."""
    before: list[LexborNode] = []
    for box in form.css("input[name]"):
        kind, name = _kind(box), box.attrs.get("name") or ""
        if kind == "password":
            return _likeliest(before), name
        if kind in _FOR_NAMES:
            before.append(box)
    raise AssertionError("a candidate has a password box")


def _likeliest(boxes: list[LexborNode]) -> str | None:
    def rank(box: LexborNode) -> tuple[bool, bool]:
        name = (box.attrs.get("name") or "").lower()
        says_so = any(word in name for word in ("user", "login", "mail"))
        return box.attrs.get("autocomplete") == "username", says_so

    return max(reversed(boxes), key=rank).attrs.get("name") if boxes else None


def _values(form: LexborNode) -> list[tuple[str, str]]:
    values, has_button = [], False
    for control in form.css("input, button, select, textarea"):
        attributes, kind = control.attributes, _kind(control)
        value = attributes.get("value") or ""
        if "disabled" in attributes or kind in ("button", "reset", "file", "image"):
            continue
        if kind == "submit":
            # Enter presses the first button, and only that one is sent.
            if has_button:
                continue
            has_button = True
        elif kind in ("checkbox", "radio"):
            if "checked" not in attributes:
                continue
            value = value or "on"
        elif kind == "select":
            option = control.css_first("option[selected]") or control.css_first("option")
            value = (
                (option.attributes.get("value", option.text(strip=True)) or "") if option else ""
            )
        elif kind == "textarea":
            value = control.text()
        if name := attributes.get("name"):
            values.append((name, value))
    return values


def _kind(control: LexborNode) -> str:
    default = {"input": "text", "button": "submit"}.get(control.tag or "")
    return (control.attrs.get("type") or default).lower() if default else control.tag or ""
