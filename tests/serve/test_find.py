"""Open a long text at what an assistant names."""

from contextlib import closing

import anyio
import pytest
from mcp import Client

import esx
from esx_serve import tools
from esx_serve.backend import Backend

FILLER = "The tenant pays the rent of invoice 123, INV-2024-0001. 房客每月支付租金。\n" * 500
CLAUSES = [
    "The Notice Period of the tenant is three months.",
    "Invoice 12 was never paid.",
    "INV-2024-0042 is a credit.",
    "并且房客必须提前通知房东。",
]


@pytest.fixture
def fetch(tmp_path):
    (folder := tmp_path / "flat").mkdir()
    (folder / "lease.txt").write_text(
        FILLER.join(["", *(f"{each}\n" for each in CLAUSES), ""]), encoding="utf-8"
    )
    assert esx.crawl(folder, to="local", workers=1).ok
    with closing(Backend([], "flat", None, {})) as backend:
        [hit] = backend.search(esx.SearchRequest("tenant"))

        async def call(find):
            async with Client(tools.make_server(backend, tools.local_caller)) as client:
                result = await client.call_tool("fetch", {"id": hit.id, "find": find})
                return result.structured_content

        yield lambda find: anyio.run(call, find)


def test_a_quotation_is_found_by_whole_words_in_any_case(fetch):
    quotations = ["the notice period", "invoice 12", "INV-2024-0042", "房客必须提前通知"]

    found = [fetch(each) for each in quotations]

    assert [clause in each["text"] for clause, each in zip(CLAUSES, found, strict=True)] == [
        True
    ] * 4
    assert [each["metadata"]["note"] for each in found] == [None] * 4


def test_a_passage_is_told_from_others_that_begin_alike(fetch):
    passage = f"…{FILLER[-220:]} Invoice 12 was nev…"

    assert CLAUSES[1] in fetch(passage)["text"]


def test_a_loose_quotation_opens_where_its_words_meet_and_says_so(fetch):
    loose = fetch("the tenant's notice is 3 months")

    assert CLAUSES[0] in loose["text"]
    assert "word for word" in loose["metadata"]["note"]
    assert "word for word" in fetch("the tenant may keep dogs")["metadata"]["note"]
