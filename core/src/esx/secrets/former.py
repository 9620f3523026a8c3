"""The labels that release 0.1.0 gave to sources. Its documents' owners and ids come from them."""

import re

from esx.secrets.masking import LOGIN, MASK

_PARAMETER = re.compile(
    r"(?i)([?&;](?:[\w.-]*(?:password|passwd|passphrase|secret|token|api[_-]?key|auth[_-]?key|"
    r"access[_-]?key|account[_-]?key|subscription[_-]?key|passkey|signature|credential|"
    r"authorization|cookie)s?|key|pass|pwd|sig|auth)=)[^&#\s'\"]+"
)


class FormerLabels:
    """URLs that differed only in their keys were numbered in the order in which they came."""

    def __init__(self) -> None:
        self._urls: dict[str, str] = {}

    def of(self, url: str) -> str:
        if "://" not in url:
            return url
        bare = LOGIN.sub("", url, count=1)
        label = masked = _PARAMETER.sub(rf"\1{MASK}", bare)
        number = 1
        while label != bare and self._urls.setdefault(label, bare) != bare:
            number += 1
            label = masked.replace(MASK, f"{MASK}{number}")
        return label
