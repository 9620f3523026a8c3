"""Where a cluster is and how to log in to it."""

import base64
import os
import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from esx.errors import UsageError
from esx.secrets import Secrets
from esx.settings.builtin import ElasticsearchSettings, Node

Login = tuple[str, str | None]
_PORTS = {"http": 80, "https": 443}
_TRANSPORT_PORT = 9300


@dataclass(frozen=True)
class Connection:
    """All that a client needs. It pickles, and its `urls` and its repr hold no secret."""

    urls: tuple[str, ...]
    login: Login | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    ca_cert: str | None = None
    verify: bool = True
    timeout: float = 60
    retry_for: float = 60
    compress: bool = False
    #: Starts the names of the environment variables that messages point to.
    prefix: str = "ESX_"

    @classmethod
    def from_settings(
        cls,
        settings: ElasticsearchSettings | None = None,
        *,
        url: str | None = None,
        login: Login | None = None,
        prefix: str = "ESX_",
        secrets: Secrets | None = None,
        folder: str | None = None,
        compress: bool = False,
    ) -> Self:
        """Describe the cluster at `url`, which names no index, or else the one in `settings`.

        Credentials come from the first that has any: `login` or the URL, the settings, and the
        variables that start with `prefix`. `secrets` may hold logins taken from the URLs already,
        and learns the rest. A relative CA file in the settings is looked for in `folder`.
        """
        settings = settings or ElasticsearchSettings()
        secrets = secrets or Secrets()
        urls = [secrets.hide(typed.strip()) for typed in ([url] if url else _node_urls(settings))]
        login = login or next(filter(None, map(secrets.login, urls)), None)
        login, api_key = _credentials(login, settings, prefix)
        secrets.add([login and login[1], api_key])
        ca_cert = os.path.expanduser(settings.ca_cert or os.environ.get(f"{prefix}CA_CERT", ""))
        if settings.ca_cert and folder and os.path.exists(os.path.join(folder, ca_cert)):
            ca_cert = os.path.join(folder, ca_cert)
        return cls(
            urls=tuple(dict.fromkeys(map(_canonical, urls))),
            login=login,
            api_key=api_key,
            ca_cert=os.path.abspath(ca_cert) if ca_cert else None,
            verify=settings.ssl_verification,
            timeout=float(settings.timeout),
            retry_for=float(settings.retry_for),
            compress=compress,
            prefix=prefix,
        )

    @property
    def address(self) -> str:
        """Names the cluster in messages, whatever the order of its nodes."""
        return ",".join(sorted(self.urls))


def split_url(url: str) -> tuple[str, str | None]:
    """Split `http://host:port[/prefix][/index]` into the cluster's URL, with login, and index."""
    public = Secrets().hide(url)
    _canonical(public)
    tail = urlsplit(public).path.rstrip("/").rpartition("/")[2]
    return url.rstrip("/").removesuffix(tail).rstrip("/"), unquote(tail) or None


def _canonical(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
        valid = parts.scheme in _PORTS and port != 0 and re.fullmatch(r"[\w.:%-]+", host)
        host.encode("idna")
    except ValueError:
        valid = False
    if not valid or re.search(r"[?#\s]", url):
        shown = url.rpartition("@")[2]
        raise UsageError(f"{shown!r} is not a cluster's URL. Write it as http(s)://HOST:9200.")
    host = f"[{host}]" if ":" in host else host
    if port == _TRANSPORT_PORT:
        raise transport_port_error(f"{host}:{port}")
    return f"{parts.scheme}://{host}:{port or _PORTS[parts.scheme]}{parts.path.rstrip('/')}"


def transport_port_error(address: str) -> UsageError:
    return UsageError(
        f"{address} is the port on which nodes talk to each other. Use the HTTP port, usually 9200."
    )


def _node_urls(settings: ElasticsearchSettings) -> list[str]:
    urls = [*settings.urls, *map(_node_url, settings.nodes)]
    if settings.cloud_id and urls:
        raise UsageError("Set either elasticsearch.cloud_id or the nodes' URLs, not both.")
    if settings.cloud_id:
        return [_cloud_url(settings.cloud_id)]
    return [url if "://" in url else f"http://{url}" for url in urls or [_node_url(Node())]]


def _node_url(node: Node) -> str:
    host = f"[{node.host}]" if node.host.count(":") > 1 and "[" not in node.host else node.host
    return node.url or f"{node.scheme}://{host}:{node.port}"


def _cloud_url(cloud_id: str) -> str:
    """A cloud id is `label:base64(domain[:port]$cluster$kibana)`."""
    try:
        encoded = cloud_id.strip().rpartition(":")[2]
        domain, cluster, *_ = base64.b64decode(encoded + "==").decode("ascii").split("$")
    except ValueError:
        raise UsageError(
            "elasticsearch.cloud_id is not valid. Copy it again from the deployment's page."
        ) from None
    domain, _, port = domain.partition(":")
    cluster, _, own_port = cluster.partition(":")
    return f"https://{cluster}.{domain}:{own_port or port or 443}"


def _credentials(
    typed: Login | None, settings: ElasticsearchSettings, prefix: str
) -> tuple[Login | None, str | None]:
    password = settings.password or os.environ.get(f"{prefix}PASSWORD")
    for user, api_key in (
        (typed and typed[0], None),
        (settings.username, settings.api_key),
        (os.environ.get(f"{prefix}USERNAME"), os.environ.get(f"{prefix}API_KEY")),
    ):
        if api_key:
            if not re.fullmatch(r"[!-~]+", api_key.strip()):
                raise UsageError("The API key holds spaces or odd characters. Copy it again.")
            return None, api_key.strip()
        if user:
            return (user, (typed and typed[1]) or password), None
    return None, None
