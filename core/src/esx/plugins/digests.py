"""Tell whether code is the same: as in the last run, or as on another machine."""

import ast
import hashlib
import importlib.util
import os
import threading
from collections.abc import Iterator
from pathlib import Path

# Python 3.11 fails if two threads parse at once, as the jobs of one service may.
_parsing = threading.Lock()


def code_digest(name: str) -> str | None:
    """A hash of a script, by its full path, or of a module or package. None if it is absent."""
    files = _script_files(Path(name)) if os.path.isabs(name) else _module_files(name)
    if files is None:
        return None
    hashes = (hashlib.sha256(path.read_bytes()).digest() for path in files if path.is_file())
    return hashlib.sha256(b"".join(hashes)).hexdigest()


def _module_files(name: str) -> list[Path] | None:
    try:
        spec = importlib.util.find_spec(name)
    except ModuleNotFoundError:
        return None
    if spec is None:
        return None
    if folders := spec.submodule_search_locations:
        return [path for folder in folders for path in _package_files(Path(folder))]
    return [Path(spec.origin or "")]


def _script_files(script: Path) -> list[Path] | None:
    """The script, and what it imports from its own folder."""
    if not script.is_file():
        return None
    files = [script]
    for path in files:
        for name in _imported(path):
            beside = script.parent / name
            found = [beside.with_suffix(".py")]
            if (beside / "__init__.py").is_file():
                found = _package_files(beside)
            files += [file for file in found if file.is_file() and file not in files]
    return files


def _package_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.py"))


def _imported(path: Path) -> Iterator[str]:
    try:
        with _parsing:
            tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return  # Importing it will name the fault.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
