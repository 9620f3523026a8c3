import json
import random
from pathlib import Path

import pytest

import esx
from support.programs import missing

TOY = str(Path(__file__).with_name("toy_model.py"))
NOTES = {
    "garage.txt": "The car needs new brakes before winter.",
    "clinic.txt": "Call the doctor about those test results.",
    "pets/rex.md": "Our dog sleeps under the stairs.",
}


def prose(paragraphs, seed=0):
    """Paragraphs of English words, of one to six sentences, none like another."""
    rng = random.Random(seed)
    words = "the of and a to in is that it was for on are as with they at be this from".split()  # noqa: SIM905
    words += ["river", "garden", "window", "letter", "market", "summer", "bridge", "evening"]

    def sentence():
        return " ".join(rng.choices(words, k=rng.randint(12, 30))).capitalize() + "."

    return [" ".join(sentence() for _ in range(rng.randint(1, 6))) for _ in range(paragraphs)]


class Library:
    """A folder that is crawled with the toy model. `embedded` is what the last crawl gave it."""

    def __init__(self, folder, log):
        self.folder, self.log, self.to, self.name = folder, log, "local", "docs"
        self.embedded = []

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            data = content.encode() if isinstance(content, str) else content
            (self.folder / name).write_bytes(data)
        return self

    def crawl(self, *, ok=True, **options):
        self.log.write_text("")
        usual = {"to": self.to, "name": self.name, "workers": 1, "plugins": [TOY]}
        report = esx.crawl(self.folder, **(usual | options))
        self.embedded = self.logged()
        assert report.ok == ok, report
        return report

    def logged(self):
        return list(map(json.loads, self.log.read_text().split("\n")[:-1]))

    def search(self, query, **options):
        return esx.search(query, name=self.name, **options)

    def found(self, query, **options):
        return [Path(hit.location).name for hit in self.search(query, **options)]


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_LOG", str(log := tmp_path / "embedded.log"))
    log.touch()
    return Library(tmp_path / "docs", log).write(NOTES)


@pytest.fixture
def on_cluster(library, cluster):
    """The library, with an index on each server in turn."""
    library.name = cluster.new_name()
    library.to = f"{needing_vectors(cluster).url}/{library.name}"
    return library


def needing_vectors(cluster):
    version = tuple(map(int, cluster.version.split(".")[:2]))
    if cluster.flavor == "elasticsearch" and version < (8, 11):
        pytest.skip("Elasticsearch has nested vectors from 8.11 on")
    if cluster.flavor == "opensearch" and "opensearch-knn" not in cluster.modules:
        if cluster.major > 2:
            pytest.skip("the tests add the k-NN plugin to OpenSearch 2 only")
        missing("this test needs OpenSearch with its k-NN plugin")
    return cluster
