"""Find the records in a CSW reply, and their identifiers."""

import hashlib
import re
from typing import Any, NamedTuple

from lxml import etree

from esx import ItemError

Element = Any

CSW = "http://www.opengis.net/cat/csw/2.0.2"
GMD = "http://www.isotc211.org/2005/gmd"
MDB = "http://standards.iso.org/iso/19115/-3/mdb/2.0"
FGDC = "http://www.opengis.net/cat/csw/csdgm"

_IDENTIFIERS = (
    "{*}fileIdentifier",
    "{*}metadataIdentifier",
    "{*}identifier",
    "{*}idinfo/{*}datasetid",
)
_NOT_ALLOWED = r"(?i)not ?allowed|access (?:is )?denied|forbidden|(?:not |un)authori[sz]ed"
_DECLARATION = re.compile(rb'\sxmlns(?::[^=\s]+)?="[^"]*"')


class Refused(ItemError):
    """The server answered, but not with what was asked for."""

    #: It said in so many words that the record does not exist.
    not_found = False
    #: It said that this user may not have it.
    not_allowed = False


class CatalogueRecord(NamedTuple):
    """One without an `identifier` can be told from others only by its `version`."""

    identifier: str | None
    version: str
    data: bytes

    @property
    def key(self) -> str:
        return self.identifier or self.version


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def check_report(root: Element) -> None:
    """Raise what an exception report says. Servers send them with any status."""
    if local_name(root) not in ("ExceptionReport", "ServiceExceptionReport"):
        return
    fault = next(root.iterchildren(etree.Element), root)
    code, locator = fault.get("exceptionCode") or fault.get("code", ""), fault.get("locator", "")
    text = " ".join(" ".join(root.itertext()).split())[:500]
    refused = Refused(f"the server reports {': '.join(filter(None, (code, text))) or 'a fault'}")
    refused.not_found = code.endswith("NotFound") or (
        code == "InvalidParameterValue" and locator.lower() == "id"
    )
    refused.not_allowed = re.search(_NOT_ALLOWED, f"{code} {text}") is not None
    raise refused


def records_parent(root: Element) -> Element | None:
    """The element whose children are records, if this document is a reply."""
    match local_name(root):
        case "GetRecordsResponse":
            return root.find("{*}SearchResults")
        case "GetRecordByIdResponse":
            return root
    return None


def read_record(element: Element) -> CatalogueRecord:
    data = etree.tostring(element, encoding="utf-8", with_tail=False)
    # The first tag inherits the page's namespace declarations, which vary with its other records.
    head = data.index(b">")
    digest = hashlib.sha256(_DECLARATION.sub(b"", data[:head]))
    digest.update(memoryview(data)[head:])
    return CatalogueRecord(_identifier(element), digest.hexdigest()[:32], data)


def _identifier(record: Element) -> str | None:
    for tag in _IDENTIFIERS:
        for element in record.iterfind(tag):
            code = element.find("{*}MD_Identifier/{*}code")
            if text := "".join((element if code is None else code).itertext()).strip():
                return text
    return None
