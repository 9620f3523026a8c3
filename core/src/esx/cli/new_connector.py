"""esx new-connector"""

import re
from typing import Annotated

import typer

from esx.cli.terminal import Debug, say
from esx.errors import UsageError, describe

_LONGEST_NAME = 40
# Each template in `scaffold`, and where it goes.
_FILES = {
    "pyproject.toml.in": "pyproject.toml",
    "README.md.in": "README.md",
    "connector.py.in": "src/$module/__init__.py",
    "py.typed.in": "src/$module/py.typed",
    "conformance.py.in": "tests/test_$module.py",
}


def new_connector(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As in esx crawl --connector NAME.")],
    debug: Debug = False,
) -> None:
    """Start a connector of your own.

    Writes the package esx-NAME here, with working code and a test.
    """
    import shutil
    from importlib.resources import files
    from pathlib import Path
    from string import Template

    module = "esx_" + name.replace("-", "_")
    _check_form(name)
    _check_free(name, module)
    folder = Path(f"esx-{name}")
    try:
        folder.mkdir()
    except FileExistsError:
        raise UsageError(f"{folder} exists already. Move it, or choose another name.") from None
    except OSError as error:
        raise UsageError(f"Cannot create {folder} here: {error.strerror}.") from None
    values = {"name": name, "module": module}
    try:
        for template, place in _FILES.items():
            text = (files("esx.cli") / "scaffold" / template).read_text("utf-8")
            path = folder / Template(place).substitute(values)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template(text).substitute(values), "utf-8")
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise UsageError(f"Cannot write {folder}: {describe(error)}.") from None
    say(f"Wrote {folder}. The connector is {folder}/src/{module}/__init__.py. Next:")
    say(f"  pip install -e ./{folder}")
    say(f"  esx crawl --connector {name} FOLDER")
    say(f"  pytest {folder}")


def _check_form(name: str) -> None:
    if len(name) > _LONGEST_NAME or not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        plain = "-".join(re.findall(r"[a-z][a-z0-9]*", name.lower()))
        example = plain if 0 < len(plain) <= _LONGEST_NAME else "my-notes"
        raise UsageError(
            f"{name!r} cannot name a connector. Use up to {_LONGEST_NAME} lower-case letters,"
            f" digits and hyphens, starting with a letter, such as {example}."
        )


def _check_free(name: str, module: str) -> None:
    """Installing a package under a taken name would replace the other, even esx itself."""
    from importlib.metadata import distributions
    from importlib.util import find_spec

    from esx.config.sections import TOP_KEYS
    from esx.plugins import installed
    from esx.settings.builtin import CORE_SECTIONS

    if name in installed("connectors"):
        holder = "an installed connector"
    elif name in CORE_SECTIONS or name in TOP_KEYS:
        holder = "a key of job files"
    elif any(distributions(name=f"esx-{name}")) or find_spec(module):
        holder = f"the installed package esx-{name}"
    else:
        return
    raise UsageError(f"The name {name} is taken by {holder}. Choose another.")
