import json
import logging
import textwrap
from itertools import count

import pytest
import typer

from esx import EsxError
from esx_reindex.cli import app
from support.cli import Result


@pytest.fixture
def run(capfd, caplog):
    """The commands in this process, which spares each test the import of the client."""
    caplog.set_level(logging.INFO, "esx")

    def run(*args):
        args = [str(arg) for arg in args]
        capfd.readouterr()
        caplog.clear()
        try:
            code, message = typer.main.get_command(app).main(args, standalone_mode=False), ""
        except EsxError as error:
            code, message = error.exit_code, str(error)
        out, err = capfd.readouterr()
        return Result(args, code or 0, out, "\n".join([err, *caplog.messages, message]))

    return run


@pytest.fixture
def write(tmp_path):
    """Save a script's text, or a body's dict."""
    numbers = count()

    def write(content):
        is_script = isinstance(content, str)
        path = tmp_path / f"file{next(numbers)}.{'py' if is_script else 'json'}"
        path.write_text(textwrap.dedent(content).lstrip() if is_script else json.dumps(content))
        return path

    return write


@pytest.fixture
def fill():
    """Create an index of so many numbered documents, or of a dict of them by id."""

    def fill(cluster, documents=0, name=None, *, shards=1, settings=None, routing=None, **body):
        name = name or cluster.new_name()
        settings = {"number_of_shards": shards, "number_of_replicas": 0, **(settings or {})}
        cluster.request("PUT", f"/{name}", {"settings": settings, **body})
        if isinstance(documents, int):
            documents = {str(n): {"n": n} for n in range(documents)}
        lines = []
        for id, source in documents.items():
            routed = {"routing": routing(id)} if routing else {}
            lines += [{"index": {"_id": id, **routed}}, source]
        if lines:
            reply = cluster.request("POST", f"/{name}/_bulk?refresh=true", lines)
            assert not reply["errors"], reply
        return name

    return fill


@pytest.fixture
def aliased(fill):
    """Create ALIAS_1 behind a new alias, and return both names."""

    def aliased(cluster, documents, alias_properties=None, **options):
        alias = cluster.new_name()
        aliases = {alias: alias_properties or {}}
        return alias, fill(cluster, documents, f"{alias}_1", aliases=aliases, **options)

    return aliased
