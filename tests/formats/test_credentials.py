import base64
import hashlib
import io
import json
import tarfile
import textwrap
import zipfile
from email.message import EmailMessage

import pytest

import esx
from esx.settings.builtin import ExtractSettings
from esx.testing import Conformance

BODY = base64.b64encode(hashlib.shake_128(b"no real key").digest(439)).decode()
LINES = textwrap.wrap(BODY, 64)


def pem(kind="RSA PRIVATE KEY", headers=""):
    return f"-----BEGIN {kind}-----\n{headers}" + "\n".join(LINES) + f"\n-----END {kind}-----\n"


def parse(name, data, **extract):
    data = data.encode() if isinstance(data, str) else data
    job = esx.Job(extract=ExtractSettings(**extract))
    return esx.parse(esx.Content(esx.Resource(name), data), job)


def has_key(text):
    return any(line in text for line in LINES)


CREDENTIALS = {
    "id_rsa": pem("OPENSSH PRIVATE KEY"),
    "server.pem": pem("CERTIFICATE") + pem("PRIVATE KEY"),
    "holiday.txt": pem(headers="Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n"),
    "backup.asc": pem("PGP PRIVATE KEY BLOCK", "Comment: Ann's key\n\n"),
    "putty": "PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 2\n" + "\n".join(LINES),
    "credentials.json": '{"installed": {"client_id": "a", "client_secret": "sesame"}}',
    "project-41c2.json": json.dumps({"type": "service_account", "private_key": pem()}),
    ".env": "MODE=live",
    ".env.production": "MODE=live",
    "PROD.ENV": "# live\nexport STRIPE=sesame\n",
    "job.yaml": "name: docs\nelasticsearch:\n  password: changeme\n",
    "job.json": '{"server": {"hostname": "h", "password": "Sesame"}}',
    "to.yml": "to: https://elastic:sesame@h:9200\n",
    "_netrc": "default login ann password sesame",
    "logins": "machine h\n  login ann\n  password sesame\n",
    "config": f"apiVersion: v1\nusers:\n- name: a\n  user:\n    client-key-data: {BODY}\n",
    "admin.conf": f"kind: Config\nusers:\n- user:\n    token: {BODY[:30]}\n",
    "credentials": "[default]\naws_access_key_id = A\naws_secret_access_key = sesame\n",
    "config.json": '{"auths": {"h": {"auth": "YW5uOnNlc2FtZQ=="}}}',
    ".npmrc": "//h/:_authToken=npm_4f9Kx2Lq8Zb1\n",
    "db.properties.bak": "db.password=sesame\n",
    "settings.xml": "<?xml version='1.0'?><server><password>sesame</password></server>",
    "web.config": '<add connectionString="Server=h;Password=sesame;"/>',
    "ann_accessKeys.csv": "Access key ID,Secret access key\nA,sesame\n",
    "site.yaml": "web:\n  headers: {Authorization: Bearer Zq8vT3nLp0Xw7Ke2}\n",
    "default.yaml": "password: ${PW:-Zq8vT3nLp0Xw7Ke2}\n",
    "folded.yaml": "password: >-\n  Zq8vT3nLp0Xw7Ke2\n",
    "spaced.yaml": 'password: "Zq8vT3 and more"\n',
    "db.yaml": "apiVersion: v1\nkind: Secret\ndata:\n  db: c2VzYW1l\n",
    "app.config": '<appSettings><add key="ApiKey" value="Zq8vT3nLp0Xw7Ke2"/></appSettings>',
    "logins.csv": "name;url;username;password\na;b;ann;sesame\n",
    "env.production": "MODE=live\n",
    "setup.sh": "#!/bin/sh\nexport DB_PASSWORD=sesame\n",
    "long.yaml": "".join(f"option{n}: {n}\n" for n in range(3000)) + "api_key: sesame\n",
}
ORDINARY = {
    "ca.pem": pem("CERTIFICATE"),
    "id_rsa.pub": f"ssh-rsa {BODY} ann",
    ".env.example": "PASSWORD=changeme\n",
    "settings.sample.yaml": "password: changeme\n",
    "job.yaml": "elasticsearch:\n  password: ${ES_PASSWORD}\n  # api_key: sesame\n  api_key:\n",
    "page.json": '{"nextPageToken": "CAUQAA8hJk2", "items": []}',
    "es.json": json.dumps({"password": "Contraseña"}),
    "calls.yaml": "headers:\n  Authorization: Bearer ${TOKEN}\n  cookie: accepted\n",
    "manual.md": "# Logins\n\n    password: sesame\n",
    "manual.txt": "To log in, write this in the file.\npassword: sesame\n",
    "keys.txt": "It starts with -----BEGIN PRIVATE KEY----- and ends -----END PRIVATE KEY-----.",
    "de.json": '{"password": "Passwort", "newPassword": "Neues Passwort", "user": "Benutzer"}',
    "package.json": '{"dependencies": {"jsonwebtoken": "^9.0.2", "secret": "1.4.2"}}',
    "api.yaml": "properties:\n  password:\n    type: string\nauth: basic\nbypass: a8f3k2l9x\n",
    "words.json": '[{"token": "harbourmaster"}, {"key": "a8f3k2l9x7"}]',
    "credentials.txt": "Ann holds a master's certificate, and a key: that of the harbour office.",
    "soil.env": "Samples of soil, by depth\n10 cm, clay\n",
    "login.py": "password = input()\n",
}


