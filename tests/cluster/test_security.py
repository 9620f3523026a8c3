"""TLS and logins, against servers with their own security on."""

import ssl

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from esx import Unavailable, UsageError
from support.secured import PASSWORD, ca_file


@pytest.fixture
def server(secured_cluster):
    return secured_cluster("elasticsearch")


def test_a_ca_without_key_usage_is_accepted(server, client, monkeypatch):
    create = ssl.create_default_context

    def as_from_python_3_13(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_from_python_3_13)
    assert client(server.url).info().version >= (9, 2)


def test_a_certificate_from_another_ca_or_for_another_host_is_refused(
    server, client, monkeypatch, tmp_path
):
    with pytest.raises(UsageError, match="not trusted"):
        client(server.url.replace("127.0.0.1", "127.1")).info()
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    with pytest.raises(UsageError, match="not trusted"):
        client(server.url, ca_cert=str(tmp_path / "other.pem")).info()
    monkeypatch.delenv("ESX_CA_CERT")
    with pytest.raises(UsageError, match="ESX_CA_CERT"):
        client(server.url).info()
    assert client(server.url, ssl_verification=False).info().version


def test_plain_http_gets_a_hint(server, client):
    with pytest.raises(Unavailable, match="https://"):
        client(server.url.replace("https:", "http:")).info()


@pytest.mark.parametrize("flavor", ["elasticsearch", "opensearch"])
def test_a_missing_or_wrong_login_is_named(secured_cluster, client, monkeypatch, flavor):
    server = secured_cluster(flavor)
    anonymous = server.url.replace(f"admin:{PASSWORD}@", "")
    with pytest.raises(UsageError, match="needs a login"):
        client(anonymous).info()
    with pytest.raises(UsageError, match="user name or password") as refusal:
        client(server.url.replace(PASSWORD, "mistyped")).info()
    assert "mistyped" not in str(refusal.value)
    monkeypatch.setenv("ESX_USERNAME", "admin")
    monkeypatch.setenv("ESX_PASSWORD", PASSWORD)
    assert client(anonymous).info().opensearch == (flavor == "opensearch")


@pytest.mark.parametrize("verify", [True, False])
def test_a_client_certificate_logs_in(server, client, tmp_path, verify):
    url = server.url.replace(f"admin:{PASSWORD}@", "")
    certificate, key = ca_file().with_name("node.pem"), ca_file().with_name("node.key")

    def user(**settings):
        ours = client(url, ssl_verification=verify, retry_for=0, **settings)
        name = ours.request("GET", "/_security/_authenticate")["username"]
        assert ours.client.security.authenticate()["username"] == name
        return name

    assert user(client_cert=str(certificate), client_key=str(key)) == "localhost"
    with pytest.raises(UsageError, match="needs a login"):
        user()
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    locked = serialization.load_pem_private_key(key.read_bytes(), None).private_bytes(
        *form, serialization.BestAvailableEncryption(b"sesame")
    )
    (both := tmp_path / "both.pem").write_bytes(certificate.read_bytes() + locked)
    assert user(client_cert=str(both), client_key_password="sesame") == "localhost"
    with pytest.raises(UsageError, match="ESX_CLIENT_KEY_PASSWORD"):
        user(client_cert=str(both))
    trustme.CA().issue_cert("x.test").private_key_and_cert_chain_pem.write_to_path(both)
    with pytest.raises((UsageError, Unavailable), match="client certificate"):
        user(client_cert=str(both))
