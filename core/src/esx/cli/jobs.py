"""The folder of job files that `esx run` looks in, and the files that it leaves beside a job."""

import json
import logging
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import typer
from msgspec.structs import replace

from esx.cli.terminal import say, show
from esx.config.jobfile import IN_FOLDER, SUFFIXES, name_of_job_file
from esx.engine.report import Report
from esx.engine.run import Pass
from esx.errors import EsxError, UsageError

log = logging.getLogger("esx")

_BESIDE = ("_status.json", "_stats.json")
_MARKER = "status-file"


def find_job(name: str | None, folder: Path) -> Path | None:
    """The job file meant, or None if there is nothing to run. Asks only on a terminal."""
    jobs = _jobs_in(folder)
    asking = sys.stdin.isatty() and sys.stderr.isatty()
    if name is None:
        if not jobs:
            raise UsageError(f"There are no jobs in {folder}. Name a job file: esx run FILE")
        for number, job in enumerate(jobs, 1):
            show(f"{number}. {job}" if asking else job)
        if not asking:
            raise UsageError("Name one of these jobs: esx run JOB")
        return _choose(jobs)
    path = Path(name).expanduser()
    is_path = path.suffix.lower() in SUFFIXES or os.sep in name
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
        _create(name, folder)
    return None


def list_jobs(folder: Path) -> None:
    for job in (jobs := _jobs_in(folder)):
        show(job)
    if not jobs:
        say(f"There are no jobs in {folder}. Write one with: esx run --setup JOB")


def _choose(jobs: dict[str, Path]) -> Path:
    choices = jobs | {str(number): file for number, file in enumerate(jobs.values(), 1)}
    while (choice := typer.prompt("Job to run", default="1", err=True).strip()) not in choices:
        say(f"Type a job's name, or a number from 1 to {len(jobs)}.")
    return choices[choice]


def _jobs_in(folder: Path) -> dict[str, Path]:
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
        if file.suffix.lower() in SUFFIXES and not file.name.endswith(_BESIDE)
    }
    # A folder of settings counts where the job has no single file.
    split = {parts.parent.name: parts for parts in folder.glob("*/_settings") if parts.is_dir()}
    return dict(sorted((split | jobs).items()))


def _create(name: str, folder: Path) -> None:
    path = folder / f"{name}.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # It may come to hold passwords.
        path.touch(mode=0o600)
        _write_json(path, _template(name))
    except OSError as error:
        raise UsageError(f"Cannot create {path}: {error.strerror}.") from None
    say(f"Created {path}. Put your folder and server into it, then run: esx run {name}")


def _template(name: str) -> dict[str, object]:
    return {
        "name": name,
        "fs": {"url": "/tmp/es", "update_rate": "15m"},
        "elasticsearch": {"urls": ["http://127.0.0.1:9200"]},
    }


def _write_json(path: Path, values: object) -> None:
    path.write_text(json.dumps(values, indent=2) + "\n", encoding="utf-8")


class StatusFiles:
    """JOB_status.json and JOB_stats.json. Removing the first asks for a restart."""

    def __init__(self, job_file: Path) -> None:
        job_file = job_file.parent.resolve() / job_file.name
        name = name_of_job_file(job_file)
        self._status, self._stats = (job_file.with_name(name + end) for end in _BESIDE)
        self._draft = job_file.with_name(f".{name}_status.tmp")
        # The job file may hold passwords, and may lie in the folder that it crawls.
        self.paths = tuple(map(str, (job_file, self._status, self._stats, self._draft)))
        self._warned = False

    def removed(self, current: Pass) -> bool:
        # Without the marker, a job in a read-only folder would restart at every run.
        marker = current.workspace.folder / _MARKER
        written = marker.exists() and marker.read_bytes() == os.fsencode(self._status)
        if written and not self._status.exists():
            log.info("%s was removed, so everything is read again.", self._status)
            return True
        return False

    def write(self, current: Pass) -> None:
        report, marker = current.report, current.workspace.folder / _MARKER
        if not report.dry_run:
            # A full disk must not end a service; the pass itself has reported it.
            with suppress(OSError):
                marker.unlink(missing_ok=True)
                if self._save(self._status, _status_of(report)):
                    marker.write_bytes(os.fsencode(self._status))
            self._save(self._stats, report.as_dict())

    def failed(self, current: Pass, error: EsxError) -> None:
        """Record a pass that could not begin. A restart that was asked for is still owed."""
        report = replace(current.report, problems=[str(error)])
        if not report.dry_run:
            if self._status.exists():
                self._save(self._status, _status_of(report))
            self._save(self._stats, report.as_dict())

    def _save(self, path: Path, values: object) -> bool:
        try:
            # A monitor may read the file at any moment.
            _write_json(self._draft, values)
            self._draft.replace(path)
        except OSError as error:
            if not self._warned:
                log.warning("Cannot write %s: %s.", path, error.strerror)
            self._warned = True
            return False
        return True


def _status_of(report: Report) -> dict[str, object]:
    return {
        "name": report.job,
        "lastrun": datetime.fromtimestamp(report.started, UTC).isoformat(timespec="seconds"),
        "indexed": report.indexed,
        "deleted": report.deleted,
        "ok": report.ok,
    }
