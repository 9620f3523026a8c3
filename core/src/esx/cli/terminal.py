"""Printing, for every command, a plugin's too. Users' text is never markup or an escape code."""

import logging
import re
import sys
from typing import Annotated, Any, TextIO

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value on stdout.")]
Debug = Annotated[bool, typer.Option("--debug", help="Log each item, and show tracebacks.")]

# Control codes, the marks that reorder text, and what is not Unicode.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def safe(text: str) -> str:
    """One line that a terminal shows rather than obeys. Its length stays the same."""
    return re.sub(_UNSAFE, lambda match: " " if match[0].isspace() else "\ufffd", text)


def say(message: str) -> None:
    """A line on stderr."""
    sys.stderr.write(_fitted(safe(message), sys.stderr) + "\n")


def complain(message: str) -> None:
    say(f"esx: {message}")


def show(line: str = "") -> None:
    """A line on stdout, in whatever encoding that has."""
    encoding = sys.stdout.encoding or "utf-8"
    print(_fitted(safe(line), sys.stdout).encode(encoding, "replace").decode(encoding))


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


def print_json(value: Any) -> None:
    import json

    import msgspec

    print(json.dumps(msgspec.to_builtins(value, enc_hook=str)), flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(seconds: float) -> str:
    import time

    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def show_log(*, debug: bool, trace: bool, silent: bool) -> None:
    """Send esx's log to stderr, and with `trace` the requests that it makes."""
    logging.captureWarnings(True)
    logging.getLogger().addHandler(logging.NullHandler())
    if silent:
        return
    levels = {"esx": logging.DEBUG if debug else logging.INFO}
    if trace:
        # Not DEBUG, at which these log headers and bodies.
        levels |= {"elastic_transport.transport": logging.INFO, "asyncssh": logging.INFO}
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
        logging.getLogger(name).addHandler(_Lines())


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from esx.secrets import redact

        text = redact(self.format(record))
        for line in text.splitlines() if record.exc_info else [text]:
            say(line)
