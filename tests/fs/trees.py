"""Make folders of files, and see what the connector makes of them."""

import json
import os
import time
from contextlib import closing

import esx
import esx_fs
from esx.config.assemble import assemble
from esx.paths import to_uri

YEAR_2010 = 1_262_304_000


def write(root, files, modified=YEAR_2010):
    """`files` are names, or names with their contents. They are dated long ago."""
    for name in files:
        path = root / name
        content = files[name] if isinstance(files, dict) else f"text of {name!a}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if modified:
            os.utime(path, (modified, modified))
    return root


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def dotted(settings):
    """Keys without a section are those of `fs`."""
    return {key if "." in key else f"fs.{key}": value for key, value in settings.items()}


def listing(*sources, **settings):
    job, _, _ = assemble(list(map(str, sources)), overrides=dotted(settings))
    with closing(job):
        items = [item for source in job.sources for item in esx_fs.discover(source, job)]
    return [item for item in items if not isinstance(item, esx.Memo)]


def listed(root, *others, **settings):
    """The paths, from the root, of the files that would be indexed."""
    items = listing(root, *others, **settings)
    return sorted(_below(root, i) for i in items if isinstance(i, esx.Resource))


def skipped(root, **settings):
    items = listing(root, **settings)
    return {_below(root, i): i.reason for i in items if isinstance(i, esx.Skipped)}


def _below(root, item):
    return item.uri.removeprefix(f"{to_uri(str(root))}/")


def export(source, folder, **settings):
    """Crawl to a file. Give the report, and each document by the last part of its URI."""
    out = folder / "export.ndjson"
    out.unlink(missing_ok=True)
    report = esx.crawl(source, to=out, settings=dotted(settings), workers=1)
    lines = out.read_bytes().splitlines() if out.exists() else []
    sources = [json.loads(line)["_source"] for line in lines]
    return report, {os.path.basename(doc["esx"]["resource"]): doc for doc in sources}
