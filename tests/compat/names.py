"""Read the public surface of whichever esx is installed."""

import inspect
import re

MODULES = (
    "esx",
    "esx.cli.progress",
    "esx.cli.terminal",
    "esx.cluster",
    "esx.folders",
    "esx.http",
    "esx.opening",
    "esx.paths",
    "esx.state",
    "esx.testing",
    "esx.workers",
)


def members(kind):
    declared = [getattr(base, "__annotations__", {}) for base in kind.__mro__]
    return {*dir(kind), *(name for names in declared for name in names)}


def parameters(function):
    """Such as `source job selection= * limit=`: `=` marks a default, and `*` keywords alone."""
    words = []
    for each in inspect.signature(function).parameters.values():
        if each.kind in (each.VAR_POSITIONAL, each.KEYWORD_ONLY) and "*" not in words:
            words.append("*")
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            words.append(each.name + ("" if each.default is each.empty else "="))
    return " ".join(words)


def commands(esx):
    return re.findall(r"(?m)^  ([a-z][\w-]+) ", esx("--help").stdout.partition("Commands:")[2])


def options(esx, command):
    rows = re.findall(
        r"(?m)^  (-[\w-]+(?:(?:,| /) -[\w-]+)*)", esx(*command.split(), "--help").stdout
    )
    return sorted(re.findall(r"--?\w[\w-]*", " ".join(rows)))


def setting_keys(docs):
    """From the reference, which another test holds equal to the declarations."""
    cells = re.findall(r"(?m)^\| (`.*?) \|", (docs / "settings.md").read_text("utf-8"))
    return sorted(set(re.findall(r"`([^`]+)`", " ".join(cells))))


def hooks(docs):
    """From the reference, which another test holds equal to the specifications."""
    found = re.findall(r"(?m)^## `(\w+)\((.*)\)`", (docs / "hooks.md").read_text("utf-8"))
    return {name: arguments.replace(",", "") for name, arguments in found}
