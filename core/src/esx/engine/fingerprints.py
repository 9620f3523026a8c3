"""Notice changed settings and plugins, and mark what must be read again."""

from esx import formats, settings
from esx.job import Job, digest
from esx.ledger.database import STALE, Ledger
from esx.plan import Plan
from esx.plugins import Hooks

_READ_ALL_AGAIN = f"UPDATE resources SET {STALE}, strikes = 0"


def fingerprint(job: Job, plan: Plan, hooks: Hooks) -> str:
    """Covers what shapes every document. Extraction's settings shape only some."""
    sections = {"": job.settings, "elasticsearch": job.elasticsearch, **job.sections}
    altering = {name: settings.altering(section) for name, section in sections.items()}
    present = {name: values for name, values in altering.items() if values}
    return digest(present, plan.fingerprint, hooks.fingerprint())


def stamp_settings(job: Job, general: str) -> str:
    """For stamps, which do not say what kind of file they came from."""
    return digest(general, _extraction(job))


def restart(ledger: Ledger) -> None:
    ledger.execute("UPDATE documents SET digest = NULL")
    ledger.execute(_READ_ALL_AGAIN)


def invalidate(ledger: Ledger, job: Job, general: str) -> None:
    if ledger.fact("fingerprint") != general:
        ledger.execute(_READ_ALL_AGAIN)
        ledger.note("fingerprint", general)
    for kind, recipe in ledger.execute("SELECT kind, recipe FROM recipes").fetchall():
        if recipe != _recipe(kind, job):
            ledger.execute(f"UPDATE resources SET {STALE} WHERE kind = ?", (kind,))
            ledger.execute("DELETE FROM recipes WHERE kind = ?", (kind,))


class Fingerprints:
    """Keeps, for each kind of file in the ledger, the settings that could change its text."""

    def __init__(self, ledger: Ledger, job: Job) -> None:
        self._ledger = ledger
        self._job = job
        self._noted: set[str | None] = {None}

    def use(self, kind: str | None) -> str | None:
        if kind is not None and kind not in self._noted:
            self._noted.add(kind)
            recipe = _recipe(kind, self._job)
            self._ledger.execute("INSERT OR REPLACE INTO recipes VALUES (?, ?)", (kind, recipe))
        return kind


def _recipe(kind: str, job: Job) -> str:
    if not kind:
        return _extraction(job)
    media_type, *traits = kind.split(" ")
    return digest(formats.recipe(media_type, frozenset(traits), job))


def _extraction(job: Job) -> str:
    return digest(job.secrets.redact(str(settings.altering(job.extract))))
