"""From pycsw 3, by each of its protocols, into a real server."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support.downloads import cached_venv
from support.programs import needed
from support.servers import free_port

pytestmark = pytest.mark.extended

# pycsw's own releases end at 2.6. This is the GeoNode project's build of its next one.
REQUIREMENTS = ["geonode-pycsw==3.0.0b2", "flask", "pygeofilter==0.2.4", "sqlalchemy<2"]
SERVE = """
import os, sys
from wsgiref.simple_server import make_server
from pycsw.core import admin, config, repository
from pygeofilter.backends.sqlalchemy.evaluate import SQLAlchemyFilterEvaluator

# This build of pycsw leaves out an argument that pygeofilter requires.
SQLAlchemyFilterEvaluator.__init__.__defaults__ = (None,)
database = f"sqlite:///{sys.argv[1]}/records.db"
repository.setup(database, "records")
admin.load_records(config.StaticContext(), database, "records", sys.argv[2])
from pycsw.wsgi_flask import APP
server = make_server("127.0.0.1", int(sys.argv[3]), APP)
print("ready", flush=True)
server.serve_forever()
"""
NAMESPACES = {"mdb": 2, "cit": 2, "mri": 1, "gco": 1, "gex": 1, "mcc": 1, "lan": 1}


def nest(path, inner):
    for name in reversed(path.split("/")):
        inner = f"<{name}>{inner}</{name}>"
    return inner


def iso_3(identifier, title, german, west, south, east, north):
    def text(path, value):
        return nest(f"{path}/gco:CharacterString", value)

    names = "westBoundLongitude eastBoundLongitude southBoundLatitude northBoundLatitude"
    pairs = zip(names.split(), (west, east, south, north), strict=True)
    bounds = "".join(nest(f"gex:{name}/gco:Decimal", value) for name, value in pairs)
    translated = nest("lan:PT_FreeText/lan:textGroup/lan:LocalisedCharacterString", german)
    titles = nest("gco:CharacterString", title) + translated
    box = "mri:extent/gex:EX_Extent/gex:geographicElement/gex:EX_GeographicBoundingBox"
    identification = nest("mri:citation/cit:CI_Citation/cit:title", titles)
    identification += text("mri:abstract", "Hourly levels") + nest(box, bounds)
    declared = " ".join(
        f'xmlns:{prefix}="http://standards.iso.org/iso/19115/-3/{prefix}/{edition}.0"'
        for prefix, edition in NAMESPACES.items()
    )
    return (
        f"<mdb:MD_Metadata {declared}>"
        + text("mdb:metadataIdentifier/mcc:MD_Identifier/mcc:code", identifier)
        + nest("mdb:dateInfo/cit:CI_Date/cit:date/gco:DateTime", "2021-03-04T05:06:07Z")
        + nest("mdb:identificationInfo/mri:MD_DataIdentification", identification)
        + "</mdb:MD_Metadata>"
    )


def stac_item(identifier, bbox):
    west, south, east, north = *bbox[:2], *bbox[len(bbox) // 2 :][:2]
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {
        "stac_version": "1.0.0",
        "type": "Feature",
        "id": identifier,
        "collection": "metadata:main",
        "bbox": bbox,
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "properties": {"datetime": "2022-05-06T07:08:09Z"},
        "links": [],
        "assets": {"red": {"href": "https://data.example/red.tif", "type": "image/tiff"}},
    }


@pytest.fixture
def pycsw(folder, tmp_path, path):
    """CSW gets only ISO records, since pycsw cannot write a STAC item as one."""
    with needed():
        venv = cached_venv("pycsw3", REQUIREMENTS)
    source = folder(
        iso_3("dutch", "Dutch wells", "Brunnen", 3.3, 50.7, 7.2, 53.6),
        *(iso_3(f"r{n:02}", "A title", "Titel", 100 + n, 0, 100.5 + n, 1) for n in range(22)),
    )
    if path == "/csw":
        (source / "fiji.xml").write_text(iso_3("fiji", "Reefs", "Riffe", 175, -20, -175, -10))
        (source / "andes.xml").write_text(iso_3("andes", "Peaks", "Gipfel", -76, -56, -66, -17))
    else:
        for name, bbox in ("fiji", [175, -20, -175, -10]), ("andes", [-76, -56, 0, -66, -17, 6900]):
            (source / f"{name}.json").write_text(json.dumps(stac_item(name, bbox)))
    port = free_port()
    about = {"title": "Test", "description": "Test", "keywords": ["test"]}
    configuration = {
        "server": {
            "url": f"http://127.0.0.1:{port}",
            "mimetype": "application/xml; charset=UTF-8",
            "encoding": "UTF-8",
            "language": "en-US",
            "maxrecords": 10,
        },
        "logging": {"level": "ERROR"},
        "profiles": ["apiso", "iso19115p3"],
        "manager": {"transactions": False},
        "metadata": {
            "identification": about,
            "provider": {},
            "contact": {},
            "inspire": {"enabled": False},
        },
        "repository": {"database": f"sqlite:///{tmp_path}/records.db", "table": "records"},
    }
    (tmp_path / "pycsw.yml").write_text(json.dumps(configuration))
    with (
        open(tmp_path / "pycsw.log", "w") as log,
        subprocess.Popen(
            [venv / "bin/python", "-c", SERVE, tmp_path, source, str(port)],
            env=os.environ | {"PYCSW_CONFIG": str(tmp_path / "pycsw.yml")},
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as server,
    ):
        try:
            assert "ready\n" in server.stdout, (tmp_path / "pycsw.log").read_text()
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("path", "settings"),
    [
        ("/csw", {"output_schema": "iso3"}),
        ("/csw", {"output_schema": "fgdc"}),
        ("/", {}),
        ("/stac", {}),
        ("/stac/search", {"method": "POST"}),
    ],
    ids=["iso3", "fgdc", "records", "stac", "post"],
)
def test_the_index_follows_pycsw(pycsw, harvest, one_cluster, found_at, tmp_path, path, settings):
    def found(*point):
        return {key.rpartition("/")[2] for key in found_at(one_cluster, index, *point)}

    index = one_cluster.new_name()
    target = f"{one_cluster.url}/{index}"
    report = harvest(pycsw + path, target, **settings)
    assert (report.problems, report.failures, report.indexed, report.warned) == ([], [], 25, [])
    points = {(5, 52): "dutch", (52, 5): None, (107.3, 0.5): "r07", (-70, -33): "andes"}
    # pycsw itself turns a box across the antimeridian inside out when it converts a record.
    if settings.get("output_schema") != "fgdc":
        points |= {(179, -15): "fiji", (-179, -15): "fiji", (0, -15): None}
    for point, name in points.items():
        assert found(*point) == {name} - {None}, point
    if settings.get("output_schema") == "iso3":
        assert one_cluster.documents(index)["dutch"]["translations"] == ["Brunnen"]

    with closing(sqlite3.connect(tmp_path / "records.db")) as database, database:
        database.execute("DELETE FROM records WHERE identifier = 'r07'")
    report = harvest(pycsw + path, target, page_size=7, **settings)
    assert (report.ok, report.indexed, report.unchanged, report.deleted) == (True, 0, 24, 1)
    assert found(107.3, 0.5) == set()
