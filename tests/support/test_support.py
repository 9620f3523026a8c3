"""The doubles must really do what other tests rely on, or those would pass for nothing."""

import json
import time

import pytest
import urllib3

from support.cluster import Cluster, ClusterError
from support.proxy import cut, lose_reply, reject_items, rewrite, status


def bulk(index, *ids):
    return [line for id in ids for line in ({"index": {"_index": index, "_id": id}}, {"n": id})]


def test_clean_up_removes_only_its_own_indices(cluster):
    other = Cluster(cluster.url)
    kept, dropped = cluster.new_name(), other.new_name() + "-copy"
    cluster.request("POST", "/_bulk", bulk(kept, *map(str, range(2500))) + bulk(dropped, "a"))
    cluster.request("PUT", f"/{dropped}/_settings", {"index.blocks.read_only": True})
    other.clean_up()
    assert not cluster.exists(dropped)
    assert len(cluster.documents(kept)) == cluster.count(kept) == 2500


def test_only_what_the_proxy_passes_on_reaches_the_server(cluster, proxy):
    index, faulty = cluster.new_name(), proxy(cluster.url)
    client = Cluster(faulty.url)
    faulty.inject(reject_items(lambda item: item.id == "b"), path="_bulk", nth=1)
    faulty.inject(cut(), path="_bulk", nth=2)
    faulty.inject(lose_reply(), path="_bulk", nth=3)
    faulty.inject(status(413), larger_than=1000)

    reply = client.request("POST", "/_bulk", bulk(index, "a", "b", "c"))
    assert [item["index"]["status"] for item in reply["items"]] == [201, 429, 201]
    for id in ("cut", "lost"):
        with pytest.raises(urllib3.exceptions.ProtocolError):
            client.request("POST", "/_bulk", bulk(index, id))
    with pytest.raises(ClusterError, match="413"):
        client.request("POST", "/_bulk", bulk(index, *map(str, range(50))))
    assert set(cluster.documents(index)) == {"a", "c", "lost"}


def test_the_proxy_checks_credentials_over_tls(site, proxy):
    upstream = site({"/": '{"n": 1}'})
    guard = proxy(upstream.url, tls=True, basic_auth=("ann", "secret"), api_key="key")
    guard.inject(rewrite(lambda reply: reply.update(n=2)))
    http = urllib3.PoolManager(ca_certs=guard.ca_file, retries=False)
    assert http.request("GET", guard.url).status == 401
    for headers in (urllib3.make_headers(basic_auth="ann:secret"), {"Authorization": "ApiKey key"}):
        assert json.loads(http.request("GET", guard.url, headers=headers).data) == {"n": 2}
    with pytest.raises(urllib3.exceptions.SSLError):
        urllib3.request("GET", guard.url, retries=False)


def test_the_proxy_comes_back_on_the_same_port(site, proxy):
    faulty = proxy(site({"/": "up"}).url)
    faulty.inject(faulty.outage(0.5), times=1)
    began = time.monotonic()
    retries = urllib3.Retry(total=10, backoff_factor=0.05)
    assert urllib3.request("GET", faulty.url, retries=retries).data == b"up"
    assert time.monotonic() - began >= 0.5


@pytest.mark.parametrize(
    ("option", "validator", "condition"),
    [("etag", "ETag", "If-None-Match"), ("last_modified", "Last-Modified", "If-Modified-Since")],
)
def test_a_site_answers_304_until_the_page_changes(site, option, validator, condition):
    web = site({"/": "one"}, **{option: True})
    headers = {condition: urllib3.request("GET", web.url).headers[validator]}
    assert urllib3.request("GET", web.url, headers=headers).status == 304
    web.routes["/"] = "two"
    assert urllib3.request("GET", web.url, headers=headers).data == b"two"
