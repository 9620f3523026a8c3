"""Each connector into each target, and a cluster's own limit for the same documents."""

import itertools
import json
import os
import shutil
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3

from benchmarks import csw, rss, web
from benchmarks.harness import (
    Row,
    Scratch,
    corpus,
    esx_command,
    measure,
    scratch,
    text_files,
    texts,
    within,
)
from support import servers
from support.cluster import Cluster
from support.distributions import FULLEST

# As esx sends them.
BULK_DOCUMENTS, BULK_BYTES, BULKS_AT_ONCE = 1000, 5 * 2**20, 3
REPEAT = 3


def run(scale: float) -> Iterator[Row]:
    with scratch() as place, servers.start(FULLEST, quick=False) as server:
        cluster = Cluster(server.url)
        for work, source in sources(place, scale):
            yield from into_each_target(work, source, place, cluster)


def sources(place: Scratch, scale: float) -> Iterator[tuple[str, list]]:
    count = round(50_000 * scale)
    yield f"fs, {count:,} text files", [text_files(place.path / "text", count)]

    folder = place.path / "json"
    folder.mkdir()
    for number, text in enumerate(itertools.islice(texts(600), count)):
        record = {"number": number, "tags": text.split()[2:6], "text": text}
        (folder / f"{number}.json").write_text(json.dumps(record))
    yield f"fs, {count:,} JSON files", [folder, "--set", "fs.json_support=true"]

    copies, folder = max(1, round(5 * scale)), place.path / "documents"
    for number in range(copies):
        shutil.copytree(corpus() / "documents", folder / str(number))
    yield f"fs, {copies} copies of the corpus", [folder]

    count = round(10_000 * scale)
    site = web.generate(place.path / "site", count)
    for page in site.rglob("*.html"):
        # A date within a second of the request proves nothing, and would be fetched twice.
        os.utime(page, (1e9, 1e9))
    with web.nginx(site, place) as url:
        yield f"web, {count:,} pages", ["--connector", "web", url, "--set", "web.concurrency=16"]

    count, folder, prose = round(500 * scale), place.path / "feeds", texts()
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.xml").write_bytes(rss.feed(number, prose))
    yield f"rss, {count:,} feeds in files", ["--connector", "rss", *folder.iterdir(), "--name", "f"]

    count, folder = round(10_000 * scale), place.path / "records"
    folder.mkdir()
    for number, record in enumerate(csw.copies("dab-records-csw.xml", "{*}identifier", count)):
        (folder / f"{number}.xml").write_bytes(record)
    yield f"csw, {count:,} records in files", ["--connector", "csw", folder]


def into_each_target(work: str, source: list, place: Scratch, cluster: Cluster) -> Iterator[Row]:
    def crawl(to: object, before=None, repeat: int = REPEAT) -> tuple[float, dict]:
        command = esx_command("crawl", *source, "--to", to, "--json")
        result = measure(command, env=place.env, before=before, repeat=repeat)
        return result.seconds, json.loads(result.stdout)

    def rerun(to: str, documents: int) -> str:
        seconds, report = crawl(to)
        assert (report["indexed"], report["unchanged"]) == (0, documents), report
        return f"rerun {seconds:.2f} s"

    def start_afresh() -> None:
        place.reset()
        cluster.request("DELETE", "/crawled_1", check=False)

    export = place.path / "export.ndjson"
    exported, report = crawl(export, place.reset)
    documents, bulks = report["indexed"], list(bulk_bodies(export))
    yield Row(f"{work}: NDJSON", None, None, exported, "s", note=f"{documents:,} documents")
    seconds, _ = crawl("local", place.reset)
    yield Row(f"{work}: local", None, None, seconds, "s", note=rerun("local", documents))

    to = f"{cluster.url}/crawled"
    # Warms the server up, and leaves a mapping to copy.
    crawl(to, start_afresh, repeat=1)
    made = cluster.request("GET", "/crawled_1")["crawled_1"]
    analysis = made["settings"]["index"].get("analysis", {})
    definition = {"mappings": made["mappings"], "settings": {"analysis": analysis}}
    limits, ours = [], []
    for _ in range(REPEAT):
        limits.append(send(bulks, definition, cluster, documents))
        ours.append(crawl(to, start_afresh, repeat=1)[0])
    limit = statistics.median(limits)
    note = f"bulk alone {limit:.2f} s; {rerun(to, documents)}"
    peer = "ready-made bulk + NDJSON run"
    seconds = statistics.median(ours)
    yield Row(f"{work}: cluster", peer, limit + exported, seconds, "s", within(1.1), note)


def bulk_bodies(export: Path) -> Iterator[bytes]:
    items, size = [], 0
    with export.open("rb") as lines:
        for line in map(json.loads, lines):
            action = json.dumps({"index": {"_id": line["_id"]}})
            items.append(f"{action}\n{json.dumps(line['_source'], ensure_ascii=False)}\n".encode())
            size += len(items[-1])
            if len(items) == BULK_DOCUMENTS or size > BULK_BYTES:
                yield b"".join(items)
                items, size = [], 0
    if items:
        yield b"".join(items)


def send(bulks: list[bytes], definition: dict, cluster: Cluster, documents: int) -> float:
    """Seconds for the server to create an index, take these requests and make them searchable."""
    http = urllib3.PoolManager(maxsize=BULKS_AT_ONCE, timeout=300)
    url = f"{cluster.url}/ready/_bulk?filter_path=errors"
    headers = {"Content-Type": "application/x-ndjson"}
    began = time.perf_counter()
    cluster.request("PUT", "/ready", definition)
    with ThreadPoolExecutor(BULKS_AT_ONCE) as threads:
        list(threads.map(lambda body: http.request("POST", url, body=body, headers=headers), bulks))
    cluster.request("POST", "/ready/_refresh")
    seconds = time.perf_counter() - began
    assert cluster.count("ready") == documents
    cluster.request("DELETE", "/ready")
    return seconds
