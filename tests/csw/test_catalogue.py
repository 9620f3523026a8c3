import base64
import threading

import pytest

from esx import Unavailable, UsageError

CSW = "http://www.opengis.net/cat/csw/2.0.2"
GMD = "http://www.isotc211.org/2005/gmd"


def pages(server):
    return [asked for asked in server.asked if asked["request"] == "GetRecords"]


@pytest.mark.parametrize("page", ["report", "html"])
def test_a_server_error_with_status_200_deletes_nothing(catalogue, harvest, cluster, page):
    server, index = catalogue(30), cluster.new_name()
    assert harvest(server.url, f"{cluster.url}/{index}").indexed == 30
    html = "<!DOCTYPE html><html><head><title>The database is away</title><body><br></html>"
    server.fault = lambda asked: server.report("The database is away") if page == "report" else html
    report = harvest(server.url, f"{cluster.url}/{index}")
    assert not report.ok
    assert "The database is away" in report.problems[0]
    assert cluster.count(index) == 30


def test_a_cap_on_pages_leaves_no_gap(catalogue, export):
    server = catalogue(25, cap=10)
    report, documents = export(server.url, page_size=20)
    assert report.ok
    assert documents.keys() == server.titles.keys()
    assert len(pages(server)) == 3


def test_a_short_page_in_the_middle_leaves_no_gap(catalogue, export):
    server = catalogue(40)
    server.fault = lambda asked: setattr(server, "cap", 10 if len(pages(server)) < 2 else 3)
    report, documents = export(server.url, page_size=10)
    assert report.ok
    assert len(documents) == 40


@pytest.mark.parametrize("counts", [True, False])
@pytest.mark.parametrize("last_next", ["1", "0", "26", None])
def test_every_way_of_ending_gives_each_record_once(catalogue, harvest, last_next, counts):
    server = catalogue(25, last_next=last_next, counts=counts)
    report = harvest(server.url, page_size=10)
    assert (report.ok, report.indexed) == (True, 25)
    starts = sorted(int(asked["startposition"]) for asked in pages(server))
    assert starts[:3] == [1, 11, 21]
    assert starts[3:] in ([[]] if counts else [[], [26]])


def test_sorting_keeps_pages_from_overlapping_and_its_lack_deletes_nothing(catalogue, harvest):
    server = catalogue(40, shuffles=True)
    assert harvest(server.url, page_size=10).indexed == 40
    server.fault = lambda asked: asked.get("sortby") and server.report("Cannot sort")
    del server.titles["r001"]
    report = harvest(server.url, page_size=10)
    assert (report.ok, report.deleted) == (False, 0)
    assert report.unchanged > 10
    assert "promised 39 records" in report.problems[0]


def test_a_server_that_ignores_the_start_position_is_soon_left(catalogue, harvest):
    server = catalogue(900)
    server.fault = lambda asked: asked.update(startposition="1")
    report = harvest(server.url, page_size=10)
    assert (report.ok, report.indexed) == (False, 10)
    assert len(pages(server)) < 20


@pytest.mark.parametrize("position", [3, 15])
def test_a_record_that_fails_its_page_costs_only_itself(catalogue, harvest, position):
    server = catalogue(30)

    def fault(asked):
        start = int(asked.get("startposition", 99))
        if start <= position < start + int(asked["maxrecords"]):
            return server.report("Cannot write a record")

    server.fault = fault
    report = harvest(server.url, page_size=10)
    assert (report.ok, report.indexed) == (False, 29)
    assert f"at record {position}: " in report.problems[0]
    assert "Cannot write a record" in report.problems[0]


def test_a_server_that_finds_nothing_by_id_is_listed_again_before_a_delete(catalogue, harvest):
    server = catalogue(5)
    harvest(server.url)
    del server.titles["r001"], server.titles["r002"]

    def fault(asked):
        if asked.get("id"):
            server.titles["r002"] = "A title"
            return 404

    server.fault = fault
    report = harvest(server.url)
    assert report.deleted == 1
    assert report.failures[0].uri.endswith("id=r002")


