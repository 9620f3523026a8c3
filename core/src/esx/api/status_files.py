"""The files that a service leaves beside its job file."""

import json
import logging
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from esx.config.jobfile import name_of_job_file
from esx.engine.report import Report
from esx.engine.run import Pass
from esx.errors import EsxError
from esx.opening import replace_file
from esx.paths import real_path

log = logging.getLogger("esx")

BESIDE = ("_status.json", "_stats.json")
_MARKER = "status-file"


class StatusFiles:
    """JOB_status.json and JOB_stats.json. Removing the first asks for a restart."""

    def __init__(self, job_file: Path) -> None:
        job_file = Path(real_path(job_file.parent), job_file.name)
        name = name_of_job_file(job_file)
        self._status, self._stats = (job_file.with_name(name + end) for end in BESIDE)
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
            self._draft.write_text(json.dumps(values, indent=2) + "\n", encoding="utf-8")
            replace_file(str(self._draft), str(path))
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
