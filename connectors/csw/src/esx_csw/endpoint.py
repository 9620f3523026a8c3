"""Speak CSW 2.0.2 to one URL. The addresses that a server advertises are never used."""

from typing import NamedTuple
from urllib.parse import quote, urlencode

from lxml import etree

from esx import Job, parse_xml
from esx.http import Fetcher, HttpError
from esx_csw.records import (
    CSW,
    GMD,
    MDB,
    CatalogueRecord,
    Element,
    Refused,
    check_report,
    local_name,
    read_record,
    records_parent,
)
from esx_csw.sending import send

_OGC = "http://www.opengis.net/ogc"
_NAMESPACES = {
    "csw": CSW,
    "gmd": GMD,
    "mdb": MDB,
    "gmi": "http://www.isotc211.org/2005/gmi",
    "ogc": _OGC,
    "ows": "http://www.opengis.net/ows",
    "dc": "http://purl.org/dc/elements/1.1/",
    "dct": "http://purl.org/dc/terms/",
    "apiso": "http://www.opengis.net/cat/csw/apiso/1.0",
}
# People paste the address of a request. Its other parameters, such as a key, are the endpoint's.
_PROTOCOL_PARAMETERS = (
    "service version acceptversions request typenames namespace resulttype elementsetname"
    " outputschema outputformat startposition maxrecords sortby sections"
)
# With these, another way of asking may succeed.
_REFUSALS = (200, 400, 405, 411, 414, 415, 422, 500, 501)


class SpeaksJson(HttpError):
    """No way of asking in CSW will do."""


class RecordQuery(NamedTuple):
    """One way of asking for the catalogue's records."""

    schema: str
    type_names: str
    sort_by: str | None
    method: str
    filter: str | None
    element_set: str = "full"
    is_descending: bool = False


class ResultPage(NamedTuple):
    records: list[CatalogueRecord]
    matched: int | None
    next_record: int | None


def record_prefix(source: str) -> str:
    """With an identifier after it, the address of a record, which is its name in the ledger."""
    return _url(source, _request("GetRecordById") | {"elementSetName": "full", "id": ""})


class Endpoint:
    """Sends GetCapabilities, GetRecords and GetRecordById, and checks each reply.

    Raises Refused if another way of asking may succeed, and HttpError otherwise.
    """

    def __init__(self, job: Job, fetcher: Fetcher, source: str) -> None:
        self._secrets = job.secrets
        self._fetcher = fetcher
        self.source = source

    def schemas(self) -> list[str]:
        """The output schemas that the capabilities offer."""
        root = self._get(
            {"service": "CSW", "request": "GetCapabilities", "acceptVersions": "2.0.2"}
        )
        return [
            (value.text or "").strip()
            for parameter in root.iterfind(".//{*}Operation[@name='GetRecords']/{*}Parameter")
            if parameter.get("name", "").lower() == "outputschema"
            for value in parameter.iter("{*}Value")
        ]

    def page(self, query: RecordQuery, start: int, count: int) -> ResultPage:
        options = {
            "resultType": "results",
            "outputSchema": query.schema,
            "startPosition": str(start),
            "maxRecords": str(count),
        }
        if query.method == "POST":
            root = self._post(_page_body(query, options))
        else:
            root = self._get(_request("GetRecords") | options | _page_parameters(query))
        results = records_parent(root)
        if results is None or results is root:
            raise Refused(f"the server sent <{local_name(root)}>, not CSW search results")
        return ResultPage(
            [read_record(element) for element in results.iterchildren(etree.Element)],
            _number(results.get("numberOfRecordsMatched")),
            _number(results.get("nextRecord")),
        )

    def record(self, identifier: str, schema: str, method: str) -> CatalogueRecord | None:
        """None only if the server says that it has no such record."""
        try:
            # In a URL, a comma would separate two identifiers.
            if method == "POST" or "," in identifier:
                body = _body("GetRecordById", {"outputSchema": schema})
                _add(body, CSW, "Id", identifier)
                _add(body, CSW, "ElementSetName", "full")
                root = self._post(body)
            else:
                options = {"outputSchema": schema, "elementSetName": "full", "id": identifier}
                root = self._get(_request("GetRecordById") | options)
        except Refused as refused:
            if refused.not_found:
                return None
            raise
        except HttpError as error:
            if error.response and error.response.status in (404, 410):
                return None
            raise
        # Some servers send the record bare.
        bare = local_name(root) != "GetRecordByIdResponse"
        records = [
            read_record(each) for each in ([root] if bare else root.iterchildren(etree.Element))
        ]
        found = next((record for record in records if record.identifier == identifier), None)
        if records and not found:
            raise Refused(f"the server sent <{local_name(root)}> without the record asked for")
        return found

    def _get(self, parameters: dict[str, str]) -> Element:
        return self._send(parameters, None)

    def _post(self, body: Element) -> Element:
        return self._send({}, etree.tostring(body, encoding="UTF-8", xml_declaration=True))

    def _send(self, parameters: dict[str, str], body: bytes | None) -> Element:
        url = self._secrets.hide(_url(self._secrets.reveal(self.source), parameters))

        headers = {"Content-Type": "application/xml"} if body else None
        try:
            reply = send(self._fetcher, url, body, headers)
        except HttpError as error:
            raise HttpError(str(error).removeprefix(f"{url}: "), error.response) from None
        if reply.ok and reply.data.lstrip().startswith(b"{"):
            raise SpeaksJson("the server sent JSON")
        fault = reply.status_line
        try:
            root = parse_xml(reply.data.lstrip())
        except SyntaxError as error:
            if reply.ok:
                is_page = b"<html" in reply.data[:2000].lower()
                what = "an HTML page" if is_page else f"no valid XML: {error.msg}"
                fault = f"the server sent {what}{_title(reply.data)}"
        else:
            check_report(root)
            if reply.ok and local_name(root).lower() != "html":
                return root
            if reply.ok:
                fault = f"the server sent an HTML page{_title(reply.data)}"
        raise Refused(fault) if reply.status in _REFUSALS else HttpError(fault, reply)


