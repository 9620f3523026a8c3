"""Real feeds from files, beside release 0.1.0: entries for each CPU second of a whole crawl."""

import itertools
import json
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, Unavailable, corpus, esx_command, faster, measure, scratch
from support.downloads import cached, cached_venv
from support.programs import find

RELEASE = "41a2602"
REPOSITORY = Path(__file__).resolve().parents[1]


def run(scale: float) -> Iterator[Row]:
    originals = sorted((corpus() / "feeds").glob("*.xml"))
    count = max(len(originals), round(1000 * scale))
    programs = {"0.1.0": [first_release()], "today": esx_command()}
    with scratch() as place:
        # The feeds name real hosts, but only `rss.full_text` would have their pages fetched.
        files = [
            shutil.copyfile(original, place.path / f"{number}-{original.name}")
            for number, original in zip(range(count), itertools.cycle(originals))
        ]
        crawl = ["crawl", "--connector", "rss", "--to", place.path / "out.ndjson", "--json"]

        def entries_and_cpu(name: str, feeds: list[Path]) -> tuple[int, float]:
            command = [*programs[name], *crawl, *feeds]
            result = measure(command, env=place.env, before=place.reset, repeat=1)
            return json.loads(result.stdout)["indexed"], result.cpu_seconds

        for name in programs:
            entries_and_cpu(name, files[: len(originals)])  # Python compiles its modules.
        # In turns, so that a change in the machine's speed touches both.
        turns = [[entries_and_cpu(name, files) for name in programs] for _ in range(5)]
    counts = {entries for turn in turns for entries, _ in turn}
    if len(counts) != 1:
        raise RuntimeError(f"the crawls wrote different numbers of entries: {sorted(counts)}")
    entries = counts.pop()
    theirs, ours = (statistics.median(cpu for _, cpu in runs) for runs in zip(*turns, strict=True))
    work = f"{count:,} copies of {len(originals)} real feeds in files, for each CPU second"
    note = f"{entries:,} entries; CPU {theirs:.2f} s and {ours:.2f} s"
    yield Row(work, "esx 0.1.0", entries / theirs, entries / ours, "entries/s", faster(2), note)


def first_release() -> Path:
    """Its `esx` command, installed from this repository's history with the libraries of its day."""

    def unpack(folder: Path) -> None:
        archive = folder / "source.tar"
        command = [find("git"), "-C", REPOSITORY, "archive", "-o", archive, RELEASE]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            raise Unavailable(f"this checkout lacks the commit {RELEASE} of release 0.1.0")
        shutil.unpack_archive(archive, folder)

    source = cached(f"source-{RELEASE}", unpack)
    return cached_venv("esx", ["-c", str(source / "constraints.txt"), str(source)]) / "bin/esx"
