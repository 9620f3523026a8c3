"""Options that several commands share. The spellings with `_` are es-reindex's."""

from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

_SWITCHES = ("-m", "--promise", "-z", "--compress", "--addtimestamp")
_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class SwitchesWithValues(TyperCommand):
    """es-reindex writes a switch as `-m true` or `--addtimestamp=false`, as well as bare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        plain: list[str] = []
        for argument in args:
            name, _, value = argument.partition("=")
            if plain and plain[-1] in _SWITCHES and argument.lower() in _WORDS:
                plain = plain if _WORDS[argument.lower()] else plain[:-1]
            elif name in _SWITCHES and value.lower() in _WORDS:
                if _WORDS[value.lower()]:
                    plain.append(name)
            else:
                plain.append(argument)
        return super().parse_args(ctx, plain)


def seconds(text: str) -> float:
    from esx import Duration

    try:
        if duration := Duration(text):
            return float(duration)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.") from None
    raise typer.BadParameter("it must be above zero.")


Script = Annotated[
    str | None, typer.Argument(metavar="[INDEXER.py]", help="Changes each document on its way.")
]
Concurrency = Annotated[
    int | None,
    Option(
        "-c",
        "--concurrency",
        metavar="N",
        min=1,
        max=256,
        help="Parts to copy at once; 4, or more for a script.",
    ),
]
Bulk = Annotated[
    int | None, Option("-b", "--bulk", metavar="N", min=1, help="Most actions in one bulk request.")
]
Page = Annotated[
    int | None,
    Option(
        "-q",
        "--query-size",
        "--query_size",
        metavar="N",
        min=1,
        help="Documents in a page; by default, about 4 MB.",
    ),
]
Scroll = Annotated[
    float,
    Option(
        "-s",
        "--scroll",
        parser=seconds,
        metavar="DURATION",
        help="Seconds, or such as 5m, that a scroll may idle.",
    ),
]
Timeout = Annotated[
    int,
    Option(
        "-o",
        "--request-timeout",
        "--request_timeout",
        metavar="MS",
        min=1,
        help="Milliseconds to wait for a reply.",
    ),
]
Log = Annotated[
    str | None,
    Option(
        "-l",
        "--log-path",
        "--log_path",
        metavar="FILE",
        help="Append failed documents to this file.",
    ),
]
Compress = Annotated[bool, Option("-z", "--compress", help="Compress requests and replies.")]
Rate = Annotated[
    float | None, Option("--rate", metavar="N", min=0.01, help="Most documents to copy a second.")
]
AcceptLoss = Annotated[
    bool,
    Option("--accept-loss", help="Go on without fields that are neither in _source nor stored."),
]
CaCert = Annotated[
    str | None, Option("--ca-cert", metavar="FILE", help="The cluster's CA; or set ESX_CA_CERT.")
]
Body = Annotated[
    str | None, Option("--body", metavar="FILE", help="JSON with the settings and mappings.")
]
Prefix = Annotated[
    str | None,
    Option("--prefix", metavar="PATH", help="The start of the URL's path that is the cluster's."),
]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="How to connect, as in elasticsearch.client_cert=FILE or elasticsearch.aws_region=R.",
    ),
]


def assignments(given: list[str] | None, ca_cert: str | None) -> list[str]:
    return [*(given or ()), *([f"elasticsearch.ca_cert={ca_cert}"] if ca_cert else ())]
