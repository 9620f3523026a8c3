"""Requests and conditional GETs, through their redirects."""

from collections.abc import Callable, Mapping

from esx.errors import UsageError
from esx.http import versions
from esx.http.cookies import Cookies
from esx.http.credentials import Credentials, is_upgrade, public_headers
from esx.http.response import Declined, HttpError, Response, TooLarge
from esx.http.transport import FAULTS, Accept, Politeness, Request, Transport
from esx.http.wire.address import Login, Origin, ParsedUrl, basic, checked, parse, resolve
from esx.job import Job, is_http
from esx.model import Content, Gone, Parsed, Resource, Unchanged
from esx.safe_text import safe

Follow = Callable[[str], bool]
OnRedirect = Callable[[Response], None]

USER_AGENT = "esx/0.2 (search indexer)"


class Fetcher:
    """A thread-safe HTTP client that keeps to `job.limits`. Get one through `job.shared`.

    At most `per_host` requests run at once for a host and port, starting `delay` seconds apart,
    and at most `overall` for all hosts together, or fewer if the limit on open files is low. A host
    that leaves `max_unanswered` requests in a row without a reply is not asked again.

    A Retry-After holds back the whole host, for `max_wait` seconds at most; with `gives_up`, a
    longer one fails every request to that host until it is over. A dropped connection or a busy
    server is tried `retries` more times, whatever the method: esx only reads.

    Of `headers`, User-Agent, From and the Accept family go to every host. The others, and
    `login`, go only to the origins of `job.sources`. Logins and keys typed inside a source's URL
    are applied unasked. Cookies last for the rest of one request, unless it is given a jar.
    """

    def __init__(
        self,
        job: Job,
        *,
        per_host: int = 4,
        overall: int | None = None,
        headers: Mapping[str, str] | None = None,
        login: Login | None = None,
        delay: float = 0,
        retries: int = 2,
        max_wait: float = 60,
        gives_up: bool = False,
        max_unanswered: int | None = None,
        max_redirects: int = 10,
    ) -> None:
        self._secrets = job.secrets
        self._delay = delay
        self._max_redirects = max_redirects
        politeness = Politeness(
            per_host=per_host,
            overall=overall,
            delay=delay,
            retries=retries,
            max_wait=max_wait,
            gives_up=gives_up,
            max_unanswered=max_unanswered,
        )
        self._transport = Transport(job, politeness)
        self._credentials = Credentials(job.secrets)
        self._headers = {"User-Agent": USER_AGENT, "Accept": "*/*"}
        self._headers["Accept-Encoding"] = "gzip, deflate"
        self._headers |= public_headers(_configured(headers, login))
        for source in job.sources if headers or login else ():
            if is_http(source):
                self.authorize(source, headers=headers, login=login)

    def authorize(
        self, url: str, *, headers: Mapping[str, str] | None = None, login: Login | None = None
    ) -> None:
        """Send these with every request to the URL's scheme, host and port, and to no other."""
        self._credentials.add(self._origin(url), _configured(headers, login))

    def set_delay(self, url: str, seconds: float) -> None:
        """Start requests to the URL's host at least this far apart, as Crawl-delay asks."""
        self._transport.host(self._origin(url)).delay = max(seconds, self._delay)

    def close(self) -> None:
        """From any thread: fail every request that is running, waiting or still to come."""
        self._transport.close()

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        follow: Follow | None = None,
        accept: Accept | None = None,
        max_size: int | None = None,
        cookies: Cookies | None = None,
    ) -> Response:
        """Return the final response, whatever its status, or raise `HttpError`.

        `follow(url)` is asked before each redirect, and may itself make requests. `accept` sees
        the final status and headers before the body is read, and must not. If either says no,
        that response comes back marked `declined`. Private `headers` stay with the URL's origin.
        A body over `max_size` or the job's limit raises `TooLarge`.
        """
        jar = Cookies() if cookies is None else cookies
        request = Request(method.upper(), url, body, accept, max_size, jar)
        return self._run(request, headers, follow, versions.ResponseVersion())

    def fetch(
        self,
        resource: Resource,
        known_version: str | None,
        *,
        headers: Mapping[str, str] | None = None,
        follow: Follow | None = None,
        accept: Accept | None = None,
        max_size: int | None = None,
        on_redirect: OnRedirect | None = None,
        cookies: Cookies | None = None,
    ) -> Content | Unchanged | Gone:
        """The conditional GET of the `fetch` hook. Takes the options of `request`.

        Raises `Declined` if `follow` or `accept` says no; `accept` sees only 2xx responses. A
        body that is too large gives an empty `Content`, whose `parsed` holds the warning.
        `on_redirect` sees each redirect before `follow` does, and may raise to end the request.
        """

        def wanted(response: Response) -> bool:
            is_content = response.ok and not response.is_challenge
            return is_content and (accept is None or accept(response))

        known, parsed = versions.decode(known_version), None
        jar = Cookies() if cookies is None else cookies
        try:
            request = Request("GET", resource.uri, None, wanted, max_size, jar)
            response = self._run(request, headers, follow, known, on_redirect)
            if response.status == 304 and not known.is_confirmed_by(response):
                request = Request("GET", resource.uri, None, wanted, max_size, jar)
                response = self._run(
                    request, headers, follow, versions.ResponseVersion(), on_redirect
                )
        except TooLarge as error:
            response = error.response
            parsed = Parsed(warning=str(error), traits=frozenset({"limited"}))
            parsed.media_type = response.media_type or parsed.media_type
        response.raise_for_challenge()
        if response.status == 304 and known.conditions(response.url):
            return Unchanged()
        if response.status in (404, 410):
            return Gone(response.status_line)
        if response.location:
            raise Declined(f"{response.url}: redirects to {response.location}", response)
        response.raise_for_status()
        if response.declined:
            raise Declined(f"{response.url}: {response.media_type} is not downloaded", response)
        version = versions.version_of(response, is_whole=parsed is None)
        if version.digest == known.digest:
            # Unless new validators are stored, this body is downloaded on every later run.
            return Unchanged(None if version == known else str(version))
        return Content(
            resource,
            response.data,
            version=str(version),
            url=response.url,
            headers=response.headers,
            parsed=parsed,
        )

    def _run(
        self,
        request: Request,
        headers: Mapping[str, str] | None,
        follow: Follow | None,
        known: versions.ResponseVersion,
        on_redirect: OnRedirect | None = None,
    ) -> Response:
        first_url, via, cookies = request.url, "", request.cookies
        try:
            revealed = self._secrets.reveal(request.url)
            request.has_keys = revealed != request.url
            address = parse(revealed)
            own = self._credentials.typed(request.url, address) | checked(headers)
            request.url = (
                self._shown(request, first_url, address.url) if address.login else request.url
            )
            for _ in range(self._max_redirects + 1):
                sent = self._headers | self._credentials.of(address.origin) | own
                sent = cookies.added_to(sent, address)
                response = self._transport.send(
                    request, address, sent | known.conditions(request.url)
                )
                cookies.note(address, response.headers)
                if response.location is None:
                    return response
                old, address = address, self._target(request, first_url, address, response)
                self._credentials.note_redirect(old.origin, address.origin)
                if on_redirect:
                    on_redirect(response)
                if follow and not follow(response.location):
                    response.declined = True
                    return response
                if address.origin != old.origin and not is_upgrade(old.origin, address.origin):
                    own = public_headers(own)
                if response.status <= 303 and request.method not in ("GET", "HEAD"):
                    request.method, request.body = "GET", None
                    own.pop("Content-Type", None)
                request.url = response.location
                via = f" (redirected to {request.url})"
            raise ValueError(f"more than {self._max_redirects} redirects")
        except FAULTS as error:
            message = f"{self._secrets.redact(first_url + via)}: {self._transport.cause(error)}"
            # The original error may quote the URL with its keys.
            raise HttpError(safe(self._secrets.redact(message), " ")) from None

    def _target(
        self, request: Request, first_url: str, address: ParsedUrl, response: Response
    ) -> ParsedUrl:
        """Parse a redirect's target, and leave only its public form in the response."""
        try:
            target = parse(resolve(address.url, response.location or ""))
        except ValueError as error:
            raise ValueError(f"redirects to {response.location}, which is {error}") from None
        response.location = response.headers["location"] = self._shown(
            request, first_url, target.url
        )
        return target

    def _shown(self, request: Request, first_url: str, url: str) -> str:
        # A key that the site hands out is masked first, in a way that keeps its pages apart.
        url = self._secrets.keys_of(first_url).mask(url)
        return self._secrets.redact(url) if request.has_keys else url

    def _origin(self, url: str) -> Origin:
        try:
            return parse(url).origin
        except ValueError as error:
            raise HttpError(f"{self._secrets.redact(url)}: {error}") from None


def _configured(headers: Mapping[str, str] | None, login: Login | None) -> dict[str, str]:
    try:
        return ({"Authorization": basic(login)} if login else {}) | checked(headers)
    except ValueError as error:
        raise UsageError(str(error)) from None
