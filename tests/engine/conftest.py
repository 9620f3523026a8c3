import pytest

import esx as package
from support.stores import ClusterStore, LocalStore


@pytest.fixture
def root(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


@pytest.fixture
def local(esx_home):
    return LocalStore(esx_home)


@pytest.fixture(params=["local", "cluster"])
def store(request, local):
    if request.param == "local":
        return local
    return ClusterStore(request.getfixturevalue("one_cluster"))


@pytest.fixture
def crawl(root):
    """`crawl(store)` makes one pass over `root`, in this process."""
    return lambda store, **options: package.crawl(root, to=store.to, workers=1, **options)
