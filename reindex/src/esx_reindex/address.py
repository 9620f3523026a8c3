"""Read `host[:port]/index[/type]`, and give each end of a copy its own credentials."""

import re
from dataclasses import dataclass, replace
from urllib.parse import unquote, urlsplit

from esx import Secrets, UsageError
from esx.cluster import Connection


@dataclass(frozen=True)
class IndexUrl:
    """A cluster, and the index and type that its URL named, if any."""

    connection: Connection
    index: str | None = None
    type: str | None = None


def parse_address(
    typed: str,
    *,
    prefix: str = "ESX_",
    ca_cert: str | None = None,
    timeout_ms: int = 60_000,
    compress: bool = False,
) -> IndexUrl:
    """Without a scheme, it is http and the port defaults to 9200."""
    typed = typed.strip()
    has_scheme = re.match(r"[A-Za-z]+://", typed)
    secrets = Secrets()
    public = secrets.hide(typed if has_scheme else f"http://{typed}")
    scheme, _, rest = public.partition("://")
    host, *names = rest.rstrip("/").split("/")
    if not has_scheme and not re.search(r":\d+$", host):
        host += ":9200"
    connection = Connection.from_settings(
        url=f"{scheme}://{host}", login=secrets.login(public), prefix=prefix, compress=compress
    )
    if len(names) > 2 or not all(names) or urlsplit(public).query or "@" in host:
        raise UsageError(
            f"Cannot read the path after {connection.address}. Write HOST[:PORT]/INDEX[/TYPE]."
        )
    connection = replace(
        connection, timeout=timeout_ms / 1000, ca_cert=ca_cert or connection.ca_cert
    )
    return IndexUrl(connection, *map(unquote, names))


def is_pattern(expression: str) -> bool:
    return "*" in expression or "," in expression or expression == "_all"


def share_credentials(end: IndexUrl, other: IndexUrl) -> IndexUrl:
    """Fill in what one end lacks from the other, but never send a secret to a different server."""
    ours, theirs = end.connection, other.connection
    if ours.urls != theirs.urls:
        return end
    if not ours.login and not ours.api_key:
        ours = replace(ours, login=theirs.login, api_key=theirs.api_key)
    return replace(end, connection=replace(ours, ca_cert=ours.ca_cert or theirs.ca_cert))
