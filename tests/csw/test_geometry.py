import pytest

URN = "urn:ogc:def:crs:EPSG::4326"
DUTCH = {"type": "envelope", "coordinates": [[3.3, 53.6], [7.2, 50.7]]}
# Corners from south-east to north-west, as in youngs' manual.
EAST_FIRST = """
namespaces: {dc: 'http://purl.org/dc/elements/1.1/', ows: 'http://www.opengis.net/ows'}
mappings:
  id: {xpath: //dc:identifier, identifier: true}
  location:
    xpath: //ows:BoundingBox
    coordinates:
      points:
        - lon: number(substring-before(ows:UpperCorner, ' '))
          lat: min((number(substring-after(*[1], ' ')), number(substring-after(*[2], ' '))))
        - lon: number(substring-before(ows:LowerCorner, ' '))
          lat: max((number(substring-after(*[1], ' ')), number(substring-after(*[2], ' '))))
    coordinates_type: envelope
    properties: {type: geo_shape, tree: quadtree, precision: 1m}
"""
BOXES = {
    "pacific": (170, -10, -170, 10),
    "wide": (-170, 20, 170, 30),
    "point": (5, 52, 5, 52),
    "meridian": (20, 40, 20, 60),
    "parallel": (-180, -40, 180, -40),
    "crossing line": (175, -60, -175, -60),
    "from the edge": (180, 70, -170, 80),
}
QUERIES = {
    (179, 0): {"pacific"},
    (-179, 0): {"pacific"},
    (0, 0): set(),
    (0, 25): {"wide"},
    (179, 25): set(),
    (5, 52): {"point"},
    (20, 50): {"meridian"},
    (60, -40): {"parallel"},
    (179, -60): {"crossing line"},
    (0, -60): set(),
    (-175, 75): {"from the edge"},
}


@pytest.mark.parametrize("way", ["iso", "dc", "own mapping"])
def test_boxes_are_found_where_they_lie_and_nowhere_else(
    records, folder, harvest, one_cluster, found_at, tmp_path, way
):
    def record(name, west, south, east, north):
        if way == "iso":
            return records.iso(name, boxes=[(west, south, east, north)])
        return records.dc(name, box=(f"{west} {south}", f"{east} {north}"))

    (tmp_path / "own.yml").write_text(EAST_FIRST)
    settings = {"mapping": str(tmp_path / "own.yml")} if way == "own mapping" else {}
    index, source = one_cluster.new_name(), folder(*(record(n, *b) for n, b in BOXES.items()))
    report = harvest(source, f"{one_cluster.url}/{index}", **settings)
    assert (report.ok, report.indexed, report.warnings) == (True, len(BOXES), 0)
    assert {point: found_at(one_cluster, index, *point) for point in QUERIES} == QUERIES


def test_several_boxes_stay_apart(records, folder, harvest, one_cluster, found_at):
    index = one_cluster.new_name()
    boxes = [(0, 40, 10, 50), (170, -10, -170, 10), (-60, 5, -60, 5)]
    harvest(folder(records.iso("a", boxes=boxes)), f"{one_cluster.url}/{index}")
    points = (5, 45), (179, 0), (-60, 5), (90, 20), (0, 0)
    assert [bool(found_at(one_cluster, index, *p)) for p in points] == [True] * 3 + [False] * 2


def test_the_crs_decides_the_axis_order_and_a_setting_overrides_it(records, folder, export):
    source = folder(
        records.dc("crs84", box=("3.3 50.7", "7.2 53.6"), crs="urn:ogc:def:crs:OGC:1.3:CRS84"),
        records.dc("urn", box=("50.7 3.3", "53.6 7.2"), crs=URN),
        records.dc("etrs", box=("50.7 3.3", "53.6 7.2"), crs="EPSG:4258"),
        records.dc("exchanged", box=("7.2 50.7", "3.3 53.6"), crs=URN),
        records.dc("unlabelled", box=("7.2 50.7", "3.3 53.6")),
    )
    report, documents = export(source)
    assert [documents[key]["location"] for key in ("crs84", "urn", "etrs")] == [DUTCH] * 3
    assert "location" not in documents["exchanged"]
    assert ["csw.axis_order" in note.reason for note in report.warned] == [True, True]
    documents = export(source, axis_order="east-south")[1]
    assert documents["exchanged"]["location"] == documents["unlabelled"]["location"] == DUTCH


