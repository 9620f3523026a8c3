import re
import textwrap

import pytest
import yaml

from esx import UsageError, crawl

RECORD = """<r xmlns:p="urn:p"><id> a </id>
  <k>class.B_1</k> <k>class.A</k> <k>class.B_1</k> <k> </k>
  <title>Rivers (of) 2020 EDITION</title>
  <link><url>doi:1</url><n>one</n></link> <link><url>ftp:2</url></link> <link/>
</r>"""
INVALID = {
    "testmapping-invalidXPath.yml": 'applicability_xpath "in va_lid x-path"',
    "testmapping-missing-id.yml": "identifier: true`, but none has",
    "testmapping-missing-ns.yml": 'mappings.title: xpath "//dc:title"',
    "testmapping-multiple-ids.yml": "but id and title have",
    "testmapping-no-namespaces.yml": "namespaces is missing",
}


@pytest.fixture
def mapping(tmp_path):
    """Writes a mapping file with an identifier, and gives its path."""

    def mapping(fields="", top="", name="own.yml"):
        (tmp_path / name).write_text(
            f"namespaces: {{p: 'urn:p'}}\n{textwrap.dedent(top)}\n"
            "mappings:\n  id: {xpath: //id, identifier: TRUE}\n"
            + textwrap.indent(textwrap.dedent(fields), "  ")
        )
        return str(tmp_path / name)

    return mapping


def test_each_key_of_a_field_shapes_its_value(mapping, folder, export):
    fields = """
        all: {xpath: //k}
        none: {xpath: //missing}
        replaced:
          xpath: //k[position() < 3]
          replacements:
            - {replace: "class.", with: ""}
            - {replace: _, with: 0.10}
            - {replace: 0.1, with: no}
        split: {xpath: "string-join(//url, ' ;, ')", split: "(;|,)"}
        single: {xpath: //id, split: ","}
        old_name: {xpath: count(//k), properties: {index_name: renamed}}
        links:
          xpath: //link
          children:
            url: {xpath: url}
            doi: {xpath: url, condition: "url[starts-with(., 'doi')]"}
        attributes: {xpath: //url/text(), children: {upper: {xpath: upper-case(.)}}}
        top: {xpath: /, children: {id: {xpath: r/id}}}
        raw: {xpath: //link, raw_xml: true}
        indented:
          xpath: //link[2]
          raw_xml: true
          output_properties: [{name: indent, value: yes}, {name: omit-xml-declaration, value: yes}]
    """
    top = """
        suggest:
          type: completion
          mappingConfiguration:
            {entries: [title], input_exlucdes: ["[0-9]+", edition], input_remove: ["(", ")"]}
    """
    own = mapping(textwrap.dedent(fields) + "title: {xpath: title}", top)
    assert export(folder(RECORD), mapping=own)[1]["a"] == {
        "id": "a",
        "all": ["class.B_1", "class.A", "class.B_1"],
        "replaced": ["Bno01", "A"],
        "split": ["doi:1", "ftp:2"],
        "single": ["a"],
        "renamed": "4",
        "links": [{"url": "doi:1", "doi": "doi:1"}, {"url": "ftp:2"}],
        "attributes": [{"upper": "DOI:1"}, {"upper": "FTP:2"}],
        "top": {"id": "a"},
        "raw": '<?xml version="1.0" encoding="UTF-8"?>'
        '<link xmlns:p="urn:p"><url>doi:1</url><n>one</n></link>',
        "indented": '<link xmlns:p="urn:p">\n  <url>ftp:2</url>\n</link>',
        "title": "Rivers (of) 2020 EDITION",
        "suggest": {"input": ["Rivers", "of"], "weight": 1},
    }


