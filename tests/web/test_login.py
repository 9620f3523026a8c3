import itertools
import logging
from contextlib import contextmanager
from urllib.parse import parse_qsl

import pytest

import esx
from esx.testing import Conformance
from support.site import redirect

PASSWORD = "s3cret & söme"
LOGIN = {"url": "/enter", "username": "ann", "password": PASSWORD}
FORM = """<title>Welcome</title><form action=/search><input name=q></form>
<form method=post action=/join><input name=mail>
  <input type=password name=one><input type=password name=two></form>
<form method=POST action={action}>
  <input type=hidden name=csrf value={token}><input name=who><input name=site value=main>
  <input type=Password name=word><input type=checkbox name=stay><input name=off disabled>
  <select name=realm><option>guests<option selected value=staff>Staff</select>
  <button name=go value=1>Enter</button><button name=forgot>Help</button>
</form>""".replace("name=who", "name=who autocomplete=username")


class Members:
    """A site whose `pages` need a session, which lasts for `lifetime` of them."""

    def __init__(self, site, pages):
        self.pages, self.lifetime, self.public = pages, 1000, set()
        self.refuse = lambda request: redirect("/enter?next=" + request.path)
        self.sessions, self.posts, self.action = {}, [], "/session"
        self._numbers = itertools.count()
        routes = {"/enter": self.form, "/session": self.sign_in, "*": self.page}
        self.site = site(routes | {"/robots.txt": 404, "/sitemap.xml": 404}, etag=True)

    def form(self, _):
        token = f"t{next(self._numbers)}"
        return 200, {"Set-Cookie": f"csrf={token}"}, FORM.format(token=token, action=self.action)

    def sign_in(self, request):
        self.posts.append(sent := dict(parse_qsl(request.body.decode(), keep_blank_values=True)))
        if f"csrf={sent['csrf']}" not in request.headers["Cookie"]:
            return 403
        if (sent["who"], sent["word"]) != ("ann", PASSWORD):
            return self.form(request)
        self.sessions[name := f"sid=ticket{next(self._numbers)}x"] = self.lifetime
        return 303, {"Location": "/enter/done", "Set-Cookie": name}, ""

    def page(self, request):
        cookies = request.headers.get("Cookie", "").split("; ")
        name = next((name for name in cookies if self.sessions.get(name, 0) > 0), None)
        if request.path == "/enter/done":
            return "<p>Hello"
        if request.path not in self.public:
            if name is None:
                return self.refuse(request)
            self.sessions[name] -= 1
        return self.pages.get(request.path, 404)


@pytest.fixture
def members(site, page):
    names = [f"/p{number}" for number in range(8)]
    return Members(site, {"/": page("Home", *names)} | {name: page(name) for name in names})


def test_the_form_is_sent_once_as_a_browser_would_send_it(members, crawl):
    assert crawl(members.site, login=LOGIN | {"fields": {"site": "north"}}).ok
    assert crawl.bodies.keys() == members.pages.keys()
    typed = {"who": "ann", "word": PASSWORD, "site": "north"}
    assert members.posts == [typed | {"csrf": "t0", "realm": "staff", "go": "1"}]


@pytest.mark.parametrize(
    "refusal",
    [
        redirect("/enter"),
        redirect("/open"),
        FORM.format(token="t", action="/session"),
        "<p>Your session has expired.",
        401,
        403,
        404,
    ],
    ids=["to-form", "to-front", "form", "notice", "401", "403", "404"],
)
def test_a_session_that_expires_is_renewed_and_costs_no_page(members, crawl, page, refusal):
    members.refuse, members.lifetime, members.public = lambda _: refusal, 5, {"/open"}
    members.pages["/open"] = page("Open to all")
    for text in ("first", "second"):
        members.pages |= {f"/p{number}": page(f"{text} {number}") for number in range(8)}
        report = crawl(members.site, login=LOGIN, concurrency=2)
        assert (report.ok, report.deleted) == (True, 0)
        assert crawl.bodies == {"/": "Home"} | {f"/p{n}": f"{text} {n}" for n in range(8)}
    assert len(members.posts) > 2


def test_pages_that_are_gone_or_closed_need_no_new_session(members, crawl, page):
    crawl(members.site, login=LOGIN)
    del members.pages["/p1"], members.pages["/p2"]
    members.pages |= {"/p3": page("/p3", "admin"), "/admin": 403}
    report = crawl(members.site, login=LOGIN)
    assert (report.ok, report.deleted, len(members.posts)) == (True, 2, 2)


