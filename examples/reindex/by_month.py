"""Send each tweet to an index for its month, such as tweets_201403."""

from datetime import datetime


def index(item, options):
    month = datetime.fromisoformat(item["_source"]["date"]).strftime("%Y%m")
    action = {
        "_index": f"tweets_{month}",
        "_type": options.type or item["_type"],
        "_id": item["_id"],
    }
    return [{"index": action}, item["_source"]]
