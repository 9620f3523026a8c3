r"""What only Windows can show. `scripts/test-windows` runs these under Wine.

ESX_TEST_SHARE  a writable share, as \\SERVER\SHARE
ESX_TEST_DRIVE  an empty, writable drive, such as E:
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.programs import WINDOWS, missing
from support.stores import LocalStore

collect_ignore_glob = [] if WINDOWS else ["test_*.py"]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "Docs").mkdir()
    return tmp_path / "Docs"


@pytest.fixture
def shared_root():
    if not (share := os.environ.get("ESX_TEST_SHARE")):
        missing("this test needs a share: name one in ESX_TEST_SHARE")
    folder = Path(tempfile.mkdtemp(dir=f"{share.lower()}\\"))
    (folder / "Docs").mkdir()
    yield folder / "Docs"
    shutil.rmtree("\\\\?\\UNC" + str(folder)[1:], ignore_errors=True)


@pytest.fixture(params=["root", "shared_root"], ids=["drive", "share"])
def any_root(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def store(esx_home):
    return LocalStore(esx_home)
