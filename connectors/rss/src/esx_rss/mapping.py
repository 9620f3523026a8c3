"""The index: RSS River's default mapping in today's types, and the fields that it lacked."""

from esx import Layout

_TEXT = {"type": "text"}
_KEYWORD = {"type": "keyword", "ignore_above": 1024}
_STORED = {"type": "keyword", "index": False, "doc_values": False}
_NUMBER = {"type": "long", "index": False}

MAPPINGS = {
    "properties": {
        "feedname": _KEYWORD,
        "title": _TEXT,
        "author": _TEXT,
        "description": _TEXT,
        "content": _TEXT,
        "article": _TEXT,
        "link": _STORED,
        "source": _TEXT,
        "publishedDate": {"type": "date", "store": True},
        "firstSeen": {"type": "date"},
        "location": {"type": "geo_point"},
        "categories": _KEYWORD,
        "channelCategories": _KEYWORD,
        "language": _KEYWORD,
        "type": _KEYWORD,
        "enclosures": {"properties": {"url": _STORED, "type": _KEYWORD, "length": _NUMBER}},
        "medias": {
            "properties": {
                "type": _KEYWORD,
                "reference": _STORED,
                "language": _KEYWORD,
                "title": _TEXT,
                "description": _TEXT,
                "duration": _NUMBER,
                "width": _NUMBER,
                "height": _NUMBER,
            }
        },
        "thumbnails": {"properties": {"url": _STORED, "width": _NUMBER, "height": _NUMBER}},
        "raw": {"properties": {"html": {"type": "text", "index": False}}},
    }
}

LAYOUT = Layout(
    text=(
        *("description", "content", "article", "author", "categories"),
        *("medias.title", "medias.description"),
    ),
    link="link",
    date=("publishedDate",),
)
