"""Search a cluster's indices, whoever wrote them."""

from collections import defaultdict
from collections.abc import Sequence

from esx.cluster import Cluster, Connection, Json, Refusal, chunks, path
from esx.errors import UsageError
from esx.readers import Reader
from esx.retrieval.cluster_fields import ClusterFields
from esx.retrieval.cluster_view import ClusterView
from esx.retrieval.view import IndexView
from esx.targets.fields import texts_at

_NAMES_PER_REQUEST = 12


class ClusterIndices:
    """One index, alias or pattern or, if none is named, all the indices that esx wrote.

    Mappings are read for each search, since a crawl or a migration may have changed them.
    With `owners`, which are as a job's `owner_prefixes`, only their documents are searched.
    """

    def __init__(
        self, connection: Connection, name: str | None, owners: Sequence[str] = ()
    ) -> None:
        self._cluster, self._name, self._owners = Cluster(connection), name, owners

    def views(self, reader: Reader | None) -> list[IndexView]:
        self._cluster.info()
        if self._name:
            groups = self._by_mapping(self._name)
            several = len(groups) > 1
            return [
                ClusterView(
                    self._cluster,
                    self._name,
                    indices if several else None,
                    fields,
                    self._owners,
                    reader,
                )
                for fields, indices in groups.items()
            ]
        return [
            ClusterView(
                self._cluster, ",".join(indices or names), None, fields, self._owners, reader
            )
            for names in chunks(self._indices_of_esx(), _NAMES_PER_REQUEST)
            for fields, indices in self._by_mapping(",".join(names)).items()
        ]

    def recover(self, fault: BaseException) -> bool:
        return False

    def close(self) -> None:
        self._cluster.close()

    def _indices_of_esx(self) -> list[str]:
        wanted = "*.aliases,*.mappings.properties.esx.properties.owner,*.settings.index.blocks"
        indices = self._cluster.request("GET", "/*", params={"filter_path": wanted}, retry=False)
        # A migration leaves the old index blocked and without its alias.
        names = [
            name
            for name, about in indices.items()
            if "mappings" in about
            and (about.get("aliases") or "true" not in texts_at(about, "settings.index.blocks"))
        ]
        if not names:
            address = self._cluster.connection.address
            raise UsageError(f"esx has written no index to {address}. Name one, as in URL/INDEX.")
        return sorted(names)

    def _by_mapping(self, name: str) -> dict[ClusterFields, list[str]]:
        try:
            indices: Json = self._cluster.request("GET", path(name, "_mapping"), retry=False)
        except Refusal as refusal:
            if refusal.status == 404:
                address = self._cluster.connection.address
                raise UsageError(f"There is no index {name} in {address}.") from None
            if refusal.status != 403:
                raise
            # A user may be allowed to search an index and not to see its mapping.
            return {ClusterFields.of({}): []}
        groups = defaultdict(list)
        for index, about in sorted(indices.items()):
            groups[ClusterFields.of(about.get("mappings", {}))].append(index)
        return groups
