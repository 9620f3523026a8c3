"""What the benchmarks share. Each is a module with `def run(scale: float) -> Iterator[Row]`.

with scratch() as place:
    text_files(place.path / "in", round(50_000 * scale))
    crawl = esx_command("crawl", place.path / "in", "--to", place.path / "out.ndjson")
    ours = measure(crawl, env=place.env, before=place.reset)
    yield Row("Text files", "Tika", theirs.seconds, ours.seconds, "s", faster(2.5))
"""

import ctypes
import itertools
import os
import random
import shlex
import shutil
import signal
import statistics
import string
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from support.cli import is_personal
from support.programs import Unavailable

PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Target:
    kind: Literal["faster", "within", "at most", "at least"]
    bound: float


def faster(times: float) -> Target:
    """esx is at least this many times better than the peer."""
    return Target("faster", times)


def within(times: float) -> Target:
    """esx is at most this many times worse than the peer."""
    return Target("within", times)


def at_most(value: float) -> Target:
    return Target("at most", value)


def at_least(value: float) -> Target:
    return Target("at least", value)


@dataclass(frozen=True)
class Row:
    """One result. Less is better, except for rates (a unit ending in "/s") and `at_least`."""

    work: str
    peer: str | None
    peer_value: float | None
    esx_value: float
    unit: str
    target: Target | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        """How many times better than the peer; under a `within` target, how many times worse."""
        if not self.peer_value or not self.esx_value:
            return None
        kind = self.target and self.target.kind
        more_is_better = self.unit.endswith("/s") or kind == "at least"
        share = self.esx_value / self.peer_value
        better = share if more_is_better else 1 / share
        return 1 / better if kind == "within" else better

    @property
    def met(self) -> bool | None:
        """None where there is no target, or no peer to hold it against."""
        match self.target:
            case Target("at most", bound):
                return self.esx_value <= bound
            case Target("at least", bound):
                return self.esx_value >= bound
            case Target("faster", bound) if self.ratio:
                return self.ratio >= bound
            case Target("within", bound) if self.ratio:
                return self.ratio <= bound
        return None


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float  # Of the whole process tree.
    peak_mb: float  # Resident memory of the main process alone, in millions of bytes.
    stdout: str
    stderr: str


def measure(
    command: Sequence[object],
    *,
    env: Mapping[str, object] | None = None,
    cwd: Path | None = None,
    repeat: int = 3,
    before: Callable[[], object] | None = None,
    expect: int = 0,
) -> Measurement:
    """Median times, highest memory and last output of `repeat` runs, each after `before()`.

    `env` is added to this process's environment, less the user's own esx and proxy settings.
    """
    inherited = {name: value for name, value in os.environ.items() if not is_personal(name)}
    environment = inherited | {name: str(value) for name, value in (env or {}).items()}
    runs = []
    for _ in range(repeat):
        if before:
            before()
        runs.append(_measure_once([str(part) for part in command], environment, cwd, expect))
    return Measurement(
        statistics.median(run.seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
        max(run.peak_mb for run in runs),
        runs[-1].stdout,
        runs[-1].stderr,
    )


def esx_command(*args: object) -> list[str]:
    """The command as users run it, by its console script where that is installed."""
    script = Path(sys.executable).with_name("esx")
    program = [str(script)] if script.exists() else [sys.executable, "-m", "esx"]
    return [*program, *map(str, args)]


@dataclass(frozen=True)
class Scratch:
    path: Path

    @property
    def home(self) -> Path:
        return self.path / "esx-home"

    @property
    def env(self) -> dict[str, str]:
        return {"ESX_HOME": str(self.home)}

    def reset(self) -> None:
        """Forget all state and exports, so that the next crawl is a first crawl."""
        shutil.rmtree(self.home, ignore_errors=True)
        for export in self.path.glob("*.ndjson"):
            export.unlink()


@contextmanager
def scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="esx-bench-") as folder:
        yield Scratch(Path(folder))


def corpus() -> Path:
    folder = Path(__file__).resolve().parents[2] / "shared" / "corpus"
    if not folder.is_dir():
        raise Unavailable("there is no ../shared/corpus beside the checkout")
    return folder


def texts(size: int = 2000, seed: int = 0) -> Iterator[str]:
    """Endless distinct texts of `size` bytes, whose words follow Zipf's law as prose does."""
    rng = random.Random(seed)
    words = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 10))) for _ in range(20_000)
    ]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    # Drawing whole lines, not words, keeps half a million files quick to make.
    drawn = iter(rng.choices(words, weights, k=120_000))
    lines = [" ".join(line) + ".\n" for line in zip(*[drawn] * 12, strict=True)]
    count = size // min(map(len, lines)) + 1
    for number in itertools.count():
        yield f"Note {number}\n{''.join(rng.choices(lines, k=count))}"[:size]


def text_files(
    folder: Path, count: int, *, size: int = 2000, per_folder: int = 500, seed: int = 0
) -> Path:
    """Write `count` distinct text files under `folder`; the same ones for the same seed."""
    for number, text in enumerate(itertools.islice(texts(size, seed), count)):
        parent = folder / f"{number // per_folder:04}"
        if number % per_folder == 0:
            parent.mkdir(parents=True, exist_ok=True)
        (parent / f"note-{number:07}.txt").write_bytes(text.encode())
    return folder


def _measure_once(
    command: list[str], env: dict[str, str], cwd: Path | None, expect: int
) -> Measurement:
    if sys.platform == "linux":
        # Inherit the workers that the command does not wait for, or their CPU time is lost.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    bystanders = set(psutil.Process().children(recursive=True))
    samples, ended = [0], threading.Event()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        )
        threading.Thread(target=_watch_memory, args=[process.pid, samples, ended]).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            ended.set()
            process.kill()  # Does nothing unless we were interrupted.
        cpu = usage.ru_utime + usage.ru_stime + _reap_orphans(bystanders)
        out.seek(0)
        err.seek(0)
        stdout, stderr = (file.read().decode(errors="replace") for file in (out, err))
    if process.returncode != expect:
        raise RuntimeError(
            f"{shlex.join(command)[:500]} exited {process.returncode}, not {expect}\n"
            f"{stdout[-2000:]}{stderr[-2000:]}"
        )
    return Measurement(seconds, cpu, max(samples) / 1e6, stdout, stderr)


def _watch_memory(pid: int, samples: list[int], ended: threading.Event) -> None:
    # ru_maxrss will not do: it reports the largest of the process and its children.
    with suppress(OSError, IndexError, psutil.Error):
        while not ended.is_set():
            if sys.platform == "linux":
                status = Path(f"/proc/{pid}/status").read_text()
                samples.append(int(status.split("VmHWM:")[1].split()[0]) * 1024)
            else:
                samples.append(psutil.Process(pid).memory_info().rss)
            ended.wait(0.02)


def _reap_orphans(bystanders: set[psutil.Process]) -> float:
    cpu, deadline = 0.0, time.monotonic() + 5
    while orphans := set(psutil.Process().children()) - bystanders:
        for orphan in orphans:
            if time.monotonic() > deadline:  # Left running, it would slow the next measurement.
                os.kill(orphan.pid, signal.SIGKILL)
            pid, _, usage = os.wait4(orphan.pid, os.WNOHANG)
            cpu += usage.ru_utime + usage.ru_stime if pid else 0
        time.sleep(0.01)
    return cpu
