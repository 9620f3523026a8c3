"""Run esx beside its peers, and print one table of ratios."""

import argparse
import importlib
import os
import platform
import re
import sys
import traceback
from pathlib import Path

import psutil

from benchmarks.harness import Row, Unavailable

HEADINGS = ["Work", "Peer", "Peer's result", "esx", "Ratio", "Target", "Outcome", "Note"]


def benchmark_names() -> list[str]:
    # Read, not imported: one module's missing dependency must not stop the others.
    modules = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem for path in modules if re.search(r"(?m)^def run\(", path.read_text("utf-8"))]


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    return (f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}").strip()


def cells(row: Row) -> list[str]:
    match row.target and row.target.kind:
        case None:
            target = ""
        case "faster":
            target = f"at least {row.target.bound:g}x"
        case "within":
            target = f"within {row.target.bound:g}x"
        case kind:
            target = f"{kind} {quantity(row.target.bound, row.unit)}"
    return [
        row.work,
        row.peer or "",
        quantity(row.peer_value, row.unit),
        quantity(row.esx_value, row.unit),
        f"{row.ratio:.2f}x" if row.ratio else "",
        target,
        {True: "met", False: "MISSED", None: ""}[row.met],
        row.note,
    ]


def table(rows: list[Row], markdown: bool) -> str:
    columns = zip(HEADINGS, *map(cells, rows), strict=True)
    lines = list(zip(*(column for column in columns if any(column[1:])), strict=True))
    if markdown:
        lines.insert(1, ("---",) * len(lines[0]))
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def main() -> int:
    known = benchmark_names()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    parser.add_argument("--scale", type=float, default=1.0, help="0.1 does a tenth of the work")
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no benchmark is named {unknown[0]}; choose from {', '.join(known)}")

    rows, remarks, failed = [], [], False
    for name in options.names or known:
        try:
            for row in importlib.import_module(f"benchmarks.{name}").run(options.scale):
                rows.append(row)
                print(f"{name}: {' | '.join(filter(None, cells(row)))}", file=sys.stderr)
        except Unavailable as error:
            remarks.append(f"Not run: {name}: {error}")
        except Exception as error:
            traceback.print_exc()
            remarks.append(f"FAILED: {name}: {type(error).__name__}; the traceback is above")
            failed = True

    if rows:
        print(f"\n{table(rows, options.markdown)}\n")
    print(
        f"Scale {options.scale:g}; {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()} "
        f"{platform.machine()}, Python {platform.python_version()}",
        *remarks,
        sep="\n",
    )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
