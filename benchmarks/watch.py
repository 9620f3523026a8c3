"""A watched tree: how soon a change can be searched, the cost of waiting, and a storm."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from unittest import mock

import psutil

import esx
from benchmarks.harness import Row, at_most, esx_command, scratch, text_files
from support.cli import is_personal

TRIALS = 5
LONGEST_WAIT = 3600


def run(scale: float) -> Iterator[Row]:
    count = round(500_000 * scale)
    with scratch() as place, ExitStack() as stack:
        tree = text_files(place.path / "tree", count, size=500).resolve()
        environment = {k: v for k, v in os.environ.items() if not is_personal(k)} | place.env
        stack.enter_context(mock.patch.dict(os.environ, environment, clear=True))
        log = place.path / "log"
        crawl = esx_command("crawl", tree, "--watch", "--set", "fs.update_rate=24h")
        process = subprocess.Popen(crawl, stderr=stack.enter_context(log.open("w")))
        stack.callback(process.wait)
        stack.callback(process.terminate)
        _seconds_until(lambda: any(job.documents for job in esx.status()))
        searcher = stack.enter_context(closing(esx.open_searcher(name="tree")))

        def found(word: str) -> list[str]:
            hits = searcher.search(esx.SearchRequest(word, all=True))
            return [Path(hit.location).name for hit in hits]

        if "Watching" not in log.read_text():
            (tree / "early.txt").write_text("zzearlybird")
            seconds = _seconds_until(lambda: found("zzearlybird") == ["early.txt"])
            note = "it ended meanwhile" if "Watching" in log.read_text() else ""
            yield Row("A new file, during the first crawl", None, None, seconds, "s", note=note)
        _seconds_until(lambda: "Watching" in log.read_text(), pause=0.5)
        yield from _single_changes(tree, count, found)
        yield _idle(process.pid, count, seconds=max(5, 60 * scale))
        yield from _storm(tree, count // 10, searcher, log)


def _single_changes(tree: Path, count: int, found: Callable[[str], list[str]]) -> Iterator[Row]:
    folders = sorted(path for path in tree.iterdir() if path.is_dir())
    times: dict[str, list[float]] = {"create": [], "edit": [], "move": [], "delete": []}

    def note(change: str, word: str, *names: str) -> None:
        times[change].append(_seconds_until(lambda: found(word) == list(names)))

    for trial in "abcdefghij"[:TRIALS]:
        file, moved = folders[0] / "new.txt", folders[-1] / "moved.txt"
        file.write_text(f"zzcreated{trial}")
        note("create", f"zzcreated{trial}", file.name)
        file.write_text(f"zzedited{trial}")
        note("edit", f"zzedited{trial}", file.name)
        file.rename(moved)
        note("move", f"zzedited{trial}", moved.name)
        moved.unlink()
        note("delete", f"zzedited{trial}")
    for change, seconds in times.items():
        work = f"Watching {count:,} files: {change} one, until a search shows it"
        yield Row(work, None, None, max(seconds), "s", at_most(2), f"the slowest of {TRIALS}")


def _idle(pid: int, count: int, seconds: float) -> Row:
    def used() -> float:
        main, total = psutil.Process(pid), 0.0
        for process in (main, *main.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    time.sleep(2)
    before = used()
    time.sleep(seconds)
    share = 100 * (used() - before) / seconds
    work = f"Watching {count:,} files: idle"
    return Row(work, None, None, share, "% of a core", at_most(1), "all its processes")


def _storm(tree: Path, changes: int, searcher: esx.Searcher, log: Path) -> Iterator[Row]:
    """A quarter each of creates, edits, moves and deletes, spread over the tree."""
    files = sorted(tree.glob("*/*.txt"))
    chosen = files[:: len(files) // changes][:changes]
    for number, file in enumerate(chosen):
        match number % 4:
            case 0:
                file.with_stem(f"new-{number}").write_text("zzstorm")
            case 1:
                file.write_text("zzstorm")
            case 2:
                file.rename(file.with_stem(f"moved-{number}"))
            case 3:
                file.unlink()
    ended, written = time.perf_counter(), len(chosen[::4]) + len(chosen[1::4])
    present = sum(len(names) for _, _, names in os.walk(tree))

    def caught_up() -> bool:
        if searcher.search(esx.SearchRequest("zzstorm", all=True)).total != written:
            return False
        [status] = esx.status("tree")
        return status.ok and status.documents == present

    _seconds_until(caught_up, pause=0.5)
    seconds = time.perf_counter() - ended
    check = esx.crawl(tree, dry_run=True)
    assert (check.changes, check.unchanged) == ([], present), log.read_text()[-2000:]
    work = f"A storm of {changes:,} changes, until the index equals the tree"
    yield Row(work, None, None, seconds, "s", note="a dry run then finds nothing to do")


def _seconds_until(condition: Callable[[], bool], pause: float = 0.05) -> float:
    began = time.perf_counter()
    while not condition():
        if time.perf_counter() - began > LONGEST_WAIT:
            raise TimeoutError
        time.sleep(pause)
    return time.perf_counter() - began
