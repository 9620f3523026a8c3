"""Documents into the embedded index, beside Recoll: whole processes on all cores, with no OCR.

It needs Debian's recollcmd, poppler-utils, python3-lxml and python3-chardet.
"""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator

from benchmarks import documents
from benchmarks.harness import Row, esx_command, faster, measure, scratch
from support.programs import find

# Recoll gets a reader for each core, keeps its usual priority, and makes no spelling dictionary.
SETTINGS = """
topdirs = {folder}
thrQSizes = 2 2 2
thrTCounts = {cores} {cores} 1
idxniceprio = 0
noaspell = 1
loglevel = 1
"""
FAILED_SUFFIX = r"(?m)^\w+ /[^|\n]*\.(\w+) *(?:\||$)"


def run(scale: float) -> Iterator[Row]:
    recollindex = find("recollindex")
    find("pdftotext")
    repeat, copies = 3 if scale >= 1 else 1, max(1, round(10 * scale))
    with scratch() as place:
        folder, home = place.path / "in", place.path / "recoll"
        count = documents.copy(documents.other_documents(), folder, copies)

        def start_anew() -> None:
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
            settings = SETTINGS.format(folder=folder, cores=os.cpu_count())
            (home / "recoll.conf").write_text(settings, encoding="utf-8")

        # Its readers are scripts that need the system's Python and its packages.
        env = {"PATH": os.defpath, "LC_ALL": "C.UTF-8"}
        index = [recollindex, "-c", home, "--diagsfile", faults := place.path / "faults.txt"]
        theirs = measure(index, env=env, before=start_anew, repeat=repeat)
        unread = Counter(re.findall(FAILED_SUFFIX, faults.read_text("utf-8")))
        status = (home / "idxstatus.txt").read_text("utf-8")
        if int(re.findall(r"dbtotdocs = (\d+)", status)[0]) < count:
            raise RuntimeError(f"Recoll did not list all {count} files: {status}")
        crawl = esx_command("crawl", folder, "--to", "local", "--json", *documents.WITHOUT_OCR)
        ours = measure(crawl, env=place.env, before=place.reset, repeat=repeat)
        if (indexed := json.loads(ours.stdout)["indexed"]) != count:
            raise RuntimeError(f"esx indexed {indexed} of {count} documents")
    kinds = ", ".join(f"{number} {suffix}" for suffix, number in unread.most_common())
    note = (
        f"CPU: {ours.cpu_seconds:.1f} s against {theirs.cpu_seconds:.1f} s; "
        f"of {count:,} files, Recoll failed on {kinds or 'none'}"
    )
    work = f"{copies} copies of other documents, into the embedded index"
    yield Row(work, "Recoll", theirs.seconds, ours.seconds, "s", faster(5), note)
