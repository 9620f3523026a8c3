import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote

import pytest
from fs.remotes import Moto

from support.programs import needed, skip_on_windows


@pytest.fixture
def s3(tmp_path):
    skip_on_windows("the S3 server is installed as a POSIX program")
    with needed():
        server = Moto(tmp_path)
    with closing(server):
        yield server


def send(s3, method, path, body=""):
    with closing(HTTPConnection(s3.url.removeprefix("http://"))) as connection:
        login = "AWS4-HMAC-SHA256 Credential=dummy/20240101/us-east-1/s3/aws4_request, Signature=0"
        headers = {"Authorization": login, "Content-Type": "text/plain"}
        connection.request(method, quote(path), body.encode(), headers)
        assert connection.getresponse().status < 300


def test_every_key_of_a_bucket_is_indexed_however_it_is_spelt(s3, esx, index):
    keys = ["a.txt", "/a.txt", "//a.txt", "d", "d/a.txt", "d//a.txt", "d///e/é #1.txt"]
    send(s3, "PUT", "/scans")
    for key in keys:
        send(s3, "PUT", f"/scans/{key}", f"text of {key}")
    send(s3, "PUT", "/scans/empty/")
    options = {"endpoint_url": s3.url, "key": "dummy", "secret": "dummy-secret"}
    env = {
        "PYTHONPATH": s3.packages,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    command = ["crawl", "s3://scans", "--to", index.url, "--workers", 1, "--json"]
    command += ["--set", f"fs.storage_options={json.dumps(options)}"]
    assert esx(*command, env=env).returncode == 0
    found = {d["path"]["real"]: d["content"] for d in index.documents().values()}
    assert found == {f"/{key}": f"text of {key}" for key in keys}
    assert esx("why", "scans", "s3://scans/d//a.txt", "--json").json["uri"].endswith("d//a.txt")
    send(s3, "DELETE", "/scans/d//a.txt")
    report = esx(*command, env=env).json
    assert (report["indexed"], report["unchanged"], report["deleted"]) == (0, 6, 1)
