import json
import logging
import threading

import pytest

from esx import Unavailable
from esx.cluster import BulkWriter, action
from esx.cluster.oversize import never_fits
from support.proxy import bulk_items, cut, lose_reply, reject_items, rewrite, status
from support.secured import WRITE_MEMORY


def documents(index, count, size=10):
    source = json.dumps({"text": "x " * (size // 2)}).encode()
    return [(action("index", index, str(n)), source) for n in range(count)]


def test_each_item_gets_its_own_result(cluster, client):
    name = cluster.new_name()
    results = BulkWriter(client(cluster.url)).write(
        [
            (action("index", name, "a"), b'{\n  "n": 1\n}'),
            (action("index", name, "b"), b'{"n": "many"}'),
            (action("index", name, "é" * 257), b"{}"),
            (action("delete", name, "never"), None),
            (action("index", name, "c", no_such_option=1), b"{}"),
            (action("index", name, "x" * 512), b"{}"),
        ]
    )
    assert [result.status for result in results] == [201, 400, 400, 404, 400, 201]
    assert [result.ok for result in results] == [True, False, False, True, False, True]
    assert "many" in results[1].reason and "512 bytes" in results[2].reason
    assert cluster.count(name) == 2


FAULTS = {
    "busy items": lambda front: reject_items(lambda item: item.position % 2),
    "blocked items": lambda front: reject_items(code=403, type="cluster_block_exception"),
    "busy": lambda front: status(429),
    "unavailable": lambda front: status(503),
    "cut": lambda front: cut(),
    "lost reply": lambda front: lose_reply(),
    "short reply": lambda front: rewrite(lambda reply: {"items": reply["items"][1:]}),
    "restart": lambda front: front.outage(0.3),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_loses_nothing(one_cluster, proxy, client, caplog, fault):
    name, front = one_cluster.new_name(), proxy(one_cluster.url)
    injected = front.inject(FAULTS[fault](front), path="_bulk", times=2)
    with caplog.at_level(logging.WARNING, "esx"):
        results = BulkWriter(client(front.url)).write(documents(name, 20))
    assert injected.fired == 2
    assert all(result.ok for result in results)
    assert one_cluster.count(name) == 20
    assert len([record for record in caplog.records if record.name == "esx"]) == 1


def test_a_real_write_block_is_waited_out_but_not_for_ever(cluster, client):
    name = cluster.new_name()
    cluster.request("PUT", f"/{name}", {"settings": {"index.blocks.write": True}})
    with pytest.raises(Unavailable, match="blocked"):
        BulkWriter(client(cluster.url, retry_for=0.1)).write(documents(name, 2))
    lift = ["PUT", f"/{name}/_settings", {"index.blocks.write": False}]
    threading.Timer(0.3, cluster.request, lift).start()
    assert all(result.ok for result in BulkWriter(client(cluster.url)).write(documents(name, 2)))


def test_only_a_document_that_is_too_large_alone_fails(one_cluster, proxy, client):
    name, front = one_cluster.new_name(), proxy(one_cluster.url)
    front.inject(status(413), path="_bulk", larger_than=5000)
    items = documents(name, 30, size=500)
    items[7] = documents(name, 8, size=6000)[7]
    results = BulkWriter(client(front.url)).write(items)
    assert [(n, result.status) for n, result in enumerate(results) if not result.ok] == [(7, 413)]
    assert results[7].too_large and one_cluster.count(name) == 29


@pytest.mark.parametrize(
    ("flavor", "share"), [("elasticsearch", 0.22), ("elasticsearch", 1.2), ("opensearch", 1.2)]
)
def test_only_a_document_beyond_the_servers_memory_fails(secured_cluster, client, flavor, share):
    cluster = secured_cluster(flavor)
    name = cluster.new_name()
    items = documents(name, 12, size=WRITE_MEMORY // 10)
    items[4] = documents(name, 5, size=int(WRITE_MEMORY * share))[4]
    results = BulkWriter(client(cluster.url, retry_for=10)).write(items)
    assert [(n, result.too_large) for n, result in enumerate(results) if not result.ok] == [
        (4, True)
    ]
    assert cluster.count(name) == 11


PRESSURE = (
    "rejected execution of {0} operation [coordinating_and_primary_bytes={1}, replica_bytes=0,"
    " all_bytes={1}, {0}_operation_bytes={2}, max_{0}_bytes=100000]"
)
BREAKER = (
    "[parent] Data too large, data for [<http_request>] would be [150000/146kb], which is larger"
    " than the limit of [100000/97kb], real usage: [30000/29kb], new bytes reserved: [{}/1kb]"
)


@pytest.mark.parametrize(
    ("reason", "size", "hopeless"),
    [
        (PRESSURE.format("coordinating", 90_000, 60_100), 60_000, False),
        (PRESSURE.format("primary", 90_000, 60_100), 60_000, False),
        (PRESSURE.format("primary", 90_000, 40_000), 10_000, False),
        (PRESSURE.format("primary", 22_000, 88_000), 22_000, True),
        (BREAKER.format(120_000), 60_000, True),
        (BREAKER.format(2000), 1000, False),
        (
            "an operation of size [200] bytes, which exceeds the maximum allowed limit of [100]",
            230,
            True,
        ),
        ("rejected execution: queue capacity = 200", 10**9, False),
    ],
)
def test_a_busy_moment_is_not_taken_for_a_document_that_is_too_large(reason, size, hopeless):
    assert never_fits(reason, size, 1) == hopeless


def test_a_document_over_the_batch_size_travels_alone(one_cluster, proxy, client):
    name, front = one_cluster.new_name(), proxy(one_cluster.url)
    items = documents(name, 5)
    items[2] = documents(name, 3, size=2000)[2]
    BulkWriter(client(front.url), max_bytes=1000).write(items)
    assert [len(bulk_items(request)) for request in front.forwarded] == [2, 1, 2]


def test_abort_ends_the_waiting(site, client):
    writer = BulkWriter(client(site({"*": 503}).url, retry_for=3600))
    threading.Timer(0.2, writer.abort).start()
    with pytest.raises(Unavailable, match="503"):
        writer.write(documents("docs", 1))
