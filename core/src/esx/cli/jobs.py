"""The folder of job files that `esx run` looks in."""

import json
import logging
import os
import sys
from pathlib import Path

import typer

from esx.api.status_files import BESIDE
from esx.cli.job_setup import create_job_file
from esx.cli.terminal import has_keyboard, say, show
from esx.config.jobfile import IN_FOLDER, SUFFIXES, name_of_job_file
from esx.errors import UsageError

log = logging.getLogger("esx")


def find_job(name: str | None, folder: Path) -> Path | None:
    """The job file meant, or None if there is nothing to run. Asks only on a terminal."""
    jobs = jobs_in(folder)
    asking = has_keyboard() and sys.stderr.isatty()
    if name is None:
        if not jobs:
            raise UsageError(f"There are no jobs in {folder}. Name a job file: esx run FILE")
        for number, job in enumerate(jobs, 1):
            show(f"{number}. {job}" if asking else job)
        if not asking:
            raise UsageError("Name one of these jobs: esx run JOB")
        return _choose(jobs)
    path = Path(name).expanduser()
    is_path = path.suffix.lower() in SUFFIXES or os.path.basename(name) != name
    if name in jobs and not (is_path and path.is_file()):
        return jobs[name]
    if is_path and (own := sorted(path.glob("_settings*"))):
        return next((file for file in own if file.suffix.lower() in SUFFIXES), own[0])
    if is_path:
        return folder / name if not path.exists() and (folder / name).is_file() else path
    if not asking:
        known = f" Jobs there: {', '.join(jobs)}." if jobs else ""
        raise UsageError(f"There is no job {name}: create {folder / name}.json.{known}")
    if typer.confirm(f"There is no job {name} in {folder}. Create it?", err=True):
        text = json.dumps(_template(name), indent=2) + "\n"
        create_job_file(folder / f"{name}.json", name, text)
    return None


def list_jobs(folder: Path) -> None:
    for job in (jobs := jobs_in(folder)):
        show(job)
    if not jobs:
        say(f"There are no jobs in {folder}. Write one with: esx run --setup JOB")


def _choose(jobs: dict[str, Path]) -> Path:
    choices = jobs | {str(number): file for number, file in enumerate(jobs.values(), 1)}
    while (choice := typer.prompt("Job to run", default="1", err=True).strip()) not in choices:
        say(f"Type a job's name, or a number from 1 to {len(jobs)}.")
    return choices[choice]


def jobs_in(folder: Path) -> dict[str, Path]:
    try:
        files = [*folder.glob(f"*/{IN_FOLDER}.*"), *sorted(folder.iterdir(), reverse=True)]
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        log.warning("Cannot list %s: %s.", folder, error.strerror)
        return {}
    jobs = {
        name_of_job_file(file): file
        for file in files
        if file.suffix.lower() in SUFFIXES and not file.name.endswith(BESIDE)
    }
    # A folder of settings counts where the job has no single file.
    split = {parts.parent.name: parts for parts in folder.glob("*/_settings") if parts.is_dir()}
    return dict(sorted((split | jobs).items()))


def _template(name: str) -> dict[str, object]:
    return {
        "name": name,
        "fs": {"url": "/tmp/es", "update_rate": "15m"},
        "elasticsearch": {"urls": ["http://127.0.0.1:9200"]},
    }
