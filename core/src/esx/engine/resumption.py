"""What a pass may take over from the one before, given the time that lies between them."""

from esx.engine.counts import Counts
from esx.ledger import Ledger

# Pages read by an unfinished pass are trusted for this long.
_TRUSTED_FOR = 3600
# What was given up on is tried this often: a time limit may be met only on a busy machine.
_RETRY_EVERY = 24 * 3600


def begin(ledger: Ledger, now: float, counts: Counts, *, resumable: bool) -> float | None:
    """If the last pass did not finish, return the time since which its pages are trusted."""
    meta = ledger.meta
    unfinished = meta.get("unfinished")
    if unfinished:
        ledger.resources.recover_pending()
    if now < (meta.get("clock") or unfinished or 0):
        # The clock was set back, so every time on record lies too far ahead.
        ledger.resources.clear_times()
    if abs(now - (meta.get("retried") or 0)) > _RETRY_EVERY:
        ledger.resources.mark_given_up_stale()
        meta.set("retried", now)
    meta.set("clock", now)
    if not (unfinished and resumable):
        meta.set("unfinished", now)
        return None
    counts.notice("The last run did not finish, so this one resumed it.")
    trusted: float = min(now, max(unfinished, now - _TRUSTED_FOR))
    meta.set("unfinished", trusted)
    return trusted


def end(ledger: Ledger, now: float, *, complete: bool) -> None:
    ledger.meta.set("clock", max(now, ledger.meta.get("clock")))
    if complete:
        ledger.meta.set("unfinished", None)
