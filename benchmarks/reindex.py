"""Copy an index beside the server's own `_reindex`, and beside elasticdump."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice

from benchmarks.harness import (
    Measurement,
    Row,
    esx_command,
    faster,
    measure,
    scratch,
    texts,
    within,
)
from support import servers
from support.cluster import Cluster
from support.distributions import FULLEST
from support.downloads import cached
from support.programs import find

DEFINITION = {
    "settings": {"number_of_shards": 2, "number_of_replicas": 0},
    "mappings": {"properties": {"n": {"type": "long"}, "text": {"type": "text"}}},
}
# The mapping makes no difference to a client's memory, and this one spares the server minutes.
UNINDEXED = DEFINITION | {"mappings": {"enabled": False}}
SCRIPT = """
def index(item, options):
    item["_source"]["n"] *= 2
    return [{"index": {"_id": item["_id"]}}, item["_source"]]
"""


def fill(cluster: Cluster, name: str, total: int, definition: dict = DEFINITION) -> None:
    cluster.request("PUT", f"/{name}", definition)
    documents = enumerate(islice(texts(380), total))
    while batch := list(islice(documents, 5000)):
        pairs = [({"index": {"_id": str(n)}}, {"n": n, "text": text}) for n, text in batch]
        cluster.request("POST", f"/{name}/_bulk", [line for pair in pairs for line in pair])
    assert cluster.count(name) == total


def median(runs: tuple[Measurement, ...]) -> Measurement:
    figures = zip(*((run.seconds, run.cpu_seconds, run.peak_mb) for run in runs), strict=True)
    return Measurement(*map(statistics.median, figures), "", "")


def run(scale: float) -> Iterator[Row]:
    total = round(300_000 * scale)
    install = [find("npm"), "install", "--silent", "elasticdump@6.125.1", "--prefix"]
    peer = cached("elasticdump", lambda folder: subprocess.run([*install, folder], check=True))
    with servers.start(FULLEST, quick=False) as server, scratch() as place:
        cluster, target = Cluster(server.url), f"{server.url}/copy"
        fill(cluster, "source", total)
        (place.path / "double.py").write_text(SCRIPT)

        def reset(definition=DEFINITION):
            cluster.request("DELETE", "/copy", check=False)
            cluster.request("PUT", "/copy", definition)

        def timed(command, expected=total, before=reset):
            result = measure(command, env=place.env, before=before, repeat=1)
            assert cluster.count("copy") == expected
            return result

        def on_the_server():
            reset()
            body = {"source": {"index": "source", "size": 5000}, "dest": {"index": "copy"}}
            began = time.perf_counter()
            cluster.request("POST", "/_reindex?slices=auto&refresh=true", body)
            return Measurement(time.perf_counter() - began, 0, 0, "", "")

        def copy(source):
            return esx_command("reindex", "-f", f"{server.url}/{source}", "-t", target)

        dump = [peer / "node_modules/.bin/elasticdump", f"--input={server.url}/source"]
        dump += [f"--output={target}", "--limit=5000", "--concurrency=2", "--noRefresh", "--quiet"]
        dump += ["--throttleInterval=0", "--intervalCap=1000000"]

        contenders = [
            on_the_server,
            partial(timed, copy("source")),
            partial(timed, dump),
            partial(timed, [*copy("source"), place.path / "double.py"]),
            partial(timed, [*dump, "--transform=doc._source.n *= 2"]),
        ]
        # The server compiles each contender's code paths as they are used, and gets faster for
        # a while. So all of them warm it up, and then they take turns.
        _, *rounds = [[contender() for contender in contenders] for _ in range(4)]
        limit, ours, theirs, mine, other = map(median, zip(*rounds, strict=True))
        yield Row("Copy", "_reindex", limit.seconds, ours.seconds, "s", faster(0.85))
        yield Row("Copy", "elasticdump", theirs.seconds, ours.seconds, "s", faster(1.3))
        yield Row("Copy, CPU", "elasticdump", theirs.cpu_seconds, ours.cpu_seconds, "s", faster(4))
        yield Row("Script", "elasticdump", other.seconds, mine.seconds, "s", faster(1))
        yield Row("Script, CPU", "elasticdump", other.cpu_seconds, mine.cpu_seconds, "s", faster(2))

        fill(cluster, "large", total * 10, UNINDEXED)
        large = timed(copy("large"), total * 10, partial(reset, UNINDEXED))
        yield Row("Memory at 10x", "esx at 1x", ours.peak_mb, large.peak_mb, "MB", within(1.25))
