import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import esx as package
from support.programs import missing
from support.stores import ClusterStore, LocalStore


@pytest.fixture
def top():
    """A folder that all may enter, which pytest's own are not."""
    if sys.platform != "linux" or os.geteuid():
        missing("only root on Linux can give files to other users")
    folder = Path(tempfile.mkdtemp(prefix="esx-readers-", dir="/tmp"))
    folder.chmod(0o755)
    mask = os.umask(0o022)
    yield folder
    os.umask(mask)
    shutil.rmtree(folder)


@pytest.fixture
def root(top):
    (top / "docs").mkdir()
    return top / "docs"


class Index:
    """One job, and what it shows to a reader."""

    def __init__(self, store, root):
        self.store, self.root = store, root

    def crawl(self, source=None, **options):
        place = {"to": self.store.to, "name": self.store.name}
        return package.crawl(source or self.root, workers=1, **place, **options)

    def searcher(self):
        return closing(package.open_searcher(name=self.store.name, target=self.store.to))

    def search(self, reader, query="text"):
        with self.searcher() as searcher:
            only = package.SearchFilter(reader=reader)
            return searcher.search(package.SearchRequest(query, only, limit=1000))

    def shown(self, reader, query="text"):
        """The names of the files that are found."""
        return sorted(hit.location.rpartition("/")[2] for hit in self.search(reader, query))


@pytest.fixture
def local(root, esx_home):
    return Index(LocalStore(esx_home), root)


@pytest.fixture
def on_cluster(root, one_cluster):
    return Index(ClusterStore(one_cluster), root)


@pytest.fixture
def on_each_cluster(root, cluster):
    return Index(ClusterStore(cluster), root)


@pytest.fixture(params=["local", "on_cluster"])
def index(request):
    return request.getfixturevalue(request.param)
