"""A job's mappings, as its workers get them."""

from dataclasses import dataclass
from typing import Self

from lxml import etree

from esx import Document, ItemError, Skipped, UsageError
from esx_csw.mapping.model import Mapping, RecordContext, Warn
from esx_csw.records import CSW, FGDC, GMD, MDB, Element, local_name
from esx_csw.settings import AxisOrder, CswSettings
from esx_csw.xpath.program import XPathError, XPathScope, is_true

_SCHEMAS = {"iso": GMD, "gmd": GMD, "dc": CSW, "csw": CSW, "iso3": MDB, "fgdc": FGDC, "auto": None}


@dataclass
class Mappings:
    """`schema` is what to ask a catalogue for, unless the mappings read either kind."""

    mappings: list[Mapping]
    axis_order: AxisOrder
    schema: str | None

    @classmethod
    def of(cls, mappings: list[Mapping], settings: CswSettings) -> Self:
        wanted = settings.output_schema.strip()
        schema = _SCHEMAS.get(wanted.lower(), wanted)
        if schema and ":" not in schema:
            raise UsageError(
                f"Setting csw.output_schema: expected auto, iso, iso3, fgdc, dc or a URI,"
                f" not {wanted!r}"
            )
        read = {schema for mapping in mappings for schema in mapping.schemas}
        return cls(
            mappings, settings.axis_order, schema or (read.pop() if len(read) == 1 else None)
        )

    def document(self, record: Element, warn: Warn, place: str = "") -> Document | Skipped:
        for mapping in self.mappings:
            scope = XPathScope(record, mapping.tags)
            try:
                if is_true(mapping.applies(record, scope)):
                    return mapping.document(RecordContext(scope, self.axis_order, warn), place)
            except XPathError as error:
                raise ItemError(f"the mapping {mapping.name} fails on it: {error}") from None
        names = ", ".join(mapping.name for mapping in self.mappings)
        schema = f" of the schema {uri}" if (uri := etree.QName(record).namespace) else ""
        return Skipped(
            f"no mapping applies to this <{local_name(record)}> record{schema} (tried {names});"
            " name a mapping for it in csw.mapping",
            warning=True,
        )
