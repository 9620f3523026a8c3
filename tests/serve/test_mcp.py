"""The official client, on both transports."""

import subprocess
import sys

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def converse(client, river):
    """Return the address that a result was cited by."""

    async def call(name, **arguments):
        result = await client.call_tool(name, arguments)
        return result.content[0].text if result.is_error else result.structured_content

    tools = {tool.name: tool.input_schema["required"] for tool in (await client.list_tools()).tools}
    assert tools == {"search": ["query"], "fetch": ["id"]}

    [result] = (await call("search", query="who holds hands?", type="pdf"))["results"]
    assert result["citation"] == f"survey.pdf, page 2 ({river.folder}/reports/survey.pdf)"
    pages = await call("fetch", id=result["id"], pages="2-3")
    words = " ".join(pages["text"].split())
    assert words == "[Page 2] Otters hold hands. [Page 3] Otters and newts wait."
    assert "pages 2-3" in pages["metadata"]["citation"]

    assert "went by words" in (await call("search", query="otter", mode="meaning"))["note"]

    [book] = (await call("search", query="kingfisher"))["results"]
    first = await call("fetch", id=book["id"])
    second = await call("fetch", id=book["id"], start=first["metadata"]["next_start"])
    whole = (river.folder / "notes/book.txt").read_text("utf-8")
    assert len(first["text"]) <= 20_000 and whole.startswith(first["text"] + second["text"])
    assert "kingfisher dives" in (await call("fetch", id=book["id"], find="dives"))["text"]

    for absent in ("walrus", "fish"):
        assert "not in" in (await call("fetch", id=book["id"], find=absent))["metadata"]["note"]
    assert "no text" in (await call("fetch", id=book["id"], start=10**9))["metadata"]["note"]
    assert (await call("fetch", id=result["id"], find="hands"))["url"] == result["url"]
    assert book["id"].startswith("river/")

    assert "no such document" in await call("fetch", id="/etc/passwd")
    assert "last page" in await call("fetch", id=result["id"], pages=9)
    assert "not a date" in await call("search", query="otter", since="soon")
    assert "mean type?" in await call("search", query="otter", types="pdf")
    assert "mean pages?" in await call("fetch", id=result["id"], page=2)
    assert "limit" in await call("search", query="otter", limit=1000)
    return result["url"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_over_http(river, mode):
    async def run():
        bearer = {"Authorization": f"Bearer {river.token}"}
        async with (
            httpx2.AsyncClient(headers=bearer, trust_env=False, timeout=90) as http,
            Client(
                streamable_http_client(f"{river.url}/mcp", http_client=http), mode=mode
            ) as client,
        ):
            return await converse(client, river)

    url = anyio.run(run)

    assert url.startswith(f"{river.url}/?doc=") and url.endswith("&at=2")


@pytest.mark.extended
def test_over_stdio(river):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "esx", "mcp"], env=river.esx.environment()
    )

    async def run():
        async with Client(command) as client:
            return await converse(client, river)

    assert anyio.run(run) == f"file://{river.folder}/reports/survey.pdf#page=2"


@pytest.mark.extended
def test_a_signal_ends_it_while_stdin_is_open(river):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-m", "esx", "mcp"]
    with subprocess.Popen(command, env=river.esx.environment(), bufsize=0, **pipes) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert b"jsonrpc" in process.stdout.readline()

        process.terminate()

        assert process.wait(60)


def test_without_the_extra_the_command_says_what_to_install(esx, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['mcp'] = None")

    result = esx("mcp", env={"PYTHONPATH": tmp_path})

    assert result.returncode == 2
    assert sys.executable in result.stderr and "-m pip install" in result.stderr
