"""Copy only one user's tweets, each to an index for its month."""

from datetime import datetime

query = {"query": {"term": {"user": "Garbin"}}}


def index(item, options):
    month = datetime.fromisoformat(item["_source"]["date"]).strftime("%Y%m")
    return [{"index": {"_index": f"tweets_{month}", "_id": item["_id"]}}, item["_source"]]
