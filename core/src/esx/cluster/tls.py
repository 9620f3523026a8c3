"""Whom a connection trusts, and the certificate that it shows."""

import ssl

from esx.cluster.connection import Connection
from esx.errors import UsageError


def tls_context(connection: Connection) -> ssl.SSLContext:
    if not connection.verify:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif connection.ca_cert:
        context = _trusting(connection.ca_cert)
    else:
        import certifi

        context = ssl.create_default_context()
        context.load_verify_locations(certifi.where())
    if own := connection.certificate:
        try:
            # Given no password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(own.file, own.key, own.password or "")
        except OSError as error:
            reason = error.strerror
            if isinstance(error, ssl.SSLError):
                reason = (
                    "it needs a PEM certificate and its key, with"
                    f" {connection.prefix}CLIENT_KEY_PASSWORD if that is encrypted"
                )
            files = " and ".join(filter(None, (own.file, own.key)))
            raise UsageError(f"Cannot use the client certificate in {files}: {reason}.") from None
    return context


def _trusting(ca_file: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        reason = (
            "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise UsageError(f"Cannot use the CA file {ca_file}: {reason}.") from None
    # Trust the CA as it is. Python 3.13 would refuse those that Elasticsearch 8 makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
