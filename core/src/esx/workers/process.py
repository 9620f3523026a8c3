"""A worker process that is killed and replaced when it hangs, crashes or outgrows its memory.

    worker = Worker(setup, argument, limits)
    results = worker.run(items)

`setup(argument, clock)` runs once in the new process and returns a function that yields one
result for each item of a batch. It may stop early; the caller then resubmits the rest.
"""

import gc
import mmap
import os
import pickle
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any

from esx.errors import EsxError, describe
from esx.workers import spares

if TYPE_CHECKING:
    from esx.settings.builtin import Limits
    from esx.workers.spares import Process

Handler = Callable[[Sequence[Any]], Iterable[Any]]

# The item in hand, and when it began: zero while the clock is paused.
_HEARTBEAT = struct.Struct("qd")
_NO_ITEM = -1
_WATCH_INTERVAL = 0.05
_IDLE_INTERVAL = 2
_SENT_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")
_TEMPORARY_FOLDER = ("TMPDIR", "TEMP", "TMP") if sys.platform == "win32" else ("TMPDIR",)
# A fresh interpreter, so that the parent's main module is never run again. -P keeps files of the
# current folder, which may be the one being crawled, from being imported.
_COMMAND = (
    "-P",
    "-Wignore",
    "-c",
    "import gc, pickle, sys; gc.disable(); sys.path[:] = pickle.load(sys.stdin.buffer);"
    " [*map(__import__, sys.argv[1:])]; gc.enable();"
    " import esx.workers.process as process; process._serve()",
)
# A small job needs no more, and a large one hardly notices that the others start afresh.
_MOST_SPARES = 4


class WorkerLost(EsxError):
    """The process ended over the item at `position`. No result of its batch survives.

    `over_limit` says that it was killed for passing a limit, rather than ending by itself, and
    `from_outside` that someone else ended it, which says nothing about the item.
    """

    def __init__(
        self, reason: str, position: int, over_limit: bool = False, from_outside: bool = False
    ) -> None:
        super().__init__(reason, position, over_limit, from_outside)
        self.from_outside = from_outside
        self.reason = reason
        self.position = position
        self.over_limit = over_limit

    def __str__(self) -> str:
        return self.reason


