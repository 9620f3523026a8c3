import re

import pytest

from esx import search

ISO_3 = "http://standards.iso.org/iso/19115/-3"


def nest(path, inner):
    for name in reversed(path.split("/")):
        inner = f"<{name}>{inner}</{name}>"
    return inner


def text(path, value):
    return nest(f"{path}/CharacterString", value)


def iso_3(edition, extent):
    role = nest("role", '<CI_RoleCode codeListValue="owner"/>')
    party = text("name", "Survey Office") + text("individual/CI_Individual/name", "Bo Okafor")
    identification = (
        text("citation/CI_Citation/title", "Tide gauges")
        + text("abstract", "Hourly levels")
        + text("descriptiveKeywords/MD_Keywords/keyword", "tides")
        + nest("pointOfContact/CI_Responsibility", role + nest("party/CI_Organisation", party))
        + nest("extent/EX_Extent/geographicElement", extent)
    )
    online = "distributionInfo/MD_Distribution/transferOptions/Options/onLine/CI_OnlineResource"
    return (
        f'<m:MD_Metadata xmlns:m="{ISO_3}/mdb/{edition}" xmlns="{ISO_3}/mri/1.0">'
        + text("m:metadataIdentifier/MD_Identifier/code", "gauges")
        + nest("m:dateInfo/CI_Date/date/DateTime", "2021-03-04T05:06:07")
        + nest("m:identificationInfo/MD_DataIdentification", identification)
        + text(f"{online}/linkage", "https://data.example/wms")
        + "</m:MD_Metadata>"
    )


def fgdc(title):
    citation = f"<origin>Survey Office</origin><pubdate>200603</pubdate><title>{title}</title>"
    bounds = "<westbc>3</westbc><eastbc>7</eastbc><northbc>54</northbc><southbc>50</southbc>"
    period = "<begdate>19990102</begdate><enddate>Present</enddate>"
    return nest(
        "metadata/idinfo",
        nest("citation/citeinfo", citation)
        + nest("descript/abstract", "Hourly levels")
        + nest("timeperd/timeinfo/rngdates", period)
        + nest("spdom/bounding", bounds)
        + nest("keywords/theme", "<themekt>None</themekt><themekey>tides</themekey>"),
    )


BOX = {"type": "envelope", "coordinates": [[3, 54], [7, 50]]}
BOUNDS = {"westBoundLongitude": 3, "eastBoundLongitude": 7}
BOUNDS |= {"southBoundLatitude": 50, "northBoundLatitude": 54}
EXTENTS = {
    "box": nest("EX_GeographicBoundingBox", "".join(nest(k, v) for k, v in BOUNDS.items())),
    "polygon": nest(
        "EX_BoundingPolygon/polygon",
        '<Polygon srsName="urn:ogc:def:crs:EPSG::4326"><posList>50 3 54 5 52 7</posList></Polygon>',
    ),
}


@pytest.mark.parametrize(("edition", "extent"), [("1.0", "box"), ("2.0", "polygon")])
def test_iso_19115_3_is_read(export, folder, edition, extent):
    report, documents = export(folder(iso_3(edition, EXTENTS[extent])))
    assert report.warnings == 0
    assert documents["gauges"] == {
        "id": "gauges",
        "title": "Tide gauges",
        "abstract": "Hourly levels",
        "keywords": ["tides"],
        "modified": "2021-03-04T05:06:07",
        "contacts": [{"name": "Bo Okafor", "organisation": "Survey Office", "role": "owner"}],
        "links": [{"url": "https://data.example/wms"}],
        "location": BOX,
    }


@pytest.mark.parametrize("schema", ["19139", "19115-3"])
def test_translations_are_searched(harvest, folder, records, schema):
    record = records.iso("a", "Tide gauges") if schema == "19139" else iso_3("2.0", "")
    german = nest("PT_FreeText/textGroup/LocalisedCharacterString", "Gezeitenpegel")
    harvest(folder(re.sub(r"(Tide gauges</[^>]+>)", rf"\1{german}", record)))
    assert [hit.title for hit in search("gezeitenpegel")] == ["Tide gauges"]


def test_an_iso_19139_record_with_only_a_polygon_gets_the_box_around_it(export, folder, records):
    extent = nest("gmd:geographicElement", EXTENTS["polygon"].replace("EX_", "gmd:EX_"))
    record = records.iso("a").replace("<gmd:EX_Extent>", f"<gmd:EX_Extent>{extent}")
    assert export(folder(record))[1]["a"]["location"] == BOX


@pytest.mark.parametrize("years", [["2022"], ["2022", "2019"], ["2019", "2022"]])
def test_iso_19139_gives_the_latest_revision(export, folder, records, years):
    kind = '<gmd:dateType><Code codeListValue="revision"/></gmd:dateType>'
    dates = "".join(nest("gmd:date/CI_Date", nest("gmd:date/Date", year) + kind) for year in years)
    record = records.iso("a").replace("</gmd:CI_Citation>", f"{dates}</gmd:CI_Citation>")
    assert export(folder(record))[1]["a"]["revised"] == "2022"


