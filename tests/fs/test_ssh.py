import asyncio
import json
import os
import pwd
import socket
import subprocess
import threading
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import asyncssh
import psutil
import pytest
from fs.remotes import Relay, new_key
from fs.trees import export, listed, listing, wait_for, write

from esx import EsxError, UsageError, crawl
from esx.config.assemble import assemble
from support.programs import require

PASSWORD = "p@ss/w0rd#1"


class PasswordServer:
    """An SFTP server with passwords, which OpenSSH lacks without an account. It can also hang."""

    def __init__(self, known_hosts):
        self.hangs_on = None
        self.hung = self.logins = 0
        self.opened = []
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        key = asyncssh.generate_private_key("ssh-ed25519")
        self._listener = asyncio.run_coroutine_threadsafe(self._listen(key), self._loop).result()
        self.port = self._listener.get_port()
        known_hosts.write_text(f"[127.0.0.1]:{self.port} {key.export_public_key().decode()}")

    def settings(self, password=PASSWORD):
        server = {"hostname": "127.0.0.1", "port": self.port, "protocol": "ssh"}
        return server | {"username": "ada", "password": password}

    def url(self, path):
        return f"ssh://ada:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}{path}"

    def close(self):
        self._loop.call_soon_threadsafe(self._listener.close)

    async def _listen(self, key):
        server = self

        async def pause_at(path):
            if server.hangs_on and path.endswith(server.hangs_on.encode()):
                server.hung += 1
                await asyncio.sleep(3600)

        class Login(asyncssh.SSHServer):
            def password_auth_supported(self):
                return True

            def validate_password(self, username, password):
                server.logins += 1
                return (username, password) == ("ada", PASSWORD)

        class Files(asyncssh.SFTPServer):
            async def scandir(self, path):
                await pause_at(path)
                async for entry in super().scandir(path):
                    yield entry

            async def open(self, path, flags, attributes):
                await pause_at(path)
                server.opened.append(os.path.basename(path).decode())
                return super().open(path, flags, attributes)

        options = {"server_factory": Login, "sftp_factory": Files, "server_host_keys": [key]}
        return await asyncssh.listen("127.0.0.1", 0, **options)


@pytest.fixture
def server(user_home):
    with closing(PasswordServer(user_home / ".ssh/known_hosts")) as server:
        yield server


def test_a_job_logs_in_with_a_password_and_never_shows_it(root, server, tmp_path, esx, esx_home):
    write(root, ["a.txt"])
    job = {"name": "test", "fs": {"url": str(root)}, "server": server.settings()}
    (tmp_path / "job.json").write_text(json.dumps(job))
    runs = [
        esx("run", "job.json", "--loop", 1, "--trace", "--to", "1.ndjson"),
        esx("crawl", server.url(root), "--debug", "--json", "--to", "2.ndjson"),
    ]
    assert [run.returncode for run in runs] == [0, 0]
    written = [*tmp_path.glob("*.ndjson"), *tmp_path.glob("job_*"), *esx_home.rglob("*")]
    texts = [path.read_bytes().decode("latin-1") for path in written if path.is_file()]
    assert "text of 'a.txt'" in texts[0] and "text of 'a.txt'" in texts[1]
    assert not [text for text in texts + [run.output for run in runs] if "w0rd" in text]


def test_a_wrong_password_is_tried_once_and_gets_one_line(root, server, esx):
    result = esx("crawl", server.url(root).replace("w0rd", "word"))
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "refused the login" in result.stderr
    assert server.logins <= 2  # as a password, and in answer to a prompt


def test_a_password_goes_only_to_its_own_host(root, server):
    settings = {f"server.{key}": value for key, value in server.settings().items()}
    with pytest.raises(UsageError, match="refused the login"):
        listing(f"ssh://127.0.0.1:{server.port}{root}", **settings | {"server.hostname": "other"})
    assert server.logins == 0


def test_pem_path_and_known_hosts_are_relative_to_the_job_file(root, openssh, tmp_path):
    write(root, ["a.txt"])
    folder = write(tmp_path / "jobs", {"hosts": openssh.known_host()})
    key = asyncssh.read_private_key(openssh.key)
    key.write_private_key(folder / "key.pem", "pkcs8-pem", passphrase="open sesame")
    server = {"hostname": "127.0.0.1", "port": openssh.port, "username": openssh.user}
    server |= {"protocol": "ssh", "pem_path": "key.pem", "known_hosts": "hosts"}
    write(folder, {"job.json": json.dumps({"fs": {"url": str(root)}, "server": server})})
    options = {"job_file": folder / "job.json", "to": "local", "workers": 1}
    with pytest.raises(UsageError, match=r"passphrase goes in server.password"):
        crawl(**options)
    assert crawl(**options, settings={"server.password": "open sesame"}).indexed == 1


