"""The folder of job files that `esx run` looks in, and the files that it leaves beside a job."""

import json
import logging
import os
import sys
from datetime import UTC, datetime
from pathlib import Path

import typer

from esx.cli.terminal import say, show
from esx.engine.run import Pass
from esx.errors import UsageError
from esx.jobfile import SUFFIXES

log = logging.getLogger("esx")

_BESIDE = ("_status.json", "_stats.json")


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
        choice = typer.prompt("Job to run", default="1", err=True).strip()
        numbered = {str(number): job for number, job in enumerate(jobs, 1)}
        name = numbered.get(choice, choice)
    path = Path(name).expanduser()
    is_path = path.suffix.lower() in SUFFIXES or os.sep in name
    if name in jobs and not (is_path and path.is_file()):
        return jobs[name]
    if is_path:
        return folder / name if not path.exists() and (folder / name).is_file() else path
    if not asking:
        known = f" Jobs there: {', '.join(jobs)}." if jobs else ""
        raise UsageError(f"There is no job {name}: create {folder / name}.json.{known}")
    if typer.confirm(f"There is no job {name} in {folder}. Create it?", err=True):
        _create(name, folder)
    return None


def _jobs_in(folder: Path) -> dict[str, Path]:
    files = sorted(folder.iterdir(), reverse=True) if folder.is_dir() else []
    jobs = {
        file.stem: file
        for file in files
        if file.suffix.lower() in SUFFIXES and not file.name.endswith(_BESIDE)
    }
    return dict(sorted(jobs.items()))


def _create(name: str, folder: Path) -> None:
    path = folder / f"{name}.json"
    folder.mkdir(parents=True, exist_ok=True)
    # It may come to hold passwords.
    path.touch(mode=0o600)
    path.write_text(json.dumps(_template(name), indent=2) + "\n", encoding="utf-8")
    say(f"Created {path}. Put your folder and server into it, then run: esx run {name}")


def _template(name: str) -> dict[str, object]:
    return {
        "name": name,
        "fs": {"url": "/tmp/es", "update_rate": "15m"},
        "elasticsearch": {"urls": ["http://127.0.0.1:9200"]},
    }


class StatusFiles:
    """JOB_status.json and JOB_stats.json. Removing the first asks for a restart."""

    def __init__(self, job_file: Path) -> None:
        job_file = job_file.parent.resolve() / job_file.name
        self._status, self._stats = (job_file.with_name(job_file.stem + end) for end in _BESIDE)
        # The job file may hold passwords, and may lie in the folder that it crawls.
        self.paths = (str(job_file), str(self._status), str(self._stats))
        self._warned = False

    def removed(self, current: Pass) -> bool:
        # Without the marker, a job in a read-only folder would restart at every run.
        marker = current.folder / "status-file"
        written = marker.exists() and marker.read_bytes() == os.fsencode(self._status)
        if written and not self._status.exists():
            log.info("%s was removed, so everything is read again.", self._status)
            if not current.report.dry_run:
                marker.unlink()
            return True
        return False

    def write(self, current: Pass) -> None:
        report = current.report
        if report.dry_run:
            return
        status = {
            "name": report.job,
            "lastrun": datetime.fromtimestamp(report.started, UTC).isoformat(timespec="seconds"),
            "indexed": report.indexed,
            "deleted": report.deleted,
            "ok": report.ok,
        }
        try:
            for path, values in ((self._status, status), (self._stats, report.as_dict())):
                path.write_text(json.dumps(values, indent=2) + "\n", encoding="utf-8")
            (current.folder / "status-file").write_bytes(os.fsencode(self._status))
        except OSError as error:
            if not self._warned:
                log.warning("Cannot write %s: %s.", error.filename, error.strerror)
            self._warned = True
