"""Copies and migrations that 0.1.0 began are taken up where it left them."""

import pytest

from compat.indices import Disguise
from support.proxy import bulk_items

ALIAS, OLD = "pinned-shop", "pinned-shop_1"


@pytest.fixture
def server(cluster):
    with Disguise(cluster) as disguise:
        yield disguise


def test_an_interrupted_copy_resumes(esx, server, recorded, unpack):
    saved = recorded("copy.json.gz")
    source, copied = saved["pinned-from"]["documents"], saved["pinned-to"]["documents"]
    server.restore(saved)
    unpack("copy")
    server.requests.clear()

    ends = "-f", f"{server.url}/pinned-from", "-t", f"{server.url}/pinned-to"
    result = esx("reindex", *ends, "--json")

    assert result.returncode == 0 and result.json["resumed"] == len(copied) > 0, result
    sent = {item.id for request in server.requests for item in bulk_items(request)}
    assert sent == source.keys() - copied.keys()
    assert server.cluster.documents("pinned-to") == source


@pytest.fixture(params=["in ESX_HOME", "in the index"])
def restore(request, server, recorded, unpack):
    """A migration's record is kept in two places, and either must do alone."""

    def restore(name):
        saved = recorded(f"{name}.json.gz")
        [new] = saved.keys() - {OLD}
        if request.param == "in ESX_HOME":
            unpack(name)
            del saved[new]["mappings"]["_meta"]["esx_migration"]
        server.restore(saved)
        return saved[OLD]["documents"]

    return restore


def migrate(esx, server, *flags):
    result = esx("migrate", f"{server.url}/{ALIAS}", "--json", *flags)
    assert result.returncode == 0, result
    return result.json


def takes_writes(server):
    return "error" not in server.cluster.request("POST", f"/{ALIAS}/_doc", {}, check=False)


def test_a_finished_migration_is_rolled_back(esx, server, restore):
    restore("migration-finished")
    migrate(esx, server, "--rollback")
    assert list(server.cluster.request("GET", f"/_alias/{ALIAS}")) == [OLD]
    assert takes_writes(server)


def test_a_killed_migration_is_aborted(esx, server, restore):
    restore("migration-killed")
    assert not takes_writes(server)
    assert migrate(esx, server, "--abort")["recovered"]
    assert list(server.cluster.request("GET", f"/{ALIAS}*")) == [OLD]
    assert takes_writes(server)


def test_the_run_after_a_killed_migration_migrates_once(esx, server, restore):
    documents = restore("migration-killed")
    new = migrate(esx, server)["new_index"]
    assert server.cluster.request("GET", f"/{ALIAS}*").keys() == {OLD, new}
    assert list(server.cluster.request("GET", f"/_alias/{ALIAS}")) == [new]
    assert server.cluster.documents(ALIAS) == documents
    assert takes_writes(server)