@pytest.mark.parametrize("prefix", ["gmd:", ""], ids=["19139", "19115-3"])
def test_an_empty_date_does_not_hide_the_next_of_its_type(export, folder, records, prefix):
    dates = "".join(
        nest(
            f"{prefix}date/CI_Date",
            nest(f"{prefix}date/Date", year)
            + nest(f"{prefix}dateType", f'<Code codeListValue="{kind}"/>'),
        )
        for kind in ("creation", "publication")
        for year in ("", "2020")
    )
    record = records.iso("a") if prefix else iso_3("2.0", "")
    record = record.replace(f"<{prefix}CI_Citation>", f"<{prefix}CI_Citation>{dates}")
    [document] = export(folder(record))[1].values()
    assert [document.get(name) for name in ("date", "created", "published")] == ["2020"] * 3


def test_iso_19115_3_gives_the_latest_change_and_a_cited_licence(export, folder):
    def dates(holder, **years):
        kind = '<dateType><Code codeListValue="{}"/></dateType>'
        return "".join(
            nest(f"{holder}/CI_Date", nest("date/Date", year) + kind.format(name))
            for name, year in years.items()
        )

    own = dates("m:dateInfo", revision="", lastUpdate="2023", nextUpdate="2030")
    cited = dates("date", creation="", lastUpdate="2022", revision="2019")
    licence = text("resourceConstraints/MD_LegalConstraints/reference/CI_Citation/title", "CC BY")
    record = iso_3("2.0", "").replace("<m:identificationInfo>", f"{own}<m:identificationInfo>")
    record = record.replace(
        "</CI_Citation></citation>", f"{cited}</CI_Citation></citation>{licence}"
    )
    document = export(folder(record))[1]["gauges"]
    found = [document.get(name) for name in ("modified", "revised", "date", "rights")]
    assert found == ["2023", "2022", "2022", ["CC BY"]]


def test_fgdc_is_read_and_keeps_its_ids_without_an_identifier(export, folder):
    report, documents = export(folder(fgdc("Tide gauges"), fgdc("Tide gauges")))
    assert (report.warnings, len(documents)) == (0, 2)
    assert next(iter(documents.values())) == {
        "title": "Tide gauges",
        "abstract": "Hourly levels",
        "keywords": ["tides"],
        "date": "2006-03",
        "published": "2006-03",
        "time_start": "1999-01-02",
        "contacts": [{"name": "Survey Office"}],
        "location": BOX,
    }
    assert export(folder(fgdc("Renamed")))[1].keys() == documents.keys()


def test_a_purpose_is_searched_in_each_schema_even_without_an_identifier(harvest, folder, records):
    purpose = text("gmd:purpose", "Irrigation")
    nameless = iso_3("2.0", "").replace(">gauges<", "><")
    harvest(
        folder(
            records.iso("a").replace("<gmd:abstract>", f"{purpose}<gmd:abstract>"),
            nameless.replace("abstract", "purpose").replace("Hourly", "Irrigation"),
            fgdc("Wells").replace("<abstract>", "<purpose>Irrigation</purpose><abstract>"),
        )
    )
    assert search("irrigation").total == 3


@pytest.mark.parametrize(
    ("written", "date", "warnings"),
    [
        ("March 2006", "2006-03", 0),
        ("Sept. 5, 2006", "2006-09-05", 0),
        ("5 March 2006", "2006-03-05", 0),
        ("03/05/2006", None, 1),
        ("Unknown", None, 0),
    ],
)
def test_an_fgdc_date_in_another_form_is_read_or_reported(export, folder, written, date, warnings):
    report, documents = export(folder(fgdc("Wells").replace("200603", written)))
    [document] = documents.values()
    assert (document.get("published"), report.warnings) == (date, warnings)


def test_fgdc_dates_need_not_be_in_order(export, folder):
    dates = nest("sngdate/caldate", "2005") + nest("sngdate/caldate", "1999")
    record = re.sub("<rngdates>.*</rngdates>", nest("mdattim", dates), fgdc("Wells"))
    [document] = export(folder(record))[1].values()
    assert document["time_start"] == document["time_end"] == ["2005", "1999"]


def test_a_record_of_an_unknown_schema_is_a_warning_that_names_it(harvest, folder, records):
    source = folder('<DIF xmlns="urn:example:dif"><Entry_ID>a</Entry_ID></DIF>', records.dc(""))
    report = harvest(source)
    assert (report.ok, report.indexed, report.warnings) == (True, 0, 2)
    reasons = " ".join(note.reason for note in report.warned)
    assert "<DIF> record of the schema urn:example:dif" in reasons
    assert "no identifier" in reasons