def test_only_changes_are_sent_however_the_pages_fall(catalogue, harvest):
    server = catalogue(30)
    harvest(server.url, page_size=10)
    server.titles |= {"r005": "Another title", "a,b &c": "New"}
    del server.titles["r020"]
    report = harvest(server.url, page_size=7)
    assert (report.indexed, report.unchanged, report.deleted) == (2, 28, 1)
    assert "r020" in [asked.get("id") for asked in server.asked]


def test_a_record_that_the_pages_skipped_is_kept(catalogue, harvest):
    server = catalogue(5)
    server.titles["a,b &c"] = "Its id needs care"
    harvest(server.url)
    everything = server.titles
    listed = {key: everything[key] for key in ("r000", "r001", "r002", "r003")}
    server.fault = lambda asked: setattr(
        server, "titles", everything if asked.get("id") else listed
    )
    report = harvest(server.url)
    assert (report.ok, report.indexed, report.unchanged, report.deleted) == (True, 0, 6, 0)


def test_a_catalogue_that_shrinks_between_pages_loses_no_live_record(catalogue, harvest):
    server = catalogue(30)
    harvest(server.url, page_size=10)

    def fault(asked):
        if asked.get("startposition") == "11":
            server.titles.pop("r000", None)

    server.fault = fault
    assert harvest(server.url, page_size=10, concurrency=1).deleted == 0
    report = harvest(server.url, page_size=10)
    assert (report.ok, report.unchanged, report.deleted) == (True, 29, 1)


@pytest.mark.parametrize(("code", "deleted"), [("NoApplicableCode", 0), ("NotFound", 1)])
def test_only_a_clear_answer_confirms_a_delete(catalogue, harvest, code, deleted):
    server = catalogue(5)
    harvest(server.url)
    del server.titles["r001"]
    server.fault = lambda asked: asked.get("id") == "r001" and server.report("No", code)
    report = harvest(server.url)
    assert (report.deleted, report.failed) == (deleted, 1 - deleted)


def test_a_record_that_leaves_the_filter_leaves_the_index(catalogue, harvest):
    server = catalogue(6)
    assert harvest(server.url, filter="dc:title = 'A title'").indexed == 6
    server.titles["r002"] = "Renamed"
    assert harvest(server.url, filter="dc:title = 'A title'", remove_deleted=False).deleted == 0
    report = harvest(server.url, filter="dc:title = 'A title'")
    assert (report.ok, report.unchanged, report.deleted) == (True, 5, 1)


def test_a_start_and_a_limit_take_a_slice_and_delete_nothing(catalogue, harvest, export):
    server = catalogue(30)
    report, documents = export(server.url, start=6, limit=12, page_size=5)
    assert report.ok
    assert sorted(documents) == sorted(server.titles)[5:17]
    harvest(server.url)
    for settings in {"limit": 3}, {"start": 25}:
        report = harvest(server.url, **settings)
        assert (report.ok, report.deleted) == (True, 0)
    assert not any(asked.get("id") for asked in server.asked)


def test_four_pages_are_fetched_at_once_and_no_more(catalogue, harvest):
    server = catalogue(9)
    together, slots = threading.Barrier(4, timeout=30), threading.BoundedSemaphore(4)

    def fault(asked):
        if asked.get("startposition", "1") != "1":
            if not slots.acquire(blocking=False):
                return 403
            together.wait()
            slots.release()

    server.fault = fault
    report = harvest(server.url, page_size=1)
    assert (report.ok, report.indexed) == (True, 9)


def test_iso_is_asked_for_where_offered_and_dublin_core_fills_its_holes(catalogue, export):
    server = catalogue(25, schemas=[CSW, GMD], without_iso={"r003", "r024"})
    report, documents = export(server.url, page_size=10)
    assert (report.ok, len(documents)) == (True, 25)
    assert {key for key, fields in documents.items() if "contacts" not in fields} == {
        "r003",
        "r024",
    }