@pytest.mark.parametrize("name", CREDENTIALS)
def test_a_file_of_credentials_loses_its_text_unless_the_job_asks_for_it(name):
    parsed = parse(name, CREDENTIALS[name])
    assert parsed.text == ""
    assert "extract.credentials" in parsed.warning
    included = parse(name, CREDENTIALS[name], credentials=True)
    assert included.warning is None
    assert included.text or name == "web.config"


@pytest.mark.parametrize("name", ["job.yaml", "credentials", "PROD.ENV", "holiday.txt"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_of_credentials_is_known_as_windows_saves_it(name, encoding):
    assert parse(name, CREDENTIALS[name].replace("\n", "\r\n").encode(encoding)).text == ""


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_keeps_its_text(name):
    parsed = parse(name, ORDINARY[name])
    assert parsed.warning is None
    assert parsed.text == parse(name, ORDINARY[name], credentials=True).text != ""


@pytest.mark.parametrize(
    "key",
    [
        pem(),
        pem(headers="Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF00FF00FF00FF00FF00FF\n\n"),
        textwrap.indent(pem(), "> "),
        json.dumps(pem()),
        pem().replace("\n", " "),
        pem().replace("\n", '\\n" +\n  "'),
        pem().replace(LINES[3], f"Page 4 of 9\n{LINES[3]}"),
        pem().partition("-----END")[0],
    ],
    ids=["plain", "headers", "quoted", "json", "one line", "code", "page break", "no end"],
)
def test_a_manual_loses_only_the_key_that_it_shows(key):
    parsed = parse("manual.md", f"Paste the key here.\n{key}\nRestart the server afterwards.")
    assert not has_key(parsed.text)
    assert parsed.text.startswith("Paste the key here.")
    assert parsed.text.endswith("Restart the server afterwards.")
    assert "private key" in parsed.warning


def test_sections_follow_their_text_when_a_key_is_taken_out():
    text = f"First.\n{pem()}Second."
    sections = [esx.Section(0, 1), esx.Section(100, 2), esx.Section(text.index("Second"), 3)]
    content = esx.Content(esx.Resource("a"), b"", parsed=esx.Parsed(text, sections=sections))
    parsed = esx.parse(content, esx.Job())
    assert [each.page for each in parsed.sections] == [1, 2, 3]
    assert parsed.text[parsed.sections[2].offset :] == "Second."


def tarball(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def test_credentials_are_found_at_any_depth():
    files = {"app/.env": "A=sesame", "app/long.yaml": CREDENTIALS["long.yaml"], "notes": "Tides"}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("app.tar.gz", tarball(files))
    mail = EmailMessage()
    mail["Subject"], mail["From"] = "Backup", "ann@harbour.test"
    mail.set_content(f"As promised:\n{pem()}")
    mail.add_attachment(packed.getvalue(), "application", "zip", filename="all.zip")
    parsed = parse("backup.eml", mail.as_bytes())
    assert "sesame" not in parsed.text and not has_key(parsed.text)
    assert "As promised" in parsed.text and "Tides" in parsed.text
    assert "app/.env" in parsed.warning


def indexed():
    return json.dumps(Conformance().documents())


def test_why_says_what_was_left_out_and_the_setting_works_both_ways(esx, tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (folder / "prod.env").write_text("DB=sesame\n")
    for included in (True, False, True):
        assert esx("crawl", folder, "--set", f"extract.credentials={included}").returncode == 0
        assert ("sesame" in indexed()) is included
        if not included:
            assert "file of credentials" in esx("why", "docs", folder / "prod.env").stdout


@pytest.mark.parametrize("setting", ["json_support", "store_source"])
def test_a_files_bytes_do_not_reach_the_index_another_way(tmp_path, setting):
    (folder := tmp_path / "docs").mkdir()
    (folder / "credentials.json").write_text(CREDENTIALS["credentials.json"])
    if setting == "store_source":
        (folder / "app.tar.gz").write_bytes(tarball({".env": "A=sesame"}))
    assert esx.crawl(folder, workers=1, settings={"fs": {setting: True}}).ok
    assert "credentials.json" in indexed()
    assert "sesame" not in indexed() and '"attachment"' not in indexed()


@pytest.mark.parametrize("connector", ["web", "rss"])
def test_keys_in_pages_and_feeds_are_left_out(site, connector):
    item = f"<item><guid>a</guid><description>Tides {pem()}</description></item>"
    pages = {
        "web": f"<!doctype html><p>Tides<pre>{pem()}</pre><a href=/prod.env>more</a>",
        "rss": f'<rss version="2.0"><channel>{item}</channel></rss>',
    }
    env = (200, {"Content-Type": "text/plain"}, "DB=sesame")
    server = site({"/": pages[connector], "/prod.env": env})
    assert esx.crawl(server.url, connector=connector, workers=1).ok
    assert "Tides" in indexed()
    assert "sesame" not in indexed() and not has_key(indexed())
