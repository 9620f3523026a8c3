"""esx search"""

import re
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from esx.cli import options
from esx.cli.terminal import AsJson, Debug, print_json, safe, say, show

if TYPE_CHECKING:
    from esx.retrieval.searcher import Hit


def search(
    words: Annotated[
        list[str], typer.Argument(metavar="QUERY", help='Words, or "a phrase". All must match.')
    ],
    name: Annotated[
        str | None, typer.Option(metavar="JOB", help="Look in one job's index.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option("--in", metavar="TARGET", help="http(s)://HOST:9200[/INDEX] or local."),
    ] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="Hits to show.")] = 10,
    assignments: options.Assignments = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Find documents. By default, look in every local index."""
    from esx import lookup

    hits = lookup.search(
        " ".join(words), name=name, target=target, assignments=assignments or (), limit=limit
    )
    if as_json:
        print_json(hits)
    elif not hits:
        say("Nothing found.")
    elif sys.stdout.isatty():
        _print_styled(hits)
    else:
        _print_plain(hits)


def shield_hyphens(arguments: list[str]) -> list[str]:
    """Put a space before each `-word`, which is part of the query and no option."""
    return [f" {each}" if re.match("-(?!-|h$)", each) else each for each in arguments]


def _print_plain(hits: "list[Hit]") -> None:
    for number, hit in enumerate(hits, 1):
        passage = hit.passage
        for start, end in reversed(hit.matches):
            passage = f"{passage[:start]}*{passage[start:end]}*{passage[end:]}"
        for line in (f"{number}. {hit.title}", f"   {hit.location}", f"   {passage}", ""):
            show(line)


def _print_styled(hits: "list[Hit]") -> None:
    from rich.console import Console
    from rich.padding import Padding
    from rich.text import Text

    console = Console()
    for number, hit in enumerate(hits, 1):
        passage = Text(safe(hit.passage))
        for start, end in hit.matches:
            passage.stylize("bold yellow", start, end)
        console.print(Text(f"{number}. {safe(hit.title)}", style="bold"))
        # Unwrapped, so that it can be copied and clicked.
        console.print(Text(f"   {safe(hit.location)}", style="cyan"), soft_wrap=True)
        console.print(Padding(passage, (0, 0, 1, 3), expand=False))
