"""Printing, for every command, a plugin's too. Users' text is never markup or an escape code."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TextIO

import typer

from esx.cli.options import connector_names, job_names
from esx.pace import Pace
from esx.safe_text import safe

__all__ = [
    "AsJson",
    "Debug",
    "Pace",
    "Workers",
    "complain",
    "connector_names",
    "counted",
    "job_names",
    "moment",
    "on_hangup",
    "print_json",
    "progress_thread",
    "safe",
    "say",
    "show",
    "show_log",
    "show_times",
    "time_left",
]

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value on stdout.")]
Debug = Annotated[bool, typer.Option("--debug", help="Log each item, and show tracebacks.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Worker processes. [default: one a core]")
]
# Like stderr itself, it is the whole process's.
_timed = threading.Event()


def say(message: str) -> None:
    """A line on stderr."""
    if _timed.is_set():
        message = f"{moment(time.time())} {message}"
    sys.stderr.write(_fitted(safe(message), sys.stderr) + "\n")


def show_times() -> None:
    """From now on, start each line on stderr with the time, as befits a service."""
    _timed.set()


def on_hangup(reload: Callable[[], object]) -> None:
    """Call `reload` on SIGHUP. If that means that the terminal was closed, stop as on SIGTERM."""
    had_terminal = os.isatty(2)

    def handle(*_: object) -> None:
        if had_terminal and not os.isatty(2):
            # Any write to it would fail now.
            for descriptor in filter(lambda each: os.path.sameopenfile(each, 2), (1, 2)):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            signal.raise_signal(signal.SIGTERM)
        else:
            reload()

    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, handle)


def complain(message: str) -> None:
    """An error on stderr, after the program's name."""
    say(f"esx: {message}")


def show(line: str = "") -> None:
    """A line on stdout, in whatever encoding that has. A service's log gets it at once."""
    encoding = sys.stdout.encoding or "utf-8"
    print(_fitted(safe(line), sys.stdout).encode(encoding, "replace").decode(encoding), flush=True)


def _fitted(line: str, stream: TextIO) -> str:
    """On a terminal, break a long line between words. A path or URL stays whole."""
    if not stream.isatty():
        return line
    import shutil
    import textwrap

    return textwrap.fill(
        line,
        shutil.get_terminal_size().columns,
        subsequent_indent=" " * (len(line) - len(line.lstrip()) + 2),
        break_long_words=False,
        break_on_hyphens=False,
    )


def has_keyboard() -> bool:
    """Windows calls NUL a terminal too, which is what a scheduled task reads from."""
    if sys.platform == "win32" and sys.stdin.isatty():
        return type(getattr(sys.stdin.buffer, "raw", None)).__name__ == "_WindowsConsoleIO"
    return sys.stdin.isatty()


def print_json(value: Any) -> None:
    """One line of JSON on stdout, from plain values, dataclasses and structs."""
    import json

    import msgspec

    print(json.dumps(msgspec.to_builtins(value, enc_hook=str)), flush=True)


def counted(number: int, noun: str) -> str:
    """Such as `1 file` or `2,000 files`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def time_left(seconds: float | None) -> str:
    """The end of a line of progress, such as `, 5 min left`. It is empty if that is unknown."""
    if seconds is None:
        return ""
    hours, minutes = divmod(round(seconds / 60), 60)
    long = f"{hours} h {minutes} min" if hours else f"{minutes} min"
    return f", {long if seconds > 90 else f'{seconds:.0f} s'} left"


def moment(seconds: float) -> str:
    """A Unix time as a local date and time."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


@contextmanager
def progress_thread(
    *, live: Callable[[threading.Event], None], plain: Callable[[threading.Event], None]
) -> Iterator[None]:
    """Run a display beside the block: `live` if stderr is a terminal, or else `plain`.

    It gets an event that is set when the block ends, and must then return.
    """
    done = threading.Event()
    display = live if sys.stderr.isatty() else plain
    thread = threading.Thread(target=display, args=(done,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def show_log(*, debug: bool, trace: bool, silent: bool) -> None:
    """Send esx's log to stderr, and with `trace` the requests that it makes."""
    logging.captureWarnings(True)
    logging.getLogger().addHandler(logging.NullHandler())
    if silent:
        return
    levels = {"esx": logging.DEBUG if debug else logging.INFO}
    if trace:
        # Not DEBUG, at which these log headers and bodies.
        levels |= {"esx_requests": logging.INFO, "asyncssh": logging.INFO}
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
        logging.getLogger(name).addHandler(_Lines())


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from esx.secrets import redact

        text = redact(self.format(record))
        for line in text.splitlines() if record.exc_info else [text]:
            say(line)
