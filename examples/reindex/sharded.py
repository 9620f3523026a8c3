"""Copy the tweets of 2014 as twelve shards, side by side."""

from datetime import datetime

sharded = {"field": "created_at", "start": "2014-01-01", "end": "2014-12-31", "interval": "month"}


def index(item, options):
    month = datetime.fromisoformat(item["_source"]["date"]).strftime("%Y%m")
    return [{"index": {"_index": f"tweets_{month}", "_id": item["_id"]}}, item["_source"]]
