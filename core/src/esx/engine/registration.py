"""A job's place among those on record: its state, its owners, and what it says of the others."""

import os
from contextlib import suppress

from esx.engine import history, identity, origins, overlap
from esx.engine.context import Context, Source
from esx.engine.owners import Owners
from esx.errors import EsxError
from esx.escapes import printable
from esx.job import Job
from esx.ledger import Ledger
from esx.ledger.workspace import Workspace
from esx.plan import Plan
from esx.plugins import Hooks
from esx.targets import Target


class Registration:
    """A pass calls each method once, in the order in which they stand here."""

    def __init__(self) -> None:
        self._records, _ = history.read_all()
        self._machine = origins.machine_id()

    def recall_name(self, job: Job, plan: Plan) -> tuple[Job, Plan]:
        job = identity.with_recorded_spellings(job, self._records)
        return identity.with_recorded_name(job, plan, self._records)

    def find_workspace(self, job: Job, plan: Plan, target: Target, *, dry_run: bool) -> Workspace:
        records = [record for record in self._records if record.target == target.address]
        workspace = identity.find_workspace(job, plan, target.address, records, dry_run=dry_run)
        self._id, self._target = workspace.folder.name, target
        self._own = next((record for record in records if record.id == self._id), None)
        self._others = [record for record in records if record is not self._own]
        return workspace

    def assign_owners(self, job: Job, plan: Plan, hooks: Hooks) -> Job:
        owners = Owners(job, plan, hooks, self._own, self._others)
        job = owners.assign(self._machine)
        self._predecessors = owners.predecessors
        return job

    def register_sources(self, ledger: Ledger, job: Job) -> dict[str, Source]:
        """Leave only what the job owns in its ledger, and return its sources by their labels."""
        rows, prefixes = ledger.sources.owners(), job.owner_prefixes
        for owner, row in rows.items():
            if not owner.startswith(prefixes):
                ledger.sources.forget(row)
        self._earlier_labels = {row: ledger.sources.label(row) for row in rows.values()}
        return {
            label: Source(ledger.sources.register(job.owner(label), printable(label)), label)
            for label in job.sources
        }

    def begin(self, context: Context) -> None:
        """Once the ledger agrees with the index: put the job on record, and commit."""
        ledger, job = context.ledger, context.job
        for label, source in context.sources.items():
            for former in {self._earlier_labels.get(source.id), job.identities[label].spelling}:
                if former and former != label:
                    ledger.resources.rename(source.id, former, label)
        self._write_definition(context)
        ledger.commit()
        if context.options.dry_run:
            return
        origins.keep_machine_id(self._machine)
        for record in self._predecessors:
            with suppress(EsxError), record.workspace.locked(record.name):
                record.workspace.delete()

    def end(self, context: Context, *, added: bool) -> None:
        self._write_definition(context)
        every = history.read_all()[0] if self._others else []
        for own in (record for record in every if record.id == self._id):
            for message in overlap.doubles(own, every) + overlap.leftovers(own, every, added=added):
                context.counts.notice(message)

    def _write_definition(self, context: Context) -> None:
        sources = context.ledger.sources
        definition = identity.definition(context.job, context.plan, self._target)
        if self._own and self._own.file and os.path.exists(self._own.file):
            # A copy of the file, or the name typed on a command line, does not take the job over.
            definition.file = self._own.file
        rows = sources.owners()
        definition.former_owners = {
            owner: successor
            for owner, successor in definition.former_owners.items()
            if owner in rows and sources.has_documents(rows[owner])
        }
        context.ledger.meta.set("job", definition.stored())