class Clock:
    """Shows the parent which item is in hand, in memory that they share."""

    def __init__(self, heartbeat: mmap.mmap) -> None:
        self._heartbeat = heartbeat
        self._position = 0

    def start(self, position: int) -> None:
        self._position = position
        _HEARTBEAT.pack_into(self._heartbeat, 0, position, time.monotonic())

    def stop(self) -> None:
        _HEARTBEAT.pack_into(self._heartbeat, 0, self._position, 0)

    def progress(self) -> None:
        """The item in hand is getting on, so its time starts again. A pause goes on."""
        if _HEARTBEAT.unpack_from(self._heartbeat)[1]:
            self.start(self._position)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For a wait that has time limits of its own, such as a download."""
        self.stop()
        try:
            yield
        finally:
            self.start(self._position)


class Worker:
    """Use it from one long-lived thread: on Linux the process ends with the thread that began it.

    Only `kill` may be called from others.
    """

    def __init__(
        self,
        setup: Callable[[Any, Clock], Handler],
        argument: Any,
        limits: "Limits | None" = None,
        scratch: str | None = None,
    ) -> None:
        self._setup = pickle.dumps((setup, argument))
        self._limits = limits
        self._scratch = scratch
        self._process: Process | None = None
        self._exceeded_limit: str | None = None
        self._near_memory_limit = False
        self._killed = False
        self._held = ExitStack()
        self._busy = threading.Event()

    def start(self) -> None:
        """Start the process and wait for its setup, whose EsxError is raised here."""
        if self._process:
            return
        import tempfile

        try:
            # Temporary files go into a folder that is removed even if the process is killed.
            self._folder = tempfile.mkdtemp(prefix="esx-", dir=self._scratch)
            with open(os.path.join(self._folder, "heartbeat"), "w+b", buffering=0) as file:
                # Not a hole: on a full disk, touching one through a map kills the process.
                file.write(bytes(_HEARTBEAT.size))
                self._heartbeat = mmap.mmap(file.fileno(), _HEARTBEAT.size)
            # Windows cannot remove a file that is mapped.
            self._held.callback(self._heartbeat.close)
        except OSError as error:
            place = self._scratch or "the folder for temporary files (TMPDIR)"
            raise EsxError(f"Cannot write to {place}: {error.strerror}.") from None
        self._exceeded_limit, self._near_memory_limit = None, False
        variables = dict.fromkeys(_TEMPORARY_FOLDER, self._folder)
        self._process = process = spares.take() or _fresh_process()
        if sys.platform == "win32":
            from esx.windows.processes import ProcessTree

            # It fails if the process has ended already, which the exchange reports.
            with suppress(OSError):
                self._held.callback(ProcessTree(process.pid).close)
        if self._killed:
            self.kill()
        try:
            fault = self._exchange((os.getpid(), sys.path, variables, file.name, self._setup))
        except WorkerLost as lost:
            raise EsxError(f"A worker could not start: {lost}") from None
        if fault:
            self.close()
            raise fault
        if self._limits:
            watched = (process, self._heartbeat, self._limits)
            threading.Thread(target=self._watch, args=watched, daemon=True).start()

    def run(self, items: Sequence[Any]) -> list[Any]:
        """The results of the first items, at least one. Raises WorkerLost."""
        try:
            results = self._hand_over(items)
        except WorkerLost as lost:
            if lost.position != _NO_ITEM or self._killed:
                raise
            # It had ended while idle.
            results = self._hand_over(items, blamed=0)
        if self._near_memory_limit or self._exceeded_limit:
            # Start afresh, or the next item would be blamed for what earlier ones left behind.
            self.close()
        if isinstance(results, EsxError):
            raise results
        return results

    def kill(self) -> None:
        """End the process for good, from any thread."""
        self._killed = True
        if process := self._process:
            _kill(process)

    def close(self) -> None:
        import shutil

        process, self._process = self._process, None
        if process:
            _kill(process)
            spares.close_pipes(process)
            process.wait()
            self._held.close()
            shutil.rmtree(self._folder, ignore_errors=True)

    def _hand_over(self, items: Sequence[Any], blamed: int = _NO_ITEM) -> list[Any] | EsxError:
        """`blamed` is the position reported if the process ends before it begins an item."""
        self.start()
        _HEARTBEAT.pack_into(self._heartbeat, 0, blamed, 0)
        self._busy.set()
        try:
            results: list[Any] | EsxError = self._exchange(items)
        finally:
            self._busy.clear()
        return results

    def _exchange(self, message: Any) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        try:
            _send(process.stdin, message)
            return pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            position, _ = _HEARTBEAT.unpack_from(self._heartbeat)
            self.close()
            code = process.wait()
            if self._exceeded_limit:
                raise WorkerLost(self._exceeded_limit, position, over_limit=True) from None
            if code < 0 and any(-code == getattr(signal, n, 0) for n in _SENT_FROM_OUTSIDE):
                raise WorkerLost(_killed_by(-code), position, from_outside=True) from None
            cause = signal.strsignal(-code) if code < 0 else f"exit code {_spelled(code)}"
            raise WorkerLost(f"the worker crashed ({cause})", position) from None

    def _watch(self, process: "Process", heartbeat: mmap.mmap, limits: "Limits") -> None:
        time.sleep(_WATCH_INTERVAL)
        import psutil

        # The heartbeat is closed once the process has ended.
        with suppress(psutil.Error, ValueError):
            watched = psutil.Process(process.pid)
            while self._process is process:
                memory = watched.memory_info().rss
                _, began = _HEARTBEAT.unpack_from(heartbeat)
                if self._process is not process:
                    return
                self._near_memory_limit = memory > limits.memory * 0.75
                if memory > limits.memory:
                    self._exceeded_limit = f"needed over {limits.memory} of memory (limits.memory)"
                elif began and time.monotonic() - began > limits.time:
                    self._exceeded_limit = (
                        f"took over the time limit of {limits.time} (limits.time)"
                    )
                if self._exceeded_limit:
                    return _kill(process)
                self._busy.wait(_IDLE_INTERVAL)
                time.sleep(_WATCH_INTERVAL)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fork_spares() -> None:
    """For a program that has just begun, and has imported what its workers will need."""
    spares.fork(min(usable_cores(), _MOST_SPARES), _serve)


@contextmanager
def fresh_spare(module: str) -> Iterator[None]:
    """Have another core import the first worker's module, while this one sets the work up."""
    # On Linux the process would end with this thread, though another might have taken it.
    if usable_cores() > 1 and threading.active_count() == 1:
        with suppress(OSError):
            spares.add(_fresh_process(module))
    try:
        yield
    finally:
        spares.dismiss()


