"""Searching through `esx serve`: its cost beside `esx.search`, many clients, and a long preview."""

import itertools
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import psutil
import urllib3

import esx
from benchmarks.harness import Row, at_most, esx_command, scratch, text_files, texts, within
from benchmarks.search import many_documents, median_ms

CLIENTS = 32
TOKEN = "benchmark"


class Client:
    def __init__(self, url: str) -> None:
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        self._pool = urllib3.connection_from_url(url, headers=bearer, retries=False, timeout=60)

    def get(self, path: str, **parameters: object) -> dict:
        reply = self._pool.request("GET", path, fields=parameters)
        if reply.status != 200:
            raise RuntimeError(f"{path}: {reply.status} {reply.data[:300]!r}")
        return reply.json()

    def hits(self, question: str) -> list:
        return self.get("/api/search", q=question)["hits"]


def run(scale: float) -> Iterator[Row]:
    count = round(500_000 * scale)
    with scratch() as place, patch.dict("os.environ", place.env):
        folder = place.path / "many"
        questions = many_documents(folder, count)
        with serving() as (_, url):
            client = Client(url)
            for search in (esx.search, client.hits):
                median_ms(search, questions)
            direct, served = median_ms(esx.search, questions), median_ms(client.hits, questions)
        work = f"A question on {count:,} documents, through HTTP"
        yield Row(work, "esx.search", direct, served, "ms", within(1.5))
        yield from crowd(place.path, questions, scale)
    with scratch() as place, patch.dict("os.environ", place.env):
        yield preview(place.path)


def crowd(place: Path, questions: list[str], scale: float) -> Iterator[Row]:
    """Another process crawls new files into the index that is being searched, all the while."""
    seconds = max(60 * scale, 4)
    folder = text_files(place / "new", max(round(50_000 * scale), 500))
    crawl = esx_command("crawl", folder, "--set", "elasticsearch.index=many", "--silent")
    with serving() as (server, url), ThreadPoolExecutor(CLIENTS + 1) as threads:
        deadline = time.monotonic() + seconds

        def keep_crawling() -> None:
            while time.monotonic() < deadline:
                subprocess.run([*crawl, "--restart"], check=True)

        def keep_asking(first: int) -> list[float | None]:
            client, times = Client(url), []
            for question in itertools.islice(itertools.cycle(questions), first, None):
                if time.monotonic() > deadline:
                    return times
                began = time.perf_counter()
                try:
                    is_answered = bool(client.hits(question))
                except (RuntimeError, urllib3.exceptions.HTTPError):
                    is_answered = False
                times.append(time.perf_counter() - began if is_answered else None)

        crawling, asking = threads.submit(keep_crawling), threads.map(keep_asking, range(CLIENTS))
        memory = []
        while time.monotonic() < deadline:
            # Less the pages of the index's files, which the system lends and takes back.
            used = server.memory_info()
            memory.append((used.rss - getattr(used, "shared", 0)) / 1e6)
            time.sleep(0.25)
        times = list(itertools.chain.from_iterable(asking))
        crawling.result()
    good = [each for each in times if each is not None]
    work = f"{CLIENTS} clients for {seconds:.0f} s, during a crawl"
    rate, median = len(good) / seconds, statistics.median(good) * 1000
    note = f"{rate:.0f} answers a second, median {median:.0f} ms"
    yield Row(f"{work}: errors", None, None, len(times) - len(good), "", at_most(0), note)
    quarter = len(memory) // 4
    early, late = max(memory[quarter : 2 * quarter]), max(memory[-quarter:])
    yield Row(f"{work}: memory in the last quarter", "The second", early, late, "MB", within(1.1))


def preview(place: Path) -> Row:
    (folder := place / "long").mkdir()
    text = "\n".join(itertools.islice(texts(), 4_990))
    (folder / "book.txt").write_text(f"{text}\nThe kingfisher dives.", encoding="utf-8")
    assert esx.crawl(folder).ok
    with serving() as (_, url):
        client = Client(url)
        [hit] = client.hits("kingfisher")
        path = f"/api/documents/{hit['id']}"
        ask = partial(client.get, path, passage=hit["passage"], length=40_000)
        took = median_ms(lambda words: ask(q=words)["matches"], ["kingfisher"] * 7)
    return Row("A preview at the end of ten million characters", None, None, took, "ms")


@contextmanager
def serving() -> Iterator[tuple[psutil.Process, str]]:
    environment = os.environ | {"ESX_SERVE_TOKEN": TOKEN}
    command = esx_command("serve", "--port", 0)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield psutil.Process(process.pid), process.stdout.readline().strip()
        finally:
            process.terminate()
