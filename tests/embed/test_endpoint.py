"""A model behind OpenAI's API."""

import json

import pytest
from embed.toy_model import vector

import esx

KEY = "sk-0123456789abcdefghij"


@pytest.fixture
def endpoint(site, library, monkeypatch):
    """It takes ten texts at most, and answers out of order. `faults` are the next statuses."""

    def answer(request):
        texts = json.loads(request.body)["input"]
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return 401, {}, f"Wrong key: {request.headers['Authorization']}"
        if fault := (server.faults and server.faults.pop(0)) or (len(texts) > 10 and 413):
            return fault, {}, f"Not now, {KEY}"
        server.texts += texts
        data = [{"index": at, "embedding": vector(text)} for at, text in enumerate(texts)]
        return json.dumps({"data": data[::-1]})

    server = site({"/v1/embeddings": answer})
    server.faults, server.texts = [], []
    settings = {"embed.url": server.url, "embed.model": "toy", "embed.retries": 1}
    server.options = {"plugins": [], "settings": settings | {"embed.passage_prefix": "P: "}}
    monkeypatch.setenv("ESX_EMBED_API_KEY", KEY)
    library.write({f"more/{n}.txt": f"Note number{n}." for n in range(200)})
    return server


def test_small_files_share_requests_and_a_failure_half_way_loses_nothing(
    library, endpoint, esx_home, caplog
):
    endpoint.faults = [429, *[None] * 16, 503, 503]
    report = library.crawl(ok=False, **endpoint.options)
    assert "HTTP 503" in report.problems[0] and KEY not in str(report)
    assert 0 < report.embedded < 203

    assert library.crawl(plugins=[]).embedded == 203 - report.embedded
    assert len({text for text in endpoint.texts if text.startswith("P: ")}) == 203
    assert len(endpoint.requests) < 100
    assert library.found("automobile") == ["garage.txt"]
    stored = b"".join(file.read_bytes() for file in esx_home.rglob("*") if file.is_file())
    assert KEY.encode() not in stored

    endpoint.faults = [500] * 9
    assert library.found("car") == ["garage.txt"] and "words alone" in caplog.text


def test_a_wrong_key_is_refused_before_any_work_and_is_not_shown(library, endpoint, monkeypatch):
    monkeypatch.setenv("ESX_EMBED_API_KEY", "sk-wrong-wrong-wrong")
    with pytest.raises(esx.UsageError, match="HTTP 401") as refusal:
        library.crawl(**endpoint.options)
    assert "sk-wrong" not in str(refusal.value) and len(endpoint.requests) == 1


def test_a_job_file_turns_it_on_and_gives_a_search_its_key(
    library, endpoint, tmp_path, monkeypatch
):
    monkeypatch.delenv("ESX_EMBED_API_KEY")
    section = {"url": f"{endpoint.url}/v1/embeddings", "model": "toy", "api_key": KEY}
    file = tmp_path / "docs.json"
    file.write_text(json.dumps({"sources": ["docs/pets"], "to": "local", "embed": section}))
    assert esx.crawl(job_file=file, workers=1).embedded == 1
    assert library.found("puppy") == ["rex.md"]
