"""The dates in documents' metadata, as ISO 8601."""

import re
from contextlib import suppress
from datetime import UTC, datetime

_PDF_DATE = r"(?:D:)?(\d{4})(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d)?(?:Z.*|([+-]\d\d)'?(\d\d)?'?)?"
_TWELVE_HOURS = r"(?i)(?:at )?(?<![\d:])(\d\d?)((?::\d\d){1,2})\s?([ap])\.?m\b\.?"
# JavaScript writes GMT+0100, and Go +0100 CET.
_BESIDE_OFFSET = r"(?:GMT|UTC)(?=[+-]\d\d)|(?<=[+-]\d{4}) [A-Z+(-].*"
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
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    text = re.sub(_BESIDE_OFFSET, "", re.sub(_TWELVE_HOURS, _by_24_hours, text))
    if re.match(r"\d{4}[/-]", text):
        text = re.sub(r" ?(?:UTC|GMT)$", "Z", text.replace("/", "-"))
        return datetime.fromisoformat(re.sub(r" (?=[+-]\d)", "", text))
    from email.utils import parsedate_to_datetime

    # A mail date may have its month first or in full, but it needs a time.
    return parsedate_to_datetime(text if ":" in text else f"{text} 00:00")


def _by_24_hours(time: re.Match[str]) -> str:
    return f"{int(time[1]) % 12 + 12 * (time[3] in 'pP'):02}{time[2]}"
