import json
from contextlib import contextmanager

import pytest

from esx.testing import Conformance


class TestFeeds(Conformance):
    connector = "rss"
    append_only = True

    @pytest.fixture(autouse=True)
    def feed(self, rss, site):
        self.items = {}
        self.host = site({"/f": lambda _: rss(*self.items.values())}, etag=True)
        self.source = f"{self.host.url}/f"

    def put(self, key, text):
        self.items[key] = f"<guid>{key}</guid><description>{text}</description>"

    def remove(self, key):
        del self.items[key]

    @contextmanager
    def failing(self):
        self.host.down()
        yield
        self.host.up()


@pytest.mark.extended
class TestJsonFeedsWithArticles(TestFeeds):
    """Each text is in the entry's article alone."""

    settings = {"rss.full_text": True, "rss.keep": "30d"}

    @pytest.fixture(autouse=True)
    def feed(self, site):
        self.items, version = {}, {"version": "https://jsonfeed.org/version/1.1"}
        feed = {"/f": lambda _: json.dumps(version | {"items": list(self.items.values())})}
        self.host = site(feed, etag=True)
        self.source = f"{self.host.url}/f"

    def put(self, key, text):
        path = f"/{len(self.host.routes)}"
        self.host.routes[path] = f"<main>{text}</main>"
        self.items[key] = {"id": key, "title": key, "url": path}
