import json
import sqlite3
from contextlib import closing

import pytest

import esx
from esx.targets.local_index import index_path


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def page():
    """`page(text, *links)` is HTML whose body is exactly that text."""

    def page(text, *links, head=""):
        anchors = "".join(f'<a href="{link}">link</a>' for link in links)
        return f"<!doctype html><title>Title</title>{head}<nav>{anchors}</nav><p>{text}</p>"

    return page


class Crawl:
    """Crawls into the embedded index. Afterwards, the site's log holds that run's requests."""

    def __call__(self, site, path="/", *, restart=False, **settings):
        self.site = site
        site.requests.clear()
        return esx.crawl(
            site.url + path,
            connector="web",
            name="site",
            workers=1,
            restart=restart,
            settings={"web": settings},
        )

    @property
    def documents(self):
        """By URL, less the crawled site's own address."""
        with closing(sqlite3.connect(index_path("site"))) as index:
            found = [json.loads(row) for (row,) in index.execute("SELECT source FROM documents")]
        by_url = {fields["url"].removeprefix(self.site.url): fields for fields in found}
        assert len(by_url) == len(found)
        return by_url

    @property
    def bodies(self):
        return {url: fields["body"] for url, fields in self.documents.items()}


@pytest.fixture
def crawl():
    return Crawl()
