import pytest

import esx
from esx_rss.reading import read
from esx_rss.settings import RssSettings

NAMESPACES = {
    "content": "http://purl.org/rss/1.0/modules/content/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "geo": "http://www.w3.org/2003/01/geo/wgs84_pos#",
    "georss": "http://www.georss.org/georss",
    "gml": "http://www.opengis.net/gml",
    "itunes": "http://www.itunes.com/dtds/podcast-1.0.dtd",
    "m": "http://search.yahoo.com/mrss/",
}


@pytest.fixture
def rss():
    """`rss("a", "<title>B</title>")`: a word makes an item with that guid and title."""

    def rss(*items, channel=""):
        bodies = [i if "<" in i else f"<guid>{i}</guid><title>{i}</title>" for i in items]
        declared = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
        entries = "".join(f"<item>{body}</item>" for body in bodies)
        return (
            f'<rss version="2.0" {declared}><channel>'
            f"<title>Harbour</title>{channel}{entries}</channel></rss>"
        )

    return rss


class Reading:
    """What one reply gives, read in this process."""

    def __init__(
        self, body, url="http://feeds.test/news/feed.xml", content_type="", memo=None, **settings
    ):
        data = body.encode() if isinstance(body, str) else body
        headers = {"content-type": content_type}
        content = esx.Content(esx.Resource("feed", memo=memo), data, url=url, headers=headers)
        items = list(read(content, esx.Job(settings=RssSettings(**settings))))
        documents = [item for item in items if isinstance(item, esx.Document)]
        self.ids = [document.id for document in documents]
        self.notes = [document.note for document in documents]
        self.entries = [document.fields for document in documents]
        self.titles = [entry.get("title") for entry in self.entries]
        self.memo = items[-1].values
        self.warnings = " ".join(content.warnings)


@pytest.fixture
def reading():
    return Reading


class Index:
    """An index on a real server, and polls into it."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.name = cluster.new_name()
        self.url = f"{cluster.url}/{self.name}"

    def poll(self, *sources, **options):
        return esx.crawl(*sources, connector="rss", to=self.url, workers=1, **options)

    @property
    def entries(self):
        return list(self.cluster.documents(self.name).values())

    @property
    def titles(self):
        return sorted(entry["title"] for entry in self.entries)


@pytest.fixture
def index(one_cluster):
    return Index(one_cluster)
