"""The jobs that release 0.1.0 ran, and their sources, at the same addresses on every machine.

An owner is a hash of its source's address, so a rerun needs that very address. Sites have names
under `.test`, which only a loopback proxy answers. Files lie in one fixed folder, which one
process has at a time.
"""

import fcntl
import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.site import Site

FOLDER = Path("/tmp/esx-0.1.0")


@dataclass(frozen=True)
class Job:
    command: tuple[str, ...]
    #: What `esx why` is asked about.
    places: tuple[str, ...]
    #: A word of exactly one document, and the file, page, entry or record that holds it.
    word: str
    item: str
    in_folder: bool = False
    to: str = "local"

    def run(self, esx, web, to=None):
        return esx(*self.command, "--to", to or self.to, "--json", env=web.environment)


JOBS = {
    "papers": Job(
        ("crawl", f"{FOLDER}/papers"),
        ("café.txt", ".hidden.txt", "broken.pdf", "withdrawn.txt"),
        "crème",
        "papers/café.txt",
        in_folder=True,
    ),
    "letters": Job(
        ("run", f"{FOLDER}/letters.yaml", "--loop", "1"),
        ("ada.txt",),
        "engine",
        "letters/ada.txt",
        in_folder=True,
    ),
    "export": Job(
        ("crawl", f"{FOLDER}/papers", "--name", "export"),
        (),
        "crème",
        "papers/café.txt",
        in_folder=True,
        to=f"{FOLDER}/papers.ndjson",
    ),
    "harbour.test": Job(
        ("crawl", "--connector", "web", "http://harbour.test/"),
        tuple(f"http://harbour.test/{page}" for page in ("unlinked", "tides-copy", "missing")),
        "lighthouse",
        "http://harbour.test/unlinked",
    ),
    # Killed while it waited for its last page.
    "pier": Job(
        ("crawl", "--connector", "web", "http://pier.test/", "--name", "pier"),
        ("http://pier.test/kiosk", "http://pier.test/last"),
        "lemonade",
        "http://pier.test/kiosk",
    ),
    "news": Job(
        ("run", "news.json", "--loop", "1"), ("http://news.test/feed.xml",), "regatta", "regatta"
    ),
    "geodata": Job(
        ("crawl", "--connector", "csw", "http://geodata.test/csw", "--name", "geodata"),
        ("wells",),
        "groundwater",
        "wells",
    ),
}

FILES = {
    "papers/café.txt": "Un café crème, written in C++",
    "papers/2024/weather.txt": "The harbour froze in January. 北京",
    "papers/page.html": "<title>Moorings</title><p>Berths for visitors",
    "papers/.hidden.txt": "Not for the index",
    "papers/broken.pdf": "%PDF-1.4 and no more",
    "letters/ada.txt": "The engine weaves patterns",
    "letters/mary.txt": "A comet was seen",
    "letters.yaml": "name: letters\nfs:\n  url: letters\n  filename_as_id: true\n",
}
NEWS_JOB = (
    '{"type": "rss", "rss": {"feeds": [{"name": "quay", "url": "http://news.test/feed.xml"}]}}'
)


