"""What 0.1.0 offered is still there, and the manual has an entry for all that is offered now.

To withdraw something, take it out of `0.1.0/names.json` and give the upgrade step in CHANGELOG.md.
"""

import json
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

from compat import STORED, names

DOCS = Path(__file__).resolve().parents[2] / "docs"
OLD = json.loads((STORED / "names.json").read_text("utf-8"))


@pytest.mark.parametrize("module", OLD["names"])
def test_a_module_keeps_its_names(module):
    loaded = import_module(module)
    assert [name for name in OLD["names"][module].split() if not hasattr(loaded, name)] == []


def test_classes_keep_their_members():
    for path, members in OLD["members"].items():
        assert set(members.split()) - names.members(resolve_name(path)) == set(), path


def accepts_every_call(now, then):
    def positional(signature):
        return signature.partition("*")[0].replace("=", "").split()

    # Arguments may be added if they have defaults, and may gain defaults.
    words, old_words = set(now.split()) - {"*"}, set(then.split()) - {"*"}
    return (
        positional(now)[: len(positional(then))] == positional(then)
        and all(word in words or f"{word}=" in words for word in old_words)
        and all(word.endswith("=") for word in words - old_words)
    )


@pytest.mark.parametrize(
    ("now", "accepted"),
    [
        ("a= b= d= * c= e=", True),
        ("a b= c=", True),
        ("b= a * c=", False),
        ("a * b= c=", False),
        ("a b * c=", False),
        ("a b=", False),
        ("a b= * c= d", False),
    ],
)
def test_only_a_change_that_breaks_a_call_counts(now, accepted):
    assert accepts_every_call(now, "a b= * c=") == accepted


def test_calls_that_worked_still_fit():
    for path, then in OLD["signatures"].items():
        now = names.parameters(resolve_name(path))
        assert accepts_every_call(now, then), f"{path} took ({then}) and takes ({now})"


def test_hooks_keep_their_arguments():
    now = names.hooks(DOCS)
    for hook, arguments in OLD["hooks"].items():
        assert set(arguments.split()) <= set(now[hook].split())


@pytest.mark.parametrize("command", OLD["options"])
def test_a_command_keeps_its_options(esx, command):
    assert set(OLD["options"][command].split()) - set(names.options(esx, command)) == set()


def test_settings_keep_their_keys():
    assert set(OLD["settings"]) - set(names.setting_keys(DOCS)) == set()


def entries(module):
    """Names in a heading or in a table's first column, on the pages that name the module."""
    found = set()
    for page in DOCS.rglob("*.md"):
        text = page.read_text("utf-8")
        if re.search(rf"`{re.escape(module)}[`.]", text):
            labels = " ".join(re.findall(r"(?m)^(?:#+ .*|\| .*? \|)", text))
            for code in re.findall(r"`([^`]+)`", labels):
                found.add(code.removeprefix(f"{module}.").partition("(")[0])
    return found


@pytest.mark.parametrize("module", [*names.MODULES, "esx.formats"])
def test_every_public_name_has_an_entry_in_the_manual(module):
    public = getattr(import_module(module), "__all__", None) or OLD["names"][module].split()
    assert set(public) - entries(module) == set(), "add a row to docs/api.md"
