"""A Dask cluster against the local pool on the same cores, and the coordinator's own ceiling.

Run as `benchmarks.dask`, so the name `dask` still means the library.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from framework.dask_cluster import DaskCluster

from benchmarks.harness import (
    Row,
    Scratch,
    Unavailable,
    corpus,
    esx_command,
    measure,
    scratch,
    text_files,
    within,
)
from esx.workers import usable_cores
from support import servers
from support.distributions import FULLEST

# With --dask the coordinator has no children, so this is the CPU time of that one process.
COORDINATOR = """
import json, sys, time
import distributed, elasticsearch, esx.api
began = time.process_time()
report = esx.crawl(sys.argv[1], to=sys.argv[2], dask=sys.argv[3], restart=True)
assert report.ok, report
print(json.dumps(report.indexed / (time.process_time() - began)))
"""


def run(scale: float) -> Iterator[Row]:
    if not find_spec("distributed"):
        raise Unavailable("the dask extra is not installed")
    with scratch() as place, DaskCluster(place.path) as cluster:
        cluster.add_workers(*(f"worker-{number}" for number in range(usable_cores())))
        texts = text_files(place.path / "texts", round(200_000 * scale))
        yield against_local("2 kB text files", texts, place, cluster)
        yield ceiling("2 kB text files, to NDJSON", texts, "out.ndjson", place, cluster)

        documents = place.path / "documents"
        for copy in range(max(1, round(40 * scale))):
            shutil.copytree(corpus() / "documents", documents / str(copy))
        yield against_local("Mixed documents", documents, place, cluster)
        yield ceiling("mixed documents, to NDJSON", documents, "out.ndjson", place, cluster)

        with servers.start(FULLEST, quick=False) as server:
            for label, folder in (("2 kB text files", texts), ("mixed documents", documents)):
                target = f"{server.url}/{folder.name}"
                yield ceiling(f"{label}, to OpenSearch", folder, target, place, cluster)


def against_local(work: str, folder: Path, place: Scratch, cluster: DaskCluster) -> Row:
    command = esx_command("crawl", folder, "--to", place.path / "out.ndjson", "--json")
    local, remote = (
        measure([*command, *options], env=place.env, before=place.reset)
        for options in ([], ["--dask", cluster.address])
    )
    count = json.loads(local.stdout)["indexed"]
    assert json.loads(remote.stdout)["indexed"] == count
    note = f"{count:,} files; the scheduler shares the cores"
    return Row(
        f"{work} on Dask", "local pool", local.seconds, remote.seconds, "s", within(1.25), note
    )


def ceiling(work: str, folder: Path, to: str, place: Scratch, cluster: DaskCluster) -> Row:
    command = [sys.executable, "-c", COORDINATOR, folder, to, cluster.address]
    result = measure(command, env=place.env, cwd=place.path, before=place.reset, repeat=1)
    note = "documents for each second of the coordinator's CPU time"
    return Row(
        f"Coordinator's ceiling: {work}", None, None, float(result.stdout), "docs/s", note=note
    )
