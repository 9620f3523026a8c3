import gzip
import select
import socket
import socketserver
import ssl
import threading
import time
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import formatdate
from http.client import parse_headers
from types import SimpleNamespace

import psutil
import pytest
import trustme

from esx import (
    Content,
    Duration,
    Gone,
    ItemError,
    Job,
    Resource,
    Secrets,
    Size,
    Unchanged,
    UsageError,
)
from esx.http import Cookies, Declined, Fetcher, TooLarge
from esx.http.wire.address import parse
from esx.settings.builtin import Limits

OLD = "Mon, 01 Jan 2024 00:00:00 GMT"


def reply(body=b"", status=200, **headers):
    headers = {"content_length": len(body)} | headers
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + body


def drip(start):
    yield start
    for _ in range(1200):
        time.sleep(0.05)
        yield b"a"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def serve():
    """Serve raw bytes from `answer(request)`. After an iterator's, the connection is closed."""
    servers = []

    def start(answer, tls=None):
        seen = []

        def handle(sock, peer, _):
            with suppress(OSError), tls.wrap_socket(sock, True) if tls else sock as sock:
                file = sock.makefile("rb")
                while line := file.readline():
                    method, path, _ = line.decode().split()
                    headers = parse_headers(file)
                    body = file.read(int(headers.get("content-length", 0)))
                    seen.append(
                        SimpleNamespace(
                            method=method,
                            path=path,
                            headers=headers,
                            body=body,
                            peer=peer,
                            sock=sock,
                            at=time.monotonic(),
                        )
                    )
                    result = answer(seen[-1])
                    for part in [result] if isinstance(result, bytes) else result:
                        sock.sendall(part)
                    if not isinstance(result, bytes):
                        break
                file.close()

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return f"http{'s' if tls else ''}://127.0.0.1:{server.server_address[1]}", seen

    yield start
    with ThreadPoolExecutor(32) as threads:
        list(threads.map(lambda server: (server.shutdown(), server.server_close()), servers))


@pytest.fixture
def fetcher():
    jobs = []

    def make(*sources, seconds=30, size="1mb", **options):
        limits = Limits(download_time=Duration(seconds), download_size=Size(size))
        secrets = Secrets()
        job = Job(sources=tuple(map(secrets.hide, sources)), limits=limits, secrets=secrets)
        jobs.append(job)
        return job.shared(lambda job: Fetcher(job, **options))

    yield make
    for job in jobs:
        job.close()


@pytest.fixture
def tls(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    return context


def test_requests_share_a_connection_and_encode_their_urls(serve, fetcher):
    url, seen = serve(lambda r: reply(b"x", 302, location="/à") if r.path == "/a" else reply(b"hi"))
    http = fetcher()
    response = http.request("GET", url.replace("127.0.0.1", "localhost") + "/a")
    assert (response.data, response.headers["content-length"]) == (b"hi", "2")
    assert [request.path for request in seen] == ["/a", "/%C3%A0"]
    assert seen[0].peer == seen[1].peer
    assert seen[0].headers["user-agent"].startswith("esx/")


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n", reply(content_length=9999)]
)
def test_a_dripping_server_hits_the_deadline(serve, fetcher, tls, start, secure):
    url, _ = serve(lambda _: drip(start), tls if secure else None)
    started = time.monotonic()
    with pytest.raises(ItemError, match=rf"{url}.*limits\.download_time"):
        fetcher(seconds=0.3).request("GET", url)
    assert time.monotonic() - started < 20


def test_the_deadline_spans_redirects(serve, fetcher):
    url, _ = serve(lambda _: time.sleep(0.2) or reply(status=302, location="/"))
    with pytest.raises(ItemError, match="download_time"):
        fetcher(seconds=0.5).request("GET", url)


def test_a_host_is_paced_and_queueing_is_not_timed(serve, fetcher):
    url, seen = serve(lambda _: time.sleep(0.25) or reply())
    http = fetcher(seconds=1.5, per_host=2)
    with ThreadPoolExecutor(16) as threads:
        assert all(threads.map(lambda _: http.request("GET", url).ok, range(16)))
    assert len({request.peer for request in seen}) == 2
    http.set_delay(url, 0.5)
    started = time.monotonic()
    for _ in range(3):
        http.request("GET", url)
    assert seen[-1].at - started >= 1


