"""Replies that the Tika at hand does not give: those of Tika 4, and of a server under load."""

import pytest

from esx import ItemError
from esx_formats import tika
from formats.documents import job, read
from support.loopback import json_response


def ask(site, *replies):
    waiting = iter(replies)
    server = site({"/rmeta/text": lambda request: next(waiting)})
    return read(b"original", job=job(tika=server.url, tika_for=("all",))), server


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        ("X-TIKA:content", "X-TIKA:EXCEPTION:write_limit_reached"),
        ("tk:content", "tk:exception:write-limit-reached"),
    ],
)
def test_both_spellings_of_the_keys_are_read(site, content, limit):
    parts = [{content: "outer", "dc:title": "Ledger"}, {content: "inner", limit: "true"}]
    parsed, _ = ask(site, json_response(parts))
    assert (parsed.text, parsed.title, parsed.truncated) == ("outer\ninner", "Ledger", True)


def test_text_that_ends_at_a_fault_gets_a_warning(site):
    reply = [{"tk:content": "start", "tk:exception:container-exception": "EOF"}]
    assert "partly read" in ask(site, json_response(reply))[0].warning


def test_a_busy_server_is_asked_again_and_in_the_end_fails_the_item(site, monkeypatch):
    monkeypatch.setattr(tika, "_WAITS", (0, 0))
    parsed, server = ask(site, 429, 429, json_response([{"tk:content": "read"}]))
    assert parsed.text == "read"
    assert [request.body for request in server.requests] == [b"original"] * 3
    with pytest.raises(ItemError, match="busy"):
        ask(site, 429, 429, 429)


@pytest.mark.parametrize("reply", [[], [{}], [{"tika5:text": "words"}], {"tk:content": "words"}])
def test_an_unknown_reply_fails_the_item(site, reply):
    with pytest.raises(ItemError, match="Tika server"):
        ask(site, json_response(reply))
