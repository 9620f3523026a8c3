"""Who is let in, and what each is shown."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
import urllib3
from serve.served import Served, runner

PATHS = (
    *("/", "/page/main.js", "/api/search", "/api/documents/x", "/api/documents/x/original"),
    *("/api/status", "/api/why", "/metrics", "/openapi.json", "/mcp", "/health/x"),
)
USER = "X-Remote-User"


def test_it_listens_on_loopback_alone(river):
    sockets = psutil.Process(river.process.pid).net_connections("inet")

    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]


def test_all_but_health_needs_the_token(river):
    for path in PATHS:
        assert river.get(path, token=False).status == 401
        assert river.get(path, {"Authorization": "Bearer wröng"}).status == 401
    assert river.get("/?token=", token=False).status == 401
    assert river.get("/health", token=False).json() == {"status": "ok"}


def test_the_printed_link_trades_its_token_for_a_cookie(river):
    reply = river.get(f"/?token={river.token}&q=otter", token=False)
    cookie = reply.headers["Set-Cookie"]

    assert (reply.status, reply.headers["Location"]) == (303, "./?q=otter")
    assert "HttpOnly" in cookie and river.token not in cookie
    assert river.get("/api/status", {"Cookie": cookie.split(";")[0]}, token=False).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Host": "other.test"}, 403),
        ({"Host": "localhost.other.test"}, 403),
        ({"Host": "other.test@localhost"}, 403),
        ({"Host": "localhost/other.test"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "image"}, 403),
    ],
)
def test_another_site_is_refused_even_with_the_token(river, headers, status):
    assert river.get("/api/status", headers).status == status
    assert (river.get("/mcp", headers, method="POST").status == 403) == (status == 403)


@pytest.fixture(scope="module")
def office():
    """Not in pytest's folder, which nobody else may enter. The owner is `me`."""
    import pwd

    place = Path(tempfile.mkdtemp(prefix="esx-office-"))
    place.chmod(0o755)
    files = {
        "open/menu.txt": "Lunch is lentils.",
        "open/salaries.txt": "Lunch allowance for the chancellor.",
        "closed/merger.txt": "Lunch with the acquirer.",
        "closed/torn.pdf": "%PDF-1.4 and then nothing",
    }
    for name, text in files.items():
        (path := place / "office" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o600 if "salaries" in name else 0o644)
    for name, mode in {"": 0o755, "open": 0o755, "closed": 0o700}.items():
        (place / "office" / name).chmod(mode)
    with closing(runner(place)) as esx:
        yield esx, {USER: pwd.getpwuid(os.getuid()).pw_name}
    shutil.rmtree(place)


@pytest.fixture(scope="module")
def staff(office):
    esx, me = office
    options = ("--user-header", USER, "--public")
    return Served(esx, "office", *options).wait_until_synced(me), me


def call_tool(served, headers, name, **arguments):
    message = {"name": name, "arguments": arguments}
    return urllib3.request(
        "POST",
        f"{served.url}/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": message},
        headers=headers | {"Accept": "application/json, text/event-stream"},
    ).json()["result"]


def assert_shows_only_the_menu(served, headers, owner):
    def get(path, **parameters):
        return served.get(path, headers, token=False, **parameters)

    hits = served.json("/api/search", owner, q="lunch")["hits"]
    ids = {hit["title"]: hit["id"] for hit in hits}
    assert len(ids) == 3

    found = get("/api/search", q="lunch").json()
    assert ([hit["title"] for hit in found["hits"]], found["total"]) == (["menu.txt"], 1)
    assert [sum(counts.values()) for counts in found["facets"].values()] == [1, 1, 1]
    assert get("/api/search", q="chancelor").json()["corrected"] is None
    assert served.json("/api/search", owner, q="chancelor")["corrected"] == "chancellor"
    for title, id in ids.items():
        for tail in ("", "/original"):
            reply, absent = get(f"/api/documents/{id}{tail}"), get(f"/api/documents/x{tail}")
            assert (reply.status, absent.status) == (200 if title == "menu.txt" else 404, 404)
            assert (reply.data == absent.data) == (title != "menu.txt")
        assert call_tool(served, headers, "fetch", id=id)["isError"] == (title != "menu.txt")
    assert call_tool(served, headers, "search", query="lunch")["structuredContent"]["total"] == 1

    assert b"torn.pdf" in served.get("/api/status", owner).data
    status = get("/api/status")
    assert [job["documents"] for job in status.json()["jobs"]] == [1]
    assert b"closed" not in status.data and b"torn" not in status.data
    assert get("/api/why", place="open/menu.txt").json()[0]["documents"] == 1
    hidden, absent = (get("/api/why", place=f"closed/{n}.txt").data for n in ("merger", "absent"))
    assert hidden.replace(b"merger", b"absent") == absent
    if "Authorization" not in headers:
        assert get("/metrics").status == 401
        return
    lines = get("/metrics").data.decode().splitlines()
    figures = {line.partition("{")[0]: line.rpartition(" ")[2] for line in lines}
    assert (figures["esx_job_documents"], figures["esx_job_warnings"]) == ("1.0", "0.0")


def test_a_user_is_shown_only_what_they_may_read(staff):
    served, me = staff
    stranger = {USER: "stranger", "Authorization": f"Bearer {served.token}"}

    assert_shows_only_the_menu(served, stranger, me)


def test_a_name_without_the_token_is_shown_only_what_is_public(staff):
    served, me = staff

    assert_shows_only_the_menu(served, me, me)


def test_with_the_token_a_request_must_name_one_user(staff):
    served, me = staff
    twice = urllib3.HTTPHeaderDict({USER: "stranger", "Authorization": f"Bearer {served.token}"})
    twice.add(USER, me[USER])

    assert served.get("/api/search", q="lunch").status == 403
    for name in (b" ", me[USER].encode() + "\u00a0".encode(), b"jos\xe9"):
        assert served.get("/api/search", {USER: name}, q="lunch").status == 403
    assert urllib3.request("GET", f"{served.url}/api/search", headers=twice).status == 403


def test_a_cluster_obeys_too(office, one_cluster):
    esx, _ = office
    target = f"{one_cluster.url}/{one_cluster.new_name()}"
    with closing(runner(Path(tempfile.mkdtemp(dir=esx.cwd)))) as own:
        assert own("crawl", esx.cwd / "office", "--to", target, "--workers", 1).returncode == 0
        served = Served(own, "--in", target, "--public")

        assert_shows_only_the_menu(served, {}, {})

        name = target.rpartition("/")[2]
        one_cluster.request("POST", f"/{name}/_close")
        told = [served.get("/api/search", token=token, q="lunch").data for token in (True, False)]
        assert [one_cluster.url.encode() in each for each in told] == [True, False]


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://Search.test/find", "search.test"),
        ("https://search.test:443/find", "search.test"),
        ("https://bücher.test/find", "xn--bcher-kva.test"),
    ],
)
def test_the_address_of_a_proxy_is_accepted_and_cited(url, name):
    from starlette.requests import Request

    from esx_serve.access import Policy

    policy = Policy.of("token", "127.0.0.1", url, None, public=True)
    for host in (name, "127.0.0.1:8765"):
        headers = [(b"host", host.encode()), (b"origin", f"https://{name}".encode())]
        scope = {"type": "http", "headers": headers, "query_string": b"", "server": ("", 8765)}
        scope["path"] = "/"
        policy.check_site(Request(scope))
        assert urlsplit(policy.caller(Request(scope)).base).path == "/find/"
