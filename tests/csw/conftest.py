"""Records of our own, and a catalogue into which a test can put a server's quirks."""

import json
import random
import threading
from html import escape

import pytest
from lxml import etree

from esx import crawl

CSW = "http://www.opengis.net/cat/csw/2.0.2"
GMD = "http://www.isotc211.org/2005/gmd"
XML = {"Content-Type": "application/xml"}


class Records:
    @staticmethod
    def dc(identifier, title="A title", box=None, crs=None, extra=""):
        """`box` is the two corners."""
        if box:
            label = f' crs="{crs}"' if crs else ""
            extra += (
                f"<ows:BoundingBox{label}><ows:LowerCorner>{box[0]}</ows:LowerCorner>"
                f"<ows:UpperCorner>{box[1]}</ows:UpperCorner></ows:BoundingBox>"
            )
        return (
            f'<csw:Record xmlns:csw="{CSW}" xmlns:dc="http://purl.org/dc/elements/1.1/"'
            ' xmlns:dct="http://purl.org/dc/terms/" xmlns:ows="http://www.opengis.net/ows">'
            f"<dc:identifier>{escape(identifier)}</dc:identifier><dc:title>{title}</dc:title>"
            f"{extra}</csw:Record>"
        )

    @staticmethod
    def iso(identifier, title="A title", boxes=(), stamp="2021-03-04", root="gmd:MD_Metadata"):
        """Each box is west, south, east and north."""

        def tag(path, inner):
            for name in reversed(path.split("/")):
                name = name if ":" in name else f"gmd:{name}"
                inner = f"<{name}>{inner}</{name}>"
            return inner

        def text(name, value):
            return tag(f"{name}/gco:CharacterString", value)

        def code(name, kind, value):
            return tag(name, f'<gmd:{kind} codeList="codes" codeListValue="{value}"/>')

        def extent(west, south, east, north):
            names = "westBoundLongitude eastBoundLongitude southBoundLatitude northBoundLatitude"
            pairs = zip(names.split(), (west, east, south, north), strict=True)
            bounds = "".join(tag(f"{name}/gco:Decimal", value) for name, value in pairs)
            return tag("geographicElement/EX_GeographicBoundingBox", bounds)

        party = (
            text("organisationName", "Survey Office")
            + text("contactInfo/CI_Contact/address/CI_Address/electronicMailAddress", "a@b.example")
            + code("role", "CI_RoleCode", "owner")
        )
        date = tag("date/gco:Date", "2020-01-02") + code("dateType", "CI_DateTypeCode", "creation")
        keywords = "".join(text("keyword", word) for word in ("water", " soil ", "water"))
        identification = (
            tag("citation/CI_Citation", text("title", title) + tag("date/CI_Date", date))
            + text("abstract", "What it is about")
            + tag("pointOfContact/CI_ResponsibleParty", party)
            + tag("descriptiveKeywords/MD_Keywords", keywords)
            + tag("extent/EX_Extent", "".join(extent(*box) for box in boxes))
        )
        link = tag("linkage/URL", "https://data.example/wms") + text("protocol", "OGC:WMS")
        online = "transferOptions/MD_DigitalTransferOptions/onLine/CI_OnlineResource"
        return (
            f'<{root} xmlns:gmd="{GMD}" xmlns:gco="http://www.isotc211.org/2005/gco"'
            ' xmlns:gmi="http://www.isotc211.org/2005/gmi">'
            + text("fileIdentifier", escape(identifier))
            + code("hierarchyLevel", "MD_ScopeCode", "dataset")
            + tag("contact/CI_ResponsibleParty", party)
            + tag("dateStamp/gco:Date", stamp)
            + tag("identificationInfo/MD_DataIdentification", identification)
            + tag(f"distributionInfo/MD_Distribution/{online}", link)
            + f"</{root}>"
        )


