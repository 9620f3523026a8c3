"""The dates in documents' metadata, as ISO 8601."""

import re
from datetime import UTC, datetime

_PDF_DATE = r"(?:D:)?(\d{4})(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d)?(?:Z.*|([+-]\d\d)'?(\d\d)?'?)?"
# Office writes its epoch, 1601, for "never".
_EARLIEST_YEAR = 1602


def iso_date(text: str) -> str | None:
    """Read an ISO, PDF, mail or English date. One with a zone is given in UTC."""
    try:
        moment = _read(text.strip())
        if moment.year < _EARLIEST_YEAR:
            return None
        return iso_time(moment) if moment.tzinfo else moment.isoformat(timespec="seconds")
    except (ValueError, OverflowError):
        return None


def iso_time(moment: datetime, timespec: str = "seconds") -> str:
    """In UTC, ending in Z. A moment without a zone is taken to be in UTC already."""
    if moment.tzinfo:
        moment = moment.astimezone(UTC)
    return moment.isoformat("T", timespec).removesuffix("+00:00") + "Z"


def _read(text: str) -> datetime:
    if match := re.fullmatch(_PDF_DATE, text) or re.fullmatch(r"(\d{4})-(\d\d)()()()()()()", text):
        year, month, day, hour, minute, second, zone, zone_minutes = match.groups()
        text = f"{year}-{month or '01'}-{day or '01'}T{hour or '00'}:{minute or '00'}"
        text += f":{second or '00'}"
        text += f"{zone}:{zone_minutes or '00'}" if zone else "Z" * ("Z" in match[0])
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        from email.utils import parsedate_to_datetime

        # A mail date may have its month first or in full, but it needs a time.
        return parsedate_to_datetime(text if ":" in text else f"{text} 00:00")
