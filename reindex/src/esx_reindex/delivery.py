"""The end of a copy or restore that is a cluster: prepare its indices, write, and check."""

import logging

from esx.cluster import BulkWriter, Cluster, Index, Result, refresh_index
from esx_reindex.aliases import carry_over
from esx_reindex.arrivals import Baseline, take_baseline
from esx_reindex.copier import Copier
from esx_reindex.failures import Failures
from esx_reindex.journal import Journal
from esx_reindex.naming import TargetNames, grouped
from esx_reindex.pool import CopyPool
from esx_reindex.progress import Progress
from esx_reindex.report import CopyReport
from esx_reindex.request import Copy
from esx_reindex.sample import SentSample
from esx_reindex.script.actions import Destination, Item, PageActions
from esx_reindex.script.calling import Script
from esx_reindex.sharding import Sharding
from esx_reindex.targets import Targets
from esx_reindex.templates import Templates, add_templates


class Delivery:
    """Making one checks the targets, and changes nothing. `kind` is a script's `options.type`."""

    def __init__(
        self,
        copy: Copy,
        cluster: Cluster,
        originals: list[Index],
        names: TargetNames,
        kind: str | None,
        script: Script,
        journal: Journal | None,
    ) -> None:
        self.resuming = False
        self._copy, self._cluster, self._names, self._kind = copy, cluster, names, kind
        self._journal, self._scripted = journal, bool(script.file)
        self._groups = grouped(originals)
        self._sample = SentSample()
        self._baselines: dict[str, Baseline] = {}
        self._earlier: set[str] = set()
        self.targets = Targets(cluster, originals, names, self._remember, streams=not script.file)
        names.check_distinct(self._groups)
        # A script that is given no target may well send everything elsewhere.
        if names.target or not self._scripted:
            self.missing(sorted(set(map(names, self._groups))))

    def missing(self, names: list[str]) -> list[str]:
        return [name for name in names if not self.targets.existing(name)]

    def prepare(self, templates: Templates) -> None:
        if self._journal:
            self._baselines = self._journal.baselines()
            self._earlier = {*self._journal.indices("target")}
        if self._copy.templates:
            add_templates(self._cluster, templates)
        if not self._scripted:
            for own in self._groups:
                self.targets.prepare(self._names(own))

    def destination(self, own: str, *, create: bool = False) -> Destination:
        name = self._names(own)
        if create:
            self.targets.prepare_for(PageActions(indices={name}))
        index = self.targets.ready.get(name)
        verb = "create" if index and index.data_stream == name else "index"
        return Destination(name, self._kind, verb=verb)

    def copier(
        self, pool: CopyPool, sharding: Sharding, failures: Failures, progress: Progress
    ) -> Copier:
        return Copier(
            pool,
            sharding,
            self._copy.options,
            progress,
            # The documents have been through their pipeline, so no default one may run again.
            BulkWriter(self._cluster, params={"pipeline": self._copy.pipeline or "_none"}),
            failures,
            self._accept_own_create,
            scripted=self._scripted,
            sample=self._sample,
        )

    def check(self, report: CopyReport) -> None:
        report.targets = sorted({*self._earlier, *self.targets.ready})
        report.created = self.targets.created
        report.check_acknowledged()
        if self._copy.pipeline:
            for name in report.targets:
                refresh_index(self._cluster, name, if_allowed=True)
        else:
            report.check_sample(self._cluster, self._sample)
        if report.ok and self.one_for_one:
            report.check_target(self._cluster, self._baselines)

    @property
    def one_for_one(self) -> bool:
        """Whether each document that is read should arrive under its own id."""
        return not (self._scripted or self._copy.pipeline)

    def add_aliases(self, report: CopyReport, *, own_aliases: bool = False) -> None:
        """With `own_aliases`, an index that keeps its name gets its aliases unasked."""
        # Readers of an alias must not be shown a copy that is known to lack something.
        if not report.ok:
            return
        asked = self._copy.aliases
        wanted: dict[str, dict[str, dict[str, object]]] = {}
        for own, indices in self._groups.items():
            name = self._names(own)
            if name in report.targets and (asked or (own_aliases and name == own)):
                for alias, properties in indices[-1].aliases.items():
                    holders = wanted.setdefault(self._names.alias(alias), {})
                    holders[name] = holders.get(name, {}) | properties
        originals = self._groups.keys() - set(report.targets)
        for alias in sorted(wanted.keys() - set(report.targets)):
            if why := carry_over(self._cluster, alias, wanted[alias], originals, join=asked):
                message = f"The alias {alias} was not copied: {why}."
                if asked:
                    report.problems.append(message)
                else:
                    logging.getLogger("esx").warning(message)

    def _remember(self, name: str, index: Index) -> None:
        if self.one_for_one and name not in self._earlier and name not in self.targets.created:
            self._baselines[name] = take_baseline(self._cluster, name, index)
            if self._journal:
                self._journal.add_baseline(name, self._baselines[name])
        if self._journal:
            self._journal.add_index("target", name, index.uuid)

    def _accept_own_create(self, item: Item, result: Result) -> Result:
        """A create that conflicts is no failure if an earlier try or run may have made it."""
        created_before = result.status == 409 and item[0].startswith(b'{"create"')
        return Result(200) if created_before and (result.resent or self.resuming) else result
