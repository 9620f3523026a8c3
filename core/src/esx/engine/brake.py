"""Withhold deletes that look like an accident: an unmounted disk, an emptied site."""

import os

from esx.engine.context import Context, Source
from esx.ledger.database import folders_of, prefix_range
from esx.runtime.messages import printable, uri_text

# A source may lose half of its documents, or this many, without a question.
_FREE_DELETES = 20

_DOCUMENTS = "FROM documents d CROSS JOIN resources r ON r.id = d.resource"
_DOOMED = "(NOT d.claimed OR d.resource IN absent)"
# Found in this pass, even if it failed or the user has just excluded it.
_PRESENT = (
    "SELECT 1 FROM resources r WHERE source = ? AND uri BETWEEN ? AND ? AND id NOT IN absent"
    " AND outcome IS NOT 'gone' AND (outcome IS NOT 'skipped' OR version IS NOT NULL"
    "   OR EXISTS (SELECT 1 FROM documents WHERE resource = r.id))"
)
_EXCLUDED = (
    "SELECT 1 FROM resources WHERE source = ? AND uri = ?"
    " AND outcome = 'skipped' AND id NOT IN absent"
)


def apply(context: Context) -> list[int]:
    """Take withheld resources out of `absent`. Return the sources that must lose nothing."""
    ledger = context.ledger
    unclaimed = "SELECT 1 FROM documents WHERE claimed = 0"
    if not ledger.one("SELECT 1 FROM absent") and not ledger.one(unclaimed):
        return []
    current = {source.id: source for source in context.sources.values()}
    _check_volumes(context, current)
    if context.options.allow_mass_delete:
        return []
    spared = []
    counts = ledger.execute(
        f"SELECT r.source, count(*), sum({_DOOMED}) {_DOCUMENTS} GROUP BY r.source"
    ).fetchall()
    for row, total, doomed in counts:
        source = current.get(row)
        label = ledger.one("SELECT label FROM sources WHERE id = ?", row) or "A former source"
        before = total - (source.added if source else 0)
        shrinkage = before - (total - doomed) - (_inherited(context, row) if doomed else 0)
        if doomed and source and not ledger.one(_PRESENT, row, *prefix_range(b"")):
            cause = f"{label} lists nothing"
        elif shrinkage > max(before / 2, _FREE_DELETES):
            gone = "would shrink" if source else "is no longer a source of this job, and would go"
            cause = f"{label} {gone} from {before:,} documents to {before - shrinkage:,}"
        else:
            continue
        _withhold(context, row, b"", cause, doomed)
        spared.append(row)
    return spared


def may_replace_export(context: Context, path: str) -> bool:
    """An export of an unreachable or emptied source must not replace a good one."""
    report = context.report
    if not os.path.isfile(path) or not os.path.getsize(path):
        return True
    if context.options.allow_mass_delete or (report.indexed and not report.problems):
        return True
    cause = "the source was not seen in full" if report.problems else "nothing was exported"
    report.remark(
        f"{printable(path)} was left as it was, since {cause}."
        " To replace it all the same, run again with --allow-mass-delete.",
        problem=True,
    )
    return False


def _check_volumes(context: Context, current: dict[int, Source]) -> None:
    ledger = context.ledger
    for row, scope in ledger.execute("SELECT source, scope FROM volumes").fetchall():
        within = (row, *prefix_range(scope))
        if row not in current or ledger.one(_PRESENT, *within):
            continue
        if any(ledger.one(_EXCLUDED, row, folder) for folder in folders_of(scope)):
            continue
        doomed = ledger.one(
            "SELECT count(*) FROM resources r CROSS JOIN documents d ON d.resource = r.id"
            " WHERE r.source = ? AND r.uri BETWEEN ? AND ? AND r.id IN absent",
            *within,
        )
        if doomed and not context.options.allow_mass_delete:
            cause = f"{uri_text(scope)} was a mount point and now lists nothing"
            _withhold(context, row, scope, cause, doomed)
        elif doomed:
            ledger.execute("DELETE FROM volumes WHERE source = ? AND scope = ?", (row, scope))


def _inherited(context: Context, source: int) -> int:
    """Doomed documents whose place a rival will take, as when files move and keep their ids."""
    return int(
        context.ledger.one(
            f"SELECT count(*) {_DOCUMENTS} WHERE r.source = ? AND {_DOOMED} AND ("
            " (d.idx, d.id) IN (SELECT idx, id FROM rivals WHERE resource NOT IN absent)"
            " OR EXISTS (SELECT 1 FROM rivals v WHERE v.twin = d.twin"
            "   AND v.resource != d.resource AND v.resource NOT IN absent))",
            source,
        )
    )


def _withhold(context: Context, source: int, scope: bytes, cause: str, count: int) -> None:
    context.ledger.execute(
        "DELETE FROM absent WHERE id IN"
        " (SELECT id FROM resources WHERE source = ? AND uri BETWEEN ? AND ?)",
        (source, *prefix_range(scope)),
    )
    context.report.withheld += count
    for current in context.sources.values():
        if current.id == source:
            current.gaps[uri_text(scope)] = context.clean(f"{cause}, and deletes were withheld")
    documents = "1 document was" if count == 1 else f"{count:,} documents were"
    context.report.remark(
        context.clean(
            f"{cause}, so {documents} not deleted."
            " If that is right, run again with --allow-mass-delete."
        ),
        problem=True,
    )