def test_dead_links_on_an_open_site_do_not_sign_in_without_end(members, crawl):
    members.public, members.pages = set(members.pages), {"/": members.pages["/"]}
    assert crawl(members.site, login=LOGIN, concurrency=1).failures == []
    assert len(members.posts) == 4


def test_a_session_that_expires_after_many_dead_links_is_still_renewed(members, crawl, page):
    dead = [f"/dead{number}" for number in range(5)]
    members.public, members.lifetime = {"/", *dead}, 1

    def last_dead_link(_):
        members.sessions.clear()
        return 404

    members.pages = {"/": page("Home", *dead, "p0"), "/p0": page("Private")}
    members.site.routes[dead[-1]] = last_dead_link
    assert crawl(members.site, login=LOGIN, concurrency=1).failures == []
    assert crawl.bodies["/p0"] == "Private"


def test_a_wrong_password_is_sent_once_and_changes_nothing(members, crawl):
    crawl(members.site, login=LOGIN)
    before, members.posts = crawl.bodies, []
    report = crawl(members.site, login=LOGIN | {"password": "mistaken"})
    assert (report.ok, crawl.bodies, len(members.posts)) == (False, before, 1)
    assert "did not accept ann with that password" in report.failures[0].reason


@pytest.fixture
def wiki(members, page):
    """Its pages offer to sign out. Anyone else gets them with less text, and a link to sign in."""
    for path in members.pages:
        members.pages[path] += "<nav><a href=/bye>Log out (ann)</a></nav>"
    members.refuse = lambda request: page(f"Teaser of {request.path}", "/enter", *members.pages)
    return members


def test_what_anyone_may_see_does_not_take_a_pages_place(wiki, crawl):
    wiki.lifetime = 5
    assert crawl(wiki.site, login=LOGIN, concurrency=1).ok
    assert crawl.bodies == {"/": "Home"} | {f"/p{n}": f"/p{n}" for n in range(8)}
    assert "/bye" not in wiki.site.paths


@pytest.mark.parametrize(
    "stand_in",
    [
        "<p>You have no access to {}.",
        "<meta name=robots content=noindex><p>{} is for members.",
        "<button onclick='enter()'>Join us</button><p>A teaser of {}",
        "<meta http-equiv=refresh content='0;url=/enter?from={}'>",
    ],
    ids=["notice", "noindex", "teaser", "refresh"],
)
def test_a_page_without_the_offer_to_sign_out_is_not_believed_at_once(wiki, crawl, stand_in):
    wiki.refuse, wiki.lifetime = lambda request: stand_in.format(request.path), 5
    for text in ("/p", "new /p"):
        wiki.pages = {path: html.replace(">/p", f">{text}") for path, html in wiki.pages.items()}
        assert crawl(wiki.site, login=LOGIN, concurrency=1).ok
        assert crawl.bodies == {"/": "Home"} | {f"/p{n}": f"{text}{n}" for n in range(8)}


@pytest.mark.parametrize(("folder", "lifetime"), [("/manual/", 10), ("/m", 12)])
def test_pages_without_the_offer_do_not_excuse_the_rest(wiki, crawl, page, folder, lifetime):
    manual = {f"{folder}{n}": page(f"Manual {n}") for n in range(5)}
    offer = "<nav><a href=/bye>Log out</a></nav>"
    wiki.pages |= manual | {"/": page("Home", f"{folder}0") + offer}
    chain = [*manual, *(f"/p{n}" for n in range(8))]
    for path, following in itertools.pairwise(chain):
        wiki.pages[path] += f"<a href={following}></a>"
    wiki.refuse, wiki.lifetime = lambda request: f"<p>A teaser of {request.path}", lifetime
    assert crawl(wiki.site, login=LOGIN, concurrency=1).ok
    assert [crawl.bodies.get(path) for path in chain[5:]] == chain[5:]


def test_pages_that_never_offer_to_sign_out_cost_few_requests(wiki, crawl, page):
    wiki.pages |= {f"/p{n}": page(f"Manual {n}") for n in range(8)}
    assert crawl(wiki.site, login=LOGIN, concurrency=1).indexed == 9
    assert (len(wiki.posts), wiki.site.paths.count("/")) == (1, 5)


