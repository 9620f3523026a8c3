"""A model behind OpenAI's API."""

import json
import math
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from embed.conftest import NOTES
from embed.toy_model import vector

import esx

KEY = "sk-0123456789abcdefghij"


@pytest.fixture
def endpoint(site, library, monkeypatch):
    """It takes ten texts at most, and answers out of order. `faults` are the next statuses.

    `spoil` may change the answer's data, or give another answer.
    """

    def answer(request):
        texts = json.loads(request.body)["input"]
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return 401, {}, f"Wrong key: {request.headers['Authorization']}"
        if fault := (server.faults and server.faults.pop(0)) or (len(texts) > 10 and 413):
            return fault, {}, f"Not now, {KEY}"
        server.texts += texts
        data = [{"index": at, "embedding": vector(text)} for at, text in enumerate(texts)]
        return server.spoil(texts, data) or json.dumps({"data": data[::-1]})

    server = site({"/v1/embeddings": answer})
    server.faults, server.texts, server.spoil = [], [], lambda texts, data: None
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
    with closing(esx.open_searcher()) as searcher:
        assert len(searcher.search(esx.SearchRequest("car"))) == 1 and "words alone" in caplog.text
        asked = len(endpoint.requests)
        assert len(searcher.search(esx.SearchRequest("car"))) == 1
        assert len(endpoint.requests) == asked


def test_a_text_that_upsets_the_server_fails_alone_and_a_long_one_is_halved(library, endpoint):
    def spoil(texts, data):
        if any("crash" in text or len(text) > 300 for text in texts):
            return 500, {}, "Too much"
        for at, text in reversed(list(enumerate(texts))):
            if "twice" in text and at:
                data[at] = data[at - 1]
            if "overflow" in text:
                data[at]["embedding"][0] = math.nan
            if "dropped" in text:
                del data[at]
        return None

    shutil.rmtree(library.folder / "more")
    texts = {word: f"A {word}." for word in ("crash", "overflow", "dropped")}
    texts |= {f"twice{n}": f"A ship, twice{n}." for n in range(3)}
    texts |= {"long": "It goes on. " * 70 + "A hound.", "zeros": "a b"}
    library.write({f"{name}.txt": text for name, text in texts.items()})
    endpoint.spoil, endpoint.options["settings"]["embed.retries"] = spoil, 0
    report = library.crawl(ok=False, **endpoint.options)
    assert {Path(each.uri).stem for each in report.failures} == {"crash", "overflow", "dropped"}
    assert report.indexed == len(NOTES) + 5 and not report.problems
    assert "only zeros" in report.notices[0]
    assert set(library.found("voyage")) == {"twice0.txt", "twice1.txt", "twice2.txt"}
    assert set(library.found("puppy")) == {"rex.md", "long.txt"}


def test_a_model_that_is_swapped_under_a_pass_or_a_searcher_is_noticed(
    library, endpoint, monkeypatch, caplog
):
    def swap(texts, data):
        for each, text in zip(data, texts, strict=True) if len(endpoint.texts) > 100 else ():
            each["embedding"] = vector(text, salt="other")

    endpoint.spoil = swap
    report = library.crawl(ok=False, **endpoint.options)
    assert "no longer gives the vectors" in report.problems[0] and 0 < report.embedded < 100

    endpoint.spoil = lambda texts, data: None
    assert library.crawl(plugins=[]).embedded == 203 - report.embedded
    monkeypatch.setattr("esx.retrieval.meaning._TRUSTED_SECONDS", 0)
    with closing(esx.open_searcher()) as searcher:
        assert len(searcher.search(esx.SearchRequest("puppy"))) == 1
        endpoint.spoil = swap
        assert not searcher.search(esx.SearchRequest("puppy")) and "words alone" in caplog.text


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
