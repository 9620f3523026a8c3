"""The command line. Commands import what they need when they run, to keep start-up short."""

import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from esx.cli import connectors, crawl, new_connector, remove, run, search, status, why
from esx.cli.terminal import complain, show_log
from esx.errors import EsxError, describe
from esx.safe_text import safe_lines

COMMANDS: dict[str, Callable[..., int | None]] = {
    "crawl": crawl.crawl,
    "run": run.run,
    "search": search.search,
    "status": status.status,
    "why": why.why,
    "remove": remove.remove,
    "connectors": connectors.connectors,
    "new-connector": new_connector.new_connector,
}


def main() -> None:
    _leave_ascii_locale()
    _fill_closed_streams()
    _spell_any_text()
    # Imports and crawls make many objects and few cycles, so most collections would find nothing.
    gc.set_threshold(20_000)
    gc.freeze()
    arguments = sys.argv[1:]
    if arguments[:1] == ["search"]:
        arguments = search.shield_hyphens(arguments)
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if arguments[:1] in (["crawl"], ["run"]) and not {"-h", "--help"} & {*options}:
        _prepare_workers()
    debug = "--debug" in options or "--trace" in options
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.default_int_handler)
    show_log(debug=debug, trace="--trace" in options, silent="--silent" in options)
    try:
        code = _app(arguments)(arguments, prog_name="esx", standalone_mode=False)
        sys.stdout.flush()
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    except Exception as error:
        if _is_closed_pipe(error):
            # The reader, such as `head`, has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        code = _explain(error, arguments, debug)
    sys.exit(code if isinstance(code, int) else 0)


def _prepare_workers() -> None:
    """This process needs the workers' code too, so it is imported once for all of them."""
    import esx.runtime.task_runner  # noqa: F401
    from esx.workers.process import fork_spares

    fork_spares()


def _leave_ascii_locale() -> None:
    """Start again in Python's UTF-8 mode. In ASCII, `café` could be neither opened nor stored."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        os.execve(
            sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"}
        )


def _fill_closed_streams() -> None:
    """After `2>&-`, say. The next file to be opened would get its number, and its messages."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            stream = open(os.devnull, mode, encoding="utf-8")  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def _spell_any_text() -> None:
    """No character may end a command. On Windows, a file or pipe would get a legacy code page."""
    unicode = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            errors = "backslashreplace" if stream is sys.stderr else "replace"
            stream.reconfigure(encoding="utf-8" if unicode else None, errors=errors)


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and not sys.stdout.isatty():
        # A failed write has this number there, and neither a file's name nor a code of Windows.
        if (error.errno, error.filename, error.winerror) == (errno.EINVAL, None, None):
            return True
    return isinstance(error, BrokenPipeError)


def _explain(error: Exception, arguments: list[str], debug: bool) -> int:
    from esx.secrets import Secrets, typed_passwords
    from esx.settings.builtin import SECRET_VARIABLES

    # An argument in the wrong place may be quoted before anything has taken it for a URL.
    secrets = Secrets()
    secrets.add(typed_passwords(arguments))
    secrets.add(os.environ.get(name) for name in SECRET_VARIABLES)
    redact = secrets.redact
    if debug:
        import traceback

        sys.stderr.write(safe_lines(redact("".join(traceback.format_exception(error)))))
    # typer's usage errors come from the click that it carries, whose classes it does not export.
    if callable(format_message := getattr(error, "format_message", None)):
        context = getattr(error, "ctx", None)
        hint = f" See {context.command_path} --help." if context else ""
        message = redact(format_message())
        complain(message + ("" if message.endswith((".", "?", "?)")) else ".") + hint)
        return 2
    if isinstance(error, EsxError):
        complain(redact(describe(error)))
        return error.exit_code
    complain(redact(describe(error)) + ("" if debug else " (--debug shows where)"))
    return 1


def _app(arguments: list[str]) -> typer.Typer:
    chosen = arguments[0] if arguments else ""
    app = typer.Typer(
        # Its options come before any command, and take time to set up.
        add_completion=chosen not in COMMANDS,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    for name, command in COMMANDS.items():
        if chosen == name or chosen not in COMMANDS:
            app.command(name)(command)
    if chosen not in COMMANDS:
        _add_installed_commands(app)
    return app


def _add_installed_commands(app: typer.Typer) -> None:
    from importlib.metadata import entry_points

    for point in entry_points(group="esx.commands"):
        try:
            commands = point.load()
            if not isinstance(commands, typer.Typer):
                raise TypeError(f"{point.value} is no typer.Typer")
            app.add_typer(commands)
        except Exception as error:
            complain(f"The commands of {point.name} are broken: {describe(error)}")


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", hidden=True)] = False,
) -> None:
    """Keep an Elasticsearch or OpenSearch index equal to its source.

    To try it without a server: esx crawl FOLDER, then esx search WORDS.
    """
    if version:
        from importlib import metadata

        print("esx", metadata.version("esx-core"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())
