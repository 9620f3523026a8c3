"""What a service keeps open from one pass to the next."""

from contextlib import ExitStack

from esx.job import is_http
from esx.ledger.workspace import Workspace
from esx.runtime.kept_pools import KeptPools
from esx.runtime.task_runner import WorkerConfig
from esx.targets import Target


class Session:
    """A pass takes what it needs, and gives it back only if it ends in good order."""

    def __init__(self) -> None:
        self.workers = KeptPools()
        #: Whether passes over changes will follow, for which the ledger stays open.
        self.watching = False
        self._config: WorkerConfig | None = None
        self._scratch: str | None = None
        self._target: Target | None = None
        self._ledger: ExitStack | None = None

    @property
    def has_ledger(self) -> bool:
        return self._ledger is not None

    def begin_full_pass(self, *, state_was_lost: bool) -> None:
        """It opens the ledger anew, which is when damage is noticed."""
        self.take_ledger().close()
        if state_was_lost:
            self.close()

    def scratch_folder(self, workspace: Workspace) -> str:
        """Emptied only once, since workers that are kept go on using it."""
        self._scratch = self._scratch or workspace.scratch_folder()
        return self._scratch

    def target_for(self, config: WorkerConfig, new: Target) -> Target:
        """Nothing is kept once a setting or a plugin has changed."""
        # A file that is held open lives on after it was deleted, so only a connection is kept.
        if config != self._config or not is_http(new.address):
            self.drop_target()
        if config != self._config:
            self.workers.close()
        self._config, self._target = config, self._target or new
        return self._target

    def drop_target(self) -> None:
        target, self._target = self._target, None
        if target:
            target.close()

    def abort(self) -> None:
        """From any thread: stop waiting for the target."""
        if target := self._target:
            target.abort()

    def take_ledger(self) -> ExitStack:
        """What closes the open ledger, if there is one."""
        ledger, self._ledger = self._ledger, None
        return ledger or ExitStack()

    def keep_ledger(self, ledger: ExitStack) -> None:
        self._ledger = ledger.pop_all()

    def close(self) -> None:
        with self.take_ledger():
            self._scratch = None
            self.workers.close()
            self.drop_target()
