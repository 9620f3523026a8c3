"""Real servers with their own security on, and the roles that docs/targets.md gives.

They are as strict as a careful operator's: TLS, no expensive queries and little memory for writes.
"""

import datetime
import ipaddress
import json
import re
import shutil
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support import servers
from support.cluster import Cluster
from support.distributions import Distribution, fetch
from support.downloads import cached, maven_artifact

PASSWORD = "harbour-lights"
# The bcrypt hash of that password, in a form that both servers read.
HASH = "$2a$04$abcdefghijklmnopqrstuuKw8su2BVfYTZYb9nRrWXA0IP9Ns9Taa"
#: What the documented role calls NAME: the first nine names of `Cluster.new_name`.
NAME = "esx-test-*-000?"
#: What one node may hold of writes under way. By default it is a tenth of the heap.
WRITE_MEMORY = 2 * 2**20
STRICT = {
    "search.allow_expensive_queries": False,
    "indexing_pressure.memory.limit": f"{WRITE_MEMORY}b",
}
# The first version that leaves vectors out of `_source`.
ELASTICSEARCH = Distribution("elasticsearch", "9.2.0", 21)
OPENSEARCH = Distribution("opensearch", "2.19.1", 11, 23)


class SecuredCluster(Cluster):
    def __init__(self, url: str):
        self.ca_file = str(ca_file())
        super().__init__(url, self.ca_file)

    def as_user(self, name: str) -> str:
        return self.url.replace("//admin:", f"//{name}:")


def ca_file() -> Path:
    return cached("certificates", _make_certificates) / "ca.pem"


def documented_role(flavor: str) -> dict:
    manual = (Path(__file__).parents[2] / "docs/targets.md").read_text(encoding="utf-8")
    key = {"elasticsearch": '"privileges"', "opensearch": '"allowed_actions"'}[flavor]
    [block] = [text for text in re.findall(r"(?s)```json\n(.*?)```", manual) if key in text]
    return json.loads(block.replace("NAME", NAME))


@contextmanager
def elasticsearch() -> Iterator[str]:
    """One node, with the users `admin`, `crawler` (the documented role), `writer`, `reader`."""
    reads = ["read", "view_index_metadata"]
    roles = {
        "crawler": documented_role("elasticsearch"),
        "writer": {"indices": [{"names": [NAME, f"{NAME}_*"], "privileges": [*reads, "write"]}]},
        "reader": {"indices": [{"names": [NAME], "privileges": reads}]},
    }
    files = _tls_files() | {
        "role_mapping.yml": 'superuser: ["CN=localhost"]\n',
        "users": "".join(f"{user}:{HASH}\n" for user in ("admin", *roles)),
        "users_roles": "superuser:admin\n" + "".join(f"{role}:{role}\n" for role in roles),
        "roles.yml": "".join(f"{name}:\n  {json.dumps(role)}\n" for name, role in roles.items()),
    }
    settings = STRICT | {
        "xpack.security.enabled": True,
        "xpack.security.autoconfiguration.enabled": False,
        "xpack.security.http.ssl.enabled": True,
        # The node's own certificate serves as a client's. Logging in with one needs a licence.
        "xpack.license.self_generated.type": "trial",
        "xpack.security.authc.realms.file.users.order": 0,
        "xpack.security.authc.realms.pki.certificates.order": 1,
        "xpack.security.http.ssl.client_authentication": "optional",
        "xpack.security.http.ssl.certificate_authorities": ["ca.pem"],
        "xpack.security.http.ssl.key": "node.key",
        "xpack.security.http.ssl.certificate": "node.pem",
    }
    with _node(ELASTICSEARCH, _elasticsearch_home(), settings, files) as server:
        server.resume()
        yield server.url


@contextmanager
def opensearch() -> Iterator[str]:
    """Two nodes, so that replicas exist. Its users are `admin` and `crawler`."""
    home = _opensearch_home()
    ports = [servers.free_port(), servers.free_port()]
    settings = STRICT | {
        "discovery.type": "zen",
        "discovery.seed_hosts": [f"127.0.0.1:{ports[0]}"],
        "cluster.initial_cluster_manager_nodes": [f"node{ports[0]}"],
        "plugins.security.allow_default_init_securityindex": True,
        "plugins.security.nodes_dn": ["CN=localhost"],
        "plugins.security.ssl.http.enabled": True,
    }
    for layer in ("http", "transport"):
        for key, file in {"key": "node.key", "cert": "node.pem", "trustedcas": "ca.pem"}.items():
            settings[f"plugins.security.ssl.{layer}.pem{key}_filepath"] = file
    files = _tls_files() | _security_configuration()
    with ExitStack() as stack:
        nodes = []
        for port in ports:
            own = {"transport.port": port, "node.name": f"node{port}", "cluster.name": "secured"}
            nodes.append(stack.enter_context(_node(OPENSEARCH, home, settings | own, files)))
        with ThreadPoolExecutor() as pool:
            list(pool.map(servers.Server.resume, nodes))
        yield nodes[0].url


