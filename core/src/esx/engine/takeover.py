"""Keep a document's id when its resource gets a new URI, in a job that never deletes.

A feed with a new token gives the same entries under new ids, and nothing would remove the old ones.
So a resource that is read afresh takes over each document with the same `content_key`, unless a
resource of this pass has it. Only equal content is taken over, so nothing is overwritten. If the
former resource proves to be alive and to say something else, its document gets another id.
"""

from collections import defaultdict
from functools import cached_property

from esx.engine.context import Context
from esx.engine.origins import file_mark
from esx.engine.seen import SeenSet
from esx.escapes import unstamp_uri
from esx.job import digest
from esx.runtime.messages import Entry, Task

_ALIASES = "aliases"


class _Indexed:
    """The documents in the index that this job may take over."""

    def __init__(self, context: Context) -> None:
        #: By stored id, the id that the document's own resource gives it.
        self.own_ids: dict[str, str] = {}
        #: By content key, or else digest, the stored id and the resource's URI of each.
        self.by_content: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        #: The ids that another job file of the same name wrote, or this one on another machine.
        self.of_other_files: set[str] = set()
        file = file_mark(context.job.file)
        for key, stamp in context.family_stamps():
            if stamp.file and stamp.file != file:
                self.of_other_files.add(key)
            self.own_ids[key] = stamp.own_id or key
            content = stamp.content_key or stamp.digest or ""
            self.by_content[content].append((key, unstamp_uri(stamp.resource)))
        self.stored_ids = {own: key for key, own in self.own_ids.items()}


class Takeovers:
    """The ledger's aliases only save asking the index, whose stamps say the same."""

    def __init__(self, context: Context, seen: SeenSet) -> None:
        self._context, self._ledger, self._seen = context, context.ledger, seen
        self._aliases: dict[str, str] = context.ledger.meta.get(_ALIASES) or {}
        self._changed = False

    def stored_id(self, own_id: str) -> str:
        return self._aliases.get(own_id, own_id)

    def choose_id(self, task: Task, entry: Entry, own_id: str) -> str:
        """The id to store an entry under. So far it has the one from `stored_id`."""
        holder = self._ledger.documents.holder("", entry.id)
        if holder.row == task.row if holder else task.known_version is not None:
            return entry.id
        indexed = self._indexed
        key = indexed.stored_ids.get(own_id)
        if key is None or indexed.own_ids[key] != own_id:
            key = self._take_over(task, entry) or self._vacant(entry.id, own_id)
        if key in indexed.own_ids:
            indexed.own_ids[key] = own_id
        if key != entry.id:
            self._aliases[own_id], self._changed = key, True
        return key

    def save(self) -> None:
        """Call this before the claims are committed."""
        if self._changed:
            self._ledger.meta.set(_ALIASES, self._aliases)
            self._changed = False

    @cached_property
    def _indexed(self) -> _Indexed:
        return _Indexed(self._context)

    def _take_over(self, task: Task, entry: Entry) -> str | None:
        by_content, place = self._indexed.by_content, task.resource.uri.partition("#")[0]
        # A digest does not say where its document is from.
        former = [
            (key, uri)
            for key, uri in by_content.get(entry.former_digest or "", ())
            if self._context.job.named or uri.partition("#")[0] == place
        ]
        for key, uri in (*by_content.get(entry.content_key or "", ()), *former):
            holder = self._ledger.documents.holder("", key)
            if uri == task.resource.uri:
                continue  # Another user's, who logs in at the same address.
            if key in self._indexed.of_other_files and uri.partition("#")[0] != place:
                continue
            if holder and holder.claimed:
                if holder.row in self._seen or self._context.source_of(task).partial:
                    continue
                self._ledger.documents.give_up(key, holder.row)
            return key
        return None

    def _vacant(self, key: str, own_id: str) -> str:
        while self._indexed.own_ids.get(key, own_id) != own_id:
            key = digest(key, own_id, size=16)
        return key
