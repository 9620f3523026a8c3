"""Pages in Chromium. Starting it is dear, so each test crawls many cases at once."""

import itertools
import json
import os
import signal
import socket
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

import esx
from esx.testing import Conformance
from esx_web.browser import requests, tab
from support.loopback import json_response
from support.programs import require
from support.site import redirect

pytestmark = pytest.mark.extended

SHOW = "const show = (text) => { app.textContent = text };"


def app(script, markup=""):
    return f"<title>App</title>{markup}<div id=app></div><script>{SHOW}{script}</script>"


def showing(url, markup="", options=None):
    return app(f"fetch('{url}', {json.dumps(options)}).then((r) => r.json()).then(show)", markup)


@pytest.fixture(autouse=True)
def chromium():
    require("chromium")


@pytest.fixture
def serve(site, page):
    """A site whose front page, which is static, links to the `pages`."""

    def serve(pages, others=()):
        return site({"/": page("Home", *pages), **pages, **dict(others)}, etag=True)

    return serve


def reasons(server, notes):
    return {note.uri.removeprefix(server.url): note.reason for note in notes}


def browsers():
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "--remote-debugging-pipe" in child.cmdline():
                found.append(child)
    return found


def test_text_is_waited_for_however_it_comes(serve, crawl):
    def slowly(_):
        time.sleep(1.5)
        return json_response("Slow")

    def for_a_token(request):
        return slowly(request) if "X-Token" in request.headers else 401

    retry = "fetch('/api/key').then(() => fetch('/api/key', {headers: {'X-Token': 1}}))"
    spinner = "app.innerHTML = '<h1>Shop</h1><p class=spinner>'"
    counter, latin = itertools.count(), {"Content-Type": "text/html; charset=latin-1"}
    pages = {
        "/timer": app("show('Soon'); setTimeout(() => show('Late'), 1500)"),
        "/slow": showing("/api/slow", "<h1>Heading</h1>"),
        "/retry": app(f"show('Shop'); {retry}.then((r) => r.json()).then((t) => show(t + 'er'))"),
        "/spinner": app(f"{spinner}; setTimeout(() => show('Spun'), 3100)"),
        "/moved": showing("/api/old"),
        "/post": showing("/api/echo", options={"method": "POST", "body": '"Sent é"'}),
        "/worker": app("new Worker('/worker.js').onmessage = (event) => show(event.data)"),
        "/shadow": app("show('Light'); app.attachShadow({mode: 'open'}).innerHTML = 'Dark <slot>'"),
        "/latin": (200, latin, app("show('Öl')").encode("latin-1")),
        "/poll": app("show('Polls'); (async () => { for (;;) await fetch('/api/time') })()"),
        "/clock": app("setInterval(() => show('Tick ' + performance.now()), 50)"),
        "/stream": app("show('Streams'); new EventSource('/api/events'); alert('Hello')"),
        "/reload": app("document.cookie ? show('Again') : (document.cookie = 1, history.go())"),
        "/leave": app("if (app) location.href = '/target'"),
    }  # fmt: skip
    server = serve(
        pages,
        {
            "/api/slow": slowly,
            "/api/key": for_a_token,
            "/api/old": redirect("/api/new"),
            "/api/new": '"Redirected"',
            "/api/w": '"Worked"',
            "/api/echo": lambda request: request.body,
            "/api/time": lambda _: str(next(counter)),
            "/worker.js": "fetch('/api/w').then((r) => r.json()).then(postMessage)",
            "/target": "<p>Arrived",
        },
    )  # fmt: skip
    report = crawl(server, render="auto")
    assert (report.failures, list(reasons(server, report.warned))) == ([], ["/clock"])
    bodies = crawl.bodies
    assert bodies.pop("/clock").startswith("Tick")
    assert {url: " ".join(body.split()) for url, body in bodies.items()} == {
        "/": "Home",
        "/timer": "Late",
        "/slow": "Heading Slow",
        "/retry": "Slower",
        "/spinner": "Spun",
        "/moved": "Redirected",
        "/post": "Sent é",
        "/worker": "Worked",
        "/shadow": "Dark Light",
        "/latin": "Öl",
        "/poll": "Polls",
        "/stream": "Streams",
        "/reload": "Again",
        "/target": "Arrived",
    }
    assert browsers() == []


