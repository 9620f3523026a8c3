"""What a caller is told when a request fails."""

import logging

from esx import EsxError, ItemError, UsageError
from esx.cluster import Refusal
from esx_serve.access import Caller

#: The same for one that is hidden, so that nobody learns that it exists.
NO_DOCUMENT = "There is no such document. It may have been removed since."


def message_for(error: EsxError, caller: Caller) -> str:
    """Only the owner is told of servers and disks."""
    is_refusal = isinstance(error, Refusal)
    if caller.is_owner or (isinstance(error, UsageError | ItemError) and not is_refusal):
        return str(error)
    logging.getLogger("esx").warning("%s", error)
    if is_refusal:
        return "The index refused this request. If the query is long, shorten it."
    return "The index or the source cannot be reached just now. Try again later."
