"""The servers of one test run: started on first use and shared by all its processes."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from support.cluster import Cluster
from support.programs import Unavailable, skip_on_windows


class Pool:
    """State lives in `folder`, since pytest-xdist workers share nothing else."""

    def __init__(self, folder: Path, owner: int):
        self.folder = folder
        self.owner = owner
        self._keepers: list[subprocess.Popen[str]] = []

    def url(self, kind: str) -> str:
        skip_on_windows("no server is started on Windows: name one in ESX_TEST_URL")
        url, log = self.folder / f"{kind}.url", self.folder / f"{kind}.log"
        with FileLock(self.folder / f"{kind}.lock"):
            # A failure is recorded as an empty URL, so that only one test waits for it.
            if not url.exists():
                url.write_text(self._start(kind, log))
        if not url.read_text():
            raise Unavailable(f"no {kind} server: {log.read_text().strip()}")
        return url.read_text()

    def record(self, cluster: Cluster) -> None:
        (self.folder / f"{cluster.flavor} {cluster.version}.used").touch()

    def used(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.used"))

    def close(self) -> None:
        keepers = []
        for path in self.folder.glob("*.pid"):
            with suppress(psutil.NoSuchProcess):
                keeper = psutil.Process(int(path.stem))
                if str(keeper.create_time()) == path.read_text():  # Ids get reused.
                    keeper.terminate()
                    keepers.append(keeper)
        psutil.wait_procs(keepers, timeout=15)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _start(self, kind: str, log: Path) -> str:
        # A keeper process outlives the worker that asked, and cleans up even if pytest is killed.
        with log.open("w") as errors:
            keeper = subprocess.Popen(
                [sys.executable, "-m", "support.serve", kind, f"--owner={self.owner}"],
                env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
        self._keepers.append(keeper)
        started = psutil.Process(keeper.pid).create_time()
        (self.folder / f"{keeper.pid}.pid").write_text(str(started))
        assert keeper.stdout
        with keeper.stdout:
            return keeper.stdout.readline().strip()
