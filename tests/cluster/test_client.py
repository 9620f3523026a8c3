import pickle
import socket
import threading
import warnings

import pytest

from esx import Unavailable, UsageError
from esx.cluster import Cluster, Connection, ServerInfo, explain, split_url
from esx.settings.builtin import ElasticsearchSettings
from support.loopback import json_response
from support.proxy import status


def test_the_ordinary_client_works_on_every_server(cluster, client):
    connection = pickle.loads(
        pickle.dumps(Connection.from_settings(url=cluster.url, compress=True))
    )
    name = cluster.new_name()
    with Cluster(connection) as ours:
        assert ours.info().opensearch == (cluster.flavor == "opensearch")
        assert ours.info().version[0] == cluster.major
        ours.client.bulk(operations=[{"index": {"_index": name}}, {"n": 1}], refresh=True)
        assert ours.client.search(index=name, query={"term": {"n": 1}})["hits"]["hits"]
        with pytest.raises(Exception, match="index_not_found") as raised:
            ours.client.count(index=cluster.new_name())
    assert explain(raised.value, connection).status == 404


def test_logins_come_from_the_url_the_settings_or_the_environment(
    one_cluster, proxy, client, monkeypatch
):
    front = proxy(one_cluster.url, basic_auth=("me", "p@ss/wörd"), api_key="a2V5")
    with pytest.raises(UsageError, match=r"needs a login.*ESX_USERNAME"):
        client(front.url).info()
    assert client(front.url, api_key="a2V5").info().version
    assert client(front.url, username="me", password="p@ss/wörd").info().version
    monkeypatch.setenv("ESX_API_KEY", "wrong-key")
    with pytest.raises(UsageError, match="refused the API key"):
        client(front.url).info()
    url, index = split_url(front.url.replace("//", "//me:p%40ss%2Fwörd@") + "/docs")
    assert index == "docs" and client(url).info().version
    monkeypatch.setenv("ESX_FROM_USERNAME", "me")
    monkeypatch.setenv("ESX_FROM_PASSWORD", "hunter22")
    source = Connection.from_settings(url=front.url, prefix="ESX_FROM_")
    with pytest.raises(UsageError, match="ESX_FROM_PASSWORD") as raised, Cluster(source) as ours:
        ours.info()
    assert "hunter22" not in f"{raised.value}{source!r}"


def test_certificates_are_verified(one_cluster, proxy, client, tmp_path):
    front = proxy(one_cluster.url, tls=True)
    with pytest.raises(UsageError, match=r"not trusted.*ESX_CA_CERT"):
        client(front.url).info()
    assert client(front.url, ca_cert=str(front.ca_file)).info().version
    with warnings.catch_warnings(action="error"):
        assert client(front.url, ssl_verification=False).info().version
    with pytest.raises(UsageError, match=r"CA file.*No such file"):
        client(front.url, ca_cert=str(tmp_path / "none.pem")).info()


def test_a_server_that_is_down_is_not_waited_for(site, client):
    gone = site()
    gone.down()
    with pytest.raises(Unavailable, match=r"Cannot reach.*refused"):
        client(gone.url, retry_for=3600).info()


@pytest.mark.parametrize("page", ["<html>Welcome</html>", '{"version": 3}', 404])
def test_something_else_is_not_taken_for_a_cluster(site, client, page):
    with pytest.raises(UsageError, match="is not Elasticsearch or OpenSearch"):
        client(site({"/": page}).url).info()


@pytest.mark.parametrize(
    ("scheme", "reply", "advice"),
    [
        ("http", b"This is not an HTTP port", "Use the HTTP port"),
        ("https", b"HTTP/1.1 400 Bad Request\r\n\r\n", "Try http://"),
    ],
)
def test_the_wrong_kind_of_port_is_named(client, scheme, reply, advice):
    def answer():
        with server.accept()[0] as peer:
            peer.recv(65536)
            peer.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(UsageError, match=advice):
            client(f"{scheme}://127.0.0.1:{server.getsockname()[1]}").info()


def test_a_user_need_not_be_allowed_to_ask_for_the_version(one_cluster, proxy, client):
    front = proxy(one_cluster.url)
    front.inject(status(403, "security_exception"), path="^/$")
    assert client(front.url).info() == ServerInfo()


def test_nodes_fail_over(one_cluster, proxy, client):
    nodes = [proxy(one_cluster.url) for _ in range(3)]
    nodes[0].down()
    ours = client(urls=tuple(node.url for node in nodes))
    assert ours.request("GET", "/", retry=False)["version"]
    nodes[1].inject(status(503))
    assert ours.request("GET", "/")["version"]
    assert nodes[2].forwarded


def test_the_servers_warnings_stay_quiet(site, client):
    old = site({"/": json_response({}, headers={"Warning": '299 Elasticsearch "deprecated"'})})
    with warnings.catch_warnings(action="error"):
        assert client(old.url).client.info() == {}


def test_a_cloud_id_excludes_nodes():
    with pytest.raises(UsageError, match="not both"):
        Connection.from_settings(ElasticsearchSettings(cloud_id="x", urls=("http://a.test",)))
