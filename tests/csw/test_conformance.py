from contextlib import contextmanager

import pytest

from esx.testing import Conformance


class TestFolder(Conformance):
    connector = "csw"

    @pytest.fixture(autouse=True)
    def _writer(self, records):
        self.record = records.iso

    def put(self, key, text):
        (self.folder / f"{key}.xml").write_text(self.record(key, text))

    def remove(self, key):
        (self.folder / f"{key}.xml").unlink()


class TestCatalogue(Conformance):
    connector = "csw"
    settings = {"csw.page_size": 2}

    @pytest.fixture(autouse=True)
    def _server(self, catalogue):
        self.server = catalogue(0)
        self.source = self.server.url

    def put(self, key, text):
        self.server.titles[key] = text

    def remove(self, key):
        del self.server.titles[key]

    @contextmanager
    def failing(self):
        self.server.fault = lambda asked: self.server.report("The database is away")
        yield
        self.server.fault = lambda asked: None