def test_asking_for_ever_more_is_warned_of_and_asking_again_is_not(serve, crawl, monkeypatch):
    monkeypatch.setattr(requests, "_MOST_ROUNDS", 2)
    loop = "show('Shop'); (async () => {{ for (let n = 0; n < 99; n++) await fetch({}) }})()"
    pages = {"/again": app(loop.format("'/api'")), "/more": app(loop.format("'/api?from=' + n"))}
    server = serve(pages, {"*": "{}", "/robots.txt": 404, "/sitemap.xml": 404})
    report = crawl(server, render="auto")
    assert (report.failures, list(reasons(server, report.warned))) == ([], ["/more"])


def test_true_renders_every_page_and_none_sees_what_another_left(site, crawl):
    script = """
        show(`${location.hash} ${localStorage.x ?? sessionStorage.x ?? document.cookie + name}`);
        localStorage.x = sessionStorage.x = document.cookie = name = "seen=1";"""
    links = "".join(f'<a href="{to}"></a>' for to in ("#/", "#/a#b", "#!c", "#part", "#/here"))
    server = site({"/": app(script, f'<p id="/here">Static{links}</p>')})
    assert crawl(server, render=True, concurrency=1).ok
    found = {url: body.split() for url, body in crawl.bodies.items()}
    assert found == {"/": ["Static"], "/#/a": ["Static", "#/a"], "/#!c": ["Static", "#!c"]}
    assert server.paths.count("/") == 3


def test_the_crawls_rules_bind_all_that_a_page_asks_for(serve, site, crawl):
    outside, named = site({"*": "Never"}), site({"/lib.js": "window.word = 'Allowed'"})
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        raw, stun = (f"127.0.0.1:{each.getsockname()[1]}" for each in (tcp, udp))
        script = f"""
            show(word);
            const out = "{outside.url}/", quiet = () => {{}};
            for (const url of [out, "/private/a", "/excluded/a", "/to-private", "/to-outside"])
              fetch(url).catch(quiet);
            fetch("/item", {{method: "DELETE"}}).catch(quiet);
            fetch("/data");
            navigator.sendBeacon(out); open(out);
            new WebSocket("ws://{raw}/"); new WebSocket(`ws://${{location.host}}/socket`);
            new Worker("/worker.js"); new SharedWorker("/worker.js");
            navigator.serviceWorker.register("/worker.js");
            new WebTransport("https://{stun}/").ready.catch(quiet);
            const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{stun}"}},
              {{urls: "turn:{raw}?transport=tcp", username: "a", credential: "b"}}]}});
            peer.createDataChannel("x"); peer.setLocalDescription();
            setTimeout(quiet, 1500);"""
        markup = (
            f"<script src={named.url}/lib.js></script><script src={outside.url}/a.js></script>"
            f"<link rel=preconnect href=http://{raw}><link rel=prefetch href={outside.url}>"
            f"<iframe src={outside.url}></iframe><iframe src=/private/f></iframe><img src=/a.png>"
        )
        server = serve(
            {
                "/app": app(script, markup),
                "/switch": app("history.replaceState(0, '', '/private/d'); show('Private')"),
            },
            {
                "/robots.txt": "User-agent: *\nDisallow: /private/",
                "/to-private": redirect("/private/b"),
                "/to-outside": redirect(outside.url),
                "/data": "{}",
                "/worker.js": f"fetch('{outside.url}'); fetch('/private/c');"
                f" new WebSocket('ws://{raw}/')",
            },
        )
        report = crawl(
            server,
            render="auto",
            browser={"hosts": [f"127.0.0.1:{named.port}"]},
            excludes=["/excluded/"],
            delay="0.2s",
            headers={"X-Key": "k3y", "Cookie": "a=b"},
            auth={"token": "t0ken"},
        )
        for listener, receive in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()
    assert (report.failures, crawl.bodies["/app"], outside.requests) == ([], "Allowed", [])
    assert "may lack some text" in reasons(server, report.warned)["/app"]
    assert "/switch" not in crawl.bodies
    asked = {"/", "/app", "/switch", "/data", "/to-private", "/to-outside", "/worker.js"}
    assert set(server.paths) == asked | {"/robots.txt", "/sitemap.xml"}
    for request in server.requests:
        sent = [request.headers[name] for name in ("X-Key", "Cookie", "Authorization")]
        assert sent == ["k3y", "a=b", "Bearer t0ken"]
    times = [request.time for request in server.requests]
    assert max(times) - min(times) >= 0.2 * (len(times) - 2)
    assert named.paths == ["/robots.txt", "/lib.js"]
    assert not {"X-Key", "Cookie", "Authorization"} & set(named.requests[1].headers)
    assert named.requests[1].headers["User-Agent"].startswith("esx/")


