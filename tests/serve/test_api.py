"""The routes for programs."""

import os
import signal
from urllib.parse import urlsplit

import jsonschema
import msgspec
import pytest
import urllib3
from prometheus_client.parser import text_string_to_metric_families
from serve.served import Served, wait_for

from esx import crawl


def test_a_search_gives_what_the_command_does(river):
    found = river.json("/api/search", q="otters")

    assert found["hits"] == river.esx("search", "otters", "--json").json
    assert (found["total"], found["facets"]["type"]) == (2, {"pdf": 1, "txt": 1})
    assert len(river.json("/api/search", q="otters", folders=1)["facets"]["folder"]) == 1
    assert river.json("/api/search", q="reciepts")["corrected"] == "receipts"


@pytest.mark.parametrize(
    ("parameters", "total"),
    [
        ({"q": "otter", "type": ["PDF", "html"]}, 1),
        ({"q": "otter", "under": "notes", "since": "", "sort": ""}, 1),
        ({"q": "water", "since": "2023"}, 6),
        ({"q": "water", "until": "2021-01-12"}, 2),
        ({"q": "otter heron pike", "all": "true"}, 0),
        ({}, 0),
    ],
)
def test_the_flags_are_parameters(river, parameters, total):
    assert river.json("/api/search", **parameters)["total"] == total


def test_hits_are_sorted_and_paged(river):
    page = river.json("/api/search", q="water", sort="date", limit=2, offset=1)

    assert [hit["title"] for hit in page["hits"]] == ["day 09.txt", "day 07.txt"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"q": "北" * 10_001}, "10,000 characters"),
        ({"limit": 101}, "limit: Expected int <= 100"),
        ({"limit": "ten"}, "limit"),
        ({"offset": 10**30}, "10,000 hits"),
        ({"sort": "size"}, "sort"),
        ({"mode": "meaning", "sort": "date"}, "how near"),
        ({"since": "soon"}, "not a date"),
        ({"limt": 1}, "Did you mean limit?"),
        ({"type": ["a"] * 51}, "type"),
        ({"folders": 1001}, "1,000"),
    ],
)
def test_a_faulty_request_is_refused_with_its_cause(river, parameters, message):
    reply = river.get("/api/search", **parameters)

    assert (reply.status, message in reply.json()["error"]) == (400, True), reply.data


def test_a_document_is_read_whole_or_by_pages(river):
    path = river.document("herons")

    whole, last = river.json(path), river.json(path, pages="2-", q="otter")

    assert [each["page"] for each in whole["sections"] if "page" in each] == [1, 2, 3]
    assert last["text"] == whole["text"][last["start"] : last["end"]]
    assert last["text"].startswith("Otters hold")
    assert [whole["text"][a:b] for a, b in last["matches"]] == ["Otters", "Otters"]
    for faulty in ({"pages": "4"}, {"pages": "3-2"}, {"pages": "x"}, {"length": 10**6 + 1}):
        assert river.get(path, **faulty).status == 400
    for missing in ("none", "..%2F..%2Fetc%2Fpasswd/original", "%00/original", "%ff"):
        assert river.get(f"/api/documents/{missing}").status == 404


def test_the_status_groups_by_cause_and_explains(river):
    [job] = river.json("/api/status")["jobs"]
    [cause] = job["warnings"]

    assert (job["name"], job["state"], job["documents"]) == ("river", "in sync", 20)
    assert sorted(cause["examples"]) == [
        str(river.folder / "reports" / name) for name in ("broken.pdf", "torn.pdf")
    ]
    assert river.json("/api/why", place="reports/torn.pdf")[0]["warning"]


@pytest.mark.parametrize(
    ("place", "state", "said"),
    [
        ("Survey.PDF", "indexed", "reports/survey.pdf"),
        ("'{}/notes/book.txt'", "indexed", "notes/book.txt"),
        ("logs\\day 01.txt", "indexed", "logs/day 01.txt"),
        ("file://{}/reports/survey.pdf#page=2", "indexed", "reports/survey.pdf"),
        ("file://{}/notes/café #1.txt", "indexed", "notes/café #1.txt"),
        ("vey.pdf", "never seen", "no document has this name"),
        ("{}/absent.txt", "never seen", "no such file"),
        ("{}bank/survey.pdf", "never seen", "not within"),
    ],
)
def test_why_takes_a_place_as_people_give_it(river, place, state, said):
    [answer] = river.json("/api/why", place=place.format(river.folder))

    assert (answer["state"], said in f"{answer['uri']} {answer['reason']}") == (state, True)


def test_an_id_that_ends_like_a_route_is_still_an_id(river):
    assert river.get(f"{river.document('herons')}%2Foriginal").status == 404


