"""`esx create-index` and `esx add-to-alias`."""

import time
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from esx.cli.terminal import AsJson, Debug, print_json, say, show
from esx_reindex.cli import options

if TYPE_CHECKING:
    from esx.cluster import Cluster

Url = Annotated[str, Option("--url", metavar="URL", help="The cluster: HOST[:PORT].")]
_DEFAULT_URL = "http://127.0.0.1:9200"


class Action(StrEnum):
    add = "add"
    remove = "remove"


def create_index(
    index: Annotated[str, Option(metavar="NAME", help="The index to create.")],
    addtimestamp: Annotated[
        bool, Option("--addtimestamp", help="Append _ and the time in milliseconds to the name.")
    ] = False,
    body: options.Body = None,
    url: Url = _DEFAULT_URL,
    prefix: options.Prefix = None,
    ca_cert: options.CaCert = None,
    settings: options.Set = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Create an index, and print its name."""
    from esx_reindex.definition import create, read_body, timestamped

    definition = read_body(body) if body else {}
    name = timestamped(index) if addtimestamp else index
    with _connect(url, options.assignments(settings, ca_cert), prefix) as cluster:
        cluster.info()
        created = create(cluster, name, definition, definition)
    if as_json:
        print_json({"index": created.name})
    else:
        show(created.name)


def add_to_alias(
    alias: Annotated[str, Option(metavar="NAME", help="The alias to change.")],
    index: Annotated[str, Option(metavar="NAME", help="The index to add or remove.")],
    action: Annotated[Action, Option(case_sensitive=False, help="What to do.")] = Action.add,
    keep_writes: Annotated[
        bool, Option("--keep-writes", help="Leave writes with the index that takes them now.")
    ] = False,
    url: Url = _DEFAULT_URL,
    prefix: options.Prefix = None,
    ca_cert: options.CaCert = None,
    settings: options.Set = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Add an index to an alias, or remove it, and print the time."""
    from esx_reindex import aliases

    with _connect(url, options.assignments(settings, ca_cert), prefix) as cluster:
        if action is Action.add:
            writer = aliases.add_to_alias(cluster, alias, index, takes_writes=not keep_writes)
        else:
            writer = aliases.remove_from_alias(cluster, alias, index)
    timestamp = time.time_ns() // 10**6
    if as_json:
        print_json({"alias": alias, "index": index, "write_index": writer, "timestamp": timestamp})
    else:
        say(f"Writes to {alias} go to {writer or 'no index'}.")
        show(str(timestamp))


def _connect(url: str, settings: list[str], path_prefix: str | None) -> "Cluster":
    from esx import UsageError
    from esx.cluster import Cluster
    from esx_reindex.address import parse_address, with_prefix

    address = with_prefix(parse_address(url, settings=settings), path_prefix, most_names=0)
    if address.index:
        raise UsageError("--url names the cluster alone. Name the index with --index.")
    return Cluster(address.connection)
