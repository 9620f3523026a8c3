"""Look into a real server from a test, without going through the product."""

import json
import secrets
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import urllib3


class ClusterError(Exception):
    def __init__(self, status: int, message: str):
        super().__init__(message)
        self.status = status


class Cluster:
    """A server that others may be using too: only names from `new_name` are ours."""

    def __init__(self, url: str, ca_file: str | None = None, timeout: float = 120):
        self.url = url.rstrip("/")
        self._prefix = f"esx-test-{secrets.token_hex(5)}-"
        self._names = 0
        auth = urllib3.util.parse_url(url).auth
        self._headers = urllib3.make_headers(basic_auth=unquote(auth)) if auth else {}
        self._http = urllib3.PoolManager(
            maxsize=8, retries=False, timeout=timeout, ca_certs=ca_file
        )

    def __repr__(self) -> str:
        return f"<Cluster {urllib3.util.parse_url(self.url).netloc}>"

    @cached_property
    def _about(self) -> dict[str, Any]:
        return self.request("GET", "/")["version"]

    @property
    def flavor(self) -> str:
        """Either "elasticsearch" or "opensearch"."""
        return self._about.get("distribution", "elasticsearch")

    @property
    def version(self) -> str:
        return self._about["number"].removesuffix("-SNAPSHOT")

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @cached_property
    def modules(self) -> frozenset[str]:
        """Names of the installed modules and plugins, such as "reindex" or "parent-join"."""
        nodes = self.request("GET", "/_nodes/plugins")["nodes"].values()
        return frozenset(m["name"] for node in nodes for m in node["modules"] + node["plugins"])

    def request(self, method: str, path: str, body: Any = None, *, check: bool = True) -> Any:
        """The parsed reply. A list is sent as NDJSON; an error status raises unless told not to."""
        if isinstance(body, list):
            body = "".join(json.dumps(line) + "\n" for line in body)
        elif isinstance(body, dict):
            body = json.dumps(body)
        if isinstance(body, str):
            body = body.encode()
        headers = self._headers | {"Content-Type": "application/json"}
        url = f"{self.url}/{path.lstrip('/')}"
        reply = self._http.request(method, url, body=body, headers=headers)
        text = reply.data.decode()
        if check and reply.status >= 400:
            raise ClusterError(reply.status, f"{method} {path}: {reply.status} {text[:2000]}")
        is_json = text and "json" in reply.headers.get("Content-Type", "")
        return json.loads(text) if is_json else text

    def new_name(self) -> str:
        """An unused name. Whatever starts with it is deleted after the test."""
        self._names += 1
        return f"{self._prefix}{self._names:04}"

    def exists(self, index: str) -> bool:
        try:
            self.request("HEAD", f"/{index}")
        except ClusterError as error:
            if error.status != 404:
                raise
            return False
        return True

    def count(self, index: str) -> int:
        """The number of documents after a refresh; 0 if there is no such index."""
        return self.request("GET", f"/{index}/_count")["count"] if self._refresh(index) else 0

    def documents(self, index: str) -> dict[str, Any]:
        """Every document's source by id, after a refresh; empty if there is no such index."""
        return {hit["_id"]: hit.get("_source") for hit in self.hits(index)}

    def hits(self, index: str) -> Iterator[dict[str, Any]]:
        """Every hit whole, for tests that care about routing or the concrete index."""
        if not self._refresh(index):
            return
        page = self.request("POST", f"/{index}/_search?scroll=2m", {"size": 2000, "sort": "_doc"})
        try:
            while page["hits"]["hits"]:
                yield from page["hits"]["hits"]
                following = {"scroll": "2m", "scroll_id": page["_scroll_id"]}
                page = self.request("POST", "/_search/scroll", following)
        finally:
            if scroll := page.get("_scroll_id"):
                self.request("DELETE", "/_search/scroll", {"scroll_id": scroll}, check=False)

    def clean_up(self) -> None:
        """Delete the data streams, indices, templates and pipelines named by `new_name`."""
        if self._names:
            ours = f"{self._prefix}*"
            self.request("DELETE", f"/_data_stream/{ours}", check=False)
            # Listed first, because newer servers refuse to delete indices by wildcard.
            listing = f"/_cat/indices/{ours}?format=json&h=index&expand_wildcards=all"
            for row in self.request("GET", listing):
                self._delete(row["index"])
            for kind in ("_index_template", "_component_template", "_template", "_ingest/pipeline"):
                self.request("DELETE", f"/{kind}/{ours}", check=False)
        self._http.clear()

    def _delete(self, index: str) -> None:
        if "error" in self.request("DELETE", f"/{index}", check=False):
            for block in ("index.blocks.metadata", "index.blocks.read_only"):
                self.request("PUT", f"/{index}/_settings", {block: False}, check=False)
            self.request("DELETE", f"/{index}?ignore_unavailable=true")

    def _refresh(self, index: str) -> bool:
        if found := self.exists(index):
            self.request("POST", f"/{index}/_refresh")
        return found