def test_a_mapping_gets_the_schema_that_it_reads(catalogue, export, tmp_path):
    (tmp_path / "dc.yml").write_text(
        "namespaces: {dc: 'http://purl.org/dc/elements/1.1/'}\n"
        "mappings: {id: {xpath: '//dc:identifier', identifier: true}}"
    )
    server = catalogue(3, schemas=[CSW, GMD])
    assert len(export(server.url, mapping=str(tmp_path / "dc.yml"))[1]) == 3


def test_a_server_that_takes_only_post_is_harvested(catalogue, harvest):
    server = catalogue(12)
    server.fault = lambda asked: asked["method"] == "GET" and 405
    assert harvest(server.url, page_size=5).indexed == 12


def test_a_login_and_a_key_are_sent_and_never_stored(catalogue, harvest, esx_home):
    server = catalogue(3)
    login = "Basic " + base64.b64encode(b"ann:open-sesame").decode()
    server.fault = lambda a: (a["login"], a.get("apikey")) != (login, "k3y-k3y") and 401
    url = f"{server.url}?SERVICE=CSW&REQUEST=GetCapabilities&apikey=k3y-k3y"
    with pytest.raises(Unavailable, match=r"401.*csw\.username") as refusal:
        harvest(url)
    assert harvest(url, username="ann", password="open-sesame").indexed == 3
    del server.titles["r001"]
    assert harvest(url.replace("//", "//ann:open-sesame@")).deleted == 1
    stored = b"".join(path.read_bytes() for path in esx_home.rglob("*") if path.is_file())
    for secret in (b"open-sesame", b"k3y-k3y"):
        assert secret not in stored + str(refusal.value).encode()


def test_a_redirect_to_another_host_is_named_and_not_followed(catalogue, harvest):
    server, other = catalogue(1), catalogue(1)
    elsewhere = other.url.replace("127.0.0.1", "localhost")
    server.fault = lambda asked: (302, {"Location": elsewhere}, "")
    with pytest.raises(Unavailable, match=f"redirects to {elsewhere}"):
        harvest(server.url)
    assert other.asked == []


def test_a_faulty_mapping_is_reported_before_any_request(catalogue, harvest, tmp_path):
    (tmp_path / "bad.yml").write_text("namespaces: {}\nmappings: {title: {xpath: '//a['}}")
    server = catalogue(1)
    with pytest.raises(UsageError, match=r'bad\.yml: mappings\.title: xpath "//a\["'):
        harvest(server.url, mapping=str(tmp_path / "bad.yml"))
    assert server.asked == []


@pytest.mark.parametrize("refusal", ["report", 403])
def test_an_unpublished_record_goes_when_a_second_listing_lacks_it(catalogue, harvest, refusal):
    server = catalogue(5)
    harvest(server.url)
    del server.titles["r001"], server.titles["r002"]

    def fault(asked):
        if asked.get("id"):
            server.titles["r002"] = "A title"
            return server.report("Operation not allowed") if refusal == "report" else refusal

    server.fault = fault
    report = harvest(server.url)
    assert (report.deleted, report.failed) == (1, 1)
    assert report.failures[0].uri.endswith("id=r002")
    assert harvest(server.url).ok


@pytest.mark.parametrize(
    ("count", "reverses", "indexed", "is_whole"),
    [(20, True, 20, True), (33, True, 33, True), (45, True, 40, False), (25, False, 20, False)],
)
def test_a_count_at_the_servers_limit_is_checked_from_the_other_end(
    catalogue, harvest, monkeypatch, count, reverses, indexed, is_whole
):
    monkeypatch.setattr("esx_csw.paging._COUNTING_LIMIT", 20)
    server = catalogue(count, counts_up_to=20, reverses=reverses)
    report = harvest(server.url, page_size=6)
    assert (report.indexed, report.ok) == (indexed, is_whole)
    assert is_whole or "stops counting at 20" in report.problems[0]
