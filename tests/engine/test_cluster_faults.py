"""Through a faulty proxy: nothing lost, nothing doubled, and a truthful exit code."""

import threading

import pytest

import esx as package
from support.cluster import Cluster
from support.proxy import bulk_items, cut, lose_reply, reject_items, status
from support.stores import ClusterStore, numbered, write_tree

SMALL_BULKS = {"elasticsearch.bulk_size": 10}


@pytest.fixture
def store(cluster):
    return ClusterStore(cluster)


@pytest.fixture
def between(proxy, cluster):
    return proxy(cluster.url)


@pytest.fixture
def crawl(root, store, between):
    to = f"{between.url}/{store.name}"
    return lambda **settings: package.crawl(root, to=to, settings=SMALL_BULKS | settings, workers=1)


def test_passing_faults_cost_nothing(root, store, between, crawl):
    def inject():
        between.heal()
        actions = [
            reject_items(lambda item: item.position % 2),
            status(429),
            status(503),
            status(413),
            cut(),
            lose_reply(),
            between.outage(0.5),
        ]
        return [between.inject(act, path="_bulk", nth=n) for n, act in enumerate(actions, 1)]

    files = write_tree(root, numbered(160))
    faults = inject()
    report = crawl()
    assert all(fault.fired for fault in faults)
    assert (report.exit_code, report.indexed) == (0, 160)
    assert store.texts(root) == files
    for name in numbered(80):
        (root / name).unlink()
        del files[name]
    faults = inject()
    report = crawl()
    assert all(fault.fired for fault in faults)
    assert (report.exit_code, report.deleted) == (0, 80)
    assert store.texts(root) == files


def test_a_server_that_stays_away_fails_the_run_and_the_next_completes_it(
    root, store, between, crawl
):
    write_tree(root, numbered(5, "old/"))
    crawl()
    files = write_tree(root, numbered(60) | numbered(4, "old/"))
    (root / "old/0004.txt").unlink()
    between.inject(lose_reply(), path="_bulk", nth=range(2, 1000))
    report = crawl(**{"elasticsearch.retry_for": "0.5s"})
    assert (report.exit_code, report.indexed, report.deleted) == (1, 10, 0)
    assert report.failed
    between.heal()
    for name in numbered(30):
        (root / name).unlink()
        del files[name]
    assert crawl().ok
    assert store.texts(root) == files


def test_a_large_document_goes_alone_and_a_real_413_shortens_only_it(root, store, between, crawl):
    large = " ".join(f"word{number}" for number in range(200_000))
    files = write_tree(root, numbered(6) | {"0003.txt": large})
    settings = {"elasticsearch.byte_size": "1mb", "fs.indexed_chars": -1}
    between.inject(status(413), path="_bulk", larger_than=1_500_000)
    report = crawl(**settings)
    assert (report.exit_code, report.indexed, report.truncated) == (0, 6, 1)
    texts = store.texts(root)
    assert texts["0003.txt"] != large and large.startswith(texts["0003.txt"])
    assert texts | {"0003.txt": large} == files
    between.heal()
    files |= write_tree(root, {"0003.txt": f"{large} more"})
    assert (crawl(**settings).indexed, store.texts(root)) == (1, files)
    assert len([bulk_items(sent) for sent in between.forwarded if bulk_items(sent)][-1]) == 1


def test_a_rejected_edit_keeps_the_earlier_document_and_is_tried_again(root, store, between, crawl):
    write_tree(root, {"a.txt": "one"})
    crawl()
    write_tree(root, {"a.txt": "two"})
    between.inject(reject_items(code=400, type="mapper_parsing_exception"), path="_bulk")
    assert "mapper_parsing_exception" in crawl().failures[0].reason
    assert store.texts(root) == {"a.txt": "one"}
    between.heal()
    assert crawl().ok
    assert store.texts(root) == {"a.txt": "two"}


def test_a_crawl_waits_out_a_write_block(root, store, cluster, between, crawl):
    write_tree(root, {"a.txt": "one"})
    crawl()
    write_tree(root, {"a.txt": "two"})
    cluster.request("PUT", f"/{store.name}/_block/write")
    blocked = threading.Event()

    def lift_after_the_refusal(request, forward):
        response = forward(request)
        if b"cluster_block_exception" in response.body:
            blocked.set()
            cluster.request("PUT", f"/{store.name}/_settings", {"index.blocks.write": False})
        return response

    between.inject(lift_after_the_refusal, path="_bulk")
    assert crawl().ok
    assert blocked.is_set()
    assert store.texts(root) == {"a.txt": "two"}


def test_a_crawl_outlives_a_real_restart_of_its_server(root, private_server, proxy):
    store, between = ClusterStore(Cluster(private_server.url)), proxy(private_server.url)
    files = write_tree(root, numbered(100))
    restart = threading.Thread(target=private_server.resume)

    def restart_meanwhile(request, forward):
        private_server.halt()
        restart.start()
        return forward(request)

    between.inject(restart_meanwhile, path="_bulk", nth=4)
    settings = SMALL_BULKS | {"elasticsearch.retry_for": "2m"}
    report = package.crawl(root, to=f"{between.url}/{store.name}", settings=settings)
    restart.join()
    assert (report.exit_code, report.indexed) == (0, 100)
    assert store.texts(root) == files