def _title(data: bytes) -> str:
    """What an error page says."""
    page = etree.HTML(data[:20_000], etree.HTMLParser(encoding="utf-8")) if data.strip() else None
    text = (
        ""
        if page is None
        else " ".join(" ".join(page.itertext("title", "body", "h1", "p")).split())
    )
    return f' ("{text[:200]}")' if text else ""


def _request(name: str) -> dict[str, str]:
    return {"service": "CSW", "version": "2.0.2", "request": name}


def _url(source: str, parameters: dict[str, str]) -> str:
    base, _, query = source.partition("#")[0].partition("?")
    dropped = _PROTOCOL_PARAMETERS.split()
    kept = [pair for pair in query.split("&") if pair.partition("=")[0].lower() not in dropped]
    query = "&".join(filter(None, [*kept, urlencode(parameters, quote_via=quote, safe=":")]))
    return f"{base}?{query}" if query else base


def _page_parameters(query: RecordQuery) -> dict[str, str]:
    parameters = {"typeNames": query.type_names, "elementSetName": query.element_set}
    prefix = query.type_names.partition(":")[0]
    if prefix in _NAMESPACES:
        parameters["namespace"] = f"xmlns({prefix}={_NAMESPACES[prefix]})"
    if query.sort_by:
        parameters["sortBy"] = f"{query.sort_by}:{'D' if query.is_descending else 'A'}"
    if query.filter:
        parameters["constraintLanguage"] = "CQL_TEXT"
        parameters["constraint_language_version"] = "1.1.0"
        parameters["constraint"] = query.filter
    return parameters


def _page_body(query: RecordQuery, options: dict[str, str]) -> Element:
    body = _body("GetRecords", options)
    inner = _add(body, CSW, "Query")
    inner.set("typeNames", query.type_names)
    _add(inner, CSW, "ElementSetName", query.element_set)
    if query.filter:
        constraint = _add(inner, CSW, "Constraint")
        constraint.set("version", "1.1.0")
        _add(constraint, CSW, "CqlText", query.filter)
    if query.sort_by:
        order = _add(_add(inner, _OGC, "SortBy"), _OGC, "SortProperty")
        _add(order, _OGC, "PropertyName", query.sort_by)
        _add(order, _OGC, "SortOrder", "DESC" if query.is_descending else "ASC")
    return body


def _body(name: str, options: dict[str, str]) -> Element:
    attributes = {"service": "CSW", "version": "2.0.2"} | options
    return etree.Element(f"{{{CSW}}}{name}", attributes, _NAMESPACES)


def _add(parent: Element, namespace: str, name: str, text: str | None = None) -> Element:
    child = etree.SubElement(parent, f"{{{namespace}}}{name}")
    child.text = text
    return child


def _number(text: str | None) -> int | None:
    return int(text) if text and text.strip().isdecimal() else None
