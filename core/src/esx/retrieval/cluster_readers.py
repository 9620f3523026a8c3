"""The query for the documents of a cluster that one person may read."""

from collections.abc import Callable
from functools import partial

from esx.chunking import chunks
from esx.cluster import Json
from esx.readers import MAYBE, Reader, Readers
from esx.retrieval.cluster_fields import ClusterFields
from esx.retrieval.cluster_query import any_of
from esx.targets.cluster_owners import MOST_TERMS, values_starting_with


def readable_by(
    reader: Reader, fields: ClusterFields, search: Callable[[Json, Json], Json]
) -> Json:
    """It names what may be read, so a document that is written meanwhile is never let through.

    A server may forbid scripts. So the rules that could apply are listed, and tested here.
    """
    if not fields.readers:
        return {"match_none": {}}
    names = sorted(reader.names)
    queries: list[Json] = [{"terms": {fields.readers: names}}]
    if fields.reader_rules:
        likely = {"terms": {fields.readers: [MAYBE + name for name in names]}}
        listed = values_starting_with(partial(search, likely), fields.reader_rules, "")
        passed = [rules for rules in listed if reader.may_read(Readers(rules))]
        queries += ({"terms": {fields.reader_rules: some}} for some in chunks(passed, MOST_TERMS))
    return any_of(queries)