def test_a_record_gets_the_first_mapping_that_applies(mapping, folder, export):
    files = [
        mapping("by: {xpath: \"'first'\"}", "applicability_xpath: /a", "first.yml"),
        mapping("by: {xpath: \"'second'\"}", "applicability_xpath: /a | /b", "second.yml"),
    ]
    source = folder("<a><id>1</id></a>", "<b><id>2</id></b>", "<c><id>3</id></c>", "<a/>")
    report, documents = export(source, mapping=files)
    assert {key: fields["by"] for key, fields in documents.items()} == {"1": "first", "2": "second"}
    assert (report.ok, report.skipped) == (True, 2)


def test_an_expression_that_fails_on_a_record_costs_only_its_field(mapping, folder, export):
    report, documents = export(folder(RECORD), mapping=mapping("day: {xpath: 'xs:date(title)'}"))
    assert documents == {"a": {"id": "a"}}
    assert "left out of day" in report.warned[0].reason


def test_an_edited_mapping_has_the_records_read_again(mapping, folder, harvest):
    source = folder(RECORD)
    harvest(source, mapping=mapping())
    assert harvest(source, mapping=mapping()).unchanged == 1
    assert harvest(source, mapping=mapping("title: {xpath: title}")).indexed == 1


def test_old_options_and_date_patterns_work_on_todays_servers(mapping, folder, harvest, cluster):
    fields = """
        exact: {xpath: t, properties: {<<: *OLD, index: not_analyzed}}
        words: {xpath: t, properties: {<<: *OLD, term_vector: yes, copy_to: everything}}
        day: {xpath: d, properties: {type: date, format: "YYYY-MM-DD'Z'"}}
        german: {xpath: g, properties: {type: date, format: dd.MM.YYYY}}
        any: {xpath: d | g | c, properties: {type: date, format: dateOptionalTime}}
        size: {xpath: t, properties: {type: integer}}
    """
    top = "defaults: {old: &OLD {type: string, store: yes, boost: 2.0, include_in_all: false}}"
    record = "<r><id>a</id><t>Two Words</t><d>2006-03-26Z</d><g>26.03.2006</g><c>20070326</c></r>"
    index = cluster.new_name()
    report = harvest(folder(record), f"{cluster.url}/{index}", mapping=mapping(fields, top))
    assert (report.ok, report.warnings) == (True, 1)
    assert cluster.documents(index)["a"]["any"] == ["2006-03-26", "2007-03-26"]
    march = {"gte": "2006-03-26", "lte": "2006-03-26"}
    queries = [{"term": {"exact": "Two Words"}}, {"match": {"everything": "two"}}]
    for query in queries + [{"range": {name: march}} for name in ("day", "german", "any")]:
        assert cluster.request("POST", f"/{index}/_count", {"query": query})["count"] == 1, query


def test_the_index_remembers_its_mapping_and_refuses_another_version(
    mapping, folder, harvest, cluster
):
    def meta():
        [about] = cluster.request("GET", f"/{index}/_mapping").values()
        return about["mappings"]["_meta"]

    source, index = folder(RECORD), cluster.new_name()
    top = f"name: rivers\nindex: {{name: {index}, settings: 'number_of_shards: 2'}}\nversion: "
    harvest(source, cluster.url, mapping=mapping(top=top + "42"))
    [about] = cluster.request("GET", f"/{index}/_settings").values()
    assert about["settings"]["index"]["number_of_shards"] == "2"
    earlier = meta()
    [entry] = earlier["csw"]["mappings"]
    assert (entry["name"], entry["version"], entry["created"][:2]) == ("rivers", 42, "20")

    entry["created"] = "2001-01-01T00:00:00Z"
    cluster.request("PUT", f"/{index}/_mapping", {"_meta": earlier})
    harvest(source, cluster.url, mapping=mapping(top=top + "42"))
    assert meta() == earlier
    with pytest.raises(UsageError, match=r"version 42 .* version 43 .*new index"):
        harvest(source, cluster.url, mapping=mapping(top=top + "43"))
    other = cluster.new_name()
    harvest(source, f"{cluster.url}/{other}", mapping=mapping(top=top + "43"))
    assert cluster.count(other) == 1