def test_a_page_that_lacks_its_script_or_data_fails_and_keeps_its_document(serve, crawl):
    faults = {
        "busy": 503,
        "gone": 404,
        "closed": 403,
        "cut": None,
        "damaged": "{",
        "large": "1" * 9000,
    }
    pages = {f"/{name}": showing(f"/api/{name}", "<h1>Shop</h1>") for name in faults}
    pages |= {"/script": app("", "<script defer src=/a.js></script>"), "/blank": showing("/api/b")}
    data = {f"/api/{name}": json.dumps(name) for name in (*faults, "b")} | {"/a.js": "show('A')"}
    server = serve(pages, data)

    def run():
        settings = {"web": {"render": "auto"}, "limits": {"download_size": "8kb"}}
        return esx.crawl(server.url, connector="web", name="site", workers=1, settings=settings)

    crawl.site = server
    assert run().indexed == len(pages) + 1
    before = crawl.bodies
    server.routes |= {f"/api/{name}": fault for name, fault in faults.items()}
    server.routes |= {"/a.js": 404, "/api/b": '""'}
    for _ in range(2):
        failed = reasons(server, run().failures)
        assert (failed.keys(), crawl.bodies) == (pages.keys(), before)
    assert "/api/busy: HTTP 503" in failed["/busy"]
    assert "limits.download_size" in failed["/large"]


def test_an_error_or_a_spinner_never_takes_the_place_of_a_page(serve, crawl, page, monkeypatch):
    monkeypatch.setattr(tab, "_MOST_IDLE_LOOKS", 15)
    monkeypatch.setattr(tab, "_MOST_LOOKS_AT_SPINNER", 15)
    screen = "<h2>Unexpected Application Error!</h2><h3>{}</h3><p>" + "Advice. " * 90
    or_else = "fetch('/api/notice').then((r) => r.json()).then(show, () => show('Not found'))"
    later = {
        "/spinner": app("show('Loading your orders, please wait')"),
        "/sorry": app("show('Something went wrong. Please try again.')"),
        "/screen": app(f"app.innerHTML = '{screen.format('x is undefined')}'"),
        "/notice": app(or_else),
        "/closed": app("show('Shop'); fetch('/api/settings'); fetch('/api/closed')"),
        "/empty": app(""),
    }
    data = {"/api/notice": "<html>Maintenance", "/api/settings": "{}", "/api/closed": 403}
    server = serve({path: page(path) for path in (*later, "/dead")}, data)
    crawl(server, render="auto")
    before = crawl.bodies
    server.routes |= later | {"/dead": app(f"app.innerHTML = '{screen.format('404 Not Found')}'")}
    assert reasons(server, crawl(server, render="auto").failures).keys() == later.keys()
    del before["/dead"]
    assert crawl.bodies == before


