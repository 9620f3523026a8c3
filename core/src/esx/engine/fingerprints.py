"""Notice changed settings and plugins, and mark what must be read again."""

from esx import formats, settings
from esx.job import Job, digest
from esx.ledger import Ledger
from esx.plan import Plan
from esx.plugins import Hooks


def of_job(job: Job, plan: Plan, hooks: Hooks) -> str:
    """Covers what shapes every document. Extraction's settings shape only some kinds of file."""
    sections = {"": job.settings, "elasticsearch": job.elasticsearch, **job.sections}
    altering = {name: settings.altering(section) for name, section in sections.items()}
    present = {name: values for name, values in altering.items() if values}
    accounts = sorted(filter(None, (identity.account for identity in job.identities.values())))
    # Any document may hold a key.
    reading = job.extract.credentials, formats.REVISION
    return digest(present, plan.fingerprint, hooks.fingerprint(), *reading, *accounts)


def for_stamps(job: Job, general: str) -> str:
    """Covers extraction's settings too, since a stamp does not say what kind of file it is for."""
    return digest(general, _of_kind("", job))


def restart(ledger: Ledger) -> None:
    ledger.expired.forget()
    send_all_again(ledger)


def send_all_again(ledger: Ledger) -> None:
    ledger.documents.mark_all_uncertain()
    _read_all_again(ledger)


def invalidate(ledger: Ledger, job: Job, general: str) -> None:
    if ledger.meta.get("fingerprint") != general:
        _read_all_again(ledger)
        ledger.meta.set("fingerprint", general)
    for kind, fingerprint in ledger.fingerprints.all().items():
        if fingerprint != _of_kind(kind, job):
            ledger.resources.mark_kind_stale(kind)
            ledger.cursors.forget()
            ledger.fingerprints.remove(kind)


class KindFingerprints:
    """Keeps, for each kind of file in the ledger, the settings that could change its text.

    A kind is a media type with its traits, such as "application/pdf scan". Turning OCR on changes
    the fingerprint of that kind and of no other, so only scans are read again.
    """

    def __init__(self, ledger: Ledger, job: Job) -> None:
        self._ledger = ledger
        self._job = job
        self._recorded: set[str] = set()

    def record(self, kind: str | None) -> None:
        if kind is not None and kind not in self._recorded:
            self._recorded.add(kind)
            self._ledger.fingerprints.set(kind, _of_kind(kind, self._job))


def _read_all_again(ledger: Ledger) -> None:
    ledger.resources.mark_all_stale()
    ledger.sources.clear_memos()
    ledger.cursors.forget()


def _of_kind(kind: str, job: Job) -> str:
    """The empty kind stands for a file of any kind."""
    if not kind:
        return digest(job.secrets.redact(str(settings.altering(job.extract))))
    media_type, *traits = kind.split(" ")
    return digest(formats.recipe(media_type, frozenset(traits), job))
