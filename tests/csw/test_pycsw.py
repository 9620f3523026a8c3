"""From a real catalogue into a real server."""

import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support.downloads import cached_venv
from support.programs import needed

CONFIGURATION = """
[server]
home={folder}
url=http://advertised.invalid/csw
mimetype=application/xml; charset=UTF-8
encoding=UTF-8
language=en-US
maxrecords=10
profiles=apiso
[manager]
transactions=false
[metadata:main]
identification_title=Test
[repository]
database=sqlite:///{folder}/records.db
table=records
[metadata:inspire]
enabled=false
"""
SERVE = """
import sys
from wsgiref.simple_server import make_server
from pycsw.core import admin, config
from pycsw.wsgi import application

database = f"sqlite:///{sys.argv[1]}/records.db"
admin.setup_db(database, "records", sys.argv[1])
admin.load_records(config.StaticContext(), database, "records", sys.argv[2])
server = make_server("127.0.0.1", 0, application)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def pycsw(records, folder, tmp_path):
    with needed():
        venv = cached_venv("pycsw", ["pycsw==2.6.2", "sqlalchemy<2", "setuptools<80"])
    source = folder(
        records.iso("dutch", "Dutch wells", [(3.3, 50.7, 7.2, 53.6)]),
        records.dc("chile", box=("-56 -76", "-17 -66"), crs="urn:x-ogc:def:crs:EPSG:6.11:4326"),
        *(records.iso(f"r{n:02}", boxes=[(100 + n, 0, 100.5 + n, 1)]) for n in range(23)),
    )
    (tmp_path / "pycsw.cfg").write_text(CONFIGURATION.format(folder=tmp_path))
    with (
        open(tmp_path / "pycsw.log", "w") as log,
        subprocess.Popen(
            [venv / "bin/python", "-c", SERVE, tmp_path, source],
            env=os.environ | {"PYCSW_CONFIG": str(tmp_path / "pycsw.cfg")},
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as server,
    ):
        try:
            port = server.stdout.readline().strip()
            assert port, (tmp_path / "pycsw.log").read_text()
            yield f"http://127.0.0.1:{port}/csw"
        finally:
            server.kill()


@pytest.mark.parametrize(
    "settings", [{}, {"output_schema": "dc", "method": "POST"}, {"output_schema": "iso"}], ids=str
)
def test_the_index_follows_pycsw(pycsw, harvest, one_cluster, found_at, tmp_path, settings):
    index = one_cluster.new_name()
    target = f"{one_cluster.url}/{index}"
    report = harvest(pycsw, target, **settings)
    assert (report.ok, report.indexed, report.warned) == (True, 25, [])
    points = {(5, 52): {"dutch"}, (52, 5): set(), (-70, -33): {"chile"}, (107.3, 0.5): {"r07"}}
    assert {point: found_at(one_cluster, index, *point) for point in points} == points
    is_iso = settings.get("output_schema") != "dc"
    assert ("a@b.example" in str(one_cluster.documents(index)["dutch"])) == is_iso

    with closing(sqlite3.connect(tmp_path / "records.db")) as database, database:
        database.execute("DELETE FROM records WHERE identifier = 'r07'")
    report = harvest(pycsw, target, page_size=7, **settings)
    assert (report.ok, report.indexed, report.unchanged, report.deleted) == (True, 0, 24, 1)
    assert found_at(one_cluster, index, 107.3, 0.5) == set()

    report = harvest(pycsw, target, filter="dc:title like 'A t%'", **settings)
    assert (report.ok, report.unchanged, report.deleted) == (True, 23, 1)
    report = harvest(pycsw, target, filter="nonsense", **settings)
    assert (report.ok, report.deleted) == (False, 0)
    assert "the server reports" in report.problems[0]
