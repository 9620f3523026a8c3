"""What one person may learn from a ledger: nothing about a resource that they may not read."""

import re

from esx.folders.local_permissions import system_permissions
from esx.ledger import Ledger
from esx.readers import Reader, Readers

#: The name in `ledger.meta` of the rules that the job's own setting gives.
CHOSEN_READERS = "readers"
# How the reasons start that name another resource.
_ABOUT_ANOTHER = r"(?s)(?:has )?(?:the )?same (content|id|file|folder)\b.*"
# Starts the reason of a folder that was left out, when it is given for a file in there.
_IN_FOLDER = r"(?s)(?:in .*?/: )?"


class ReaderView:
    """Making one limits the ledger's `queries`."""

    def __init__(self, ledger: Ledger, reader: Reader) -> None:
        self._queries, self._reader = ledger.queries, reader
        rules = ledger.meta.get(CHOSEN_READERS)
        self._is_chosen = None if rules is None else reader.may_read(Readers(rules))
        sets = ledger.readers.all().items()
        numbers = [number for number, readers in sets if reader.may_read(readers)]
        ledger.queries.limit(numbers, undocumented=self._is_chosen)

    def may_read_left_out(self, uri: str) -> bool:
        """A crawl records no readers for what it leaves out, so the file itself is asked."""
        if self._queries.is_hidden(uri):
            return False
        if self._is_chosen is not None:
            return self._is_chosen
        permissions = system_permissions() if uri.startswith("/") else None
        return permissions is not None and self._reader.may_read(permissions.of_file(uri))


def without_others(reason: str) -> str:
    """A reason, less the name of any other resource."""
    cause = re.sub(_IN_FOLDER, "", reason, count=1)
    return reason.removesuffix(cause) + _impersonal(cause)


def _impersonal(reason: str) -> str:
    if found := re.fullmatch(_ABOUT_ANOTHER, reason):
        return f"the same {found[1]} as another"
    if reason.startswith("part of "):
        return "part of another source"
    return "a marker leaves it out" if reason.endswith(" leaves it out") else reason
