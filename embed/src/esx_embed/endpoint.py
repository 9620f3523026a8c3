"""Ask a server that has OpenAI's API for embeddings."""

from urllib.parse import urlsplit, urlunsplit

import msgspec

from esx import ItemError, Job, Unavailable, UsageError, is_http
from esx.http import Fetcher, HttpError, Response

# These statuses blame what was sent, so other texts may fare better.
_BAD_INPUT = (400, 413, 422)
_BAD_SETTINGS = (401, 402, 403, 404, 405)


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Reply(msgspec.Struct):
    data: list[_Embedding]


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
        self._fetcher = Fetcher(job, retries=job.embed.retries)

    def close(self) -> None:
        self._fetcher.close()

    def embed(self, texts: list[str]) -> list[list[float]]:
        response = self._post(texts)
        if response.status in _BAD_INPUT and len(texts) > 1:
            # The server may take fewer texts, or fewer tokens, in one request.
            half = len(texts) // 2
            return self.embed(texts[:half]) + self.embed(texts[half:])
        if not response.ok:
            said = " ".join(self._job.redact(response.data.decode(errors="replace")).split())[:200]
            message = f"{self._url} answered HTTP {response.status}: {said or response.reason}"
            if response.status in _BAD_INPUT:
                raise ItemError(message)
            if response.status in _BAD_SETTINGS or response.location:
                raise UsageError(f"{message}. Check embed.url, embed.model and ESX_EMBED_API_KEY.")
            raise Unavailable(message)
        try:
            found = msgspec.json.decode(response.data, type=_Reply).data
        except msgspec.DecodeError as error:
            raise Unavailable(f"{self._url} gave no embeddings: {error}.") from None
        return [each.embedding for each in sorted(found, key=lambda each: each.index)]

    def _post(self, texts: list[str]) -> Response:
        body = msgspec.json.encode({"model": self._job.embed.model, "input": texts})
        try:
            # Documents' text goes to the address that the user chose, and to no other.
            return self._fetcher.request(
                "POST", self._url, headers=self._headers, body=body, follow=lambda url: False
            )
        except HttpError as error:
            raise Unavailable(f"Cannot reach the model: {error}") from None
