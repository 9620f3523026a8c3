"""A real Dask scheduler and its workers, as separate processes on loopback."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

# The servers behind `dask scheduler` and `dask worker`, without a nanny to restart what we kill.
SCHEDULER = """
import asyncio, sys, distributed

async def serve():
    loopback = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    async with distributed.Scheduler(**loopback, dashboard=False, scheduler_file=sys.argv[1]) as s:
        await s.finished()

asyncio.run(serve())
"""
WORKER = """
import asyncio, pathlib, sys, distributed

async def serve():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    async with distributed.Worker(sys.argv[1], name=sys.argv[2], nthreads=1, **loopback) as worker:
        pathlib.Path(sys.argv[3]).touch()
        await worker.finished()

asyncio.run(serve())
"""


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


class DaskCluster:
    def __init__(self, folder: Path, prelude=""):
        self.folder = folder
        self._prelude = prelude
        self.workers = {}
        self._processes = []

    def __enter__(self):
        file = self.folder / "scheduler.json"
        try:
            self.scheduler = self._start("scheduler", self._prelude + SCHEDULER, file)
            wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("\n}"))
        except BaseException:
            self.__exit__()
            raise
        self.address = json.loads(file.read_text())["address"]
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()

    def add_workers(self, *names, prelude="", env=None):
        """Start workers of one thread each. `prelude` is Python that they run first."""
        flags = [self.folder / f"{name}.ready" for name in names]
        for name, flag in zip(names, flags, strict=True):
            flag.unlink(missing_ok=True)
            arguments = (self.address, name, flag)
            self.workers[name] = self._start(name, prelude + WORKER, *arguments, env=env)
        wait_until(lambda: all(flag.exists() for flag in flags))

    def kill(self, name):
        worker = self.workers.pop(name)
        worker.kill()
        worker.wait()

    def children(self):
        """The processes that esx has started on the workers."""
        parents = [psutil.Process(worker.pid) for worker in self.workers.values()]
        return [child for parent in parents for child in parent.children()]

    def _start(self, name, code, *arguments, env=None):
        ours = {"DASK_TEMPORARY_DIRECTORY": str(self.folder), "WORKER_NAME": name}
        with open(self.folder / f"{name}.log", "ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-c", code, *map(str, arguments)],
                env=os.environ | ours | (env or {}),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process
