"""Users' indices hold these values. If one changes, their documents double or lose their owner."""

import json

import pytest

import esx
from support.stores import write_plugin

ONE_NOTE = """
@esx.hookimpl
def discover():
    return [esx.Resource("notes/café.txt", "1", data=b"")]

@esx.hookimpl
def extract(content):
    return [esx.Document(content.resource.uri, {"content": "crème"})]
"""


@pytest.mark.parametrize(
    ("name", "key", "owner"),
    [
        (None, "9b09dab0063753341b8ef66113f7cb6e", "fs:355da79442c1:a601ea8ff4943823"),
        ("notes", "361ce8bb775a0d689209b8fceee1a0b4", "fs:19ff72565227:a601ea8ff4943823"),
    ],
)
def test_ids_and_owners_stay_what_they_were(tmp_path, name, key, owner):
    export, plugin = tmp_path / "out.ndjson", write_plugin(tmp_path / "note.py", ONE_NOTE)
    assert esx.crawl("/srv/notes", name=name, to=export, plugins=[plugin]).ok
    line = json.loads(export.read_text("utf-8"))
    assert (line["_id"], line["_source"]["esx"]["owner"]) == (key, owner)
