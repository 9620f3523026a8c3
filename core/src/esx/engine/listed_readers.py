"""Record who may read each resource, by what its listing says or no longer says."""

from collections.abc import Iterable, Sequence

from esx.engine.context import Context
from esx.engine.seen import SeenSet
from esx.folders.local_permissions import ByMode, LocalPermissions
from esx.ledger.resources import Match
from esx.model import Resource


class ListedReaders:
    """Only the ledger is changed here. `stored_readers` takes the changes to the documents."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._sets = context.ledger.readers

    def compare(self, known: list[Match]) -> None:
        """Every file of a rescan passes here. One that must be read again loses its version."""
        number_of = self._sets.numbers().get
        for at, (resource, row, version, documents, recorded) in enumerate(known):
            if (listed := resource.readers) is None:
                if recorded is None:
                    continue
            elif number_of(listed.rules, -1) == recorded and version == resource.version:
                continue
            if self._record(row, resource, version, recorded):
                known[at] = resource, row, None, documents, recorded

    def add(self, rows: Sequence[int], new: Iterable[Resource]) -> None:
        listed = zip(rows, new, strict=True)
        numbers = [(row, self._number(each)) for row, each in listed if each.readers is not None]
        self._sets.set_listed(numbers, due=False)

    def withdraw_unverified(self, seen: SeenSet) -> None:
        """What has gone, or is closed to the crawler, may keep its documents but not its readers.

        Call it while `absent` still has what the brake will keep.
        """
        rows = self._sets.visible_and_absent()
        for source in self._context.sources.values():
            for scope in source.inaccessible:
                if unseen := [r for r in self._sets.visible_in(source.id, scope) if r not in seen]:
                    rows += unseen
                    # Only a listing of everything is sure to name them again.
                    self._context.ledger.cursors.save(source.id, None)
        self._sets.set_listed([(row, 0) for row in rows], due=True)
        for row in filter(self._sets.has_own, rows):
            self._context.ledger.resources.mark_stale(row)

    def _record(self, row: int, resource: Resource, version: str | None, known: int | None) -> bool:
        """Return whether the resource must be read for its new readers."""
        if (number := self._number(resource)) == known:
            return False
        self._sets.set_listed([(row, number)], due=True)
        # A hook may have worked its readers out from the listed ones.
        stale = self._context.rewrites_for_readers or self._sets.has_own(row)
        # The stored text is then not what the new readers may read.
        if stale := stale or resource.version not in (None, version):
            self._context.ledger.resources.mark_stale(row)
        return stale

    def _number(self, resource: Resource) -> int | None:
        """Also leaves the resource with its exact readers."""
        if (listed := resource.readers) is None:
            return None
        exact = None
        if isinstance(listed, ByMode):
            exact = self._context.job.shared(LocalPermissions).by_acl(resource.uri, listed)
        number = self._sets.number((exact or listed).rules, by_acl=exact is not None)
        resource.readers = self._sets.all()[number]
        return number