def test_the_overall_limit_spans_hosts(serve, fetcher):
    running, counts = [], []

    def answer(_):
        running.append(None)
        counts.append(len(running))
        time.sleep(0.03)
        running.pop()
        return reply()

    urls = [serve(answer)[0] for _ in range(3)] * 3
    http = fetcher(overall=2)
    with ThreadPoolExecutor(9) as threads:
        assert all(threads.map(lambda url: http.request("GET", url).ok, urls))
    assert max(counts) <= 2


def test_a_host_is_given_up_only_after_unanswered_requests_in_a_row(serve, fetcher):
    url, seen = serve(lambda r: reply(status=500) if r.path == "/answered" else b"junk\r\n")
    http = fetcher(max_unanswered=2, retries=0)
    for path in ("/1", "/answered", "/2", "/3"):
        with suppress(ItemError):
            http.request("GET", url + path)
    with pytest.raises(ItemError, match="not tried"):
        http.request("GET", url + "/4")
    assert [request.path for request in seen] == ["/1", "/answered", "/2", "/3"]


@pytest.mark.parametrize("value", ["9999", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_retry_after_holds_back_the_host_up_to_a_cap(serve, fetcher, value):
    url, seen = serve(lambda r: reply(status=429, retry_after=value) if r.path == "/" else reply())
    http = fetcher(max_wait=0.4)
    assert http.request("GET", url).status == 429
    assert http.request("GET", url + "/other").ok
    assert seen[1].at - seen[0].at >= 0.4


def test_passing_faults_are_retried(serve, fetcher):
    answers = [[], reply(status=503), b"HTTP/1.1 103 Hints\r\n\r\n" + reply(b"ok"), [], reply(b"2")]
    url, _ = serve(lambda _: answers.pop(0))
    http = fetcher()
    assert http.request("GET", url).data == b"ok"
    assert http.request("GET", url).data == b"2"


def test_close_cuts_short_requests_handshakes_and_waits(serve, fetcher):
    url, seen = serve(lambda _: drip(b"HTTP/1.0 200 OK\r\n\r\n"))
    http = fetcher(per_host=1, seconds=100)
    with socket.create_server(("127.0.0.1", 0)) as mute, ThreadPoolExecutor() as threads:
        urls = [url, url, f"https://127.0.0.1:{mute.getsockname()[1]}"]
        calls = [threads.submit(http.request, "GET", url) for url in urls]
        with mute.accept()[0]:
            while not seen:
                time.sleep(0.01)
            http.close()
            assert all("stopped" in str(call.exception(20)) for call in calls)


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]) + b"\0"),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ],
)
def test_compressed_bodies_are_read(serve, fetcher, coding, pack):
    url, _ = serve(lambda _: reply(pack(b"text" * 200_000), content_encoding=coding))
    assert fetcher().request("GET", url).data == b"text" * 200_000


def test_a_body_that_inflates_past_the_cap_is_refused_in_little_memory(serve, fetcher):
    packed = reply(gzip.compress(bytes(50_000_000)), content_encoding="gzip")
    url, _ = serve(lambda _: packed)
    tracemalloc.start()
    with pytest.raises(TooLarge, match=r"1mb \(limits.download_size"):
        fetcher().request("GET", url)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_large_and_declined_bodies_are_not_downloaded(serve, fetcher):
    url, _ = serve(lambda _: drip(reply(content_length=10**10, content_type="Video/mp4; a=b")))
    content = fetcher().fetch(Resource(url), None)
    assert (content.data, content.parsed.media_type) == (b"", "video/mp4")
    assert content.parsed.traits == {"limited"}
    assert fetcher().request("GET", url, accept=lambda response: False).declined


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (reply(b"ab", content_length=9), "cut short"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n", "cut short"),
        (reply(gzip.compress(b"abc" * 99, mtime=0)[:-9], content_encoding="gzip"), "cut short"),
        (b"\x1b[31mnonsense\r\n", "not a valid HTTP reply"),
        (reply(status=302, location="ftp://127.0.0.1/"), "not a valid http or https URL"),
        (reply(status=302, location="/", connection="close"), "more than 10 redirects"),
        (b"HTTP/1.1 200 OK\r\nServer: x\r\n", "cut short"),
        pytest.param(reply(x="a" * 300_000), "headers are too long", id="long"),
        (reply(content_length="1, 2"), "Content-Length"),
        (reply(status=304), "HTTP 304"),
        (reply(status=403), "HTTP 403"),
    ],
)
def test_bad_replies_fail_in_one_line(serve, fetcher, answer, cause):
    url, _ = serve(lambda _: [answer])
    with pytest.raises(ItemError, match=f"{url}.*{cause}") as caught:
        fetcher(retries=0).fetch(Resource(url), None)
    assert str(caught.value).isprintable()