def _fresh_process(*modules: str) -> "Process":
    from subprocess import PIPE

    from esx.workers.launch import start_python

    process = start_python([*_COMMAND, *modules], stdin=PIPE, stdout=PIPE)
    assert process.stdin
    # If it has ended already, the first exchange reports that.
    with suppress(OSError):
        _send(process.stdin, sys.path)
    return process


def _killed_by(number: int) -> str:
    if (name := signal.Signals(number).name) == "SIGKILL":
        return "the worker was killed, perhaps by the system for want of memory"
    return f"the worker was killed by {name}"


def _spelled(code: int) -> str:
    """Windows' codes for a crash are known by their hexadecimal form."""
    return f"0x{code:X}" if code > 0xFFFF else str(code)


def _kill(process: "Process") -> None:
    if process.returncode is None:
        with suppress(OSError):
            if hasattr(os, "killpg"):
                os.killpg(process.pid, signal.SIGKILL)
            else:
                process.kill()


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _serve() -> None:
    # Imports and parsers make many small objects and few cycles.
    gc.set_threshold(20_000)
    requests, replies = sys.stdin.buffer, open(os.dup(1), "wb")  # noqa: SIM115
    # What plugins print must reach neither the replies nor the JSON on the parent's stdout.
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    try:
        parent, path, variables, heartbeat_path, setup = pickle.load(requests)
    except EOFError:
        return  # A spare whose parent was killed.
    _end_with(parent)
    # The parent's path may have grown while this process was a spare.
    sys.path[:] = path
    os.environ.update(variables)
    with open(heartbeat_path, "r+b") as file:
        clock = Clock(mmap.mmap(file.fileno(), _HEARTBEAT.size))
    try:
        function, argument = pickle.loads(setup)
        handle = function(argument, clock)
    except Exception as error:
        return _send(replies, _portable(error))
    _send(replies, None)
    gc.freeze()
    with suppress(EOFError, BrokenPipeError):
        while True:
            reply = _handle_batch(handle, pickle.load(requests), clock)
            clock.stop()
            _send(replies, reply)


def _handle_batch(handle: Handler, items: Sequence[Any], clock: Clock) -> list[Any] | EsxError:
    results = []
    clock.start(0)
    try:
        for result in handle(items):
            results.append(result)
            clock.start(min(len(results), len(items) - 1))
    except Exception as error:
        return _portable(error)
    return results


def _portable(error: Exception) -> EsxError:
    """An error that the parent can unpickle without the module that raised it."""
    if isinstance(error, EsxError) and type(error).__module__ == EsxError.__module__:
        return error
    return EsxError(describe(error))


def _end_with(parent: int) -> None:
    if sys.platform == "linux":
        import ctypes

        # The kernel's own watch works even while native code holds the interpreter.
        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
    elif sys.platform == "win32":
        # The parent's ProcessTree ends this process. Ctrl-Break reaches the whole console.
        signal.signal(signal.SIGBREAK, signal.SIG_IGN)
    else:
        import psutil

        def wait_and_exit() -> None:
            with suppress(psutil.Error):
                psutil.Process(parent).wait()
            os._exit(1)

        threading.Thread(target=wait_and_exit, daemon=True).start()
