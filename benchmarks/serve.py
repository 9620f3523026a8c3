"""Searching through `esx serve`: its cost beside `esx.search`, many clients, and a long preview."""

import itertools
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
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

    def hits(self, question: str, **parameters: object) -> list:
        return self.get("/api/search", q=question, **parameters)["hits"]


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
            on_page = median_ms(partial(client.hits, folders=1000), questions)
        work = f"A question on {count:,} documents, through HTTP"
        yield Row(work, "esx.search", direct, served, "ms", within(1.5))
        yield Row("The same with 1,000 folders, as the page asks", None, None, on_page, "ms")
        new, seconds = text_files(place.path / "new", max(count // 10, 500)), max(60 * scale, 4)
        yield from beside_a_crawl(new, questions, seconds)
        yield during_its_own_crawl(new)
    with scratch() as place, patch.dict("os.environ", place.env):
        yield preview(place.path)


def beside_a_crawl(folder: Path, questions: list[str], seconds: float) -> Iterator[Row]:
    """Another process crawls new files into the index that is being searched, all the while."""
    crawl = esx_command("crawl", folder, "--set", "elasticsearch.index=many", "--silent")
    with serving() as (server, url), ThreadPoolExecutor(1) as thread:
        deadline, memory = time.monotonic() + seconds, []

        def keep_crawling() -> None:
            while time.monotonic() < deadline:
                subprocess.run([*crawl, "--restart"], check=True)

        def goes_on() -> bool:
            # Less the pages of the index's files, which the system lends and takes back.
            used = server.memory_info()
            memory.append((used.rss - getattr(used, "shared", 0)) / 1e6)
            return time.monotonic() < deadline

        crawling = thread.submit(keep_crawling)
        errors, note = crowd(url, questions, goes_on, needs_hits=True)
        crawling.result()
    work = f"{CLIENTS} clients for {seconds:.0f} s, during a crawl"
    yield Row(f"{work}: errors", None, None, errors, "", at_most(0), note)
    quarter = len(memory) // 4
    early, late = max(memory[quarter : 2 * quarter]), max(memory[-quarter:])
    yield Row(f"{work}: memory in the last quarter", "The second", early, late, "MB", within(1.1))


def during_its_own_crawl(folder: Path) -> Row:
    """Here the searches share one interpreter with the crawl."""
    with scratch() as place, patch.dict("os.environ", place.env), serving(folder) as (_, url):
        client = Client(url)

        def job() -> dict:
            return client.get("/api/status")["jobs"][0]

        words = [" ".join(text.split()[:6]) for text in itertools.islice(texts(), 30)]
        errors, note = crowd(url, words, lambda: not job()["last_run"], needs_hits=False)
        done = job()
    assert done["ok"], done
    work = f"{CLIENTS} clients during the server's own first crawl of {done['documents']:,} files"
    note += f"; the crawl took {done['last_run']['seconds']:.0f} s"
    return Row(f"{work}: errors", None, None, errors, "", at_most(0), note)


def crowd(
    url: str, questions: list[str], goes_on: Callable[[], bool], *, needs_hits: bool
) -> tuple[int, str]:
    """Return how many requests failed, and a note on the others."""
    ended, times, errors = threading.Event(), [], []

    def keep_asking(first: int) -> None:
        client = Client(url)
        for question in itertools.islice(itertools.cycle(questions), first, None):
            began = time.perf_counter()
            try:
                is_answered = bool(client.hits(question)) or not needs_hits
            except (RuntimeError, urllib3.exceptions.HTTPError) as error:
                print(error, file=sys.stderr)
                is_answered = False
            (times if is_answered else errors).append(time.perf_counter() - began)
            if ended.is_set():
                return

    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as threads:
        asking = threads.map(keep_asking, range(CLIENTS))
        try:
            while goes_on():
                time.sleep(0.25)
        finally:
            ended.set()
        list(asking)
    rate, median = len(times) / (time.perf_counter() - began), statistics.median(times) * 1000
    return len(errors), f"{rate:.0f} answers a second, median {median:.0f} ms"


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
def serving(*sources: Path) -> Iterator[tuple[psutil.Process, str]]:
    environment = os.environ | {"ESX_SERVE_TOKEN": TOKEN}
    command = esx_command("serve", *sources, "--port", 0)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield psutil.Process(process.pid), process.stdout.readline().strip()
        finally:
            process.terminate()
