"""Have release 0.1.0 make the files in `0.1.0/`. Run it only to pin something more:

    git worktree add ../esx-0.1.0 41a2602    # then install it there, as its CONTRIBUTING.md says
    PYTHONPATH=tests ../esx-0.1.0/.venv/bin/python -m compat.record URL_OF_AN_OPENSEARCH_2

Every supported server accepts the mappings that OpenSearch 2 gives back.
"""

import ast
import gzip
import inspect
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from unittest import mock

import esx as package
from compat import STORED, indices, names
from compat.sources import FOLDER, JOBS, NEWS_JOB, Web, entry, files
from esx.testing import Conformance
from support.cli import Esx
from support.cluster import Cluster
from support.proxy import status

RELEASE = "41a2602"
CHECKOUT = Path(package.__file__).parents[3]


def main(url):
    describe = ["git", "-C", CHECKOUT, "describe", "--always", "--dirty", "--exclude=*"]
    if not subprocess.check_output(describe, text=True).startswith(RELEASE + "\n"):
        sys.exit(f"Run this with the Python of a clean checkout of {RELEASE}.")
    STORED.mkdir(exist_ok=True)
    cluster = Cluster(url)
    try:
        record_names()
        record_crawls()
        record_cluster(cluster)
        record_copy(cluster)
        record_migration(cluster, "finished")
        record_migration(cluster, "killed")
    finally:
        cluster.clean_up()


@contextmanager
def new_user():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "news.json").write_text(NEWS_JOB)
        with closing(Esx(folder / "home", folder, folder)) as esx:
            yield esx


def succeed(result):
    assert result.returncode == 0, result
    return result.json


