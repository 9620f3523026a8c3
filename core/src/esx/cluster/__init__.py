"""Talk to Elasticsearch 7.10 to 9 and OpenSearch 2 and 3. Public, for connectors and commands.

    cluster = Cluster(Connection.from_settings(url="https://localhost:9200"))
    cluster.info()
    for page in scroll(cluster, "old"):
        BulkWriter(cluster).write([(action("index", "new", h.id), h.source) for h in page.hits])

The `elasticsearch` package is imported only for `Cluster.client`.
"""

from esx.backoff import Backoff
from esx.chunking import chunks
from esx.cluster.bulk import BulkWriter, Result, action
from esx.cluster.client import Cluster, ServerInfo, path
from esx.cluster.connection import Connection, split_url
from esx.cluster.creation import (
    create_index,
    is_probe,
    needs_data_stream,
    probe_template,
    read_template,
    remove_probe,
)
from esx.cluster.decoding import decode
from esx.cluster.faults import Refusal, explain
from esx.cluster.hits import Page, RawHit, check_shards
from esx.cluster.indices import (
    Index,
    count_documents,
    find_indices,
    read_preference,
    refresh_index,
    search_index,
    write_index,
)
from esx.cluster.legacy import modern_date_format, modern_field, modern_mappings
from esx.cluster.mappings import Json, mapped_fields, merge_mappings, overlay
from esx.cluster.scrolling import scroll
from esx.cluster.settings import flat_settings, portable_settings
from esx.numbers import non_finite_field

__all__ = [
    "Backoff",
    "BulkWriter",
    "Cluster",
    "Connection",
    "Index",
    "Json",
    "Page",
    "RawHit",
    "Refusal",
    "Result",
    "ServerInfo",
    "action",
    "check_shards",
    "chunks",
    "count_documents",
    "create_index",
    "decode",
    "explain",
    "find_indices",
    "flat_settings",
    "is_probe",
    "mapped_fields",
    "merge_mappings",
    "modern_date_format",
    "modern_field",
    "modern_mappings",
    "needs_data_stream",
    "non_finite_field",
    "overlay",
    "path",
    "portable_settings",
    "probe_template",
    "read_preference",
    "read_template",
    "refresh_index",
    "remove_probe",
    "scroll",
    "search_index",
    "split_url",
    "write_index",
]
