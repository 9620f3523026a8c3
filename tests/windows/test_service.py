"""Watching, and `esx serve`."""

from functools import partial
from pathlib import Path

from fs.trees import wait_for, write
from serve.served import Served
from windows.console import own_console, press_ctrl_c

import esx as package
from esx.folders import watching


def test_a_watch_follows_letter_case_but_not_its_own_state(any_root, monkeypatch):
    def events(self, uris):
        due.extend(uris := list(uris))
        return by_source(self, uris)

    due, by_source = [], watching._Watched._by_source
    monkeypatch.setattr(watching._Watched, "_by_source", events)
    monkeypatch.setenv("ESX_HOME", str(any_root / "state"))
    write(any_root, ["a.txt", "b.txt"])
    reports = []

    def names():
        return sorted(Path(hit.location).name for hit in package.search("text"))

    with package.Service(str(any_root).upper(), workers=1, on_report=reports.append):
        wait_for(lambda: reports)
        (any_root / "a.txt").rename(any_root / "away").rename(any_root / "A.TXT")
        (any_root / "b.txt").unlink()
        write(any_root, ["東京 #1.txt"])
        wait_for(lambda: names() == ["A.TXT", "東京 #1.txt"])
    assert due and not [uri for uri in due if "/state" in uri]


def test_serve_gives_the_original_and_stops_at_ctrl_c(shared_root, esx):
    write(shared_root, {"Año 1/a #1.txt": "otters\r\nhold hands"})
    esx.start = partial(esx.start, **own_console())
    served = Served(esx, shared_root).wait_until_synced()
    [hit] = served.json("/api/search", q="otters", under=str(shared_root / "año 1"))["hits"]
    assert hit["location"] == str(shared_root / "Año 1" / "a #1.txt")
    assert served.get(f"{served.document('otters')}/original").data == b"otters\r\nhold hands"
    assert served.get("/").status == 200
    press_ctrl_c(served.process)
    assert "Traceback" not in served.process.communicate(timeout=90)[1]
    assert package.status()[0].state == "in sync"
