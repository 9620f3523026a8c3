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
