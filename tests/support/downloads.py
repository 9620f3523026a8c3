"""Fetch peers and servers through their package managers, once per machine."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs
from filelock import FileLock

from support.programs import Unavailable, find


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def cache_folder() -> Path:
    """Where downloads are kept. Root's servers run as nobody, who cannot read root's home."""
    default = platformdirs.site_cache_dir if is_root() else platformdirs.user_cache_dir
    folder = Path(os.environ.get("ESX_TEST_CACHE") or default("esx-tests")).absolute()
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o755)
    return folder


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """A folder in the cache, filled by `build` once however many processes ask."""
    root = cache_folder()
    folder, done = root / name, root / f"{name}.done"
    with FileLock(root / f"{name}.lock"):
        if not (done.exists() and folder.is_dir()):
            # Built in place, not renamed into place: a venv records its own path.
            done.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            done.touch()
    return folder


def elasticdump() -> Path:
    install = [find("npm"), "install", "--silent", "elasticdump@6.125.1", "--prefix"]
    folder = cached("elasticdump", lambda folder: subprocess.run([*install, folder], check=True))
    return folder / "node_modules/.bin/elasticdump"


def npm_packages(name: str, packages: Sequence[str]) -> Path:
    """A `node_modules` that holds each `package@version`."""

    def build(folder: Path) -> None:
        install = [find("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund"]
        _run(name, [*install, "--prefix", str(folder), *packages], folder)

    return cached(f"npm-{name}-{_digest(packages)}", build) / "node_modules"


def go_program(name: str, source: str, modules: Sequence[str]) -> Path:
    """The program built from one Go file, which may import each `module@version`."""

    def build(folder: Path) -> None:
        (folder / "main.go").write_text(source, encoding="utf-8")
        for step in (["mod", "init", name], ["get", *modules], ["build", "-o", name]):
            _run(name, [find("go"), *step], folder)

    return cached(f"go-{name}-{_digest([source, *modules])}", build) / name


def maven_artifact(coordinates: str) -> Path:
    """The file for `group:artifact:version[:packaging[:classifier]]`."""

    def build(folder: Path) -> None:
        _maven(coordinates, folder, "copy", f"-Dartifact={coordinates}")

    return next(cached("maven-" + coordinates.replace(":", "-"), build).iterdir())


def maven_classpath(*coordinates: str) -> str:
    """A Java class path for each `group:artifact:version[:type]` and all that it depends on."""

    def build(folder: Path) -> None:
        (folder / "pom.xml").write_text(_pom(coordinates), encoding="utf-8")
        _maven(", ".join(coordinates), folder, "copy-dependencies", "-DincludeScope=runtime")

    folder = cached(f"classpath-{_digest(coordinates)}", build)
    return os.pathsep.join(str(jar) for jar in sorted(folder.glob("*.jar")))


def cached_venv(name: str, requirements: Sequence[str]) -> Path:
    """A virtual environment of its own for a peer; its programs are in `bin/`."""

    def build(folder: Path) -> None:
        _run(name, [sys.executable, "-m", "uv", "venv", "-p", sys.executable, str(folder)], folder)
        install = [sys.executable, "-m", "uv", "pip", "install", "-p", str(folder)]
        _run(name, [*install, *requirements], folder)

    return cached(f"venv-{name}-{_digest([sys.version, *requirements])}", build)


def conda_package(name: str, version: str, prefix: Path) -> None:
    """Install one conda-forge package without its dependencies, which some platforms lack."""
    micromamba, spec = find("micromamba"), f"{name}={version}"
    found = _run(spec, [micromamba, "search", "-c", "conda-forge", "--json", spec], prefix.parent)
    packages = json.loads(found)["result"]["pkgs"]
    if not packages:
        raise Unavailable(f"conda-forge has no {spec}")
    create = [micromamba, "create", "-y", "--always-copy", "-p", str(prefix), packages[0]["url"]]
    _run(spec, create, prefix.parent)


def _maven(what: str, folder: Path, goal: str, option: str) -> None:
    command = [find("mvn"), "-B", "-q", f"dependency:{goal}", option]
    _run(what, [*command, f"-DoutputDirectory={folder}"], folder)


def _pom(coordinates: Sequence[str]) -> str:
    def dependency(text: str) -> str:
        parts = zip(("groupId", "artifactId", "version", "type"), text.split(":"), strict=False)
        return "<dependency>" + "".join(f"<{k}>{v}</{k}>" for k, v in parts) + "</dependency>"

    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>esx</groupId>"
        "<artifactId>classpath</artifactId><version>0</version>"
        f"<dependencies>{''.join(map(dependency, coordinates))}</dependencies></project>"
    )


def _digest(parts: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]


def _run(what: str, command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        lines = (done.stdout + done.stderr).strip().splitlines() or [f"exit {done.returncode}"]
        reason = next((line for line in lines if "error" in line.lower()), lines[-1])
        raise Unavailable(f"cannot fetch {what}: {reason.strip()}")
    return done.stdout
