"""A PostgreSQL server on loopback, with an empty database."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from support.downloads import is_root
from support.programs import Unavailable, find
from support.servers import free_port

PASSWORD = "opensesame"


@contextmanager
def postgresql() -> Iterator[str]:
    """Its SQLAlchemy URL, with the login of its owner."""
    # Debian keeps these off the PATH.
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    programs, port = Path(installed[-1] if installed else find("pg_ctl")).parent, free_port()
    user = "nobody" if is_root() else None  # It refuses to run as root.
    with TemporaryDirectory(prefix="esx-postgresql-") as folder:

        def run(program: str, *arguments: str) -> None:
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            done = subprocess.run(command, cwd=folder, user=user, capture_output=True, text=True)
            if done.returncode:
                raise Unavailable(f"PostgreSQL's {program} failed: {done.stderr.strip()}")

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "owner", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-sync")
        options = f"-p {port} -h 127.0.0.1 -k '' -c fsync=off"
        run("pg_ctl", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql+pg8000://owner:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
