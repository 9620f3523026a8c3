"""Apache Tika's parsers, from Maven, and small Java programs on top of them."""

import hashlib
import os
import subprocess
from pathlib import Path

from support.downloads import cached, maven_classpath
from support.programs import java_home

VERSION = "3.3.3"


def java(program: str = "java") -> str:
    return str(java_home() / "bin" / program)


def compiled(source: Path) -> str:
    """A class path with Tika and this program."""
    parts = ("tika-parsers-standard-package", "tika-core")
    tika = maven_classpath(*(f"org.apache.tika:{part}:{VERSION}" for part in parts))

    def build(folder: Path) -> None:
        subprocess.run([java("javac"), "-proc:none", "-cp", tika, "-d", folder, source], check=True)

    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:12]
    return f"{cached(f'{source.stem}-{digest}', build)}{os.pathsep}{tika}"
