"""OGC API Records and STAC, from a server into which a test can put faults."""

import json
from contextlib import contextmanager
from urllib.parse import unquote, urlencode

import pytest

from esx import Unavailable, crawl, search
from esx.testing import Conformance


def reply(values, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(values)


def link(rel, href, **more):
    return {"rel": rel, "href": href, "type": "application/json", **more}


def feature(id, title="A title", **members):
    return {"type": "Feature", "id": id, "geometry": None, "properties": {"title": title}} | members


def item(id, collection, **members):
    return feature(id, stac_version="1.0.0", collection=collection) | members


def polygon(*points):
    return {"type": "Polygon", "coordinates": [[*points, points[0]]]}


class Api:
    """Records in the collection `main`. `fault(request)` may answer in its place."""

    def __init__(self, site, count=0, **quirks):
        self.records = {f"r{n:02}": feature(f"r{n:02}") for n in range(count)}
        self.counts, self.finds, self.posts, self.advertised = True, True, False, None
        self.fault = lambda request: None
        vars(self).update(quirks)
        self.site = site({"*": lambda request: self.fault(request) or self._answer(request)})
        self.url = f"{self.site.url}/api"
        self.items = f"{self.url}/collections/main/items"

    def _answer(self, request):
        root, path = self.advertised or self.url, request.path.removeprefix("/api").strip("/")
        if not path:
            links = [link("self", root), link("data", f"{root}/collections")]
            search = [link("search", f"{root}/search", method="POST")]
            stac = {"stac_version": "1.0.0", "links": links + search}
            return reply(stac if self.posts else {"links": links})
        if path == "collections":
            main = {"id": "main", "itemType": "record"}
            main["links"] = [link("items", f"{root}/collections/main/items")]
            links = [link("self", f"{root}/collections")]
            return reply({"collections": [{"id": "lakes"}, main], "links": links})
        if path == "search" and request.method != "POST":
            return 405
        if path in ("collections/main/items", "search"):
            return self._page(f"{root}/{path}", request)
        found = self.finds and self.records.get(unquote(path.rpartition("/")[2]))
        return reply(found) if found else reply({"description": "no such thing"}, 404)

    def _page(self, url, request):
        asked = json.loads(request.body) if request.body else request.query
        wanted = [r for _, r in sorted(self.records.items()) if asked.get("q", "") in str(r)]
        start = int(asked.get("offset", 0))
        end = start + min(int(asked.get("limit", 10)), 10)
        page = {"type": "FeatureCollection", "features": wanted[start:end], "links": []}
        if end < len(wanted) and request.body:
            page["links"] = [link("next", url, method="POST", body={"offset": end}, merge=True)]
        elif end < len(wanted):
            kept = {key: asked[key] for key in ("q", "limit") if key in asked}
            page["links"] = [link("next", f"{url}?{urlencode(kept | {'offset': end})}")]
        return reply(page | ({"numberMatched": len(wanted)} if self.counts else {}))


@pytest.fixture
def api(site):
    return lambda count=0, **quirks: Api(site, count, **quirks)


class TestRecords(Conformance):
    connector = "csw"
    settings = {"csw.page_size": 2}

    @pytest.fixture(autouse=True)
    def _server(self, api):
        self.server = api(counts=False)
        self.source = self.server.items

    def put(self, key, text):
        self.server.records[key] = feature(key, text)

    def remove(self, key):
        del self.server.records[key]

    @contextmanager
    def failing(self):
        self.server.fault = lambda request: 400 if "offset" in request.target else None
        yield
        self.server.fault = lambda request: None


@pytest.mark.extended
class TestStac(TestRecords):
    @pytest.fixture(autouse=True)
    def _server(self, api):
        self.server = api(posts=True)
        self.source = self.server.url

    def put(self, key, text):
        self.server.records[key] = item(key, "main", properties={"title": text})

    @contextmanager
    def failing(self):
        self.server.fault = lambda request: 400 if b"offset" in request.body else None
        yield
        self.server.fault = lambda request: None


def test_records_and_items_fill_the_fields_of_csw(api, export):
    properties = {
        "type": "dataset",
        "title": "Tide gauges",
        "description": "Hourly\x0clevels",
        "keywords": ["tides"],
        "themes": [
            {"scheme": "urn:gemet", "concepts": [{"id": "sea"}]},
            {"scheme": "codes#MD_TopicCategoryCode", "concepts": [{"id": "oceans"}]},
        ],
        "language": {"code": "en"},
        "created": "2020-01-02",
        "updated": "2021-03-04T05:06:07Z",
        "formats": [{"name": "CSV"}],
        "license": "CC0-1.0",
        "contacts": [
            {"name": "Bo", "organization": "Survey", "emails": [{"value": "a@b.example"}]}
        ],
    }
    links = [link("self", "x"), {"href": "https://data.example/wms", "title": "Map"}]
    place = polygon([3, 50], [7, 50], [7, 54], [3, 54])
    time = {"interval": ["1999-01-02", ".."]}
    scene = {"datetime": "2022-05-06T07:08:09Z", "platform": "sentinel-2a", "eo:cloud_cover": 3}
    assets = {"1 red": {"href": "https://data.example/red.tif", "type": "image/tiff"}}
    records = [
        feature(7, properties=properties, links=links, geometry=place, time=time),
        item("scene", "l2", properties=scene, assets=assets, bbox=[3, 50, 0, 7, 54, 90]),
        item("scene", "l1"),
    ]
    report, documents = export(api(records=dict(enumerate(records))).items)
    box = {"type": "envelope", "coordinates": [[3, 54], [7, 50]]}
    assert (report.warned, documents.keys()) == ([], {"7", "l1/scene", "l2/scene"})
    assert documents["7"] == {
        "id": "7",
        "title": "Tide gauges",
        "abstract": "Hourly levels",
        "keywords": ["tides", "sea"],
        "topics": ["oceans"],
        "type": "dataset",
        "language": "en",
        "formats": ["CSV"],
        "rights": ["CC0-1.0"],
        "created": "2020-01-02",
        "modified": "2021-03-04T05:06:07Z",
        "time_start": "1999-01-02",
        "contacts": [{"name": "Bo", "organisation": "Survey", "email": "a@b.example"}],
        "links": [{"url": "https://data.example/wms", "name": "Map"}],
        "location": box,
    }
    assert documents["l2/scene"] == {
        "id": "scene",
        "title": "scene",
        "keywords": ["sentinel-2a"],
        "type": "Feature",
        "parent": "l2",
        "formats": ["image/tiff"],
        **dict.fromkeys(["date", "time_start", "time_end"], "2022-05-06T07:08:09Z"),
        "links": [{"url": "https://data.example/red.tif", "protocol": "image/tiff"}],
        "location": box,
    }


def test_geo_queries_find_records_where_they_belong(api, harvest, one_cluster, found_at):
    cluster = one_cluster
    halves = [[[[170, 0], [180, 0], [180, 5], [170, 0]]], [[[-180, 0], [-170, 0], [-180, 5]]]]
    uncut = polygon([175, -20], [-175, -20], [-175, -10], [175, -10])
    places = {
        "3d": {"bbox": [3, 50, -10, 7, 54, 8000]},
        "fiji": {"bbox": [175, -20, -175, -10], "geometry": uncut},
        "fiji in 3d": {"bbox": [175, -40, 0, -175, -30, 10]},
        "counted on": {"bbox": [175, 30, 185, 40]},
        "cut": {
            "bbox": [-180, 0, 180, 5],
            "geometry": {"type": "MultiPolygon", "coordinates": halves},
        },
        "wide": {"geometry": polygon([-170, 70], [170, 70], [170, 80], [-170, 80])},
        "tilted": {"geometry": polygon([20, 10, 5], [10, 20, 5], [20, 30, 5], [30, 20, 5])},
        "knot": {"geometry": polygon([40, 10], [50, 20], [50, 10], [40, 20], [45, 25])},
        "sliver": {"geometry": polygon([60, 10], [61, 11], [60.5, 10.500001])},
        "point": {"geometry": {"type": "Point", "coordinates": [-70, -33, 500]}},
        "line": {"geometry": {"type": "LineString", "coordinates": [[-50, 10], [-40, 0]]}},
        "apart": {"extent": {"spatial": {"bbox": [[80, 0, 82, 2], [90, 0, 92, 2]]}}},
        "parts": {"extent": {"spatial": {"bbox": [[170, 50, -170, 52], [-172, 50, -170, 52]]}}},
        "off the globe": {"bbox": [0, 0, 500000, 4000000]},
        "malformed": {"geometry": {"type": "Polygon", "coordinates": [1, 2]}},
    }
    server, index = api(records={k: feature(k, **v) for k, v in places.items()}), cluster.new_name()
    report = harvest(server.items, f"{cluster.url}/{index}")
    assert (report.ok, report.indexed, report.warnings) == (True, len(places), 2)
    points = {
        "3d": [(5, 52)],
        "fiji": [(179, -15), (-179, -15)],
        "fiji in 3d": [(179, -35), (-179, -35)],
        "counted on": [(179, 35), (-179, 35)],
        "cut": [(179, 1), (-179, 1)],
        "wide": [(0, 75)],
        "tilted": [(20, 20)],
        "knot": [(41, 15)],
        "sliver": [(60.5, 10.5)],
        "point": [(-70, -33)],
        "line": [(-45, 5)],
        "apart": [(81, 1), (91, 1)],
        "parts": [(-171, 51)],
        None: [(52, 5), (0, -15), (0, -35), (0, 35), (0, 2), (179, 75), (11, 11), (-49, 1)],
    }
    for name, places in points.items():
        for point in places:
            assert found_at(cluster, index, *point) == {name} - {None}, point


@pytest.mark.parametrize("path", ["", "/collections", "/collections/main/items?f=html&offset=20"])
def test_any_address_leads_to_every_record_and_to_no_other_host(api, harvest, path):
    server = api(25, advertised="http://advertised.invalid/internal/v1")
    report = harvest(server.url + path)
    assert (report.ok, report.indexed) == (True, 25)
    assert not any("lakes" in path for path in server.site.paths)


def test_a_search_goes_on_by_post_and_keeps_its_query_and_key(api, export, tmp_path):
    server = api(25, posts=True)
    server.records["r03"]["links"] = [link("describedby", f"{server.url}/a?api_key=s3cr3tw0rd")]
    server.fault = lambda request: None if request.query.get("api_key") == "s3cr3tw0rd" else 401
    report, documents = export(f"{server.url}/search?q=r0&api_key=s3cr3tw0rd", page_size=3)
    assert (report.ok, len(documents)) == (True, 10)
    assert json.loads(server.site.requests[-1].body) == {"q": "r0", "limit": 3, "offset": 9}
    assert "s3cr3tw0rd" not in (tmp_path / "out.ndjson").read_text()


def test_a_static_stac_catalogue_is_followed_through_its_files(site, harvest):
    extent = {"spatial": {"bbox": [[3, 50, 7, 54]]}, "temporal": {"interval": [["2020", None]]}}
    root = {"stac_version": "1.0.0", "type": "Catalog", "links": [link("child", "l2/all.json")]}
    links = [link("item", "a.json"), link("item", "b.json"), link("child", "../catalog.json")]
    collection = root | {"type": "Collection", "id": "l2", "description": "Orchards"}
    files = {f"/l2/{name}.json": reply(item(name, "l2")) for name in "ab"}
    files["/l2/all.json"] = lambda _: reply(collection | {"extent": extent, "links": links})
    source = site(files | {"/catalog.json": reply(root)})
    assert harvest(f"{source.url}/catalog.json").indexed == 3
    assert [hit.title for hit in search("orchards")] == ["l2"]
    del source.routes["/l2/a.json"]
    report = harvest(f"{source.url}/catalog.json")
    assert (report.ok, report.deleted, "a.json: HTTP 404" in report.problems[0]) == (False, 0, True)
    del links[:2]
    assert harvest(f"{source.url}/catalog.json").deleted == 2


def test_static_records_that_share_an_id_are_all_kept(site, export):
    def catalogue(*links, **more):
        return reply({"stac_version": "1.0.0", "type": "Catalog", "links": links} | more)

    # An item's own links are no part of the catalogue.
    scene = feature("scene", stac_version="1.0.0", links=[link("data", "pixels.json")])
    files = {"/catalog.json": catalogue(*(link("child", f"{name}/c.json") for name in "ab"))}
    for name in "ab":
        more = {"type": "Collection", "id": "2020", "title": f"Year {name}"}
        files[f"/{name}/c.json"] = catalogue(link("item", "scene.json"), **more)
        files[f"/{name}/scene.json"] = reply(scene | {"properties": {"title": f"Scene {name}"}})
    report, documents = export(f"{site(files).url}/catalog.json")
    assert report.ok, report.problems
    assert {key: document["title"] for key, document in documents.items()} == {
        "2020": "Year a",
        "scene": "Scene a",
        "b/c.json/2020": "Year b",
        "b/scene.json/scene": "Scene b",
    }


@pytest.mark.parametrize("name", ["", "catalog.json"])
def test_a_static_stac_catalogue_is_read_from_a_disk(harvest, tmp_path, name):
    def save(path, *links, **values):
        (root / path).write_text(json.dumps({"stac_version": "1.0.0"} | values | {"links": links}))

    (root := tmp_path / "stac").joinpath("l 2").mkdir(parents=True)
    save("catalog.json", link("child", "./l%202/collection.json"), type="Catalog", id="all")
    items = [link("item", "a.json"), link("item", "../b.json")]
    save("l 2/collection.json", *items, type="Collection", id="l2")
    save("l 2/a.json", **item("a", "l2"))
    save("b.json", **item("b", "l2"))
    assert harvest(root / name).indexed == 3
    save("b.json", **item("b", "l2", properties={"title": "Orchards"}))
    save("l 2/collection.json", items[1], type="Collection", id="l2")
    assert (harvest(root / name).deleted, search("orchards").total) == (1, 1)
    save("l 2/collection.json", link("item", "http://o.invalid/b"), type="Collection", id="l2")
    report = harvest(root / name)
    assert (report.ok, report.deleted, "o.invalid" in str(report.problems)) == (False, 0, True)


def test_relative_links_start_at_their_record(site, export, tmp_path):
    assets = {"a": {"href": "./red.tif"}, "b": {"href": "s3://bucket/blue.tif"}}
    scene = item("a", "l2", assets=assets, links=[link("license", "../terms")])
    root = {"stac_version": "1.0.0", "type": "Catalog", "links": [link("item", "l2/a.json")]}
    files = {"/catalog.json": root, "/l2/a.json": scene}
    (folder := tmp_path / "stac").joinpath("l2").mkdir(parents=True)
    for path, values in files.items():
        (folder / path[1:]).write_text(json.dumps(values))
    for top in (site({path: reply(each) for path, each in files.items()}).url, folder.as_posix()):
        links = export(f"{top}/catalog.json")[1]["l2/a"]["links"]
        expected = {f"{top}/l2/red.tif", "s3://bucket/blue.tif", f"{top}/terms"}
        assert {each["url"] for each in links} == expected


def test_only_the_collections_of_stac_are_records_themselves(api, export):
    server = api(2)
    kinds = {"main": "record", "lakes": "feature"}
    listed = [{"id": id, "type": "Collection", "itemType": kind} for id, kind in kinds.items()]
    server.fault = lambda sent: sent.path == "/api/collections" and reply({"collections": listed})
    report, documents = export(server.url)
    assert (report.ok, documents.keys()) == (True, {"r00", "r01"})


def test_the_next_page_is_the_one_in_json(api, harvest):
    server = api(3, counts=False)
    links = [link("next", "../page", type="text/html"), link("next", "?offset=1")]
    first = reply({"features": [feature("r00")], "links": links})
    server.fault = lambda request: None if "offset" in request.query else first
    assert harvest(server.items).indexed == 3


PAGE = {"features": [feature("r00")], "links": [link("next", "items?offset=1")]}


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (reply({"description": "Too deep"}, 400), "HTTP 400 Bad Request: Too deep"),
        ("<html>Please log in", "text/html that is no valid JSON"),
        (reply({"code": "Busy"}), "a page without features"),
        (reply({"features": [{"title": "x"}]}), "has no id"),
        (reply({"features": []}), "promised 15 records but gave 10"),
        (reply(PAGE), "repeats its pages"),
        (reply(PAGE | {"features": []}), "keeps offering empty pages"),
        (reply(PAGE | {"links": [link("next", "http://other.invalid/p2")]}), "another host"),
    ],
)
def test_a_bad_page_is_reported_and_deletes_nothing(api, harvest, answer, message):
    server = api(15)
    harvest(server.items)
    server.fault = lambda request: answer if "offset" in request.query else None
    report = harvest(server.items)
    [problem] = report.problems
    assert (message in problem, report.deleted) == (True, 0), problem