def test_prometheus_can_read_the_metrics(river):
    river.get("/api/search", q="otter")

    families = text_string_to_metric_families(river.get("/metrics").data.decode())

    samples = [sample for family in families for sample in family.samples]
    assert [each.value for each in samples if each.name == "esx_job_documents"] == [20]
    assert {"route": "search", "status": "200"} in [each.labels for each in samples]


def test_replies_are_as_the_openapi_document_says(river):
    described = river.json("/openapi.json")
    asked = {"/api/search": {"q": "otter"}, "/api/why": {"place": "notes"}}
    checked = []

    for path, operations in described["paths"].items():
        real = path.replace("/api/documents/{id}", river.document("herons"))
        reply = river.get(real, **asked.get(path, {}))
        assert reply.status == 200
        if content := operations["get"]["responses"]["200"]["content"].get("application/json"):
            jsonschema.validate(reply.json(), content["schema"] | described)
            checked.append(path)

    assert {"/api/search", "/api/documents/{id}", "/api/status", "/health"} < set(checked)
    health = described["paths"]["/health"]["get"]["responses"]
    assert health["503"]["content"] == health["200"]["content"]


@pytest.mark.extended
def test_only_the_served_jobs_are_searched_also_during_the_first_crawl(esx, tmp_path):
    for name in ("first", "second", "private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "note.txt").write_text(f"Voles in the {name}")
    assert crawl(tmp_path / "private", workers=1).ok
    (tmp_path / "slow.py").write_text(
        "import os, time, esx\n"
        "@esx.hookimpl\n"
        "def map(document):\n"
        f"    while not os.path.exists({str(tmp_path / 'go')!r}): time.sleep(0.05)\n"
    )
    (tmp_path / "job.yaml").write_text("to: local\nplugins: [slow.py]\nfs:\n  url: second\n")
    served = Served(esx, "first", "job.yaml")

    def found():
        return served.json("/api/search", q="voles")["total"]

    assert wait_for(found) == 1
    assert served.json("/api/status")["jobs"][1]["state"] == "running"
    left = {"resources": 1, "passages": 0, "done": 0, "seconds": None, "at_least": False}
    wait_for(lambda: served.json("/api/status")["jobs"][1]["progress"]["remaining"] == left)
    assert "under way" in served.json("/api/why", place="later.txt")[0]["reason"]
    call = {"name": "search", "arguments": {"query": "voles"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    address = f"{served.url}/mcp?token={served.token}"
    reply = urllib3.request("POST", address, json=message, headers={"Accept": "*/*"}, timeout=90)
    assert b"Indexing is under way" in reply.data
    (tmp_path / "go").touch()
    served.wait_until_synced()
    assert found() == 2
    (tmp_path / "first/later.txt").write_text("More voles")
    wait_for(lambda: found() == 3)
    assert "esx serve --name first" in esx("serve", "first", "--port", 0).stderr

    served.process.send_signal(signal.SIGTERM)
    assert served.process.wait(60) == 0
    assert {job["state"] for job in esx("status", "--json").json} == {"in sync"}


@pytest.mark.extended
def test_a_cluster_is_served_and_its_outage_is_told(esx, tmp_path, one_cluster, proxy):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/note.txt").write_text("Voles dig.")
    between = proxy(one_cluster.url)
    target = f"{between.url}/{one_cluster.new_name()}"
    assert crawl(tmp_path / "docs", to=target, workers=1).ok
    served = Served(esx, "--in", target)

    path = served.document("vole")

    assert served.json(path)["text"] == served.get(f"{path}/original").data.decode() == "Voles dig."
    assert [job["name"] for job in served.json("/api/status")["jobs"]] == ["docs"]
    assert served.get("/api/documents/").status == 404
    between.close()
    assert served.get("/api/search", q="vole").status == 503


def test_a_folder_whose_name_is_not_unicode_has_a_status(tmp_path):
    from esx_serve.access import Caller
    from esx_serve.backend import Backend
    from esx_serve.metrics import Metrics
    from esx_serve.status import StatusReader
    from esx_serve.why import explain

    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    (folder / "torn.pdf").write_text("%PDF-1.4")
    crawl(folder, workers=1)
    backend, owner = Backend([], None, None, {}), Caller(None, is_owner=True)
    reader = StatusReader(backend)

    assert b"torn.pdf" in msgspec.json.encode(
        [reader.of(owner), explain("/elsewhere", reader.of(owner).jobs, backend, owner)]
    )
    assert b'name="caf' in Metrics().exposition(reader.of(owner).jobs)
    backend.close()


def test_a_start_that_cannot_work_says_why(esx, river):
    port = urlsplit(river.url).port
    faults = {
        ("--port", port): "Choose another",
        ("--port", 0): "no local index",
        ("missing", "--port", 0): "missing",
    }
    for arguments, message in faults.items():
        result = esx("serve", *arguments)
        assert (result.returncode, message in result.stderr) == (2, True), result
    assert "not empty" in esx("serve", env={"ESX_SERVE_TOKEN": ""}).stderr