def test_a_declined_redirect_is_not_fetched(serve, fetcher):
    url, seen = serve(lambda _: reply(status=301, location="/out"))
    with pytest.raises(Declined) as caught:
        fetcher().fetch(Resource(url), None, follow=lambda target: False)
    assert (caught.value.response.location, len(seen)) == (url + "/out", 1)


@pytest.mark.parametrize(("status", "sent"), [(303, ("GET", b"")), (307, ("POST", b"q"))])
def test_a_redirect_keeps_or_drops_the_body(serve, fetcher, status, sent):
    url, seen = serve(lambda r: reply(status=status, location="/b") if r.path == "/" else reply())
    fetcher().request("POST", url, body=b"q")
    assert (seen[1].method, seen[1].body) == sent


@pytest.mark.parametrize(("first", "second"), [(0, 0), (1, 0), (1, 1), (0, 1)])
def test_credentials_cross_a_redirect_only_up_to_https(serve, fetcher, tls, first, second):
    other, there = serve(lambda _: reply(), tls if second else None)
    url, here = serve(lambda _: reply(status=302, location=other), tls if first else None)
    http = fetcher(url.replace("://", "://ann:sesame@"), headers={"X-Key": "1", "Accept": "a/b"})
    http.request("GET", url + "/page", headers={"Cookie": "a=b"})
    for name in ("authorization", "x-key", "cookie"):
        assert name in here[0].headers
        assert (name in there[0].headers) == (second > first)
    assert there[0].headers["accept"] == "a/b"


def test_typed_keys_are_sent_but_never_returned(serve, fetcher):
    url, seen = serve(
        lambda r: reply(status=302, location="/b" + r.path[2:]) if r.path[1] == "a" else reply()
    )
    response = fetcher(url + "/a?token=sesame").request("GET", url + "/a?token=***")
    assert [request.path for request in seen] == ["/a?token=sesame", "/b?token=sesame"]
    assert "sesame" not in repr(response)


def test_line_breaks_in_headers_are_refused(serve, fetcher):
    url, seen = serve(lambda _: reply())
    with pytest.raises(UsageError, match="X-Key holds a line break"):
        fetcher(headers={"X-Key": "a\n"})
    with pytest.raises(ItemError, match="line break"):
        fetcher().request("GET", url, headers={"X-Key": "a\r\n b"})
    assert not seen


def test_a_method_cannot_smuggle_a_request(serve, fetcher):
    url, seen = serve(lambda _: reply())
    with pytest.raises(ItemError, match="may not"):
        fetcher().request("GET /other HTTP/1.1\r\n\r\nGET", url)
    assert not seen


def test_an_unknown_authority_is_refused(serve, fetcher, tls, monkeypatch):
    url, _ = serve(lambda _: reply(), tls)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    with pytest.raises(ItemError, match="certificate is not trusted"):
        fetcher().request("GET", url)


def test_proxy_variables_are_honoured(serve, fetcher, monkeypatch):
    proxy, seen = serve(lambda _: reply(b"proxied"))
    url, _ = serve(lambda _: reply(b"direct"))
    monkeypatch.setenv("ALL_PROXY", proxy.replace("://", "://a:b@"))
    monkeypatch.setenv("no_proxy", "127.0.0.0/8")
    assert fetcher().request("GET", "http://bücher.test/ü").data == b"proxied"
    assert seen[0].path == "http://xn--bcher-kva.test/%C3%BC"
    assert seen[0].headers["proxy-authorization"] == "Basic YTpi"
    assert fetcher().request("GET", url).data == b"direct"


