"""Turn Ctrl-C and SIGTERM into a request to wind down."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# `timeout`, `uv run` and their like pass on a signal that the whole process group got too.
_ECHO_SECONDS = 0.2

#: The last is Ctrl-Break, by which a program stops another on Windows.
STOP_SIGNALS = tuple(
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)
)

#: Set when the pass should wind down.
StopRequest = threading.Event


class Interrupted(Exception):
    """The user asked the pass to stop, and what was finished has been sent."""


@contextmanager
def stopping_on_signals(stop: StopRequest) -> Iterator[None]:
    """Let the first signal set `stop`, and raise Interrupted. A second ends the pass at once."""
    echoes_until = 0.0

    def receive(*_: object) -> None:
        nonlocal echoes_until
        if not echoes_until:
            echoes_until = time.monotonic() + _ECHO_SECONDS
            stop.set()
        elif time.monotonic() > echoes_until:
            raise KeyboardInterrupt

    main = threading.current_thread() is threading.main_thread()
    numbers = STOP_SIGNALS if main else ()
    former = {number: signal.signal(number, receive) for number in numbers}
    try:
        yield
    finally:
        time.sleep(max(0, echoes_until - time.monotonic()))
        for number, handler in former.items():
            signal.signal(number, handler)
    if stop.is_set():
        raise Interrupted
