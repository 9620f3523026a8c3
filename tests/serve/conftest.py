import os
from contextlib import closing
from datetime import UTC, datetime

import pytest
from formats.documents import pdf
from serve.served import Served, runner

FILLER = "Nothing of note stands on this line 🌊.\n" * 5000
FILES = {
    "reports/survey.pdf": pdf("Herons stand.", "Otters hold hands.", "Otters and newts wait."),
    "reports/broken.pdf": b"%PDF-1.4 and then nothing",
    "reports/torn.pdf": b"%PDF-1.4 and then still nothing",
    "notes/café #1.txt": "🦦 The otter keeps its receipts in a blue box.",
    "notes/page.html": "<title>Weir</title><p>Lampreys climb.<script>document.title='ran'</script>",
    "notes/drawing.svg": '<svg xmlns="http://www.w3.org/2000/svg"><text>Pike</text>'
    "<script>document.documentElement.id='ran'</script></svg>",
    "notes/<img src=x onerror=alert(1)>.txt": "Sticklebacks <img src=x onerror=alert(2)> nest.",
    "notes/book.txt": f"A kingfisher.\n{FILLER}The kingfisher dives.\n{FILLER}Kingfishers.",
    **{f"logs/day {day:02}.txt": f"Water level on day {day}." for day in range(1, 13)},
}


@pytest.fixture(scope="session")
def river(tmp_path_factory):
    """A served folder that no test changes, with its `folder` and the `esx` that started it."""
    place = tmp_path_factory.mktemp("served")
    for number, (name, content) in enumerate(FILES.items()):
        (path := place / "river" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        written = datetime(2021 if number % 2 else 2023, 1, 1 + number, tzinfo=UTC).timestamp()
        os.utime(path, (written, written))
    with closing(runner(place)) as esx:
        served = Served(esx, "river", token=None).wait_until_synced()
        served.folder, served.esx = place / "river", esx
        yield served