def test_https_is_tunnelled_through_a_proxy(serve, fetcher, tls, monkeypatch):
    def tunnel(request):
        yield b"HTTP/1.1 200 OK\r\n\r\n"
        with tls.wrap_socket(request.sock, True) as inner:
            inner.sendall(reply(inner.recv(9999)))

    proxy, seen = serve(tunnel)
    monkeypatch.setenv("https_proxy", proxy.replace("://", "://a:b@"))
    echo = fetcher().request("GET", proxy.replace("http", "https") + "/x").data
    assert (seen[0].method, seen[0].headers["proxy-authorization"]) == ("CONNECT", "Basic YTpi")
    assert echo.startswith(b"GET /x ") and b"YTpi" not in echo


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_may_itself_be_https(serve, fetcher, tls, monkeypatch, scheme):
    url, _ = serve(lambda _: reply(b"page"), tls if scheme == "https" else None)

    def relay(request):
        if request.method != "CONNECT":
            yield reply(b"page")
            return
        yield b"HTTP/1.1 200 OK\r\n\r\n"
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as far:
            other = {far: request.sock, request.sock: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    proxy, seen = serve(relay, tls)
    monkeypatch.setenv("all_proxy", proxy)
    http = fetcher()
    assert [http.request("GET", url).data for _ in range(2)] == [b"page", b"page"]
    assert seen[0].method == ("CONNECT" if scheme == "https" else "GET")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
def test_each_variable_names_an_authority(serve, fetcher, tls, monkeypatch, tmp_path, variable):
    url, _ = serve(lambda _: reply(), tls)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    assert fetcher().request("GET", url).ok
    monkeypatch.setenv(variable, str(tmp_path / "missing.pem"))
    with pytest.raises(ItemError, match=f"cannot load {variable}"):
        fetcher().request("GET", url)


def test_a_stalled_look_up_hits_the_deadline(fetcher, monkeypatch):
    over = threading.Event()

    def look_up(host, port, family, kind, protocol=0, flags=0):
        if not flags & socket.AI_NUMERICHOST:
            over.wait(60)
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with pytest.raises(ItemError, match="not finished within"):
        fetcher(seconds=0.2).request("GET", "http://localhost:1/")
    over.set()


def test_a_redirects_cookie_stays_with_its_origin_and_request(serve, fetcher):
    other, there = serve(lambda _: reply())
    ways = {"/": reply(status=302, location="/a", set_cookie="s=new; Path=/"), "/b": reply()}
    url, here = serve(lambda r: ways.get(r.path) or reply(status=302, location=other))
    http = fetcher(url, headers={"Cookie": "s=old; t=1"})
    http.request("GET", url)
    http.request("GET", url + "/b")
    assert [r.headers["cookie"] for r in here] == ["s=old; t=1", "s=new; t=1", "s=old; t=1"]
    assert "cookie" not in there[0].headers


def test_a_refused_tunnel_names_the_proxy(serve, fetcher, monkeypatch):
    proxy, _ = serve(lambda _: reply(status=407))
    monkeypatch.setenv("https_proxy", proxy)
    with pytest.raises(ItemError, match=r"HTTP 407.*through the proxy"):
        fetcher().request("GET", "https://127.0.0.1:1/")


def test_a_certificate_for_another_host_is_refused(serve, fetcher, tls):
    url, seen = serve(lambda _: reply(), tls)
    with pytest.raises(ItemError, match="not trusted"):
        fetcher().request("GET", url.replace("127.0.0.1", "localhost"))
    assert not seen


def test_many_hosts_keep_few_connections_open(serve, fetcher, monkeypatch):
    proxy, _ = serve(lambda _: reply())
    monkeypatch.setenv("http_proxy", proxy)
    http, before = fetcher(), psutil.Process().num_fds()
    for number in range(400):
        http.request("GET", f"http://host{number}.test/")
    assert psutil.Process().num_fds() - before < 300


@pytest.mark.parametrize(
    ("validator", "condition"),
    [({"etag": '"1"'}, "if-none-match"), ({"last_modified": OLD}, "if-modified-since"), ({}, "")],
)
def test_an_unchanged_page_is_recognised(serve, fetcher, validator, condition):
    url, seen = serve(
        lambda r: reply(status=304) if condition in r.headers else reply(b"a", **validator)
    )
    http = fetcher()
    assert http.fetch(Resource(url), http.fetch(Resource(url), None).version) == Unchanged()
    assert (condition in seen[1].headers) == bool(validator)


def test_an_edit_in_the_second_of_the_fetch_is_noticed(serve, fetcher):
    now, bodies = int(time.time()), [b"a", b"b"]
    date = formatdate(now, usegmt=True)

    def answer(request):
        if "if-none-match" in request.headers or "if-modified-since" in request.headers:
            return reply(status=304)
        return reply(bodies.pop(0), date=date, last_modified=date, etag=f'"{now:x}-1"')

    url, _ = serve(answer)
    http = fetcher()
    assert http.fetch(Resource(url), http.fetch(Resource(url), None).version).data == b"b"


def test_validators_are_not_sent_to_a_new_redirect_target(serve, fetcher):
    targets = ["/a", "/b"]
    url, seen = serve(
        lambda r: reply(status=302, location=targets.pop(0)) if r.path == "/" else reply(etag='"1"')
    )
    http = fetcher()
    assert isinstance(http.fetch(Resource(url), http.fetch(Resource(url), None).version), Content)
    assert "if-none-match" not in seen[-1].headers


@pytest.mark.parametrize("status", [404, 410])
def test_a_missing_page_is_gone(serve, fetcher, status):
    url, _ = serve(lambda _: reply(b"no", status))
    assert isinstance(fetcher().fetch(Resource(url), None, max_size=1), Gone)


def test_odd_headers_chunks_and_bodiless_replies_keep_the_connection(serve, fetcher):
    head = b"HTTP/1.1 200\r\nOdd name: 1\r\nX: a\r\n b\r\nX: c\nTransfer-Encoding: chunked\r\n\r\n"
    url, seen = serve(lambda r: head if r.method == "HEAD" else head + b"2\r\nab\r\n0\r\n\r\n")
    http = fetcher()
    responses = [http.request(method, url) for method in ("GET", "HEAD", "GET")]
    assert [response.data for response in responses] == [b"ab", b"", b"ab"]
    assert responses[0].headers["x"] == "a b, c"
    assert len({request.peer for request in seen}) == 1


def test_new_validators_of_the_same_bytes_are_handed_back(serve, fetcher):
    tags = ['"1"', '"2"']
    url, _ = serve(
        lambda r: (
            reply(status=304)
            if r.headers.get("if-none-match") == '"2"'
            else reply(b"a", etag=tags.pop(0))
        )
    )
    http = fetcher()
    renamed = http.fetch(Resource(url), http.fetch(Resource(url), None).version)
    assert isinstance(renamed, Unchanged)
    assert http.fetch(Resource(url), renamed.version) == Unchanged()


def test_a_robots_header_that_arrives_with_a_304_is_a_change(serve, fetcher):
    rule = {}
    url, _ = serve(
        lambda r: reply(status=304 if "if-none-match" in r.headers else 200, etag='"1"', **rule)
    )
    http = fetcher()
    version = http.fetch(Resource(url), None).version
    rule["x_robots_tag"] = "noindex"
    assert http.fetch(Resource(url), version).headers["x-robots-tag"] == "noindex"


@pytest.mark.parametrize(
    ("cookie", "url", "is_sent"),
    [
        ("a=1", "http://www.port.test/docs/b", True),
        ("a=1", "https://www.port.test/docs", True),
        ("a=1", "http://www.port.test/docsets", False),
        ("a=1; Path=/", "http://www.port.test:81/", False),
        ("a=1; Path=/", "http://old.www.port.test/", False),
        ("a=1; path=/; Domain=.port.test", "http://shop.port.test/", True),
        ("a=1; Path=/; Domain=port.test", "http://airport.test/", False),
        ("a=1; Path=/; Domain=test", "http://other.test/", False),
        ("a=1; Path=/; Domain=other.test", "http://other.test/", False),
        ("a=1\na=; Max-Age=0", "http://www.port.test/docs/b", False),
        (f"a=1; Expires={OLD}", "http://www.port.test/docs/b", False),
    ],
)
def test_a_cookie_goes_only_where_it_belongs(cookie, url, is_sent):
    jar = Cookies()
    jar.note(parse("http://www.port.test/docs/a"), {"set-cookie": cookie})
    assert jar.added_to({}, parse(url)) == ({"Cookie": "a=1"} if is_sent else {})
