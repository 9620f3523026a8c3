"""Turn what goes wrong with a cluster into one line that says what to do."""

import re
import sys
from typing import Any

from esx.cluster.connection import Connection, transport_port_error
from esx.cluster.decoding import decode
from esx.errors import EsxError, Unavailable, UsageError, describe
from esx.secrets import Secrets

BLOCKED = "cluster_block_exception"
#: In the reason for refusing a large query, which OpenSearch sends with HTTP 500.
TOO_MANY_CLAUSES = "maxClauseCount"
_CERTIFICATE_ALERTS = "ALERT_.*(CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE)"


class Refusal(UsageError):
    """The server understood a request and refused it, with this status, error type and reason."""

    def __init__(self, message: str, status: int = 0, type: str = "", reason: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.type = type
        self.reason = reason

    @property
    def lacks_analysis(self) -> bool:
        """Whether an index needs a tokenizer or a filter that the server does not have."""
        part = "(char_filter|filter|tokenizer)"
        return re.search(f"(?i)(unknown|failed to find) {part}", self.reason) is not None


def explain(error: BaseException, connection: Connection) -> EsxError:
    """Restate an exception of the client: Unavailable if waiting may help, else a UsageError."""
    if isinstance(error, EsxError):
        return error
    # Only a program that has imported the client, which is slow, can meet its exceptions.
    if client := sys.modules.get("elasticsearch"):
        if isinstance(error, client.ApiError):
            reply: Any = error
            return explain_reply(reply.meta.status, reply.body, connection)
        if isinstance(error, client.SerializationError):
            return not_a_cluster(connection, "its reply is not JSON")
    return _explain_no_reply(error, connection)


def not_a_cluster(connection: Connection, evidence: str) -> UsageError:
    return UsageError(
        f"{connection.address} is not Elasticsearch or OpenSearch ({evidence})."
        " Check the host, port and path."
    )


def type_and_reason(error: Any) -> tuple[str, str]:
    """Read the `error` of a reply or of a bulk item, with its causes."""
    if not isinstance(error, dict):
        return "", " ".join(str(error or "").split())[:500]
    reasons: list[str] = []
    cause: Any = error
    while isinstance(cause, dict):
        reason = " ".join(str(cause.get("reason") or "").split())
        if not any(reason in known for known in reasons):
            reasons.append(reason)
        cause = cause.get("caused_by") or next(iter(cause.get("root_cause") or ()), None)
    return str(error.get("type", "")), ": ".join(filter(None, reasons))[:1000]


def explain_reply(status: int, body: Any, connection: Connection) -> EsxError:
    if isinstance(body, bytes):
        try:
            body = decode(body)
        except ValueError:
            body = None
    about = body if isinstance(body, dict) else {}
    # AWS's gateway answers with a message alone.
    kind, reason = type_and_reason(
        about.get("error") or about.get("message") or about.get("Message")
    )
    # For a wrong signature it goes on to quote the request, with its session token.
    reason = reason.partition(" The Canonical String")[0]
    secrets = Secrets()
    secrets.add(connection.secrets)
    reason = secrets.redact(reason)
    where, prefix = connection.address, connection.prefix
    detail = f"HTTP {status}: {reason}" if reason else f"HTTP {status}"
    is_fault = status >= 500 and status != 501 and TOO_MANY_CLAUSES not in reason
    if status in (408, 429) or is_fault or kind == BLOCKED:
        return Unavailable(f"{where} cannot serve requests now ({detail}).")
    if 300 <= status < 400:
        message = f"{where} redirects elsewhere ({detail}). Use the cluster's own URL."
    elif connection.aws and status in (401, 403) and not kind:
        message = (
            f"{where} refused the AWS signature for {connection.aws.region} ({detail})."
            " Check the region, the credentials and the access policy."
        )
        # Not 403, which callers take for the lack of one privilege.
        status = 403 if "not authorized" in reason else 401
    elif status != 401:
        message = f"{where} refused a request ({detail})."
    elif connection.api_key:
        message = f"{where} refused the API key (HTTP 401). Check it, or set {prefix}API_KEY."
    elif connection.login:
        message = (
            f"{where} refused the user name or password (HTTP 401)."
            f" Check them, or set {prefix}USERNAME and {prefix}PASSWORD."
        )
    elif connection.certificate or "authorization" in dict(connection.headers):
        given = "client certificate" if connection.certificate else "Authorization header"
        message = f"{where} knows no user by the {given} (HTTP 401)."
    else:
        message = (
            f"{where} needs a login (HTTP 401)."
            f" Set {prefix}USERNAME and {prefix}PASSWORD, or {prefix}API_KEY."
        )
    return Refusal(message, status, kind, reason)


def _explain_no_reply(error: BaseException, connection: Connection) -> EsxError:
    import ssl
    from http.client import BadStatusLine, RemoteDisconnected

    where = connection.address
    cause = _root_cause(error)
    certificate_hint = (
        f"If it needs a client certificate, set {connection.prefix}CLIENT_CERT and"
        f" {connection.prefix}CLIENT_KEY."
    )
    if isinstance(cause, ssl.SSLCertVerificationError):
        return UsageError(
            f"The certificate of {where} is not trusted ({cause.verify_message.rstrip('.')})."
            f" Set {connection.prefix}CA_CERT to the file of the CA that issued it for this host."
        )
    if isinstance(cause, ssl.SSLError) and cause.reason in (
        "WRONG_VERSION_NUMBER",
        "RECORD_LAYER_FAILURE",
        "PACKET_LENGTH_TOO_LONG",
    ):
        return UsageError(f"{where} does not speak TLS. Try http:// in place of https://.")
    if isinstance(cause, ssl.SSLError) and re.search(_CERTIFICATE_ALERTS, cause.reason or ""):
        if connection.certificate:
            return UsageError(f"{where} refused the client certificate ({cause.reason}).")
        return UsageError(f"{where} refused the connection ({cause.reason}). {certificate_hint}")
    if isinstance(cause, BadStatusLine) and "HTTP port" in str(cause):
        return transport_port_error(where)
    if isinstance(cause, RemoteDisconnected | ConnectionResetError | ssl.SSLEOFError):
        hint = "If it uses TLS, write https://." if where.startswith("http:") else certificate_hint
        return Unavailable(f"{where} closed the connection without a reply. {hint}")
    if isinstance(cause, BadStatusLine):
        return not_a_cluster(connection, "it does not speak HTTP")
    if timed_out(error):
        return Unavailable(f"{where} did not answer in time. Is the server running?")
    return Unavailable(f"Cannot reach {where}: {describe(cause)}. Is the server running?")


def timed_out(error: BaseException) -> bool:
    return isinstance(_root_cause(error), TimeoutError)


def _root_cause(error: BaseException) -> BaseException:
    # urllib3 passes some causes as arguments.
    inner = error.__cause__ or next((a for a in error.args if isinstance(a, BaseException)), None)
    return _root_cause(inner) if inner else error
