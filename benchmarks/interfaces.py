"""What a plugin and the Python API cost, against the plain command."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, esx_command, measure, scratch, text_files, within

PLUGIN = Path(__file__).resolve().parents[1] / "examples/plugins/enrich.py"
API = """
import json, sys, esx
print(json.dumps(esx.crawl(sys.argv[1], to=sys.argv[2]).as_dict()))
"""


def run(scale: float) -> Iterator[Row]:
    for count in (10, max(100, round(50_000 * scale))):
        yield from compare(count)


def compare(count: int) -> Iterator[Row]:
    with scratch() as place:
        folder, out = text_files(place.path / "in", count), place.path / "out.ndjson"
        plain = esx_command("crawl", folder, "--to", out, "--json")

        def seconds(command: list[object]) -> float:
            result = measure(command, env=place.env, before=place.reset, repeat=5)
            assert json.loads(result.stdout)["indexed"] == count
            return result.seconds

        baseline = seconds(plain)
        for work, command, bound in (
            ("--plugin that counts words", [*plain, "--plugin", PLUGIN], 1.25),
            ("esx.crawl in a new interpreter", [sys.executable, "-c", API, folder, out], 1.1),
        ):
            label = f"{work}, {count:,} files"
            yield Row(label, "esx crawl", baseline, seconds(command), "s", within(bound))