@pytest.mark.parametrize(
    ("refusal", "is_first_pass"),
    [("<p>Invalid password.", True), (redirect("/"), True), ("<p>Falsch", False)],
    ids=["words", "to-front", "no-sign"],
)
def test_a_refusal_without_the_form_is_still_a_refusal(wiki, crawl, refusal, is_first_pass):
    if not is_first_pass:
        crawl(wiki.site, login=LOGIN)
    wiki.site.routes["/session"] = refusal
    for _ in range(2):
        report = crawl(wiki.site, login=LOGIN)
        assert (report.ok, report.indexed, report.deleted) == (False, 0, 0)
        assert wiki.site.paths.count("/session") == 1


def test_a_session_from_the_headers_is_not_ended_either(site, crawl, page):
    server = site({"/": page("Home", "/logout")})
    assert crawl(server, headers={"cookie": "sid=1"}).ok
    assert "/logout" not in server.paths


def test_a_login_that_stops_working_mid_crawl_deletes_nothing(members, crawl):
    crawl(members.site, login=LOGIN)
    before, members.lifetime, members.refuse = crawl.bodies, 3, lambda _: 404
    members.site.routes["/session"] = lambda sent: (
        (members.posts[1:] and 403) or members.sign_in(sent)
    )
    report = crawl(members.site, login=LOGIN)
    assert (report.ok, crawl.bodies, members.site.paths.count("/session")) == (False, before, 2)


def test_a_page_that_shows_the_form_even_so_fails_and_keeps_its_document(members, crawl):
    crawl(members.site, login=LOGIN)
    members.pages["/p1"] = FORM.format(token="t", action="/session")
    report = crawl(members.site, login=LOGIN)
    assert (report.failed, crawl.bodies["/p1"]) == (1, "/p1")


def test_no_logout_link_is_followed_and_the_login_page_is_not_indexed(members, crawl, page):
    exits = ["/logout", "/Account/LogOff", "/users/sign_out", "/index.php?action=logout&n=1"]
    label = '<nav><a href="/bye"><b>Sign out</b></a></nav>'
    members.pages |= {
        "/": page("Home", *exits, "/leave", "/enter", "/how-to-log-out", head=label),
        "/leave": redirect("/logout"),
        "/how-to-log-out": page("Guide"),
    }
    assert crawl(members.site, login=LOGIN).ok
    assert crawl.bodies == {"/": "Home", "/how-to-log-out": "Guide"}
    assert not {*exits, "/bye"} & set(members.site.paths)


@pytest.mark.parametrize("by_redirect", [False, True])
def test_the_password_goes_to_no_other_host(members, site, crawl, by_redirect):
    other = site({"*": "Thanks"})
    if by_redirect:
        members.site.routes["/session"] = redirect(other.url, 307)
    else:
        members.action = other.url
    assert not crawl(members.site, login=LOGIN).ok
    assert other.requests == []


def test_neither_password_nor_session_is_stored_or_logged(members, crawl, esx_home, caplog):
    caplog.set_level(logging.DEBUG, "esx")
    members.pages["/p1"] = 500
    report = crawl(members.site, login=LOGIN)
    stored = b"".join(file.read_bytes() for file in esx_home.rglob("*") if file.is_file())
    everything = stored + f"{caplog.text} {report.failures}".encode()
    assert b"/p2" in stored
    assert b"s3cret" not in everything
    assert b"sid=ticket" not in everything


@pytest.mark.parametrize(
    ("form", "message"),
    [(404, "HTTP 404"), ("<div id=app></div>", "has no form that posts a password")],
)
def test_a_login_page_without_a_form_says_so(members, crawl, form, message):
    members.site.routes["/enter"] = form
    assert message in crawl(members.site, login=LOGIN).failures[0].reason


@pytest.mark.parametrize(
    ("login", "message"),
    [
        ({"username": "ann", "password": "word"}, "needs web.login.url"),
        ({"url": "/enter", "username": "ann"}, "needs web.login.password"),
        (LOGIN | {"url": "ftp://localhost/"}, "expected an http or https URL"),
    ],
)
def test_an_incomplete_login_is_refused(members, crawl, login, message):
    with pytest.raises(esx.UsageError, match=message):
        crawl(members.site, login=login)


class TestBehindALogin(Conformance):
    connector = "web"
    settings = {"web": {"login": LOGIN}}

    @pytest.fixture(autouse=True)
    def serve(self, site, page):
        self.members, self.page = Members(site, {}), page
        self.source = self.members.site.url

    def put(self, key, text):
        pages = self.members.pages
        pages[f"/{key}"] = f"<p>{text}"
        pages["/"] = self.page("Home", *sorted(pages))

    def remove(self, key):
        del self.members.pages[f"/{key}"]

    @contextmanager
    def failing(self):
        self.members.lifetime = 0
        yield
        self.members.lifetime = 1000
