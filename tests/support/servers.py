"""Start a real Elasticsearch or OpenSearch on loopback, with a data folder of its own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil
import urllib3

from support.cluster import Cluster, ClusterError
from support.distributions import KINDS, Distribution, fetch
from support.downloads import is_root
from support.programs import Unavailable

NOBODY = 65534
START_SECONDS = 170
# These lines of jvm.options write into the shared, read-only home folder, or set the heap.
DROPPED_OPTIONS = ("-Xms", "-Xmx", "-Xlog", "HeapDump", "ErrorFile")
# Short runs never repay the optimising compiler, nor touching the whole heap up front.
QUICK_OPTIONS = ["-XX:TieredStopAtLevel=1", "-XX:-AlwaysPreTouch", "-XX:ReservedCodeCacheSize=160m"]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start(
    kind: str,
    *,
    quick: bool = True,
    heap: str | None = None,
    port: int | None = None,
    settings: Mapping[str, object] | None = None,
) -> "Server":
    """A running server, also a context manager. Benchmarks pass `quick=False`."""
    heap = heap or ("768m" if quick else "2g")
    options = [f"-Xms{heap}", f"-Xmx{heap}", *(QUICK_OPTIONS if quick else [])]
    server = Server(KINDS[kind], fetch(KINDS[kind]), port or free_port(), options, settings or {})
    try:
        server.resume()
    except BaseException:
        server.stop()
        raise
    return server


class Server:
    """`files` are added to its configuration folder."""

    def __init__(
        self,
        release: Distribution,
        home: Path,
        port: int,
        options: list[str],
        settings: Mapping[str, object],
        files: Mapping[str, str] = {},
    ):
        self.flavor, self.version = release.flavor, release.version
        self.kind = self.flavor + self.version.partition(".")[0]
        self.port = port
        self.url = f"http://127.0.0.1:{self.port}"
        self.ca_file: str | None = None
        self._java = release.java()
        self._home = home
        self._process: subprocess.Popen[bytes] | None = None
        self.folder = Path(tempfile.mkdtemp(prefix=f"esx-{self.kind}-"))
        self._configure(options, settings, files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def stop(self) -> None:
        """End the server and remove its data."""
        self.halt()
        shutil.rmtree(self.folder, ignore_errors=True)

    def restart(self) -> None:
        """Crash, then come back on the same port with the same data."""
        self.halt()
        self.resume()

    def halt(self) -> None:
        """Kill the server but keep its data; the translog holds whatever it acknowledged."""
        if self._process is None:
            return
        # From version 8 the JVM that holds the port is a child of the process we started.
        family = []
        with suppress(psutil.Error):
            family = psutil.Process(self._process.pid).children(recursive=True)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._process = None
        psutil.wait_procs(family, timeout=5)

    def resume(self) -> None:
        """Start the server and wait until its indices can be used."""
        prefix = "ES" if self.flavor == "elasticsearch" else "OPENSEARCH"
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self.folder),
            f"{prefix}_JAVA_HOME": str(self._java),
            f"{prefix}_PATH_CONF": str(self.folder / "config"),
            f"{prefix}_TMPDIR": str(self.folder / "tmp"),
        }
        # Both servers refuse to run as root.
        user: dict[str, Any] = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        with (self.folder / "output.log").open("ab") as log:
            self._process = subprocess.Popen(
                [self._home / "bin" / self.flavor],
                env=environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **(user if is_root() else {}),
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._healthy():
            if self._process.poll() is not None or time.monotonic() > deadline:
                output = (self.folder / "output.log").read_text("utf-8", "replace")
                raise Unavailable(f"{self.kind} did not start:\n{output[-2000:]}")
            time.sleep(0.2)

    def _healthy(self) -> bool:
        cluster = Cluster(self.url, self.ca_file, timeout=5)
        try:
            cluster.request("GET", "/_cluster/health?wait_for_status=yellow&timeout=2s")
        except (urllib3.exceptions.HTTPError, ClusterError):
            return False
        finally:
            cluster.clean_up()
        return True

    def _configure(
        self, options: list[str], settings: Mapping[str, object], files: Mapping[str, str]
    ) -> None:
        config = self.folder / "config"
        shutil.copytree(self._home / "config", config)
        for name in ("data", "logs", "tmp"):
            (self.folder / name).mkdir()
        for name, content in files.items():
            (config / name).parent.mkdir(exist_ok=True)
            (config / name).write_text(content, encoding="utf-8")

        shipped = (config / "jvm.options").read_text(encoding="utf-8").splitlines()
        kept = [line for line in shipped if not any(part in line for part in DROPPED_OPTIONS)]
        (config / "jvm.options").write_text("\n".join([*kept, *options, ""]), encoding="utf-8")

        values = {
            "cluster.name": self.folder.name,
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "path.data": str(self.folder / "data"),
            "path.logs": str(self.folder / "logs"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
            "cluster.max_shards_per_node": 10_000,
        }
        if self.flavor == "elasticsearch":
            values["xpack.security.enabled"] = False
        text = json.dumps(values | dict(settings), indent=1)  # JSON is YAML too.
        (config / f"{self.flavor}.yml").write_text(text, encoding="utf-8")

        if is_root():
            for path in [self.folder, *self.folder.rglob("*")]:
                os.chown(path, NOBODY, NOBODY)
