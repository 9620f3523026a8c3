"""Read `host[:port][/prefix]/index[/type]`, and give each end of a copy its own credentials."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote, urlsplit

from esx import EsxError, Secrets, UsageError
from esx.cluster import Cluster, Connection, Refusal, decode

#: Values of the `elasticsearch` section by name, or assignments as after `--set`.
ConnectionSettings = Mapping[str, Any] | Sequence[str]
_CONNECTING = (
    *("username", "password", "api_key", "ca_cert", "ssl_verification", "headers", "retry_for"),
    *("client_cert", "client_key", "client_key_password"),
    *("aws_region", "aws_service", "aws_profile"),
)
_PROBE_SECONDS = 10


@dataclass(frozen=True)
class IndexUrl:
    """A cluster, and the `names` in the path after it: an index and a type, if any."""

    connection: Connection
    names: tuple[str, ...] = ()

    @property
    def index(self) -> str | None:
        return unquote(self.names[0]) if self.names else None

    @property
    def type(self) -> str | None:
        return unquote(self.names[1]) if len(self.names) > 1 else None


def parse_address(
    typed: str,
    *,
    prefix: str = "ESX_",
    settings: ConnectionSettings = (),
    timeout: float = 60,
    compress: bool = False,
) -> IndexUrl:
    """Without a scheme, it is http and the port defaults to 9200. See also `with_prefix`."""
    typed = typed.strip()
    has_scheme = re.match(r"[A-Za-z]+://", typed)
    secrets = Secrets()
    public = secrets.hide(typed if has_scheme else f"http://{typed}")
    scheme, _, rest = public.partition("://")
    host, *names = rest.rstrip("/").split("/")
    if not has_scheme and not re.search(r":\d+$", host):
        host += ":9200"
    connection = Connection.from_settings(
        _read_settings(settings) if settings else None,
        url=f"{scheme}://{host}",
        login=secrets.login(public),
        prefix=prefix,
        compress=compress,
    )
    if not all(names) or urlsplit(public).query or "@" in host:
        raise _unreadable(connection)
    return IndexUrl(replace(connection, timeout=timeout), tuple(names))


def _read_settings(given: ConnectionSettings) -> Any:
    from esx import cluster_settings

    if isinstance(given, Mapping):
        settings = cluster_settings((), dict(given))
    else:
        settings = cluster_settings(given)
    defaults = type(settings)()
    for name in settings.__struct_fields__:
        if name not in _CONNECTING and getattr(settings, name) != getattr(defaults, name):
            raise UsageError(
                f"elasticsearch.{name} has no effect here. These do: {', '.join(_CONNECTING)}."
            )
    return settings


def with_prefix(
    address: IndexUrl, prefix: str | None, *, flag: str = "--prefix", most_names: int = 2
) -> IndexUrl:
    """Move the path at which a proxy serves the cluster from the names to the connection.

    `HOST/a/b` is the index `a` and a type, or the index `b` of a cluster at `/a`. Unless the user
    gave the `prefix`, it depends on which of the two answers as a cluster.
    """
    names = address.names
    if prefix is not None:
        parts = tuple(filter(None, prefix.split("/")))
        if names[: len(parts)] != parts:
            raise UsageError(f"{flag} is {prefix}, so the URL's path must start with that.")
        found = [_shifted(address, len(parts))]
    elif len(names) > min(most_names, 1):
        lengths = range(max(len(names) - most_names, 0), len(names) + 1 - min(most_names, 1))
        found = _clusters([_shifted(address, length) for length in lengths]) or [address]
    else:
        found = [address]
    if len(found) > 1:
        places = [each.connection.address for each in found]
        choices = [f"{flag} {urlsplit(place).path or '/'}" for place in places]
        raise UsageError(
            f"Both {' and '.join(places)} are clusters, so the index may be"
            f" {' or '.join(str(each.index) for each in found)}. Add {' or '.join(choices)}."
        )
    if len(found[0].names) > 2:
        raise _unreadable(found[0].connection)
    return found[0]


def _shifted(address: IndexUrl, length: int) -> IndexUrl:
    url = "/".join([address.connection.address, *address.names[:length]])
    return IndexUrl(replace(address.connection, urls=(url,)), address.names[length:])


def _clusters(candidates: list[IndexUrl]) -> list[IndexUrl]:
    found, doubt = [], None
    for candidate in candidates:
        try:
            if _is_cluster(candidate.connection):
                found.append(candidate)
        except EsxError as error:
            # Above a cluster's path, a proxy may answer anything. Below, a fault hides the truth.
            if found:
                raise
            doubt = error
    if doubt and not found:
        raise doubt
    return found


def _is_cluster(connection: Connection) -> bool:
    with Cluster(connection) as cluster:
        try:
            timeout = min(connection.timeout, _PROBE_SECONDS)
            about = decode(cluster.request("GET", "/", type=bytes, retry=False, timeout=timeout))
            return isinstance(about["version"]["number"], str)
        except Refusal as refusal:
            if refusal.status == 401:
                raise
            # A user with no cluster privilege is told which one is lacking.
            return "cluster:monitor/main" in refusal.reason
        except (ValueError, LookupError, TypeError):
            return False


def _unreadable(connection: Connection) -> UsageError:
    return UsageError(
        f"Cannot read the path after {connection.address}. Write HOST[:PORT][/PREFIX]/INDEX[/TYPE]."
    )


def is_pattern(expression: str) -> bool:
    return "*" in expression or "," in expression or expression == "_all"


def share_credentials(end: IndexUrl, other: IndexUrl) -> IndexUrl:
    """Fill in what one end lacks from the other, but never send a secret to a different server."""
    ours, theirs = end.connection, other.connection
    if ours.urls != theirs.urls:
        return end
    if not (ours.login or ours.api_key or ours.aws or ours.certificate or ours.headers):
        ours = replace(ours, headers=theirs.headers)
    if not (ours.login or ours.api_key or ours.aws or "authorization" in dict(ours.headers)):
        ours = replace(ours, login=theirs.login, api_key=theirs.api_key, aws=theirs.aws)
    ca_cert, certificate = ours.ca_cert or theirs.ca_cert, ours.certificate or theirs.certificate
    return replace(end, connection=replace(ours, ca_cert=ca_cert, certificate=certificate))
