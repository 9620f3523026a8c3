"""The proxies and certificate authorities that the environment names."""

import os
import ssl
import threading
from contextlib import suppress
from ipaddress import ip_address, ip_network

from esx.http.wire.address import Origin, ParsedUrl, parse


class Routes:
    """Chooses the proxy for an origin, and holds the TLS context that all connections share."""

    def __init__(self) -> None:
        self._proxies: dict[str, str] = {}
        if any(name.lower().endswith("_proxy") for name in os.environ):
            from urllib.request import getproxies_environment

            self._proxies = getproxies_environment()
        self._context: ssl.SSLContext | None = None
        self._lock = threading.Lock()

    def proxy(self, origin: Origin) -> ParsedUrl | None:
        kind = origin.scheme if origin.scheme in self._proxies else "all"
        url = self._proxies.get(kind)
        if not url or self._is_exempt(origin):
            return None
        try:
            return parse(url if "://" in url else f"http://{url}")
        except ValueError:
            raise ValueError(f"{kind}_proxy must be an http or https URL") from None

    def _is_exempt(self, origin: Origin) -> bool:
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        for entry in self._proxies.get("no", "").split(","):
            with suppress(ValueError):
                if ip_address(origin.host) in ip_network(entry.strip(), strict=False):
                    return True
        return bool(proxy_bypass_environment(f"{origin.host}:{origin.port}", self._proxies))

    def tls(self) -> ssl.SSLContext:
        """Built on first use, since loading the authorities takes longer than many requests."""
        with self._lock:
            if self._context is None:
                # OpenSSL itself reads SSL_CERT_FILE and SSL_CERT_DIR.
                context = ssl.create_default_context()
                for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
                    if path := os.environ.get(name):
                        _trust(context, name, path)
                self._context = context
            return self._context


def _trust(context: ssl.SSLContext, variable: str, path: str) -> None:
    try:
        context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path,)))
    except OSError as error:
        raise ValueError(f"cannot load {variable} ({path}): {error.strerror}") from None
