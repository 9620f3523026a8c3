"""A state machine: two jobs share an index, while their sources change and things go wrong.

A sequence is plain data, made from a seed. After every run:

- if it exited 0, the index equals its source;
- if not, nothing that still exists was removed or emptied;
- the other job's documents are as they were;
- and with no fault at work, it did exit 0.
"""

import functools
import json
import os
import pickle
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from importlib import metadata
from pathlib import Path
from unittest import mock

import esx
from esx.folders.local import LocalStorage
from esx.runtime import dispatcher, writing
from esx.workers import Worker
from support.machine_sources import SOURCES
from support.machine_watching import Watching, episode
from support.stores import ClusterStore, LocalStore, lose_ledgers, write_plugin

STYLES = ("unnamed", "named", "file")
MISHAPS = ("refused write", "outage", "lost answer", "killed worker", "dry run", "restart")
# Looking for them would take a third of each run.
ENTRY_POINTS = functools.cache(metadata.entry_points)
KILL = """
@esx.hookimpl
def map(content):
    if os.environ.get("KILL_WORKER_OF") == str(os.getppid()) and content.size % 2:
        os.kill(os.getpid(), 9)
"""


def sequence(seed, target, length=16):
    chance = random.Random(seed)
    jobs = [[chance.choice(list(SOURCES)), chance.choice(STYLES)] for _ in range(2)]
    # Most steps go to one job, so that its faults can meet each other.
    steps = [["run", 0, None], ["run", 1, None]]
    for _ in range(length):
        job, draw = int(chance.random() < 0.25), chance.random()
        if draw < 0.5:
            steps.append(["change", job, SOURCES[jobs[job][0]].draw(chance)])
        elif draw < 0.62:
            step = chance.choice(["lose ledgers"] * 2 + ["damage ledgers"] * 2 + ["drop index"])
            steps.append([step, job, chance.randrange(1000)])
        elif draw < 0.68:
            steps.append(["run both", job, None])
        else:
            steps.append(["run", job, chance.choice(MISHAPS) if chance.random() < 0.4 else None])
    for job, (kind, _) in enumerate(jobs):
        if kind == "files":
            watch = ["watch", job, episode(chance, SOURCES[kind])]
            steps.insert(chance.randrange(len(steps) + 1), watch)
    return {"target": target, "jobs": jobs, "steps": steps}


class WorkerInThread:
    """Does a worker's job in this process, which saves starting one for most runs."""

    def __init__(self, setup, config, *_):
        self._setup, self._config = pickle.loads(pickle.dumps((setup, config)))
        self._handle = None

    def run(self, items):
        clock = mock.Mock(paused=nullcontext)
        self._handle = self._handle or self._setup(self._config, clock)
        return list(self._handle(pickle.loads(pickle.dumps(items))))

    def start(self): ...
    def kill(self): ...
    def close(self): ...


class Job:
    def __init__(self, number, source, style, folder, to, index):
        self.source, self.to = source, to
        self.arguments = {"to": to, "connector": source.connector, "workers": 1}
        self.arguments["plugins"] = [folder / "kill.py"]
        self.settings = {"elasticsearch.index": index}
        self.typed = [source.address]
        if style == "named":
            self.arguments["name"] = f"job{number}"
        elif style == "file":
            file = self.arguments["job_file"] = folder / f"config{number}" / "job.json"
            file.parent.mkdir()
            file.write_text(json.dumps({"sources": [self.typed.pop()]}))

    def crawl(self, **options):
        settings = self.settings | self.source.settings
        return esx.crawl(self.typed, settings=settings, **self.arguments, **options)

    def service(self, **options):
        settings = self.settings | self.source.settings
        return esx.Service(self.typed, settings=settings, **self.arguments, **options)


