import gzip
import json
import tarfile

import pytest

from compat import STORED


@pytest.fixture
def recorded():
    """`recorded(name)` reads a JSON file that `record.py` wrote."""

    def recorded(name):
        data = (STORED / name).read_bytes()
        return json.loads(gzip.decompress(data) if name.endswith(".gz") else data)

    return recorded


@pytest.fixture
def unpack(esx_home):
    """`unpack(name)` puts state that 0.1.0 left into this test's ESX_HOME."""

    def unpack(name):
        with tarfile.open(STORED / f"{name}.tar.gz") as archive:
            archive.extractall(esx_home, filter="data")

    return unpack