def test_a_page_that_hangs_or_runs_out_of_memory_fails_alone(serve, crawl):
    pages = {
        "/hang": app("for (;;);"),
        "/greedy": app("for (const all = [];;) all.push(new Array(1e6).fill(1.5))"),
        "/buffer": app("window.kept = new Uint8Array(4e8).fill(1); setTimeout(show, 3000, 'Big')"),
        "/fine": app("show('Fine')"),
    }
    server = crawl.site = serve(pages)
    settings = {
        "web": {"render": "auto", "concurrency": 1},
        "limits": {"download_time": "8s", "memory": "200mb"},
    }
    report = esx.crawl(server.url, connector="web", name="site", workers=1, settings=settings)
    failed = reasons(server, report.failures)
    assert "hung the browser" in failed["/hang"]
    assert "limits." in failed["/greedy"]
    assert "limits.memory" in failed["/buffer"]
    assert crawl.bodies == {"/": "Home", "/fine": "Fine"}


@pytest.mark.parametrize(
    ("fault", "is_driver"),
    [(signal.SIGKILL, False), (signal.SIGSTOP, False), (signal.SIGKILL, True)],
    ids=["killed", "stopped", "driver-killed"],
)
def test_a_browser_that_dies_or_freezes_is_replaced(serve, crawl, monkeypatch, fault, is_driver):
    monkeypatch.setattr(tab, "_TIME_TO_CLOSE", 2)
    struck = []

    def strike(_):
        if not struck:
            struck.extend(browsers())
            os.kill(struck[0].ppid() if is_driver else struck[0].pid, fault)
        return '"First"'

    server = serve({"/a": showing("/api/a"), "/b": app("show('Second')")}, {"/api/a": strike})
    crawl.site = server
    settings = {"web": {"render": "auto", "concurrency": 1}, "limits": {"download_time": "8s"}}
    report = esx.crawl(server.url, connector="web", name="site", workers=1, settings=settings)
    assert (report.failures, crawl.bodies) == ([], {"/": "Home", "/a": "First", "/b": "Second"})
    assert not psutil.wait_procs(struck, timeout=30)[1]


def test_a_program_that_is_no_browser_is_named_in_one_line(serve, crawl):
    server = serve({"/a": app("show('A')")})
    [failure] = crawl(server, render="auto", browser={"path": sys.executable}).failures
    assert failure.reason.startswith("Chromium did not start")
    assert len(failure.reason) < 250


def test_a_session_that_expires_before_a_pages_data_is_renewed(serve, crawl):
    numbers = itertools.count(1)
    server = serve(
        {"/a": showing("/api/a")},
        {
            "/login": lambda request: (
                "<form method=post><input name=u><input type=password name=p></form>"
                if request.method == "GET"
                else (303, {"Location": "/", "Set-Cookie": f"sid={next(numbers)}"}, "")
            ),
            "/api/a": lambda request: (
                '"Private"' if request.headers["Cookie"] == "sid=2" else redirect("/login")
            ),
        },
    )
    report = crawl(server, render="auto", login={"url": "/login", "username": "u", "password": "p"})
    assert (report.failures, crawl.bodies["/a"]) == ([], "Private")


class TestApp(Conformance):
    connector = "web"
    settings = {"web": {"render": "auto", "concurrency": 1}}

    @pytest.fixture(autouse=True)
    def serve(self, site):
        script = """
            fetch(`/api/${location.hash.slice(2)}`)
              .then((reply) => (reply.ok ? reply.text() : "Not found"))
              .then((text) => { app.innerHTML = text })"""
        self.items = {}
        self.site = site({"/": app(script), "*": self.answer}, etag=True)
        self.source = self.site.url

    def answer(self, request):
        if request.path == "/api/":
            return "Home" + "".join(f'<a href="#/{key}"></a>' for key in self.items)
        return self.items.get(request.path.removeprefix("/api/"), 404)

    def put(self, key, text):
        self.items[key] = text

    def remove(self, key):
        del self.items[key]

    @contextmanager
    def failing(self):
        items, self.items = self.items, dict.fromkeys(self.items, 500)
        yield
        self.items = items
