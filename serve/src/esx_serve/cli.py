"""The commands. `esx --help` imports them, so each loads what it needs when it runs."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import permutations
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated, Any

import typer

import esx
from esx.cli.terminal import (
    Debug,
    Workers,
    connector_names,
    counted,
    job_names,
    on_hangup,
    say,
    show,
    show_times,
)

if TYPE_CHECKING:
    from esx_serve.backend import Backend

app = typer.Typer()

_TARGETS = "http(s)://HOST:9200[/INDEX] or local."

Name = Annotated[
    str | None,
    typer.Option(metavar="JOB", help="Serve one job's documents.", autocompletion=job_names),
]
Target = Annotated[str | None, typer.Option("--in", metavar="TARGET", help=_TARGETS)]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting of the jobs or the cluster."),
]


@app.command()
def serve(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FOLDER|URL|JOB_FILE]...", help="Keep these in sync meanwhile."),
    ] = None,
    host: Annotated[
        str, typer.Option("--host", metavar="HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=65535, help="[default: 8765, or any free one]"),
    ] = None,
    connector: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The kind of source, such as web. [default: fs]",
            autocompletion=connector_names,
        ),
    ] = None,
    name: Name = None,
    target: Annotated[
        str | None, typer.Option("--in", "--to", metavar="TARGET", help=_TARGETS)
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Where people reach it, as through a proxy."),
    ] = None,
    user_header: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Show only what the user in this header may read."),
    ] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Without the token, show what everybody may read.")
    ] = False,
    embed: Annotated[
        bool | None, typer.Option("--embed/--no-embed", help="Add vectors, to search by meaning.")
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Read and send everything again.")
    ] = False,
    allow_mass_delete: Annotated[
        bool, typer.Option("--allow-mass-delete", help="Confirm deletes that were withheld.")
    ] = False,
    workers: Workers = None,
    assignments: Assignments = None,
    debug: Debug = False,
) -> None:
    """Serve a search page, a JSON API and MCP.

    By default, for every local index. The token is ESX_SERVE_TOKEN, or else a new one.
    """
    from esx.cli.progress import progress_of
    from esx_serve import server
    from esx_serve.access import Policy
    from esx_serve.app import make_app

    crawl = {
        "embed": embed,
        "restart": restart,
        "allow_mass_delete": allow_mass_delete,
        "workers": workers,
    }
    if not sources and (connector or embed is not None or restart or allow_mass_delete or workers):
        raise esx.UsageError(
            "--connector, --embed, --restart, --allow-mass-delete and --workers are for a crawl."
            " Name a folder, URL or job file."
        )
    # Taken out, so that no worker or program that a crawl starts inherits it.
    token = os.environ.pop("ESX_SERVE_TOKEN", None)
    policy = Policy.of(token, host, url, user_header, public)
    with (
        suppress(KeyboardInterrupt),
        closing(server.listen(host, port)) as listener,
        _backend(sources or [], name, target, assignments or [], connector, **crawl) as backend,
        ExitStack() as display,
    ):
        try:
            backend.check()
        except esx.Unavailable as fault:
            say(f"{fault} The page is served meanwhile.")

        def announce() -> None:
            address = policy.url or server.address_of(listener)
            if user_header:
                say(f"Your proxy must send the token, and the user's name in {user_header}.")
            if public:
                say(f"Anyone may search what everybody may read at {address}")
            say("Open this link. Ctrl-C stops.")
            # A token that the user chose is theirs to hand out, and stays out of logs.
            show(address if token else f"{address}?token={policy.token}")
            # Only now, since a live line would run into the link.
            display.enter_context(progress_of(backend.under_way))

        server.run(make_app(backend, policy), listener, announce)


@app.command()
def mcp(
    name: Name = None, target: Target = None, assignments: Assignments = None, debug: Debug = False
) -> None:
    """Give an assistant the tools `search` and `fetch`, over stdin and stdout.

    By default, for every local index.
    """
    from esx_serve.extras import load_tools

    tools = load_tools()
    # The SDK would go on waiting for stdin, and there is no work to keep.
    for each in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, signal.SIG_DFL)
    with _backend([], name, target, assignments or []) as backend:
        tools.make_server(backend, tools.local_caller).run()


@contextmanager
def _backend(
    sources: list[str],
    name: str | None,
    target: str | None,
    assignments: list[str],
    connector: str | None = None,
    **crawl: Any,
) -> Iterator["Backend"]:
    from esx_serve.backend import Backend

    settings = esx.parse_assignments(assignments)
    services = _services(sources, name, connector, to=target, settings=settings, **crawl)

    def reload() -> None:
        for service in services:
            service.reload()

    if services:
        show_times()
        on_hangup(reload)
    with ExitStack() as stack:
        for service in services:
            stack.callback(service.stop)
            try:
                service.start()
            except esx.Unavailable as fault:
                hint = f"To serve it without a crawl: esx serve --name {quote(service.name)}"
                raise esx.Unavailable(f"{fault} {hint}") from None
            say(f"Keeping {service.name} in sync, in {service.target}.")
        plain = {key: each[0] if len(each) == 1 else each for key, each in settings.items()}
        yield stack.enter_context(closing(Backend(services, name, target, plain)))


def _services(
    sources: list[str], name: str | None, connector: str | None, **options: Any
) -> list["esx.Service"]:
    """Each is a job of its own, as it would be if it were crawled alone. A name joins folders."""
    sources = list(dict.fromkeys(sources))
    files = list(filter(esx.is_job_file, sources))
    folders = [source for source in sources if source not in files]
    if name and files and len(sources) > 1:
        raise esx.UsageError("--name is for one job: some folders, or one job file.")
    groups = [folders] if name and folders else [[folder] for folder in folders]
    for folder in filter(os.path.isdir, folders):
        _refuse_folder_of_job(folder)
    if not name:
        _refuse_nested(folders)
    services = [
        esx.Service(group, connector=connector, name=name, on_report=_reporter(), **options)
        for group in groups
    ]
    # A service waits for a source that is away, but this is more likely a slip of the hand.
    for source in (source for service in services for source in service.job.sources):
        if os.path.isabs(source) and not os.path.exists(source):
            raise esx.UsageError(f"There is no folder {source}.")
    return services + [
        esx.Service(job_file=file, name=name, on_report=_reporter(), **options) for file in files
    ]


def _refuse_nested(folders: list[str]) -> None:
    for inner, outer in permutations(filter(os.path.isdir, folders), 2):
        if Path(outer).resolve() in Path(inner).resolve().parents:
            raise esx.UsageError(
                f"{inner} is inside {outer}, so its files could be found twice."
                " Leave it out, or make the folders one job with --name."
            )


def _refuse_folder_of_job(folder: str) -> None:
    """It is not run in its place, since whoever can add a file to a folder could then run code."""
    with suppress(OSError):
        paths = sorted(os.path.join(folder, name) for name in os.listdir(folder))
        own = [each for each in paths if Path(each).stem == "_settings"]
        if own and all(map(esx.is_job_file, paths)):
            raise esx.UsageError(
                f"{folder} holds a job, and no documents. To serve it: esx serve {quote(own[0])}"
            )


def _reporter() -> Callable[["esx.Report"], None]:
    """Tells of a job's first full pass, and after that only of news."""
    is_first = True

    def tell(report: "esx.Report") -> None:
        nonlocal is_first
        if report.indexed or report.deleted or report.failed or (is_first and report.ok):
            say(f"{report.job}: {_counts(report)}")
        is_first &= report.only_changes
        for message in (*report.notices, *report.problems):
            say(f"{report.job}: {message}")
        if report.interrupted and not report.only_changes:
            say(f"{report.job}: Interrupted. Finished work is kept, and the next start goes on.")

    return tell


def _counts(report: "esx.Report") -> str:
    others = {
        "unchanged": report.unchanged,
        "deleted": report.deleted,
        "failed": report.failed,
        "not read in full": report.warnings,
    }
    parts = [f"{counted(report.indexed, 'document')} indexed"]
    parts += [f"{number:,} {word}" for word, number in others.items() if number]
    has_details = report.failed or report.warnings
    return ", ".join(parts) + (f". Details: esx status {quote(report.job)}" if has_details else ".")
