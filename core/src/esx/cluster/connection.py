"""Where a cluster is and how to log in to it."""

import base64
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from esx.errors import UsageError
from esx.secrets import Secrets, is_secret_name
from esx.settings.builtin import ElasticsearchSettings, Node
from esx.urls import DEFAULT_PORTS

Login = tuple[str, str | None]
_TRANSPORT_PORT = 9300
_OWN_HEADERS = ("accept", "content-type", "content-length", "content-encoding", "transfer-encoding")


@dataclass(frozen=True)
class ClientCertificate:
    """PEM files. Without `key`, that is in `file` too."""

    file: str
    key: str | None = None
    password: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class AwsSigning:
    region: str
    service: str
    profile: str | None = None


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
    certificate: ClientCertificate | None = None
    aws: AwsSigning | None = None
    #: Names in lower case, and values.
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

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
        and learns the rest. A relative file in the settings is looked for in `folder`.
        """
        settings = settings or ElasticsearchSettings()
        secrets = secrets or Secrets()
        urls = [secrets.hide(typed.strip()) for typed in ([url] if url else _node_urls(settings))]
        login = login or next(filter(None, map(secrets.login, urls)), None)
        login, api_key = _credentials(login, settings, prefix)
        nodes = tuple(dict.fromkeys(map(_canonical, urls)))

        def chosen(name: str) -> str | None:
            return getattr(settings, name) or os.environ.get(f"{prefix}{name.upper()}") or None

        def file(name: str) -> str | None:
            path = os.path.expanduser(chosen(name) or "")
            if getattr(settings, name) and folder and os.path.exists(os.path.join(folder, path)):
                path = os.path.join(folder, path)
            return os.path.abspath(path) if path else None

        certificate = aws = None
        if own := file("client_cert"):
            certificate = ClientCertificate(own, file("client_key"), chosen("client_key_password"))
        elif chosen("client_key"):
            raise UsageError(f"A client key needs its certificate: set {prefix}CLIENT_CERT.")
        if any(map(chosen, ("aws_region", "aws_service", "aws_profile"))):
            aws = _aws_signing(nodes[0], chosen, prefix)
        connection = cls(
            urls=nodes,
            login=login,
            api_key=api_key,
            ca_cert=file("ca_cert"),
            verify=settings.ssl_verification,
            timeout=float(settings.timeout),
            retry_for=float(settings.retry_for),
            compress=compress,
            prefix=prefix,
            certificate=certificate,
            aws=aws,
            headers=_headers(settings, prefix),
        )
        secrets.add(connection.secrets)
        if aws and (login or api_key or "authorization" in dict(connection.headers)):
            raise UsageError(
                f"{connection.address} has both AWS signing and a login or key. Keep one of them."
            )
        return connection

    @property
    def secrets(self) -> list[str | None]:
        """What must not be shown, should a server quote it."""
        # Of `Bearer TOKEN`, the token.
        tokens = [
            value.rpartition(" ")[2] if name.endswith("authorization") else value
            for name, value in self.headers
            if is_secret_name(name)
        ]
        key_password = self.certificate.password if self.certificate else None
        return [self.api_key, self.login and self.login[1], key_password, *tokens]

    @property
    def is_aws_serverless(self) -> bool:
        return self.aws is not None and self.aws.service == "aoss"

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
        valid = parts.scheme in DEFAULT_PORTS and port != 0 and re.fullmatch(r"[\w.:%-]+", host)
        host.encode("idna")
    except ValueError:
        valid = False
    if not valid or re.search(r"[?#\s]", url):
        shown = url.rpartition("@")[2]
        raise UsageError(f"{shown!r} is not a cluster's URL. Write it as http(s)://HOST:9200.")
    host = f"[{host}]" if ":" in host else host
    if port == _TRANSPORT_PORT:
        raise transport_port_error(f"{host}:{port}")
    return f"{parts.scheme}://{host}:{port or DEFAULT_PORTS[parts.scheme]}{parts.path.rstrip('/')}"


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


def _aws_signing(url: str, chosen: Callable[[str], str | None], prefix: str) -> AwsSigning:
    """What is not chosen is read from a host such as NAME.eu-west-1.es.amazonaws.com."""
    host = re.search(r"\.([\w-]+)\.(es|aoss)\.amazonaws\.com(\.cn)?$", urlsplit(url).hostname or "")
    region = (chosen("aws_region") or (host[1] if host else "")).strip().lower()
    service = (chosen("aws_service") or (host[2] if host else "es")).strip().lower()
    if not re.fullmatch(r"[a-z0-9-]+", region):
        raise UsageError(f"Signing for AWS needs a region, as in {prefix}AWS_REGION=eu-west-1.")
    if service not in ("es", "aoss"):
        raise UsageError(f"The AWS service is es, or aoss for Serverless; not {service!r}.")
    return AwsSigning(region, service, chosen("aws_profile"))


def _headers(settings: ElasticsearchSettings, prefix: str) -> tuple[tuple[str, str], ...]:
    lines = filter(str.strip, os.environ.get(f"{prefix}HEADERS", "").splitlines())
    pairs = [*(line.partition(":")[::2] for line in lines), *settings.headers.items()]
    headers = {name.strip().lower(): value.strip() for name, value in pairs}
    for name, value in headers.items():
        # The message quotes neither, since a mistyped header may be all secret.
        if not re.fullmatch(r"(?a)[\w.-]+", name) or not re.fullmatch(r"[ -~]+", value):
            raise UsageError(
                "A header for the cluster needs a name and a value, in ASCII and on one line."
                f" In {prefix}HEADERS, write each as Name: value."
            )
        if name in _OWN_HEADERS:
            raise UsageError(f"The header {name} is for esx to set.")
    return tuple(headers.items())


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
