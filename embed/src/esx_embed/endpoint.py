"""Ask a server that has OpenAI's API for embeddings."""

from collections.abc import Sequence
from urllib.parse import urlsplit, urlunsplit

import msgspec

from esx import ItemError, Job, Unavailable, UsageError, is_http
from esx.http import Fetcher, HttpError, Response
from esx_embed.halving import halves

Vector = list[float]

# These statuses blame what was sent, so other texts may fare better.
_BAD_INPUT = (400, 413, 422)
_BAD_SETTINGS = (401, 402, 403, 404, 405)
# Some servers answer so to a text that is too long, or whose vector overflows.
_ANY_FAULT = 500
# No model finds this many characters too long.
_SHORT = 100


class _Embedding(msgspec.Struct):
    embedding: Vector
    index: int = 0


class _Reply(msgspec.Struct):
    data: list[_Embedding]


class _Rejected(Exception):
    """An answer for which one of the texts may be to blame."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Endpoint:
    def __init__(self, job: Job) -> None:
        url = job.embed.url or ""
        if not is_http(url):
            raise UsageError("embed.url must start with http:// or https://.")
        parts = urlsplit(url)
        path = parts.path.rstrip("/").removesuffix("/embeddings") or "/v1"
        self._url = urlunsplit(parts._replace(path=f"{path}/embeddings"))
        self._job = job
        self._headers = {"Content-Type": "application/json"}
        if key := job.embed.api_key:
            self._headers["Authorization"] = f"Bearer {key}"
        self._retrying = Fetcher(job, retries=job.embed.retries)
        self._once = Fetcher(job, retries=0)

    def close(self) -> None:
        self._retrying.close()
        self._once.close()

    def embed(self, texts: Sequence[str], prefix: str, *, is_well: bool = False) -> list[Vector]:
        """One bad text must not hold up the job, so a batch that is rejected is taken apart.

        `is_well`: the server has just answered for another text, so waiting will not help.
        """
        try:
            fetcher = self._once if is_well else self._retrying
            return self._ask([prefix + text for text in texts], fetcher)
        except _Rejected as error:
            rejection = error
        if not is_well and rejection.status not in _BAD_INPUT:
            try:
                self._ask([f"{prefix}Hello"], self._once)
            except _Rejected:
                raise Unavailable(str(rejection)) from None
            return self.embed(texts, prefix, is_well=True)
        if half := len(texts) // 2:
            parts = texts[:half], texts[half:]
            return [row for part in parts for row in self.embed(part, prefix, is_well=is_well)]
        if len(texts[0]) <= _SHORT or rejection.status not in (*_BAD_INPUT, _ANY_FAULT):
            raise ItemError(str(rejection))
        rows = self.embed(halves(texts[0]), prefix, is_well=is_well)
        return [[(first + second) / 2 for first, second in zip(*rows, strict=True)]]

    def _ask(self, texts: list[str], fetcher: Fetcher) -> list[Vector]:
        response = self._post(texts, fetcher)
        if not response.ok:
            said = " ".join(self._job.redact(response.data.decode(errors="replace")).split())[:200]
            message = f"{self._url} answered HTTP {response.status}: {said or response.reason}"
            if response.status in (*_BAD_INPUT, _ANY_FAULT):
                raise _Rejected(message, response.status)
            if response.status in _BAD_SETTINGS or response.location:
                raise UsageError(f"{message}. Check embed.url, embed.model and ESX_EMBED_API_KEY.")
            raise Unavailable(message)
        try:
            found = msgspec.json.decode(response.data, type=_Reply).data
        except msgspec.DecodeError as error:
            raise _Rejected(f"{self._url} gave no embeddings: {error}.", response.status) from None
        found.sort(key=lambda each: each.index)
        places = [each.index - found[0].index for each in found]
        # A server may number nothing, and keep the order.
        if places not in (list(range(len(texts))), [0] * len(texts)):
            raise _Rejected(f"{self._url} did not answer once for each text.", response.status)
        return [each.embedding for each in found]

    def _post(self, texts: list[str], fetcher: Fetcher) -> Response:
        body = msgspec.json.encode({"model": self._job.embed.model, "input": texts})
        try:
            # Documents' text goes to the address that the user chose, and to no other.
            return fetcher.request(
                "POST", self._url, headers=self._headers, body=body, follow=lambda url: False
            )
        except HttpError as error:
            raise Unavailable(f"Cannot reach the model: {error}") from None
