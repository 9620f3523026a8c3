"""Migrate under 200 creates, updates and deletes a second, then compare every document."""

import json
import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import Row, at_most, esx_command, measure, scratch
from benchmarks.reindex import fill
from support import servers
from support.cluster import Cluster
from support.distributions import FULLEST

PER_SECOND, PER_REQUEST = 200, 10


def keep_writing(cluster: Cluster, expected: dict[str, int], done: threading.Event) -> int:
    """Apply each acknowledged write to `expected`, and return how many there were."""
    rng, total, began, writes = random.Random(0), len(expected), time.monotonic(), 0
    while not done.wait(max(0, began + writes / PER_SECOND - time.monotonic())):
        pending = {}
        for n in range(total + writes, total + writes + PER_REQUEST):
            pending[str(rng.randrange(total) if n % 3 else n)] = None if n % 3 == 2 else n
        writes += len(pending)
        while pending:
            lines = []
            for id, n in pending.items():
                lines += [{"index": {"_id": id}}, {"n": n}] if n else [{"delete": {"_id": id}}]
            for item in cluster.request("POST", "/live/_bulk", lines)["items"]:
                [answer] = item.values()
                if "error" in answer:
                    continue
                if n := pending.pop(answer["_id"]):
                    expected[answer["_id"]] = n
                else:
                    expected.pop(answer["_id"], None)
            time.sleep(0.02 if pending else 0)
    return writes


def run(scale: float) -> Iterator[Row]:
    total = round(1_000_000 * scale)
    with servers.start(FULLEST, quick=False) as server, scratch() as place:
        cluster, done = Cluster(server.url), threading.Event()
        fill(cluster, "live_1", total)
        cluster.request("PUT", "/live_1/_alias/live")
        expected = {str(n): n for n in range(total)}
        with ThreadPoolExecutor() as pool:
            writer = pool.submit(keep_writing, cluster, expected, done)
            try:
                command = esx_command("migrate", f"{server.url}/live", "--json")
                result = measure(command, env=place.env, repeat=1)
            finally:
                done.set()
        note = f"{writer.result():,} writes in {result.seconds:.0f} s"
        found = {hit["_id"]: hit["_source"]["n"] for hit in cluster.hits("live")}
    blocked = json.loads(result.stdout)["blocked_seconds"]
    lost = sum(found.get(id) != n for id, n in expected.items())
    yield Row("Writes blocked", None, None, blocked, "s", at_most(1), note)
    yield Row("Writes lost", None, None, lost, "", at_most(0))
    yield Row("Deleted documents back", None, None, len(found.keys() - expected), "", at_most(0))
