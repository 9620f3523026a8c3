"""Small files over OpenSSH with 20 ms of added round trip, beside a plain SFTP loop."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing

from fs.remotes import OpenSsh, Relay

from benchmarks.harness import Row, esx_command, faster, measure, scratch, text_files

# It only lists and reads, on one connection: no text is extracted and nothing is written.
PLAIN_LOOP = """
import asyncio, stat, sys, asyncssh

async def main(port, key, known_hosts, root):
    options = {"client_keys": [key], "known_hosts": known_hosts}
    async with asyncssh.connect("127.0.0.1", int(port), **options) as connection:
        sftp, folders, count = await connection.start_sftp_client(), [root], 0
        for folder in folders:
            for entry in await sftp.readdir(folder):
                path = f"{folder}/{entry.filename}"
                if stat.S_ISREG(entry.attrs.permissions):
                    async with sftp.open(path, "rb") as file:
                        count += bool(await file.read(entry.attrs.size))
                elif entry.filename not in (".", ".."):
                    folders.append(path)
    print(count)

asyncio.run(main(*sys.argv[1:]))
"""


def run(scale: float) -> Iterator[Row]:
    count = max(1, round(2000 * scale))
    with (
        scratch() as place,
        closing(OpenSsh(place.path)) as server,
        closing(Relay(server.port, round_trip=0.02)) as relay,
    ):
        root = text_files(place.path / "in", count, per_folder=50)
        known_hosts = place.path / "known_hosts"
        known_hosts.write_text(server.known_host(relay.port))
        # A home without an SSH configuration.
        env = place.env | {"HOME": place.path}
        loop = [sys.executable, "-c", PLAIN_LOOP, relay.port, server.key, known_hosts, root]
        theirs = measure(loop, env=env, repeat=1)
        crawl = esx_command(
            *("crawl", f"ssh://127.0.0.1:{relay.port}{root}", "--json"),
            *("--to", place.path / "out.ndjson"),
            *("--set", f"server.pem_path={server.key}"),
            *("--set", f"server.known_hosts={known_hosts}"),
        )
        ours = measure(crawl, env=env, before=place.reset)
    if (read := (int(theirs.stdout), json.loads(ours.stdout)["indexed"])) != (count, count):
        raise RuntimeError(f"of {count} files, the loop read {read[0]} and esx {read[1]}")
    work = f"{count:,} small files over SSH, 20 ms away"
    yield Row(work, "An SFTP loop", theirs.seconds, ours.seconds, "s", faster(5))
