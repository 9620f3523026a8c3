"""Copy, dump and restore an index, beside the server's own `_reindex`, and beside elasticdump."""

import statistics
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
from support.downloads import elasticdump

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
    peer = elasticdump()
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

        def copy(source, to=target):
            return esx_command("reindex", "-f", source, "-t", to)

        def by_peer(source, to=target):
            tuning = ["--limit=5000", "--concurrency=2", "--noRefresh", "--quiet"]
            unthrottled = ["--throttleInterval=0", "--intervalCap=1000000"]
            return [peer, f"--input={source}", f"--output={to}", *tuning, *unthrottled]

        def dumped(tool, source, file, expected=total):
            remove = partial(file.unlink, missing_ok=True)
            result = measure(tool(source, file), env=place.env, before=remove, repeat=1)
            with file.open("rb") as lines:
                assert sum(1 for _ in lines) == expected
            return result

        source, large = f"{server.url}/source", f"{server.url}/large"
        our_file, their_file = place.path / "ours.ndjson", place.path / "theirs.ndjson"
        contenders = [
            on_the_server,
            partial(timed, copy(source)),
            partial(timed, by_peer(source)),
            partial(timed, [*copy(source), place.path / "double.py"]),
            partial(timed, [*by_peer(source), "--transform=doc._source.n *= 2"]),
            partial(dumped, copy, source, our_file),
            partial(dumped, by_peer, source, their_file),
            partial(timed, copy(our_file)),
            partial(timed, by_peer(their_file)),
        ]
        # The server compiles each contender's code paths as they are used, and gets faster for
        # a while. So all of them warm it up, and then they take turns.
        _, *rounds = [[contender() for contender in contenders] for _ in range(4)]
        limit, ours, theirs, mine, other, *with_files = map(median, zip(*rounds, strict=True))
        dump, peer_dump, restore, peer_restore = with_files
        yield Row("Copy", "_reindex", limit.seconds, ours.seconds, "s", faster(0.85))
        yield Row("Copy", "elasticdump", theirs.seconds, ours.seconds, "s", faster(1.3))
        yield Row("Copy, CPU", "elasticdump", theirs.cpu_seconds, ours.cpu_seconds, "s", faster(4))
        yield Row("Script", "elasticdump", other.seconds, mine.seconds, "s", faster(1))
        yield Row("Script, CPU", "elasticdump", other.cpu_seconds, mine.cpu_seconds, "s", faster(2))
        yield Row("Dump", "elasticdump", peer_dump.seconds, dump.seconds, "s", faster(2))
        yield Row("Restore", "elasticdump", peer_restore.seconds, restore.seconds, "s", faster(1.3))
        cpu = peer_restore.cpu_seconds, restore.cpu_seconds
        yield Row("Restore, CPU", "elasticdump", *cpu, "s", faster(4))

        fill(cluster, "large", total * 10, UNINDEXED)
        into_cluster = partial(timed, expected=total * 10, before=partial(reset, UNINDEXED))
        for work, small, big in (
            ("Memory at 10x", ours, into_cluster(copy(large))),
            ("Dump, memory at 10x", dump, dumped(copy, large, our_file, total * 10)),
            ("Restore, memory at 10x", restore, into_cluster(copy(our_file))),
        ):
            yield Row(work, "esx at 1x", small.peak_mb, big.peak_mb, "MB", within(1.25))
