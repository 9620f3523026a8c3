"""Processes that wait to become workers, with the core imported already."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen

# Each with the surroundings that it inherited.
_waiting: "deque[tuple[Process, object]]" = deque()
_INHERITED = (b"Umask:", b"Uid:", b"Gid:", b"Groups:")


class Copy:
    """A fork of this process, with what a worker uses of `Popen`. It leads a process group too."""

    def __init__(self, pid: int, requests: int, replies: int) -> None:
        self.pid = pid
        self.stdin, self.stdout = open(requests, "wb"), open(replies, "rb")  # noqa: SIM115
        self.returncode: int | None = None

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)

    def poll(self) -> int | None:
        self._reap(os.WNOHANG)
        return self.returncode

    def wait(self) -> int:
        self._reap(0)
        return self.returncode or 0

    def _reap(self, options: int) -> None:
        if self.returncode is None:
            try:
                ended, status = os.waitpid(self.pid, options)
            except ChildProcessError:
                ended, status = self.pid, 0  # SIGCHLD is ignored, so no status was kept.
            if ended:
                self.returncode = os.waitstatus_to_exitcode(status)


if TYPE_CHECKING:
    Process = Popen[bytes] | Copy


def fork(count: int, serve: Callable[[], None]) -> None:
    """Have copies run `serve`, with pipes for standard input and output.

    A copy inherits everything, so call this before the program has read a job, opened a file or
    set a handler. Where copying is not safe it does nothing, and workers start afresh.
    """
    has_streams = sys.stdin and sys.stdout and sys.stderr
    if sys.platform != "linux" or threading.active_count() > 1 or not has_streams:
        return
    # A collection would write to every object, and so have each shared page copied.
    gc.freeze()
    atexit.register(dismiss)
    with suppress(OSError):
        for _ in range(count):
            (their_input, requests), (replies, their_output) = os.pipe(), os.pipe()
            if not (pid := os.fork()):
                os.close(requests)
                os.close(replies)
                _become(serve, their_input, their_output)
            os.close(their_input)
            os.close(their_output)
            add(Copy(pid, requests, replies))


def add(process: "Process") -> None:
    _waiting.append((process, _surroundings()))


def take() -> "Process | None":
    """One that is alive, and has what a process would inherit now. Any thread may call this."""
    with suppress(IndexError):
        while True:
            spare, inherited = _waiting.popleft()
            if spare.poll() is None and inherited == _surroundings():
                return spare
            _end(spare)
    return None


def dismiss() -> None:
    while spare := take():
        _end(spare)


def _end(spare: "Process") -> None:
    if spare.returncode is None:
        with suppress(PermissionError):  # This process changed its user. Closing ends it too.
            spare.kill()
    close_pipes(spare)
    spare.wait()


def _surroundings() -> object:
    """What a plugin might change while a spare waits."""
    found: list[object] = [dict(os.environ)]
    with suppress(OSError):
        found.append(os.getcwd())
    if sys.platform == "linux":
        with suppress(OSError), open("/proc/self/status", "rb") as status:
            found += [line for line in status if line.startswith(_INHERITED)]
    return found


def close_pipes(process: "Process") -> None:
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()


def _become(serve: Callable[[], None], requests: int, replies: int) -> None:
    """It never returns, since the rest of the program is the parent's to run."""
    code = 1
    try:
        os.setsid()
        for standard, pipe in enumerate((requests, replies)):
            os.dup2(pipe, standard)
            os.close(pipe)
        # A copy learns of the parent's death by the end of its input, which nobody else may hold.
        while _waiting:
            close_pipes(_waiting.pop()[0])
        warnings.simplefilter("ignore")
        # A copy has the command's name, so `pkill -HUP esx` reaches it. Its children would
        # inherit SIG_IGN.
        signal.signal(signal.SIGHUP, lambda *_: None)
        serve()
        code = 0
    except KeyboardInterrupt:
        # As an interpreter ends. An exit code would put the blame on the file in hand.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    except SystemExit as end:
        code = end.code if isinstance(end.code, int) else int(end.code is not None)
    finally:
        os._exit(code)
