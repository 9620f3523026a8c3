import pytest

from esx import Unavailable
from esx.cluster import BulkWriter, action, scroll
from support.proxy import lose_reply, rewrite, status

SOURCE = b'{"n": 1.10, "big": "123456789012345678901234567890"}'


def fill(cluster, ours):
    name = cluster.new_name()
    cluster.request("PUT", f"/{name}", {"settings": {"number_of_shards": 2}})
    items = [(action("index", name, str(n), routing=f"r{n}"), SOURCE) for n in range(30)]
    BulkWriter(ours, params={"refresh": True}).write(items)
    return name


def test_slices_give_every_document_once_and_unchanged(cluster, client):
    ours = client(cluster.url)
    name = fill(cluster, ours)
    pages = [page for n in range(3) for page in scroll(ours, name, size=4, slice=(n, 3))]
    hits = [hit for page in pages for hit in page.hits]
    assert sorted(int(hit.id) for hit in hits) == list(range(30))
    assert all(bytes(hit.source) == SOURCE and hit.routing == f"r{hit.id}" for hit in hits)
    assert list(scroll(ours, name, {"query": {"match_none": {}}})) == []


FAULTS = {
    "lost reply": lose_reply(),
    "expired": status(404, "search_context_missing_exception"),
    "failed shard": rewrite(lambda reply: reply["_shards"].update(failed=1)),
    "timed out": rewrite(lambda reply: reply.update(timed_out=True)),
    "short page": rewrite(lambda reply: reply["hits"].update(hits=reply["hits"]["hits"][1:])),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_gap_is_never_silent(one_cluster, proxy, client, fault):
    front = proxy(one_cluster.url)
    ours = client(front.url)
    name = fill(one_cluster, ours)
    front.inject(FAULTS[fault], method="POST", path="_search/scroll", nth=1)
    with pytest.raises(Unavailable):
        list(scroll(ours, name, size=10))
    assert front.forwarded[-1].method == "DELETE"


def test_the_first_page_is_safe_to_ask_for_again(one_cluster, proxy, client):
    front = proxy(one_cluster.url)
    ours = client(front.url)
    name = fill(one_cluster, ours)
    fault = front.inject(FAULTS["failed shard"], path="_search", nth=1)
    assert sum(len(page.hits) for page in scroll(ours, name, size=10)) == 30
    assert fault.fired
