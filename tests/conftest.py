"""Fixtures for every test: the real CLI, real servers, and loopback sites and proxies.

ESX_TEST_SERVERS  "all", or a list such as "elasticsearch7,opensearch3"
ESX_TEST_URL      servers of one's own, separated by commas, instead of starting any
ESX_TEST_CACHE    where downloads are kept
"""

import os
import signal
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support import secured, servers, sigv4
from support.cli import Esx
from support.cluster import Cluster
from support.distributions import FULLEST, chosen_kinds, default_kinds
from support.pool import Pool
from support.programs import WINDOWS, missing, needed
from support.proxy import Proxy
from support.site import Site

POOL = pytest.StashKey[Pool]()


def own_urls():
    return os.environ.get("ESX_TEST_URL", "").replace(",", " ").split()


def pytest_configure(config):
    # A shell's background jobs ignore Ctrl-C, and so would every command that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        chosen_kinds()
    except ValueError as error:
        raise pytest.UsageError(error) from None
    if hasattr(config, "workerinput"):
        folder, owner = config.workerinput["esx_pool"]
        config.stash[POOL] = Pool(Path(folder), owner)
    else:
        config.stash[POOL] = Pool(Path(tempfile.mkdtemp(prefix="esx-pool-")), os.getpid())
        config.add_cleanup(config.stash[POOL].close)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    pool = node.config.stash[POOL]
    node.workerinput["esx_pool"] = [str(pool.folder), pool.owner]


def pytest_generate_tests(metafunc):
    if "server_under_test" in metafunc.fixturenames:
        # Not the URLs themselves, which may hold passwords.
        names = [f"own{n}" for n in range(1, len(own_urls()) + 1)] or chosen_kinds()
        metafunc.parametrize("server_under_test", names, indirect=True)


def pytest_terminal_summary(terminalreporter, config):
    used = ", ".join(config.stash[POOL].used()) or "none"
    terminalreporter.write_line(f"Real servers used: {used}")


@pytest.fixture(autouse=True)
def esx_home(tmp_path, monkeypatch):
    """Keep calls made in this process, too, away from the developer's state and settings."""
    for name in list(os.environ):
        # Downloads still need the proxy and the cache folder.
        if name.startswith("ESX_") and not name.startswith("ESX_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ESX_HOME", str(tmp_path / "esx-home"))
    return tmp_path / "esx-home"


@pytest.fixture(autouse=WINDOWS)
def links_or_skip(monkeypatch):
    """Windows lets few users make a link, and Wine only pretends to."""

    def symlink(target, link, *options):
        with suppress(OSError):
            make(target, link, *options)
        if not os.path.islink(link):
            pytest.skip("symbolic links cannot be made here")

    make = os.symlink
    monkeypatch.setattr(os, "symlink", symlink)


@pytest.fixture
def esx(tmp_path, esx_home):
    user_home = tmp_path / "user-home"
    user_home.mkdir(exist_ok=True)
    runner = Esx(esx_home, user_home, tmp_path)
    yield runner
    runner.close()


@pytest.fixture
def connect(pytestconfig):
    """Make a Cluster from a URL or a server kind; it is cleaned up after the test."""
    pool = pytestconfig.stash[POOL]

    def connect(where):
        with needed():
            cluster = Cluster(where if "://" in where else pool.url(where))
        pool.record(cluster)
        stack.callback(cluster.clean_up)
        return cluster

    with ExitStack() as stack:
        yield connect


@pytest.fixture
def server_under_test(request):
    name = request.param
    return own_urls()[int(name.removeprefix("own")) - 1] if name.startswith("own") else name


@pytest.fixture
def cluster(server_under_test, connect):
    """Each server under test in turn."""
    return connect(server_under_test)


@pytest.fixture
def one_cluster(connect):
    """The server with the most features (geo_shape, reindex, join, painless)."""
    fullest = max(own_urls(), key=lambda url: len(Cluster(url).modules), default=FULLEST)
    cluster = connect(fullest)
    if "reindex" not in cluster.modules:
        missing("this test needs a full server: install micromamba, or name one in ESX_TEST_URL")
    return cluster


@pytest.fixture
def two_clusters(connect):
    """Two different servers: by default Elasticsearch, then OpenSearch."""
    places = own_urls() or list(dict.fromkeys(chosen_kinds() + default_kinds()))
    if len(places) < 2:
        missing("this test needs two servers, and ESX_TEST_URL names one")
    return connect(places[0]), connect(places[1])


@pytest.fixture
def secured_cluster(pytestconfig, monkeypatch):
    """`secured_cluster(flavor)`: a strict server as its admin sees it, whatever ESX_TEST_URL says.

    `as_user(name)` gives the URL for esx, which is told of the server's CA.
    """
    pool = pytestconfig.stash[POOL]

    def secured_cluster(flavor):
        with needed():
            cluster = secured.SecuredCluster(pool.url(f"secured-{flavor}"))
        pool.record(cluster)
        stack.callback(cluster.clean_up)
        monkeypatch.setenv("ESX_CA_CERT", cluster.ca_file)
        return cluster

    with ExitStack() as stack:
        yield secured_cluster


@pytest.fixture
def private_server():
    """A server for this test alone, which it may restart. It takes many seconds to start."""
    with needed():
        server = servers.start(FULLEST)
    with server:
        yield server


@pytest.fixture
def site():
    """`site(routes, etag=..., last_modified=..., tls=...)` starts a Site."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Site(*args, **options))


@pytest.fixture
def proxy():
    """`proxy(cluster.url, tls=..., basic_auth=..., api_key=...)` starts a Proxy."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Proxy(*args, **options))


@pytest.fixture(scope="session")
def corpus():
    """Real documents, feeds and catalogue records, which are not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "corpus"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/corpus beside the checkout")
    return folder


@pytest.fixture
def aws(tmp_path, monkeypatch):
    """Dummy AWS keys in place of the developer's, and no look-up of the machine's role."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in sigv4.dummy_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
