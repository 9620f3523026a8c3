import json

import pytest

import esx

WRITTEN, TYPED = "Mu\u0308ller Hafen\xadamt", "Müller Hafenamt"
SOURCES = {
    "web": ("body", f"<title>{WRITTEN}</title><p>{WRITTEN}"),
    "rss": (
        "description",
        f"<rss><channel><item><title>{WRITTEN}</title><description>{WRITTEN}</description></item>"
        "</channel></rss>",
    ),
    "csw": (
        "abstract",
        '<Record xmlns="http://purl.org/dc/elements/1.1/"><identifier>1</identifier>'
        f"<title>{WRITTEN}</title><description>{WRITTEN}</description></Record>",
    ),
}


@pytest.mark.parametrize("connector", SOURCES)
def test_pages_entries_and_records_get_one_form_and_keep_all_their_text(connector, site, tmp_path):
    field, markup = SOURCES[connector]
    long = " tide" * 30_000
    markup = f"{WRITTEN}{long}".join(markup.rsplit(WRITTEN, 1))
    (source := tmp_path / "source.xml").write_text(markup, "utf-8")
    if connector == "web":
        source = site({"/": markup}).url
    assert esx.crawl(source, connector=connector, to=tmp_path / "out.ndjson", workers=1).ok
    fields = json.loads((tmp_path / "out.ndjson").read_bytes())["_source"]
    assert (fields["title"], fields[field]) == (TYPED, TYPED + long)