def test_without_create_only_an_existing_index_is_loaded(mapping, folder, harvest, cluster):
    source, index, own = folder(RECORD), cluster.new_name(), mapping(top="index: {create: false}")
    with pytest.raises(UsageError, match="no index"):
        harvest(source, f"{cluster.url}/{index}", mapping=own)
    assert not cluster.exists(index)
    cluster.request("PUT", f"/{index}")
    assert harvest(source, f"{cluster.url}/{index}", mapping=own).indexed == 1


@pytest.mark.parametrize(
    ("fields", "top", "message"),
    [
        ("a: {xpath: b, children: {c: {xpath: 'q:d'}}}", "", 'a.children.c: xpath "q:d"'),
        ("a: {xpath: b, condition: 'nope(1)'}", "", 'mappings.a: condition "nope(1)"'),
        ("a: {split: ','}", "", "mappings.a: xpath is missing"),
        ("a: //b", "", "mappings.a: expected keys and values"),
        ("a: {xpath: b, split: '('}", "", 'split "(" is not a regular expression'),
        ("a: {xpath: b, coordinates: {points: []}}", "", "need a coordinates_type"),
        ("a: {xpath: b, raw_xml: maybe}", "", "raw_xml must be true or false"),
        ("a: &A {xpath: b, children: {c: *A}}", "", "nested over"),
        ("", "xpathversion: 3.1", "xpathversion must be 1.0 or 2.0"),
        ("a: {xpath: *NOWHERE}", "", "line 5: not valid YAML"),
    ],
)
def test_a_fault_is_named_with_its_place(mapping, folder, harvest, fields, top, message):
    with pytest.raises(UsageError, match=rf"own\.yml.*{re.escape(message)}"):
        harvest(folder(), mapping=mapping(fields, top))


def test_youngs_invalid_files_each_get_their_message(corpus, folder, harvest):
    for name, message in INVALID.items():
        with pytest.raises(UsageError, match=f"{name}: .*{re.escape(message)}"):
            harvest(folder(), mapping=str(corpus / "csw/mappings" / name))


def test_youngs_valid_files_each_create_their_index(corpus, folder, cluster):
    files = [path for path in (corpus / "csw/mappings").iterdir() if path.name not in INVALID]
    assert len(files) == 20
    record = corpus / "csw/records/gmi/metadata_10.xml"
    for path in files:
        text, index = path.read_text("utf-8"), cluster.new_name()
        if "create: false" in text:
            text = text.replace("create: false", "create: true")
        if "analysis-common" not in cluster.modules:
            text = text.replace("type: edge_ngram", "type: stop")
        (own := folder().with_name(path.name)).write_text(text, "utf-8")
        settings = {"csw.mapping": str(own)}
        report = crawl(record, connector="csw", to=f"{cluster.url}/{index}", settings=settings)
        # One file takes the record's whole text for its id, which is too long for a server.
        assert report.ok or "replacement" in path.name or "split" in path.name, report.failures
        [about] = cluster.request("GET", f"/{index}/_mapping").values()
        assert len(about["mappings"]["properties"]) > len(yaml.safe_load(text).get("mappings", ()))
        cluster.request("DELETE", f"/{index}_1")


def test_real_replies_are_indexed_whole(corpus, harvest, one_cluster, found_at):
    own = [str(corpus / "csw/mappings" / name) for name in ("csw-record.yml", "gmd-metadata.yml")]
    for settings in {}, {"mapping": own}:
        index = one_cluster.new_name()
        source = corpus / "csw/responses/dab-records-csw.xml"
        assert harvest(source, f"{one_cluster.url}/{index}", **settings).indexed == 17
        source = corpus / "csw/responses/dab-records-iso-2.xml"
        assert harvest(source, f"{one_cluster.url}/{index}", **settings).indexed == 10
        world = "urn:x-wmo:md:int.eumetsat::EO:EUM:DAT:METOP:ORBITVIEW"
        assert world in found_at(one_cluster, index, 0, 0)
