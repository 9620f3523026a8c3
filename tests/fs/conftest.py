import os
from contextlib import closing

import pytest
from fs.remotes import OpenSsh, Samba
from fs.trees import dotted

from esx import crawl
from esx.runtime import dispatcher
from support.machine import WorkerInThread
from support.programs import WINDOWS, needed, skip_on_windows
from support.stores import LocalStore

# Their servers, OpenSSH and Samba, are POSIX programs.
collect_ignore = ["test_smb.py", "test_ssh.py"] if WINDOWS else []


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    """Keep the developer's own keys, agent and SSH configuration out of it."""
    home = tmp_path / "user-home"
    (home / ".ssh").mkdir(parents=True, exist_ok=True)
    monkeypatch.setenv("USERPROFILE" if WINDOWS else "HOME", str(home))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return home


@pytest.fixture(autouse=WINDOWS)
def few_processes(request, monkeypatch):
    """Wine is slow to start a process. Commands, services and tests/windows have real workers."""
    if (
        request.path.stem not in ("test_service", "test_watch")
        and "memory" not in request.node.name
    ):
        monkeypatch.setattr(dispatcher, "Worker", WorkerInThread)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


@pytest.fixture(scope="session")
def openssh(tmp_path_factory):
    skip_on_windows("OpenSSH's server is started as a POSIX program")
    with needed():
        server = OpenSsh(tmp_path_factory.mktemp("sshd"))
    with closing(server):
        yield server


@pytest.fixture
def over_ssh(openssh, user_home):
    """Set the user up to reach the server. Gives a function from a path to its URL."""

    def url(path, port=openssh.port):
        with (user_home / ".ssh/known_hosts").open("a") as known:
            known.write(openssh.known_host(port))
        return f"ssh://127.0.0.1:{port}{path}"

    (user_home / ".ssh/id_ed25519").write_bytes(openssh.key.read_bytes())
    return url


@pytest.fixture
def samba(root, tmp_path_factory):
    """Shares the root."""
    skip_on_windows("Samba is a POSIX program")
    with needed():
        server = Samba(tmp_path_factory.mktemp("smb"), root)
    with closing(server):
        yield server


@pytest.fixture(params=["local", "ssh", "smb"])
def any_source(request, root):
    if request.param == "smb":
        return request.getfixturevalue("samba").url()
    if request.param == "ssh":
        return request.getfixturevalue("over_ssh")(root)
    return root.as_posix()


@pytest.fixture(params=["local", "ssh"])
def source(request, root):
    """The root, by each way of reaching it."""
    if request.param == "ssh":
        return request.getfixturevalue("over_ssh")(root)
    return root.as_posix()


class Index:
    def __init__(self, cluster):
        self.cluster = cluster
        self.name = cluster.new_name()
        self.url = f"{cluster.url}/{self.name}"

    def crawl(self, *sources, allow_mass_delete=False, **settings):
        options = {"workers": 1, "allow_mass_delete": allow_mass_delete}
        return crawl(*sources, to=self.url, settings=dotted(settings), **options)

    def documents(self):
        return self.cluster.documents(self.name)

    def files(self):
        """Paths from the root."""
        parts = ((d["path"]["virtual"], d["file"]["filename"]) for d in self.documents().values())
        return sorted("/".join(filter(None, path)) for path in parts)

    def search(self, query, **body):
        self.cluster.request("POST", f"/{self.name}/_refresh")
        reply = self.cluster.request("POST", f"/{self.name}/_search", {"query": query, **body})
        return reply["hits"]["hits"]


class EmbeddedIndex(Index):
    """For Windows, where no server is started. A test that needs more than documents skips."""

    name, url = "docs", "local"

    def __init__(self, home):
        self._store = LocalStore(home)

    @property
    def cluster(self):
        pytest.skip("no server is started on Windows: name one in ESX_TEST_URL")

    def crawl(self, *sources, **settings):
        return super().crawl(*sources, **settings, **{"elasticsearch.index": self.name})

    def documents(self):
        return self._store.documents()


@pytest.fixture
def index(request, esx_home):
    if WINDOWS and not os.environ.get("ESX_TEST_URL"):
        return EmbeddedIndex(esx_home)
    return Index(request.getfixturevalue("one_cluster"))


@pytest.fixture
def index_on_each(cluster):
    return Index(cluster)
