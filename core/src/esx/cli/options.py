"""The options that commands share."""

import re
from collections.abc import Iterable
from typing import Annotated

from typer import Option


def job_names() -> list[str]:
    from esx.engine.history import read_all

    return completions(job.name for job in read_all()[0])


def connector_names() -> list[str]:
    from esx.plugins import installed

    return completions(installed("connectors"))


def completions(names: Iterable[str]) -> list[str]:
    """Bash inserts a name without quotes, so only plain ones are offered."""
    return sorted({name for name in names if re.fullmatch(r"\w[\w.-]*", name)})


Connector = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The kind of source: one of esx connectors, or a .py file. [default: fs]",
        autocompletion=connector_names,
    ),
]
To = Annotated[
    str | None,
    Option(metavar="TARGET", help="http(s)://HOST:9200[/INDEX], FILE.ndjson or local. Or ESX_TO."),
]
Name = Annotated[
    str | None,
    Option(metavar="JOB", help="Name the job. It then also cleans up after its former sources."),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting; see esx connectors NAME. Repeatable."),
]
Plugins = Annotated[
    list[str] | None,
    Option("--plugin", metavar="FILE.py|NAME", help="Add the hooks of a script or package."),
]
Dask = Annotated[
    str | None, Option(metavar="ADDRESS", help="Read files on the Dask cluster of this scheduler.")
]
Embed = Annotated[
    bool | None,
    Option("--embed/--no-embed", help="Add vectors, to search by meaning. A job keeps its choice."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would change, and write nothing.")]
Restart = Annotated[bool, Option("--restart", help="Read and send everything again.")]
AllowMassDelete = Annotated[
    bool, Option("--allow-mass-delete", help="Confirm deletes that were withheld as suspicious.")
]
Silent = Annotated[bool, Option("--silent", help="No progress and no summary.")]
Trace = Annotated[bool, Option("--trace", help="As --debug, and log each request.")]


def with_embed(assignments: list[str] | None, embed: bool | None) -> list[str]:
    return [*(assignments or ()), *([] if embed is None else [f"embed.enabled={embed}".lower()])]
