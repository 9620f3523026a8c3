"""Hosted clusters: AWS signatures, extra headers, and servers without scroll."""

import subprocess
import sys

import pytest

import esx
from esx import UsageError
from esx.cluster import Cluster, Connection, path, scroll
from support.proxy import status
from support.sigv4 import TOKEN, Gateway


def test_requests_do_not_import_the_official_client(one_cluster):
    program = (
        "import sys; from esx.cluster import *;"
        f"Cluster(Connection.from_settings(url={one_cluster.url!r})).info();"
        "assert not {'elasticsearch', 'elastic_transport', 'botocore'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("compress", [False, True])
def test_every_kind_of_request_is_signed(one_cluster, aws, monkeypatch, compress):
    monkeypatch.setenv("ESX_AWS_REGION", "eu-west-1")
    name, id = one_cluster.new_name(), "a b/ü+%*"
    with Gateway(one_cluster.url) as gateway:
        with Cluster(Connection.from_settings(url=gateway.url, compress=compress)) as ours:
            ours.request("PUT", path(name, "_doc", id), {"n": "ü"}, params={"refresh": True})
            params = {"q": "n:ü OR n:a*", "filter_path": "hits.*,took"}
            assert ours.request("GET", path(f"{name}*,{name}", "_search"), params=params)["hits"]
            assert ours.client.get(index=name, id=id, source_includes=["n*", "m"])["_source"]
        assert not gateway.refused
        assert gateway.forwarded[0].headers["X-Amz-Security-Token"] == TOKEN


def test_a_refused_signature_is_explained_without_the_token(one_cluster, aws, client, monkeypatch):
    with Gateway(one_cluster.url, "AKIDSECOND") as gateway:
        assert client(gateway.url, aws_region="eu-west-1", aws_profile="second").info().version
        with pytest.raises(UsageError, match="refused the AWS signature for eu-west-1") as raised:
            client(gateway.url, aws_region="eu-west-1").info()
        assert TOKEN not in str(raised.value)
        with pytest.raises(UsageError, match=r"AWS credentials.*third"):
            client(gateway.url, aws_region="eu-west-1", aws_profile="third").info()
        with pytest.raises(UsageError, match="needs a region"):
            client(gateway.url, aws_profile="second")
        with pytest.raises(UsageError, match="Keep one"):
            client(gateway.url, aws_region="eu-west-1", api_key="a2V5")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        with pytest.raises(UsageError, match="no AWS credentials"):
            client(gateway.url, aws_region="eu-west-1").info()
        monkeypatch.setitem(sys.modules, "botocore.session", None)
        with pytest.raises(UsageError, match=r"esx-core\[aws\]"):
            client(gateway.url, aws_region="eu-west-1").info()


def test_the_region_and_service_are_read_from_the_host():
    settings = esx.cluster_settings(["elasticsearch.aws_profile=p"])
    aws = Connection.from_settings(settings, url="https://x.us-east-2.aoss.amazonaws.com").aws
    assert (aws.region, aws.service) == ("us-east-2", "aoss")


def test_a_job_is_searched_and_removed_by_name_with_its_signing_and_headers(
    one_cluster, aws, esx, tmp_path
):
    name, secret = one_cluster.new_name(), "open-sesame-7391"
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_text("walrus")
    with Gateway(one_cluster.url) as gateway:
        gateway.inject(status(401), when=lambda request: request.headers["X-Gate"] != secret)
        (tmp_path / "job.yaml").write_text(
            f"name: hosted\nfs: {{url: in}}\nelasticsearch: {{urls: ['{gateway.url}'],"
            f" index: {name}, aws_region: eu-west-1, headers: {{X-Gate: {secret}}}}}"
        )
        crawled = esx("run", "job.yaml", "--loop", "1", "--trace")
        assert crawled.returncode == 0 and "/_bulk" in crawled.stderr, crawled
        state = b"".join(file.read_bytes() for file in esx.home.rglob("*") if file.is_file())
        assert secret.encode() not in state + crawled.output.encode()
        assert "a.txt" in esx("search", "walrus", "--name", "hosted").stdout
        assert esx("remove", "hosted", "--yes").returncode == 0
    assert one_cluster.count(name) == 0


def test_headers_come_from_the_environment_and_are_never_quoted(site, client, monkeypatch):
    echo = site({"/x": lambda request: status(400, reason="bad tok-98765")(request, None)})
    monkeypatch.setenv("ESX_HEADERS", "Authorization: Bearer tok-98765\r\nX-Tenant: a\n")
    ours = client(echo.url, headers={"x-tenant": "b"})
    with pytest.raises(UsageError, match="bad") as raised:
        ours.request("GET", "/x")
    sent = echo.requests[0].headers
    assert (sent["Authorization"], sent.get_all("X-Tenant")) == ("Bearer tok-98765", ["b"])
    assert "98765" not in f"{raised.value}{ours.connection!r}"
    monkeypatch.setenv("ESX_HEADERS", "Bearer tok-98765")
    with pytest.raises(UsageError, match="Name: value") as raised:
        client(echo.url)
    assert "98765" not in str(raised.value)


def test_without_scroll_a_point_in_time_gives_each_document_once(cluster, proxy, client):
    name = cluster.new_name()
    cluster.request("PUT", f"/{name}", {"settings": {"number_of_shards": 3}})
    lines = [line for n in range(40) for line in ({"index": {"_id": str(n)}}, {"n": n})]
    cluster.request("POST", f"/{name}/_bulk?refresh=true", lines)
    front = proxy(cluster.url)
    front.inject(status(404, "no_handler"), path="scroll")
    ours = client(front.url)

    def ids(*arguments, **options):
        return [int(h.id) for page in scroll(ours, name, *arguments, **options) for h in page.hits]

    assert sorted(ids(size=2)) == list(range(40))
    assert ids({"sort": [{"n": "desc"}]}, size=7) == list(range(39, -1, -1))
    assert sorted(id for n in range(4) for id in ids(size=4, slice=(n, 4))) == list(range(40))
    shards = [ids(size=9, params={"preference": f"_shards:{n}"}) for n in range(3)]
    assert sorted(id for shard in shards for id in shard) == list(range(40))
    assert [r.status for r in front.requests if r.method == "DELETE"] == [200] * 9