class Catalogue:
    """`titles` are its records by id. `fault(parameters)` may answer in its place."""

    def __init__(self, site, count, **quirks):
        self.titles = {f"r{number:03}": "A title" for number in range(count)}
        self.cap, self.last_next, self.shuffles, self.counts = 1000, "0", False, True
        self.schemas, self.without_iso = [CSW], set()
        self.counts_up_to, self.reverses = None, True
        self.fault = lambda parameters: None
        vars(self).update(quirks)
        self.asked = []
        self._random, self._lock = random.Random(1), threading.Lock()
        self.site = site({"/csw": self._answer})
        self.url = f"{self.site.url}/csw"

    @staticmethod
    def report(text, code="NoApplicableCode", status=200):
        body = (
            '<ExceptionReport xmlns="http://www.opengis.net/ows">'
            f'<Exception exceptionCode="{code}"><ExceptionText>{text}</ExceptionText></Exception>'
            "</ExceptionReport>"
        )
        return status, XML, body

    def _answer(self, request):
        asked = {key.lower(): value for key, value in request.query.items()}
        if request.method == "POST":
            root = etree.fromstring(request.body)
            asked |= {key.lower(): value for key, value in root.attrib.items()}
            asked["request"] = etree.QName(root).localname
            for key, tag in ("id", "Id"), ("sortby", "PropertyName"), ("constraint", "CqlText"):
                asked[key] = root.findtext(f".//{{*}}{tag}")
        asked["method"], asked["login"] = request.method, request.headers.get("Authorization")
        self.asked.append(asked)
        if answer := self.fault(asked):
            return answer
        with self._lock:
            name, inner = getattr(self, f"_{asked['request']}")(asked)
        # Like real servers, it declares other namespaces from page to page.
        return 200, XML, f'<{name} xmlns="{CSW}" xmlns:n{len(self.asked)}="urn:n">{inner}</{name}>'

    def _GetCapabilities(self, asked):
        values = "".join(f"<Value>{schema}</Value>" for schema in self.schemas)
        parameter = f'<Parameter name="outputSchema">{values}</Parameter>'
        return "Capabilities", f'<Operation name="GetRecords">{parameter}</Operation>'

    def _GetRecordById(self, asked):
        ids = [asked["id"]] if asked["method"] == "POST" else asked["id"].split(",")
        return "GetRecordByIdResponse", "".join(self._written(self.titles.keys() & ids, asked))

    def _GetRecords(self, asked):
        wanted = (asked.get("constraint") or "").partition("'")[2].strip("'")
        ids = sorted(key for key, title in list(self.titles.items()) if wanted in title)
        if self.shuffles and not asked.get("sortby"):
            self._random.shuffle(ids)
        if (asked.get("sortby") or "").endswith(":D") and self.reverses:
            ids.reverse()
        ids = ids[: self.counts_up_to]
        start = int(asked["startposition"])
        page = ids[start - 1 :][: min(int(asked["maxrecords"]), self.cap)]
        following = start + len(page) if start + len(page) <= len(ids) else self.last_next
        attributes = "" if following is None else f' nextRecord="{following}"'
        attributes += f' numberOfRecordsMatched="{len(ids)}"' * self.counts
        records = "".join(self._written(page, asked))
        return "GetRecordsResponse", f"<SearchResults{attributes}>{records}</SearchResults>"

    def _written(self, ids, asked):
        if asked["outputschema"] == CSW:
            return [Records.dc(key, self.titles[key]) for key in ids]
        return [Records.iso(key, self.titles[key]) for key in ids if key not in self.without_iso]


@pytest.fixture
def records():
    return Records


@pytest.fixture
def catalogue(site):
    return lambda count, **quirks: Catalogue(site, count, **quirks)


@pytest.fixture
def harvest():
    """`harvest(source, page_size=10)` crawls with these `csw` settings."""

    def harvest(source, to="local", **settings):
        return crawl(source, connector="csw", to=to, settings={"csw": settings}, workers=1)

    return harvest


@pytest.fixture
def export(harvest, tmp_path):
    """Harvest to a file: the report, and the documents' own fields by id."""

    def export(source, **settings):
        report = harvest(source, tmp_path / "out.ndjson", **settings)
        lines = map(json.loads, (tmp_path / "out.ndjson").read_text("utf-8").splitlines())
        documents = {line["_id"]: line["_source"] for line in lines}
        for document in documents.values():
            del document["esx"]
        return report, documents

    return export


@pytest.fixture
def folder(tmp_path):
    """`folder(record, ...)` writes each record to a file, and gives their folder."""

    def folder(*texts):
        (tmp_path / "records").mkdir(exist_ok=True)
        for number, text in enumerate(texts):
            (tmp_path / "records" / f"{number:03}.xml").write_text(text, "utf-8")
        return tmp_path / "records"

    return folder


@pytest.fixture
def found_at():
    """The ids whose `location` touches a small box around a point."""

    def found_at(cluster, index, lon, lat):
        shape = {
            "type": "envelope",
            "coordinates": [[lon - 0.1, lat + 0.1], [lon + 0.1, lat - 0.1]],
        }
        query = {"query": {"geo_shape": {"location": {"shape": shape}}}, "size": 100}
        cluster.request("POST", f"/{index}/_refresh")
        hits = cluster.request("POST", f"/{index}/_search", query)["hits"]["hits"]
        return {hit["_id"] for hit in hits}

    return found_at
