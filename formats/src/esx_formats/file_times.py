"""Windows' way to store a time: tenths of a microsecond since 1601."""

from datetime import UTC, datetime, timedelta


def file_time(stored: bytes) -> str | None:
    """As ISO 8601. None for what is no date: programs write zero or a duration there too."""
    seconds = int.from_bytes(stored[:8], "little") // 10**7
    try:
        moment = datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    except OverflowError:
        return None
    return moment.isoformat() if moment.year > 1601 else None
