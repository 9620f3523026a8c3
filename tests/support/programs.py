"""Find the outside programs that tests need, and say so when one is missing."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import pytest

WINDOWS = sys.platform == "win32"


def posix_only(reason: str) -> pytest.MarkDecorator:
    """`reason` says what Windows, or Wine, lacks."""
    return pytest.mark.skipif(WINDOWS, reason=reason)


def skip_on_windows(reason: str) -> None:
    if WINDOWS:
        pytest.skip(reason)


class Unavailable(Exception):
    """A program, download or server cannot be had here. The message says why."""


def missing(reason: str) -> NoReturn:
    """Skip the test; in CI fail it, because a skip there would hide untested code."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(f"{reason} (CI=true forbids skipping)", pytrace=False)
    pytest.skip(reason)


@contextmanager
def needed() -> Iterator[None]:
    """Turn `Unavailable` into a skip, or into a failure in CI."""
    try:
        yield
    except Unavailable as error:
        # The tests fetch their programs for POSIX systems only.
        skip_on_windows(f"{error} for Windows")
        missing(str(error))


def find(name: str) -> str:
    # An ordinary user's PATH often lacks the sbin folders, where sshd and nginx live.
    path = shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin:/sbin")
    if path is None:
        raise Unavailable(f"{name} is not installed")
    return path


def require(name: str) -> str:
    """The program's path; without it the test skips, or fails in CI."""
    with needed():
        return find(name)


def java_homes() -> dict[int, Path]:
    """Every installed Java, by major version."""
    homes = [Path(os.environ["JAVA_HOME"])] if os.environ.get("JAVA_HOME") else []
    if java := shutil.which("java"):
        homes.append(Path(java).resolve().parents[1])
    homes += sorted(Path("/usr/lib/jvm").glob("*"))
    homes += sorted(Path("/Library/Java/JavaVirtualMachines").glob("*/Contents/Home"))
    found: dict[int, Path] = {}
    for home in homes:
        if (home / "bin/java").is_file() and (home / "release").is_file():
            release = (home / "release").read_text(encoding="utf-8")
            if version := re.search(r'JAVA_VERSION="(?:1\.)?(\d+)', release):
                found.setdefault(int(version[1]), home.resolve())
    return found


def java_home(oldest: int = 17, newest: int | None = None) -> Path:
    """The oldest installed Java in the range, as the likeliest to predate its caller."""
    for version, home in sorted(java_homes().items()):
        if oldest <= version <= (newest or version):
            return home
    wanted = f"{oldest} to {newest}" if newest else f"{oldest} or later"
    raise Unavailable(f"Java {wanted} is not installed")
