"""The engine at scale: rescans, growth with the number of files, and reading state."""

import json
import os
import shutil
import sys
from collections.abc import Iterator

from benchmarks.harness import (
    Row,
    Scratch,
    at_most,
    esx_command,
    measure,
    scratch,
    text_files,
    within,
)

TWO_COMMANDS = """
import typer
app = typer.Typer()

@app.command()
def one(name: str): "The first."

@app.command()
def two(count: int = 1): "The second."

app()
"""


def run(scale: float) -> Iterator[Row]:
    with scratch() as place:
        yield from _start_up(place)
        yield from _large_tree(place, round(500_000 * scale))
        yield from _one_folder(place, round(200_000 * scale))


def _start_up(place: Scratch) -> Iterator[Row]:
    script = place.path / "two.py"
    script.write_text(TWO_COMMANDS)
    theirs = measure([sys.executable, script, "--help"], repeat=11)
    ours = measure(esx_command("--help"), repeat=11)
    yield Row("esx --help", "two-command typer", theirs.seconds, ours.seconds, "s", within(1.3))
    crawl = esx_command("crawl", text_files(place.path / "ten", 10))
    cold = measure(crawl, env=place.env, before=place.reset, repeat=7)
    yield Row("Ten files, cold start, local index", None, None, cold.seconds, "s")


def _first_crawl(place: Scratch, folder, count: int, repeat: int):
    def start_cold() -> None:
        # Or a small tree would be read from memory, and a large one from disk.
        place.reset()
        os.sync()
        for parent, _, names in os.walk(folder):
            for name in names:
                with open(os.path.join(parent, name), "rb", buffering=0) as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    crawl = esx_command("crawl", folder, "--json")
    result = measure(crawl, env=place.env, before=start_cold, repeat=repeat)
    assert json.loads(result.stdout)["indexed"] == count
    return result


def _rescan(place: Scratch, folder, count: int, work: str) -> Iterator[Row]:
    find = measure(["find", folder, "-type", "f", "-printf", r"%p %s %T@\n"])
    ours = measure(esx_command("crawl", folder, "--json"), env=place.env)
    assert json.loads(ours.stdout)["unchanged"] == count
    yield Row(work, "find -printf", find.seconds, ours.seconds, "s", within(5))
    yield Row(f"{work}: main process", None, None, ours.peak_mb, "MB", at_most(200))


def _large_tree(place: Scratch, count: int) -> Iterator[Row]:
    tenth = text_files(place.path / "tenth", count // 10, size=500)
    folder = text_files(place.path / "tree", count, size=500)
    small, large = _first_crawl(place, tenth, count // 10, 3), _first_crawl(place, folder, count, 1)
    work, peer = f"First crawl of {count:,} files, local index", "a tenth of them"
    yield Row(work, peer, small.seconds, large.seconds, "s", within(10))
    yield Row(f"{work}: main process", peer, small.peak_mb, large.peak_mb, "MB", within(1.5))
    yield from _rescan(place, folder, count, f"Rescan of {count:,} unchanged files")
    file = next(next(folder.iterdir()).iterdir())
    commands = {
        "search, a rare word": ("search", str(count // 2)),
        "search, a word in every document": ("search", "note"),
        "status": ("status", "tree"),
        "why": ("why", "tree", file),
    }
    for name, arguments in commands.items():
        result = measure(esx_command(*arguments), env=place.env)
        assert result.stdout
        yield Row(f"{name} ({count:,} documents)", None, None, result.seconds, "s")
    shutil.rmtree(folder)


def _one_folder(place: Scratch, count: int) -> Iterator[Row]:
    folder = text_files(place.path / "flat", count, size=500, per_folder=count)
    first = _first_crawl(place, folder, count, 1)
    yield Row(f"One folder of {count:,} files, first crawl", None, None, first.seconds, "s")
    yield from _rescan(place, folder, count, f"One folder of {count:,} files, rescan")
