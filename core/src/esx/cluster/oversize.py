"""Tell a request that can never fit in a server's memory from one that met a busy moment.

Both get HTTP 429. Only the numbers in the reason differ.
"""

import re

_LIMIT = re.compile(r"(?:max_(?:coordinating|primary)\w*_bytes=|limit of \[)(\d+)")
_NEEDED = re.compile(r"(?:_operation_bytes=|new bytes reserved: \[|operation of size \[)(\d+)")
# What the server counts for an item beyond its own bytes.
_OVERHEAD = 256


def never_fits(reason: str, size: int, items: int) -> bool:
    """Whether an idle server would also refuse, for this reason, a request of `size` bytes."""
    limit, needed = _LIMIT.search(reason), _NEEDED.search(reason)
    if not limit:
        return False
    memory = max(int(needed[1]) if needed else 0, size)
    # Elasticsearch 9 reserves several times a document's size to parse it, while it still holds
    # the request. If there are several items, a wrong guess costs only smaller requests.
    if "primary_operation_bytes" in reason and (items > 1 or memory > 2 * size):
        memory += size + _OVERHEAD * items
    return memory > int(limit[1])
