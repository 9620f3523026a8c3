"""The JSON that a connector asks the ledger to keep."""

import json
from contextlib import suppress
from datetime import date
from typing import Any

from esx.errors import UsageError


def checked(values: dict[str, Any], what: str) -> dict[str, Any]:
    """Return the values, or name the one that is not JSON. It would not come back as it was."""
    with suppress(TypeError, ValueError):
        json.dumps(values)
        return values
    for key, value in values.items():
        try:
            json.dumps({key: value})
        except (TypeError, ValueError) as error:
            advice = " Use its isoformat()." if isinstance(value, date) else ""
            raise UsageError(f"{what} must be JSON, but at {key!r}: {error}.{advice}") from None
    return values
