"""esx connectors"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from esx.cli.options import connector_names
from esx.cli.terminal import AsJson, Debug, print_json, show

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from esx.settings import Settings

# What `--json` prints about one connector or plugin.
Facts = dict[str, Any]


def connectors(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]", help="Describe this one's settings.", autocompletion=connector_names
        ),
    ] = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """List what is installed, or one connector's settings."""
    import sys
    from contextlib import redirect_stdout

    from esx.settings.builtin import CORE_SECTIONS

    # What a module prints as it loads must not mix with the JSON.
    with redirect_stdout(sys.stderr):
        found = [_one(name)] if name else _everything()
    if as_json:
        return print_json(found[0] if name else found)
    for facts in found:
        _show(facts, in_full=bool(name))
        show()
    if not name:
        show(
            "What each setting means: esx connectors NAME"
            if found
            else "No connector is installed."
        )
    if name not in CORE_SECTIONS:
        show(f"Every job also has these settings: esx connectors {'|'.join(CORE_SECTIONS)}")


def _everything() -> list[Facts]:
    from esx.errors import UsageError
    from esx.plugins import installed

    found = []
    for kind, describe in (("connector", _connector), ("plugin", _plugin)):
        for name, point in sorted(installed(f"{kind}s").items()):
            try:
                found.append(_origin(kind, point) | describe(name))
            except UsageError as error:
                found.append(_origin(kind, point) | {"error": str(error)})
    return found


def _one(name: str) -> Facts:
    from esx.plugins import installed
    from esx.plugins.loading import connector_name
    from esx.settings.builtin import CORE_SECTIONS

    if name in CORE_SECTIONS:
        return {"name": name, "kind": "section", "settings": _settings({name: CORE_SECTIONS[name]})}
    points, plugins = installed("connectors"), installed("plugins")
    if name in plugins and name not in points:
        return _origin("plugin", plugins[name]) | _plugin(name)
    facts = _connector(name)
    if name not in points:
        return {"name": connector_name(name), "kind": "connector", "file": name} | facts
    return _origin("connector", points[name]) | facts


def _origin(kind: str, point: "EntryPoint") -> Facts:
    package, version = (point.dist.name, point.dist.version) if point.dist else ("", "")
    return {"name": point.name, "kind": kind, "package": package, "version": version}


def _connector(name: str) -> Facts:
    from esx.plugins import connector_sections, load_connector
    from esx.plugins.loading import connector_name

    module = load_connector(name)
    return {
        "summary": _summary(module.__doc__),
        "settings": _settings(connector_sections(connector_name(name), module)),
    }


def _plugin(name: str) -> Facts:
    from esx.plugins import load_plugin, resolve_plugin
    from esx.plugins.declarations import plugin_sections
    from esx.plugins.validation import implemented

    module = load_plugin(resolve_plugin(name, None))
    return {
        "summary": _summary(module.__doc__),
        "hooks": list(dict(implemented(module))),
        "settings": _settings(plugin_sections(module)),
    }


def _summary(docstring: str | None) -> str:
    return (docstring or "").strip().partition("\n")[0]


def _settings(sections: dict[str, "type[Settings]"]) -> list[dict[str, str]]:
    from esx.settings import declared

    return [row._asdict() for key, model in sections.items() for row in declared(model, key)]


def _show(facts: Facts, *, in_full: bool) -> None:
    origin = f"{facts['package']} {facts['version']}" if "package" in facts else "of every job"
    show(f"{facts['name']}  ({facts['kind']}, {facts.get('file', origin)})")
    if "error" in facts:
        return show(f"  {facts['error']}")
    _paragraph(facts.get("summary", ""), 2)
    if "hooks" in facts:
        _paragraph(f"Hooks: {', '.join(facts['hooks'])}", 2)
        if not facts["settings"]:
            return
    if not in_full or not facts["settings"]:
        keys = ", ".join(row["key"] for row in facts["settings"] if "[]" not in row["key"])
        return _paragraph(f"Settings: {keys or 'none'}", 2)
    for row in facts["settings"]:
        default = row["default"]
        given = f"; {default}" if default == "required" else default and f"; default {default}"
        show(f"  {row['key']}  ({row['type']}{given})")
        _paragraph(row["description"], 6)


def _paragraph(text: str, indent: int) -> None:
    import shutil
    import textwrap

    width = min(max(shutil.get_terminal_size().columns, 40), 100) - indent
    for line in textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False):
        show(" " * indent + line)