def test_a_mappings_own_axis_order_is_questioned_and_a_setting_overrides_it(
    records, folder, export, tmp_path
):
    (mapping := tmp_path / "own.yml").write_text(EAST_FIRST)
    source = folder(
        records.dc("crs84", box=("3.3 50.7", "7.2 53.6"), crs="urn:ogc:def:crs:OGC:1.3:CRS84"),
        records.dc("urn", box=("50.7 3.3", "53.6 7.2"), crs=URN),
        records.dc("exchanged", box=("7.2 50.7", "3.3 53.6")),
    )
    report, documents = export(source, mapping=str(mapping))
    reasons = sorted(note.reason for note in report.warned)
    assert documents["crs84"]["location"] == DUTCH
    assert documents["urn"]["location"]["coordinates"] == [[50.7, 7.2], [53.6, 3.3]]
    assert len(reasons) == 2
    assert "long way round" in reasons[0] and "set csw.axis_order to lat-lon" in reasons[1]
    for key, order in (("urn", "lat-lon"), ("exchanged", "east-south")):
        report, documents = export(source, mapping=str(mapping), axis_order=order)
        assert documents[key]["location"] == DUTCH


def test_unusable_geometry_and_dates_are_left_out_with_a_warning(records, folder, harvest, cluster):
    source = folder(
        records.iso("off the globe", boxes=[(0, 0, 10, 95)]),
        records.iso("upside down", boxes=[(0, 50, 10, 40)]),
        records.iso("words", boxes=[("west", 0, "NaN", 1)]),
        records.dc("metres", box=("10 20", "30 40"), crs="EPSG:28992"),
        records.dc("half a corner", box=("10", "30 40")),
        records.iso("no such day", stamp="2021-02-30"),
    )
    index = cluster.new_name()
    report = harvest(source, f"{cluster.url}/{index}")
    assert (report.ok, report.indexed, report.warnings) == (True, 6, 6)
    documents = cluster.documents(index)
    assert not any("location" in fields for fields in documents.values())
    assert "modified" not in documents["no such day"]


def shaped(tmp_path, folder, export, kind, *records):
    points = ", ".join(f"{{lon: 'p[{n}]/@x', lat: 'p[{n}]/@y'}}" for n in range(1, 5))
    points = points if kind == "polygon" else points.partition(", {lon: 'p[3]")[0]
    (tmp_path / "own.yml").write_text(
        "namespaces: {}\nmappings:\n  id: {xpath: '@id', identifier: true}\n"
        f"  at: {{xpath: '.', coordinates_type: {kind}, coordinates: {{points: [{points}]}}}}"
    )
    texts = [
        f'<r id="{number}">' + "".join(f'<p x="{x}" y="{y}"/>' for x, y in record) + "</r>"
        for number, record in enumerate(records)
    ]
    documents = export(folder(*texts), mapping=str(tmp_path / "own.yml"))[1]
    return [documents[key].get("at", {}).get("coordinates") for key in sorted(documents)]


def test_corners_whose_sides_have_no_names_are_put_in_order(tmp_path, folder, export):
    given = [(3, 50), (7, 53)], [(7, 50), (3, 53)], [(170, -9), (-170, 9)], [(170, 9), (-170, -9)]
    expected = [[[3, 53], [7, 50]]] * 2 + [[[170, 9], [-170, -9]]] * 2
    assert shaped(tmp_path, folder, export, "envelope", *given) == expected


def test_a_polygon_is_closed_and_one_that_crosses_itself_is_left_out(tmp_path, folder, export):
    square, bow = [[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 0], [1, 1], [1, 0], [0, 1]]
    assert shaped(tmp_path, folder, export, "polygon", square, bow) == [[[*square, [0, 0]]], None]