class Machine:
    def __init__(self, plan, folder, sites, cluster=None):
        self.plan, self.home = plan, folder / "home"
        self.exports = plan["target"] == "export"
        self.store = ClusterStore(cluster) if plan["target"] == "cluster" else LocalStore(self.home)
        write_plugin(folder / "kill.py", KILL)
        self.jobs, self._hours_passed = [], 0
        for number, (kind, style) in enumerate(plan["jobs"]):
            source = SOURCES[kind](folder / f"source{number}", sites[number], self.exports)
            to = str(folder / f"{number}.ndjson") if self.exports else self.store.to
            self.jobs.append(Job(number, source, style, folder, to, self.store.name))

    def play(self):
        scan, now = LocalStorage.scan, time.time

        def scan_unless_locked(storage, folder):
            if any(job.source.is_locked(folder) for job in self.jobs):
                raise PermissionError(13, "Permission denied", folder)
            yield from scan(storage, folder)

        with ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, ESX_HOME=str(self.home)))
            stack.enter_context(mock.patch.object(LocalStorage, "scan", scan_unless_locked))
            stack.enter_context(mock.patch.object(dispatcher, "Worker", WorkerInThread))
            stack.enter_context(mock.patch.object(metadata, "entry_points", ENTRY_POINTS))
            stack.enter_context(mock.patch("time.time", lambda: now() + self._hours_passed * 3600))
            stack.callback(self.store.drop)
            for name, job, argument in self.plan["steps"]:
                getattr(self, name.replace(" ", "_"))(self.jobs[job], argument)
            for job in self.jobs:
                job.source.heal()
                self.run(job, "confirmed")

    def change(self, job, change):
        # For an hour, a pass that resumes trusts the pages that the unfinished one had fetched.
        self._hours_passed += 2
        job.source.change(*change)

    def lose_ledgers(self, *_):
        lose_ledgers(self.home)
        for job in self.jobs:
            job.source.state_was_lost()

    def damage_ledgers(self, _, seed):
        chance = random.Random(seed)
        for ledger in sorted(self.home.glob("jobs/*/ledger.sqlite")):
            data = bytearray(ledger.read_bytes())
            used = [place for place in range(100, len(data)) if data[place]]
            for place in chance.sample(used, min(len(used), chance.choice([1, 5, 50]))):
                data[place] ^= chance.randrange(1, 256)
            ledger.write_bytes(data)
        for job in self.jobs:
            job.source.state_was_lost()

    def drop_index(self, job, _):
        if self.exports:
            Path(job.to).unlink(missing_ok=True)
        else:
            self.store.drop()

    def run(self, job, mishap):
        before = self.documents()
        options = {"dry run": "dry_run", "restart": "restart", "confirmed": "allow_mass_delete"}
        with self.going_wrong(mishap):
            report = job.crawl(**({options[mishap]: True} if mishap in options else {}))
        after = self.documents()
        self.check_others(None if mishap == "dry run" else job, before, after)
        if mishap != "dry run":
            self.judge(job, report, before, after, mishap)

    def watch(self, job, steps):
        Watching(self, job, steps).play()

    def run_both(self, *_):
        before = self.documents()
        with ThreadPoolExecutor(2) as threads:
            reports = list(threads.map(Job.crawl, self.jobs))
        after = self.documents()
        for job, report in zip(self.jobs, reports, strict=True):
            self.judge(job, report, before, after, None)

    def documents(self):
        """For each job, its documents by their keys in its source."""
        if self.exports:
            files = [Path(job.to) for job in self.jobs if os.path.exists(job.to)]
            lines = [line for file in files for line in file.read_text().splitlines()]
            stored = [json.loads(line)["_source"] for line in lines]
        else:
            stored = self.store.sources()
        found = {job: {} for job in self.jobs}
        for fields in stored:
            (job,) = [job for job in self.jobs if job.source.holds(fields["esx"]["resource"])]
            key = job.source.key(fields)
            assert key not in found[job], f"{key} is there twice"
            found[job][key] = fields
        return found

    def judge(self, job, report, before, after, mishap):
        source = job.source
        if report.ok:
            source.check_equal(*_texts(job, before, after))
        else:
            self.check_unharmed(job, report, before, after)
            faulty = mishap in MISHAPS[:4] or source.is_faulty()
            assert mishap != "confirmed", report
            assert faulty or source.may_need_confirming(), f"nothing is wrong, but {report}"
        source.ran(report.ok)

    def check_unharmed(self, job, report, before, after):
        had, has = _texts(job, before, after)
        harmed = [key for key in had if had[key] and job.source.must_stay(key) and not has.get(key)]
        assert not harmed, f"{harmed} were removed or emptied by {report}"

    def check_others(self, job, before, after):
        for other in self.jobs:
            if other is not job:
                assert after[other] == before[other], "documents were changed that had to stay"

    def going_wrong(self, mishap):
        write, stack = writing.write, ExitStack()

        def faulty_write(operations, **context):
            if mishap == "refused write":
                rest = write(operations[1:], **context) if operations[1:] else []
                return [esx.Outcome("refused"), *rest]
            if mishap == "lost answer":
                write(operations, **context)
            raise esx.Unavailable("the target is away")

        if mishap in MISHAPS[:3]:
            stack.enter_context(mock.patch.object(writing, "write", faulty_write))
        elif mishap == "killed worker":
            stack.enter_context(mock.patch.object(dispatcher, "Worker", Worker))
            stack.enter_context(mock.patch.dict(os.environ, KILL_WORKER_OF=str(os.getpid())))
        return stack


def _texts(job, *moments):
    return ({key: job.source.text(fields) for key, fields in each[job].items()} for each in moments)


def play(plan, folder, sites, cluster=None):
    folder.mkdir()
    try:
        Machine(plan, folder, sites, cluster).play()
    finally:
        shutil.rmtree(folder)