def write(name, value):
    data = (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode()
    (STORED / name).write_bytes(gzip.compress(data, mtime=0) if name.endswith(".gz") else data)


def pack(name, home):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(STORED / f"{name}.tar.gz", "w:gz") as archive:
        archive.add(home, ".", filter=anonymous)


def record_crawls():
    with new_user() as esx, files(), Web() as web:
        # A first pass over earlier sources leaves a deleted file, and an entry whose id
        # only the feed's memo can tell.
        (FOLDER / "papers/withdrawn.txt").write_text("Soon gone")
        with mock.patch.dict(web.entries, ferry=entry("Ferry late", "Fog in the sound.")):
            for name in ("papers", "news"):
                succeed(JOBS[name].run(esx, web))
        (FOLDER / "papers/withdrawn.txt").unlink()
        for name, job in JOBS.items():
            if name != "pier":
                succeed(job.run(esx, web))
        kill_pier(esx, web)
        # This marker holds the path of the job file, which lay in a temporary folder.
        [marker] = esx.home.glob("jobs/news-*/status-file")
        marker.unlink()
        pack("crawls", esx.home)
        for name in ("papers.ndjson", "letters_status.json"):
            shutil.copyfile(FOLDER / name, STORED / name)
        answers = {
            "status": succeed(esx("status", "--json")),
            "why": {
                name: {place: succeed(esx("why", name, place, "--json")) for place in job.places}
                for name, job in JOBS.items()
            },
            "search": {
                query: succeed(esx("search", query, "--json"))
                for query in dict.fromkeys([*(job.word for job in JOBS.values()), "c++", "北京"])
            },
            "documents": local_documents(esx),
        }
        succeed(JOBS["pier"].run(esx, web))
        write("crawls.json", answers | {"ids_when_finished": sorted(local_documents(esx))})


def local_documents(esx):
    with mock.patch.dict("os.environ", ESX_HOME=str(esx.home)):
        return Conformance().documents()


def kill_pier(esx, web):
    killed = threading.Event()
    with mock.patch.dict(web.routes, {"http://pier.test/last": lambda _: killed.wait() and None}):
        process = esx.start(*JOBS["pier"].command, env=web.environment)
        while [job["documents"] for job in jobs_named(esx, "pier")] != [2]:
            assert process.poll() is None
            time.sleep(0.2)
        esx.close()
        killed.set()


def jobs_named(esx, name):
    return [job for job in succeed(esx("status", "--json")) if job["name"] == name]


def record_cluster(cluster):
    saved = {}
    with new_user() as esx, files(), Web() as web, indices.Disguise(cluster) as server:
        for name in ("papers", "letters", "harbour.test", "news", "geodata"):
            succeed(JOBS[name].run(esx, web, f"{server.url}/pinned-{name}"))
            saved[name] = indices.save(server.cluster, f"pinned-{name}")
    write("cluster.json.gz", saved)


def fill(server, name, count, aliases):
    documents = {str(number): {"number": number} for number in range(count)}
    index = {"aliases": aliases, "mappings": {}, "settings": {}, "documents": documents}
    indices.restore(server.cluster, {name: index})


def record_copy(cluster):
    with new_user() as esx, indices.Disguise(cluster) as server:
        fill(server, "pinned-from", 600, {})
        server.inject(status(403), path="_bulk", nth=range(2, 99))
        ends = "-f", f"{server.url}/pinned-from", "-t", f"{server.url}/pinned-to"
        assert esx("reindex", *ends, "-c", 1).returncode != 0
        pack("copy", esx.home)
        write("copy.json.gz", indices.save(server.cluster, "pinned-*"))


def record_migration(cluster, outcome):
    def block_and_kill(request, forward):
        forward(request)
        process.kill()

    with new_user() as esx, indices.Disguise(cluster) as server:
        fill(server, "pinned-shop_1", 5, {"pinned-shop": {}})
        if outcome == "killed":
            server.inject(block_and_kill, path="_block")
        process = esx.start("migrate", f"{server.url}/pinned-shop")
        assert process.wait() == (-9 if outcome == "killed" else 0)
        pack(f"migration-{outcome}", esx.home)
        write(f"migration-{outcome}.json.gz", indices.save(server.cluster, "pinned-*"))


def record_names():
    docs = CHECKOUT / "docs"
    guides = ("hooks", "plugins", "tutorial", "targets", "formats")
    text = "".join((docs / f"{name}.md").read_text("utf-8") for name in guides)
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`[^`\n]+`", text))))
    exported, members, signatures = {}, {}, {}
    for module in map(import_module, names.MODULES):
        public = getattr(module, "__all__", None) or defined_in(module)
        exported[module.__name__] = " ".join(sorted(public))
        for name in sorted({*public} & shown - {"hookimpl"}):
            value, path = getattr(module, name), f"{module.__name__}:{name}"
            if inspect.isclass(value) and issubclass(value, Exception):
                continue
            # Only esx makes these two.
            if name not in ("Job", "Report"):
                signatures[path] = names.parameters(value)
            if inspect.isclass(value):
                wanted = {*value.__struct_fields__, "ok"} if name == "Report" else shown
                found = sorted(m for m in names.members(value) & wanted if not m.startswith("_"))
                members[path] = " ".join(found)
                for member in found:
                    if inspect.isroutine(method := getattr(value, member, None)):
                        signatures[f"{path}.{member}"] = names.parameters(method)
    with new_user() as esx:
        options = {name: " ".join(names.options(esx, name)) for name in ["", *names.commands(esx)]}
    surface = {"names": exported, "members": members, "signatures": signatures}
    surface |= {"hooks": names.hooks(docs), "options": options}
    write("names.json", surface | {"settings": names.setting_keys(docs)})


def defined_in(module):
    """For a module with no `__all__`: its functions, classes and type aliases."""
    found = []
    for node in ast.parse(inspect.getsource(module)).body:
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                found.append(name)
            case ast.Assign(targets=[ast.Name(id=name)]) if not (name.isupper() or name.islower()):
                found.append(name)
    return [name for name in found if not name.startswith("_")]


if __name__ == "__main__":
    main(*sys.argv[1:])
