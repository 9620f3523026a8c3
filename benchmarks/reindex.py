"""Copy an index beside the server's own `_reindex`, and beside elasticdump."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from itertools import islice

from benchmarks.harness import Row, esx_command, faster, measure, scratch, texts, within
from support import servers
from support.cluster import Cluster
from support.distributions import FULLEST
from support.downloads import cached
from support.programs import find

DEFINITION = {
    "settings": {"number_of_shards": 2, "number_of_replicas": 0},
    "mappings": {"properties": {"n": {"type": "long"}, "text": {"type": "text"}}},
}
SCRIPT = """
def index(item, options):
    item["_source"]["n"] *= 2
    return [{"index": {"_id": item["_id"]}}, item["_source"]]
"""


def fill(cluster: Cluster, name: str, total: int) -> None:
    cluster.request("PUT", f"/{name}", DEFINITION)
    documents = enumerate(islice(texts(380), total))
    while batch := list(islice(documents, 5000)):
        pairs = [({"index": {"_id": str(n)}}, {"n": n, "text": text}) for n, text in batch]
        cluster.request("POST", f"/{name}/_bulk", [line for pair in pairs for line in pair])
    assert cluster.count(name) == total


def run(scale: float) -> Iterator[Row]:
    total = round(300_000 * scale)
    install = [find("npm"), "install", "--silent", "elasticdump@6.125.1", "--prefix"]
    peer = cached("elasticdump", lambda folder: subprocess.run([*install, folder], check=True))
    with servers.start(FULLEST, quick=False) as server, scratch() as place:
        cluster, target = Cluster(server.url), f"{server.url}/copy"
        fill(cluster, "source", total)
        (place.path / "double.py").write_text(SCRIPT)

        def reset():
            cluster.request("DELETE", "/copy", check=False)
            cluster.request("PUT", "/copy", DEFINITION)

        def timed(command, expected=total, repeat=3):
            result = measure(command, env=place.env, before=reset, repeat=repeat)
            assert cluster.count("copy") == expected
            return result

        def on_the_server():
            reset()
            body = {"source": {"index": "source", "size": 5000}, "dest": {"index": "copy"}}
            began = time.perf_counter()
            cluster.request("POST", "/_reindex?slices=auto&refresh=true", body)
            return time.perf_counter() - began

        def copy(source):
            return esx_command("reindex", "-f", f"{server.url}/{source}", "-t", target)

        dump = [peer / "node_modules/.bin/elasticdump", f"--input={server.url}/source"]
        dump += [f"--output={target}", "--limit=5000", "--concurrency=2", "--noRefresh", "--quiet"]
        dump += ["--throttleInterval=0", "--intervalCap=1000000"]

        on_the_server()  # Warms the server up.
        limit = statistics.median(on_the_server() for _ in range(3))
        ours, theirs = timed(copy("source")), timed(dump)
        yield Row("Copy", "_reindex", limit, ours.seconds, "s", faster(0.85))
        yield Row("Copy", "elasticdump", theirs.seconds, ours.seconds, "s", faster(1.3))
        yield Row("Copy, CPU", "elasticdump", theirs.cpu_seconds, ours.cpu_seconds, "s", faster(4))

        mine = timed([*copy("source"), place.path / "double.py"])
        other = timed([*dump, "--transform=doc._source.n *= 2"])
        yield Row("Script", "elasticdump", other.seconds, mine.seconds, "s", faster(1))
        yield Row("Script, CPU", "elasticdump", other.cpu_seconds, mine.cpu_seconds, "s", faster(2))

        fill(cluster, "large", total * 10)
        large = timed(copy("large"), total * 10, repeat=1)
        yield Row("Memory at 10x", "esx at 1x", ours.peak_mb, large.peak_mb, "MB", within(1.25))