@contextmanager
def files():
    """Fill FOLDER, once no other process has it, and remove it afterwards."""
    lock = FOLDER.with_name(FOLDER.name + ".lock")
    # Only read, and made only if absent, since another user may own it.
    descriptor = os.open(lock, os.O_RDONLY | (0 if lock.exists() else os.O_CREAT), 0o444)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if FOLDER.exists():  # A killed test left it.
            shutil.rmtree(FOLDER)
        FOLDER.mkdir()
        for name, text in FILES.items():
            (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
            (FOLDER / name).write_text(text, "utf-8")
            os.utime(FOLDER / name, (1_700_000_000, 1_700_000_000))
        yield FOLDER
    finally:
        shutil.rmtree(FOLDER, ignore_errors=True)
        os.close(descriptor)


def page(title, text, *links):
    anchors = "".join(f'<a href="{link}">more</a> ' for link in links)
    return f"<!doctype html><title>{title}</title><p>{text}</p>{anchors}"


def entry(title, text, guid=None):
    identity = f'<guid isPermaLink="false">{guid}</guid>' if guid else ""
    date = "<pubDate>Mon, 06 May 2024 09:00:00 GMT</pubDate>"
    return f"<item>{identity}<title>{title}</title><description>{text}</description>{date}</item>"


XML = {"Content-Type": "application/xml"}
CSW = (
    'xmlns="http://www.opengis.net/cat/csw/2.0.2" xmlns:dc="http://purl.org/dc/elements/1.1/"'
    ' xmlns:ows="http://www.opengis.net/ows"'
)
SITEMAP = (
    '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url>'
    "<loc>http://harbour.test/unlinked</loc></url></urlset>"
)


class Web(Site):
    """Two sites, a feed and a catalogue, served as an HTTP proxy would serve them."""

    def __init__(self):
        tides = page("Tides", "High water is at noon.")
        routes = {
            "harbour.test/robots.txt": "Sitemap: http://harbour.test/sitemap.xml\n",
            "harbour.test/sitemap.xml": (200, XML, SITEMAP),
            "harbour.test/": page("Harbour", "Welcome.", "tides", "tides-copy", "boats", "missing"),
            "harbour.test/tides": tides,
            "harbour.test/tides-copy": tides,
            "harbour.test/boats": page("Boats", "Three trawlers.", "nets"),
            "harbour.test/nets": page("Nets", "Mended on Fridays."),
            "harbour.test/unlinked": page("Light", "The lighthouse is white."),
            "pier.test/": page("Pier", "Open daily.", "kiosk", "last"),
            "pier.test/kiosk": page("Kiosk", "Cold lemonade."),
            "pier.test/last": page("End", "Anglers only."),
            "news.test/feed.xml": self._feed,
            "geodata.test/csw": self._catalogue,
        }
        super().__init__({f"http://{url}": route for url, route in routes.items()}, etag=True)
        self.environment = {"http_proxy": self.url, "no_proxy": "127.0.0.1,localhost"}
        self.entries = {
            "regatta": entry("Races", "The regatta starts.", guid="1"),
            "ferry": entry("Ferry cancelled", "Fog in the sound."),
        }
        self.records = {"wells": "Groundwater wells", "dunes": "Coastal dunes", "soil": "Soil"}

    def remove(self, job):
        """Take the job's `item` out of its source."""
        if job.in_folder:
            (FOLDER / job.item).unlink()
        else:
            [holder] = [
                each for each in (self.routes, self.entries, self.records) if job.item in each
            ]
            del holder[job.item]

    def _feed(self, request):
        entries = "".join(self.entries.values())
        return 200, XML, f'<rss version="2.0"><channel><title>Quay</title>{entries}</channel></rss>'

    def _catalogue(self, request):
        asked = {name.lower(): value for name, value in request.query.items()}
        if asked["request"] == "GetCapabilities":
            return 200, XML, f"<Capabilities {CSW}/>"
        if asked["request"] == "GetRecordById":
            found = "".join(map(self._record, self.records.keys() & asked["id"].split(",")))
            return 200, XML, f"<GetRecordByIdResponse {CSW}>{found}</GetRecordByIdResponse>"
        count, found = len(self.records), "".join(map(self._record, sorted(self.records)))
        results = (
            f'<SearchResults numberOfRecordsMatched="{count}" numberOfRecordsReturned="{count}"'
            f' nextRecord="0">{found}</SearchResults>'
        )
        return 200, XML, f"<GetRecordsResponse {CSW}>{results}</GetRecordsResponse>"

    def _record(self, key):
        title = f"<dc:title>{self.records[key]}</dc:title>"
        return f"<Record><dc:identifier>{key}</dc:identifier>{title}</Record>"