def test_the_users_ssh_config_is_followed(root, openssh, user_home):
    config = (
        f"Host files\n HostName 127.0.0.1\n Port {openssh.port}\n User {openssh.user}\n"
        f" IdentityFile {openssh.key}\n UserKnownHostsFile {user_home}/hosts\n"
    )
    write(user_home, {".ssh/config": config, "hosts": openssh.known_host()})
    write(root, ["a.txt"])
    # Should the alias be ignored, nothing must be looked up or contacted.
    assert asyncssh.SSHClientConnectionOptions(host="files", config=()).host == "127.0.0.1"
    assert listed(f"ssh://files{root}") == ["a.txt"]


def test_the_users_agent_is_asked(
    root, openssh, over_ssh, user_home, monkeypatch, tmp_path_factory
):
    url = over_ssh(write(root, ["a.txt"]))
    (user_home / ".ssh/id_ed25519").unlink()
    with pytest.raises(UsageError, match="refused the login"):
        listed(url)
    address = tmp_path_factory.mktemp("a") / "s"
    command = [require("ssh-agent"), "-D", "-a", address]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            monkeypatch.setenv("SSH_AUTH_SOCK", str(address))
            subprocess.run([require("ssh-add"), "-q", openssh.key], check=True)
            assert listed(url) == ["a.txt"]
        finally:
            agent.terminate()


def test_an_unknown_host_gets_its_fingerprint_and_a_command(root, openssh, over_ssh, user_home):
    url = over_ssh(write(root, ["a.txt"]))
    (user_home / ".ssh/known_hosts").unlink()
    with pytest.raises(UsageError, match="known_hosts") as refusal:
        listed(url)
    shown = subprocess.check_output([require("ssh-keygen"), "-lf", openssh.host_key], text=True)
    assert shown.split()[1] in str(refusal.value)
    subprocess.run(str(refusal.value).partition("trust it with: ")[2], shell=True, check=True)
    assert listed(url) == ["a.txt"]


def test_a_changed_host_key_is_refused(root, openssh, over_ssh, user_home, tmp_path):
    url = over_ssh(root)
    other = new_key(tmp_path / "other").with_suffix(".pub").read_text()
    write(user_home, {".ssh/known_hosts": f"[127.0.0.1]:{openssh.port} {other}"})
    with pytest.raises(UsageError, match="key has changed"):
        listed(url)


def test_a_server_that_is_down_or_mute_gets_a_clear_message():
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        url = f"ssh://127.0.0.1:{mute.getsockname()[1]}/data"
        with pytest.raises(EsxError, match=f"{url} cannot be read: the connection was refused"):
            listing(url)
        mute.listen()
        with pytest.raises(EsxError, match=f"{url} .*timed out after 200ms"):
            listing(url, timeout="200ms")


def test_awkward_names_and_sizes_arrive_whole(root, over_ssh, tmp_path):
    sizes = (0, 1, 2**15, 2**20 - 1, 2**20, 2**20 + 1, 3 * 2**20)
    files = {f"{size}.bin": os.urandom(size) for size in sizes}
    files |= dict.fromkeys(
        ["a [1]*.txt", "b?c=d#e.txt", "%41 ~.txt", "x::y/u@h:1.txt", "~/n\n"], b"x"
    )
    report, found = export(over_ssh(write(root, files)), tmp_path, checksum="MD5")
    _, expected = export(root, tmp_path, checksum="MD5")
    assert report.indexed == len(files)
    for documents in (found, expected):
        for name, document in documents.items():
            documents[name] = document["file"]["checksum"], document["path"]
    assert found == expected


@pytest.mark.parametrize("folder", ["docs", "stuck"])
def test_a_listing_that_hangs_times_out_and_deletes_nothing(root, server, index, folder):
    write(root, ["stuck/a.txt", *(f"{n}/b.txt" for n in range(8))])
    index.crawl(server.url(root))
    server.hangs_on = folder
    report = index.crawl(server.url(root), timeout="1s")
    [problem] = report.problems
    assert f"127.0.0.1:{server.port}" in problem and folder in problem and "timed out" in problem
    assert (server.hung, len(index.files())) == (2, 9)
    assert report.unchanged == (8 if folder == "stuck" else 0)


def test_openssh_falling_silent_in_a_listing_deletes_nothing(openssh, over_ssh, index):
    # The private folders above a source are listed for their owners, and pytest's may be large.
    with TemporaryDirectory() as folder, closing(Relay(openssh.port)) as relay:
        write(root := Path(folder, "docs"), ["top.txt", *(f"wide/{n:0100}" for n in range(200))])
        url = over_ssh(root, relay.port)
        index.crawl(url, index_content=False)
        relay.stall_after = 20_000
        report = index.crawl(url, index_content=False, timeout="3s")
    assert f"{url}/wide/" in report.problems[0] and "timed out after 3s" in report.problems[0]
    assert (report.unchanged, len(index.files())) == (1, 201)


def test_passes_leave_no_connection_open(root, openssh, over_ssh):
    url = over_ssh(write(root, ["a/b.txt"]))
    for _ in range(5):
        listing(url)
    wait_for(lambda: not connections_to(openssh.port))


