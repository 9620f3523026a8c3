"""`esx run --setup`: write a job to start from."""

import os
from pathlib import Path

from esx.cli.terminal import say
from esx.errors import UsageError

_TEMPLATE = """\
# Each line that starts with # shows a default. `esx connectors fs` lists all settings.
fs:
  # url: /tmp/es
  # update_rate: 15m
  # includes: []
  # excludes: ["*/~*"]
elasticsearch:
  # urls: [http://127.0.0.1:9200]
"""


def set_up_job(name: str, folder: Path) -> None:
    if name.strip(".") == "" or os.path.basename(name) != name:
        raise UsageError("--setup takes a job's name. Choose its place with --config_dir.")
    create_job_file(folder / name / "_settings.yaml", name, _TEMPLATE)


def create_job_file(path: Path, name: str, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # It may come to hold passwords.
        path.touch(mode=0o600, exist_ok=False)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot create {path}: {error.strerror}.") from None
    say(f"Created {path}. Put your folder and server into it, then run: esx run {name}")
