"""One exception for each way in which a caller reacts."""

from collections.abc import Iterable


class EsxError(Exception):
    """A fault whose message is one line that a user can act on."""

    exit_code = 1


class UsageError(EsxError):
    """The command or its settings are wrong, so trying again cannot help."""

    exit_code = 2


class Unavailable(EsxError):
    """A source or target cannot be reached now. A later run may succeed."""


class ItemError(EsxError):
    """One resource failed. Its earlier documents stay, and the next run tries again."""


def describe(error: BaseException) -> str:
    """Say in one line what went wrong."""
    if isinstance(error, EsxError):
        text = str(error)
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return " ".join(text.splitlines())


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A question to append to a message, with its leading space, if a known name is close."""
    import difflib

    found = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {prefix}{found[0]}?" if found else ""