def test_downloads_that_all_hang_are_given_up_soon(root, server, index):
    write(root, [f"{n}.txt" for n in range(200)])
    server.hangs_on = ".txt"
    report = index.crawl(server.url(root), timeout="1s")
    assert report.failed == 200 and "timed out" in report.failures[0].reason
    assert server.hung < 100
    server.hangs_on = None
    assert index.crawl(server.url(root)).indexed == 200


@pytest.mark.parametrize("cut_after", [8_000, 900_000], ids=["listing", "downloading"])
def test_a_dropped_connection_is_made_again(root, openssh, over_ssh, tmp_path, cut_after):
    write(root, {f"{n % 10}/{n}.txt": f"{n:5}" * 4000 for n in range(100)})
    with closing(Relay(openssh.port)) as relay:
        relay.cut_after = cut_after
        report, documents = export(over_ssh(root, relay.port), tmp_path)
    assert (relay.cuts, report.ok) == (1, True)
    assert {name: doc["content"] for name, doc in documents.items()} == {
        f"{n}.txt": f"{n:5}" * 4000 for n in range(100)
    }


def test_only_what_is_needed_is_downloaded(root, server, index):
    url = server.url(write(root, {"small.txt": "tiny", "large.txt": "large " * 500}))
    assert index.crawl(url, index_content=False).indexed == 2
    assert server.opened == []
    report = index.crawl(url, checksum="MD5", **{"limits.download_size": "1kb"})
    assert (report.indexed, server.opened) == (2, ["small.txt"])
    assert "limits.download_size" in report.warned[0].reason
    assert index.crawl(url, checksum="MD5").indexed == 1
    assert server.opened == ["small.txt", "large.txt"]


def test_why_finds_a_remote_file_by_its_url_or_path(root, over_ssh, esx):
    url = over_ssh(write(root, ["a b.txt", ".git/c"]))
    crawl(url, name="far", workers=1)
    for place in (f"{url}/a%20b.txt", f"{root}/a b.txt", "a b.txt"):
        assert esx("why", "far", place, "--json").json["documents"] == 1
    assert "fs.hidden" in esx("why", "far", f"{url}/.git/c").stdout


@pytest.mark.parametrize(
    ("server", "path", "source"),
    [
        ({"port": 22}, "/no/such//place/", "ssh://127.0.0.1/no/such/place"),
        ({"port": 2222}, "papers", "ssh://127.0.0.1:2222/~/papers"),
        ({"hostname": "::1"}, "/", "ssh://[::1]/"),
    ],
)
def test_a_bare_path_is_on_the_named_server(server, path, source):
    settings = {"server": {"protocol": "SSH", "hostname": "127.0.0.1"} | server}
    assert assemble([path], overrides=settings)[0].sources == (source,)
    assert assemble(overrides=settings | {"fs.url": path})[0].sources == (source,)


def test_a_tilde_is_the_users_home_on_the_server(root, over_ssh, openssh):
    home = os.path.realpath(pwd.getpwnam(openssh.user).pw_dir)
    path = os.path.relpath(write(root, ["a.txt"]), home)
    assert listed(over_ssh(f"/~/{path}")) == ["a.txt"]


@pytest.mark.parametrize("route", ["gate", "gate,{user}@127.0.0.1:{port}"])
def test_known_hosts_reaches_a_jump_host(root, openssh, over_ssh, user_home, tmp_path, route):
    over_ssh(write(root, ["a.txt"]))
    (user_home / ".ssh/known_hosts").unlink()
    with closing(Relay(openssh.port)) as gate:
        route = route.format(user=openssh.user, port=openssh.port)
        config = (
            f"Host gate\n HostName 127.0.0.1\n Port {gate.port}\n"
            f"Host files\n HostName 127.0.0.1\n Port {openssh.port}\n ProxyJump {route}\n"
        )
        write(user_home, {".ssh/config": config})
        settings = {"server.known_hosts": str(tmp_path / "hosts")}
        write(tmp_path, {"hosts": openssh.known_host()})
        with pytest.raises(UsageError, match=f"ssh-keyscan -p {gate.port} 127.0.0.1 >> .*/hosts"):
            listed(f"ssh://files{root}", **settings)
        write(tmp_path, {"hosts": openssh.known_host() + openssh.known_host(gate.port)})
        assert listed(f"ssh://files{root}", **settings) == ["a.txt"]
        wait_for(lambda: not connections_to(gate.port))


def connections_to(port):
    return [c for c in psutil.Process().net_connections() if c.raddr and c.raddr.port == port]


def test_an_unchanged_tree_costs_no_request_beyond_its_listing(root, over_ssh, monkeypatch):
    url = over_ssh(write(root, [f"{n}/inner/a.txt" for n in range(10)]))
    crawl(url, workers=1)
    asked = []
    for name in ("stat", "statvfs"):
        request = getattr(asyncssh.SFTPClient, name)

        def count(self, path, request=request, **options):
            asked.append(os.fsdecode(path))
            return request(self, path, **options)

        monkeypatch.setattr(asyncssh.SFTPClient, name, count)
    assert crawl(url, workers=1).unchanged == 10
    markers = {str(above / ".fscrawlerignore") for above in root.parents}
    assert set(asked) == {str(root), f"{root}/..", *markers}
