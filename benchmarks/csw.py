"""youngs' ISO mapping beside SaxonC, and a slow catalogue beside OWSLib."""

import itertools
import json
import time
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from benchmarks.harness import Row, Scratch, corpus, esx_command, faster, measure, scratch
from support.downloads import cached_venv
from support.site import Request, Site

CSW = "http://www.opengis.net/cat/csw/2.0.2"
LATENCY, PAGE = 0.2, 20

# SaxonC's Python interface has no compiled form of an XPath, so this is the loop as users write it.
SAXON = """
import json, pathlib, sys, yaml
from saxonche import PySaxonProcessor

mapping = yaml.safe_load(open(sys.argv[1]))
saxon = PySaxonProcessor(license=False)
xpath = saxon.new_xpath_processor()
for prefix, uri in mapping["namespaces"].items():
    xpath.declare_namespace(prefix, uri)
with open(sys.argv[3], "w") as out:
    for path in pathlib.Path(sys.argv[2]).iterdir():
        xpath.set_context(xdm_item=saxon.parse_xml(xml_file_name=str(path)).children[0])
        fields = {}
        for name, entry in mapping["mappings"].items():
            texts = (item.string_value.strip() for item in xpath.evaluate(entry["xpath"]) or ())
            if values := [text for text in texts if text]:
                fields[name] = values if len(values) > 1 else values[0]
        print(json.dumps(fields), file=out)
"""
OWSLIB = """
import sys
from owslib.csw import CatalogueServiceWeb

catalogue = CatalogueServiceWeb(sys.argv[1], skip_caps=True)
start, seen = 1, set()
while start:
    catalogue.getrecords2(esn="full", startposition=start, maxrecords=int(sys.argv[2]))
    seen.update(catalogue.records)
    start = catalogue.results["nextrecord"]
print(len(seen))
"""


def run(scale: float) -> Iterator[Row]:
    python = cached_venv("csw-peers", ["saxonche", "owslib", "pyyaml"]) / "bin/python"
    count = max(round(2000 * scale), 2 * PAGE)
    with scratch() as place:
        yield mapping_row(place, python, count)
        yield latency_row(place, python, count)


def mapping_row(place: Scratch, python: Path, count: int) -> Row:
    mapping, folder = corpus() / "csw/mappings/gmd-metadata.yml", place.path / "records"
    folder.mkdir()
    for number, record in enumerate(copies("dab-records-iso-2.xml", "{*}fileIdentifier/*", count)):
        (folder / f"{number:05}.xml").write_bytes(record)
    theirs_out, ours_out = place.path / "saxon.jsonl", place.path / "iso.ndjson"
    theirs = measure([python, "-c", SAXON, mapping, folder, theirs_out])
    crawl = esx_command("crawl", "--connector", "csw", folder, "--to", ours_out)
    ours = measure([*crawl, "--set", f"csw.mapping={mapping}"], env=place.env, before=place.reset)
    expected = {fields["id"]: fields for fields in lines(theirs_out)}
    actual = {line["_id"]: line["_source"] for line in lines(ours_out)}
    if len(actual) != count or not all(agree(actual[key], expected[key]) for key in expected):
        raise RuntimeError("esx and SaxonC disagree about the records' values")
    work, note = f"youngs' ISO mapping, {count:,} records", "the same values, less impossible dates"
    return Row(work, "SaxonC, one thread", theirs.seconds, ours.seconds, "s", faster(4), note)


def latency_row(place: Scratch, python: Path, count: int) -> Row:
    records = list(copies("dab-records-csw.xml", "{*}identifier", count))

    def answer(request: Request) -> tuple[int, dict[str, str], bytes]:
        time.sleep(LATENCY)
        asked = etree.fromstring(request.body).attrib if request.body else request.query
        start = int(asked.get("startPosition", 1))
        page = records[start - 1 :][: min(PAGE, int(asked.get("maxRecords", 0)))]
        following = start + len(page) if start + len(page) <= count else 0
        body = (
            f'<GetRecordsResponse xmlns="{CSW}"><SearchResults numberOfRecordsMatched="{count}"'
            f' numberOfRecordsReturned="{len(page)}" nextRecord="{following}">'
        ).encode()
        body += b"".join(page) + b"</SearchResults></GetRecordsResponse>"
        if asked.get("request") == "GetCapabilities":
            body = (
                f'<Capabilities xmlns="{CSW}"><Operation name="GetRecords"><Parameter'
                f' name="outputSchema"><Value>{CSW}</Value></Parameter></Operation></Capabilities>'
            ).encode()
        return 200, {"Content-Type": "application/xml"}, body

    out = place.path / "dc.ndjson"
    with Site({"/csw": answer}) as site:
        theirs = measure([python, "-c", OWSLIB, f"{site.url}/csw", PAGE], repeat=1)
        crawl = esx_command("crawl", "--connector", "csw", f"{site.url}/csw", "--to", out)
        ours = measure(crawl, env=place.env, before=place.reset)
    if not int(theirs.stdout) == len(lines(out)) == count:
        raise RuntimeError("esx or OWSLib missed records")
    work = f"A catalogue that answers after 200 ms, {count:,} records"
    note = f"the server caps pages at {PAGE}"
    return Row(work, "OWSLib", theirs.seconds, ours.seconds, "s", faster(3), note)


def copies(reply: str, identifier: str, count: int) -> Iterator[bytes]:
    """The records of a real reply, over and over, each time with another id."""
    records = etree.parse(corpus() / "csw/responses" / reply).findall("{*}SearchResults/*")
    for number, record in zip(range(count), itertools.cycle(records)):
        record.find(identifier).text = f"record-{number:05}"
        yield etree.tostring(record, encoding="utf-8", with_tail=False)


def agree(ours: dict, theirs: dict) -> bool:
    """Apart from the time of the run, the shape that Saxon's loop lacks, and 30 February."""
    names = (ours.keys() | theirs.keys()) - {"esx", "youngs_created_on", "location"}
    warning = ours["esx"].get("warning", "")
    return all(
        ours.get(name) == theirs.get(name) or f"{theirs.get(name)!r} is not a date" in warning
        for name in names
    )


def lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]
