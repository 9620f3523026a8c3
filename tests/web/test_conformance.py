from contextlib import contextmanager

import pytest

from esx.testing import Conformance


class TestWeb(Conformance):
    connector = "web"

    @pytest.fixture(autouse=True)
    def serve(self, site, page):
        self.site = site({"/": lambda _: page("Home", *sorted(self.site.routes))}, etag=True)
        self.source = self.site.url

    def put(self, key, text):
        self.site.routes[f"/{key}"] = f"<p>{text}"

    def remove(self, key):
        del self.site.routes[f"/{key}"]

    @contextmanager
    def failing(self):
        self.site.down()
        yield
        self.site.up()
