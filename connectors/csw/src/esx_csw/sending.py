"""One request to a catalogue, in either protocol."""

from urllib.parse import urlsplit

from esx.http import Fetcher, HttpError, Response


def send(
    fetcher: Fetcher, url: str, body: bytes | None, headers: dict[str, str] | None
) -> Response:
    """A GET, or with a `body` a POST. Raises HttpError at a refused login or redirect."""

    def same_host(target: str) -> bool:
        # A redirected POST loses its body.
        return body is None and urlsplit(target).hostname == urlsplit(url).hostname

    method = "GET" if body is None else "POST"
    reply = fetcher.request(method, url, headers=headers, body=body, follow=same_host)
    if reply.location:
        target = reply.location.partition("?")[0]
        raise HttpError(f"redirects to {target}. If that is the catalogue, name it instead")
    if reply.status in (401, 403):
        raise HttpError(f"{reply.status_line}. Check csw.username and csw.password", reply)
    return reply
