"""Settle what an earlier run left, and then migrate, roll back or stop."""

from esx.cluster import Cluster, count_documents, find_indices, read_preference
from esx_reindex.migration.options import MigrationOptions, MigrationReport
from esx_reindex.migration.procedure import Migration
from esx_reindex.migration.records import open_history
from esx_reindex.migration.rollback import roll_back
from esx_reindex.migration.switch import live_index, recover, recover_from_notes
from esx_reindex.progress import Progress


def start(
    cluster: Cluster,
    alias: str,
    options: MigrationOptions,
    progress: Progress,
    *,
    abort: bool,
    rollback: bool,
    force: bool,
) -> MigrationReport:
    with open_history(cluster, alias) as history:
        earlier = recover(cluster, alias, history)
        elsewhere = not options.dry_run and recover_from_notes(cluster, alias, abort=abort)
        if abort:
            live = live_index(cluster, alias).name
            return MigrationReport(alias, new_index=live, recovered=bool(earlier) or elsewhere)
        fingerprint = None if rollback else options.fingerprint
        same = earlier and earlier.fingerprint == fingerprint and not options.dry_run
        if earlier and earlier.switched and same:
            # The same command was killed just after its swap. Migrating again would run the
            # script on its own output.
            report = MigrationReport(alias, earlier.left, earlier.reached, switched=True)
            params = read_preference(find_indices(cluster, earlier.reached))
            report.documents = count_documents(cluster, earlier.reached, params=params)
            return report
        if rollback:
            return roll_back(cluster, alias, history, force=force)
        return Migration(cluster, alias, options, history, progress).run()