@pytest.mark.parametrize("finds", [True, False])
def test_a_record_that_paging_skips_is_kept(api, harvest, finds):
    server = api(15, counts=False, finds=finds)
    harvest(server.items)
    server.fault = lambda request: "offset" in request.query and not server.records.pop("r00", 1)
    report = harvest(server.items)
    assert (report.ok, report.deleted) == (finds, 0)
    assert (harvest(server.items).deleted, search("r10").total) == (1, 1)


def test_a_record_that_leaves_the_query_is_deleted(api, harvest):
    server = api(3)
    harvest(f"{server.items}?q=title")
    server.records["r01"]["properties"] = {}
    assert harvest(f"{server.items}?q=title").deleted == 1


def test_a_limit_deletes_nothing(api, harvest):
    server = api(15)
    assert harvest(server.items, limit=4, start=3).indexed == 4
    report = harvest(server.items, limit=1)
    assert (report.ok, report.indexed, report.deleted) == (True, 1, 0)


def test_a_mapping_file_reads_any_member(api, export, tmp_path):
    (tmp_path / "clouds.yml").write_text(
        "name: clouds\nversion: 1\nnamespaces: {}\nmappings:\n  id: {xpath: id, identifier: true}\n"
        "  clouds: {xpath: properties/eo_cloud_cover, properties: {type: float}}"
    )
    server = api(records={"a": item("a", "l2", properties={"eo:cloud_cover": 3.5})})
    documents = export(server.items, mapping=[str(tmp_path / "clouds.yml")])[1]
    assert documents == {"l2/a": {"id": "a", "clouds": "3.5"}}


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (reply({"hello": "world"}), "nothing of OGC API Records or STAC"),
        (reply({"description": "Invalid collection"}, 404), "HTTP 404"),
        (401, "Check csw.username"),
    ],
)
@pytest.mark.parametrize("path", ["/api", "/collections/x/items"])
def test_an_address_of_no_catalogue_gets_one_line(site, answer, message, path):
    with pytest.raises(Unavailable, match=message):
        crawl(site({"*": answer}).url + path, connector="csw")
