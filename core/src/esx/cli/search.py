"""esx search"""

import re
import sys
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from esx.cli import options
from esx.cli.terminal import AsJson, Debug, counted, print_json, safe, say, show

if TYPE_CHECKING:
    from esx.retrieval.searcher import Hit, Results

_FACET_VALUES_SHOWN = 6
_TAKING_A_VALUE = ("--name", "--under", "--type", "--limit", "--offset")


def search(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="QUERY", help='Words or a question, "a phrase", -excluded.'),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            metavar="JOB", help="Look in one job's index.", autocompletion=options.job_names
        ),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option("--in", metavar="TARGET", help="http(s)://HOST:9200[/INDEX] or local."),
    ] = None,
    all_words: Annotated[
        bool, typer.Option("--all", help="Require every word, and show only exact hits.")
    ] = False,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="TYPE", help="Only this kind of file, such as pdf."),
    ] = None,
    under: Annotated[
        list[str] | None, typer.Option(metavar="PATH_OR_URL", help="Only what lies in there.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="From this year, month or day on.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="Up to the end of this one.")
    ] = None,
    sort: Annotated[
        Literal["relevance", "date"], typer.Option(help="Best first, or newest first.")
    ] = "relevance",
    mode: Annotated[
        Literal["words", "meaning", "both"],
        typer.Option(help="Meaning needs a crawl with --embed."),
    ] = "both",
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="Hits to show.")] = 10,
    offset: Annotated[int, typer.Option(metavar="N", min=0, help="Hits to pass over.")] = 0,
    assignments: options.Assignments = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Find documents. By default, look in every local index.

    Up to three words must all match. A longer query is ranked, and requires none.
    """
    from msgspec.structs import replace

    from esx.errors import UsageError
    from esx.lookup import searcher_for
    from esx.retrieval.request import SearchFilter, SearchRequest

    only = SearchFilter(
        types=tuple(types or ()), under=tuple(under or ()), since=since, until=until
    )
    if not words and only == SearchFilter():
        raise UsageError('Say what to look for, as in: esx search "annual report"')
    _tell_of_options_in(words or [], context)
    query = " ".join(word.strip() for word in words or ())
    request = SearchRequest(query, only, all_words, sort, limit, offset, not as_json, mode)
    with closing(searcher_for(name, target, assignments or ())) as searcher:
        results, unfiltered = searcher.search(request), 0
        if not (results.total or as_json or only == SearchFilter()):
            wider = replace(request, filter=SearchFilter(), limit=0, offset=0, facets=False)
            unfiltered = searcher.search(wider).total
    if results.corrected:
        say(f"Showing hits for: {results.corrected}")
    if results.nearest:
        say("No document has all of these words. These are the nearest hits.")
    if results.left_out:
        say("Documents without vectors were not searched. Use --mode both, or crawl with --embed.")
    if as_json:
        print_json(results.hits)
        return
    (_print_styled if sys.stdout.isatty() else _print_plain)(results, offset + 1)
    sys.stdout.flush()
    _print_totals(results, offset)
    if unfiltered:
        say(f"Without --type, --under and dates, it finds {counted(unfiltered, 'document')}.")


def _tell_of_options_in(words: list[str], context: typer.Context) -> None:
    """`-type pdf` is a valid query, but more likely a hyphen is missing."""
    known = {each for parameter in context.command.params for each in parameter.opts}
    for word in map(str.strip, words):
        if word.startswith("-") and f"-{word}" in known:
            say(f"{word} is taken as part of the query. The option is -{word}.")


def shield_hyphens(arguments: list[str]) -> list[str]:
    """Put a space before each `-word`, which is part of the query and no option."""
    return [
        f" {each}" if re.match("-(?!-|h$)", each) and before not in _TAKING_A_VALUE else each
        for before, each in zip(["", *arguments], arguments, strict=False)
    ]


def _details(hit: "Hit") -> str:
    page = None if hit.page is None else f"page {hit.page}"
    return ", ".join(filter(None, [page, hit.section, hit.type, hit.date and hit.date[:10]]))


def _heading(number: int, hit: "Hit") -> tuple[str, str]:
    details = _details(hit)
    return f"{number}. {hit.title}", f"  ({details})" if details else ""


def _address(hit: "Hit") -> str:
    """The link, where it leads to more than the start of the document."""
    return hit.link if hit.link and "#" in hit.link else hit.location


def _print_plain(hits: "Results", first: int) -> None:
    for number, hit in enumerate(hits, first):
        passage = hit.passage
        for start, end in reversed(hit.matches):
            passage = f"{passage[:start]}*{passage[start:end]}*{passage[end:]}"
        for line in ("".join(_heading(number, hit)), f"   {_address(hit)}", f"   {passage}", ""):
            show(line)


def _print_styled(hits: "Results", first: int) -> None:
    from rich.console import Console
    from rich.padding import Padding
    from rich.text import Text

    console = Console()
    for number, hit in enumerate(hits, first):
        passage = Text(safe(hit.passage))
        for start, end in hit.matches:
            passage.stylize("bold yellow", start, end)
        title, details = _heading(number, hit)
        console.print(Text.assemble((safe(title), "bold"), (safe(details), "dim")))
        # Unwrapped, so that it can be copied and clicked.
        console.print(Text(f"   {safe(_address(hit))}", style="cyan"), soft_wrap=True)
        console.print(Padding(passage, (0, 0, 1, 3), expand=False))


def _print_totals(results: "Results", offset: int) -> None:
    last = offset + len(results)
    if not results.total:
        say("Nothing found.")
    elif not results:
        say(f"Found {counted(results.total, 'document')}, so there are none after {offset:,}.")
    elif len(results) == results.total:
        say(f"Found {counted(results.total, 'document')}.")
    else:
        more = f" For more, add --offset {last}." if last < results.total else ""
        say(f"Hits {offset + 1:,} to {last:,} of {results.total:,}.{more}")
        for facet in ("type", "year"):
            if len(counts := list(results.facets[facet].items())) > 1:
                shown = (f"{value} ({count:,})" for value, count in counts[:_FACET_VALUES_SHOWN])
                say(f"By {facet}: {', '.join(shown)}")
