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


class CursorExpired(EsxError):
    """The source no longer knows the cursor, so `discover` is called again without one."""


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

    def is_near(name: str) -> bool:
        """A slip of a letter or two, or a name cut short. Names that merely end alike are not."""
        steps = difflib.SequenceMatcher(None, word, name).get_opcodes()
        edits = sum(max(b - a, d - c) for kind, a, b, c, d in steps if kind != "equal")
        shortened = name.startswith(word) and 2 * len(word) >= len(name)
        return edits <= (1 if len(name) < 6 else 2) or shortened or sorted(word) == sorted(name)

    word = word.lower()
    found = [name for name in difflib.get_close_matches(word, list(known), n=3) if is_near(name)]
    return f" Did you mean {prefix}{found[0]}?" if found else ""


def refuse_all(problems: Iterable[str]) -> None:
    """Raise one UsageError for all of these, if there are any, so that one edit can mend them."""
    distinct = list(dict.fromkeys(problems))
    if len(distinct) > 1:
        listed = " ".join(
            f"({n}) {each.rstrip('.')}.".replace("?.", "?") for n, each in enumerate(distinct, 1)
        )
        raise UsageError(f"There are {len(distinct)} problems. {listed}")
    if distinct:
        raise UsageError(distinct[0])