def _elasticsearch_home() -> Path:
    return fetch(ELASTICSEARCH)


def _opensearch_home() -> Path:
    return cached("opensearch-2.19.1-secured", _add_security_plugin) / "home"


DOWNLOADS = {"secured-elasticsearch": _elasticsearch_home, "secured-opensearch": _opensearch_home}
SETUPS = {"secured-elasticsearch": elasticsearch, "secured-opensearch": opensearch}


def _node(release: Distribution, home: Path, settings: dict, files: dict) -> servers.Server:
    options = ["-Xms512m", "-Xmx512m", *servers.QUICK_OPTIONS]
    server = servers.Server(release, home, servers.free_port(), options, settings, files)
    server.url = f"https://admin:{PASSWORD}@127.0.0.1:{server.port}"
    server.ca_file = str(ca_file())
    return server


def _tls_files() -> dict[str, str]:
    return {path.name: path.read_text() for path in ca_file().parent.iterdir()}


def _security_configuration() -> dict[str, str]:
    basic = {
        "http_enabled": True,
        "order": 0,
        "http_authenticator": {"type": "basic", "challenge": True},
        "authentication_backend": {"type": "intern"},
    }
    contents = {
        "config": {"config": {"dynamic": {"authc": {"basic": basic}}}},
        "internal_users": {user: {"hash": HASH} for user in ("admin", "crawler")},
        "roles": {"crawler": documented_role("opensearch")},
        "roles_mapping": {"all_access": {"users": ["admin"]}, "crawler": {"users": ["crawler"]}},
        **{name: {} for name in ("action_groups", "tenants", "nodes_dn", "whitelist", "allowlist")},
    }
    return {
        f"opensearch-security/{name}.yml": json.dumps(
            {"_meta": {"type": name.replace("_", ""), "config_version": 2}, **content}
        )
        for name, content in contents.items()
    }


def _add_security_plugin(folder: Path) -> None:
    plugin = maven_artifact("org.opensearch.plugin:opensearch-security:2.19.1.0:zip")
    home = folder / "home"
    # Without modules that these tests do not use, each node starts sooner.
    unused = shutil.ignore_patterns(
        "ingest-*", "lang-expression", "geo", "percolator", "rank-eval", "opensearch-knn"
    )
    shutil.copytree(fetch(OPENSEARCH), home, ignore=unused)
    with zipfile.ZipFile(plugin) as files:
        files.extractall(home / "plugins/opensearch-security")
    for path in [folder, *(home / "plugins").rglob("*")]:
        path.chmod(0o755)


def _make_certificates(folder: Path) -> None:
    """A CA without `keyUsage`, as Elasticsearch 8 makes for itself, and a node's certificate."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    keys = {name: rsa.generate_private_key(65537, 2048) for name in ("ca", "localhost")}

    def issue(name: str, extension: x509.ExtensionType) -> bytes:
        public, signer = keys[name].public_key(), keys["ca"]
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
            .issuer_name(x509.Name.from_rfc4514_string("CN=ca"))
            .public_key(public)
            .serial_number(x509.random_serial_number())
            .not_valid_before(datetime.datetime(2020, 1, 1))
            .not_valid_after(datetime.datetime(2090, 1, 1))
            .add_extension(extension, critical=name == "ca")
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False
            )
            .sign(signer, hashes.SHA256())
        )
        return certificate.public_bytes(serialization.Encoding.PEM)

    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    (folder / "ca.pem").write_bytes(issue("ca", x509.BasicConstraints(ca=True, path_length=None)))
    (folder / "node.pem").write_bytes(issue("localhost", loopback))
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    key = keys["localhost"].private_bytes(*form, serialization.NoEncryption())
    (folder / "node.key").write_bytes(key)
