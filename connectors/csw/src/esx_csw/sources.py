"""A job's catalogues, each harvested by the protocol that it turns out to speak."""

import re
from collections.abc import Iterator

from esx import Content, Gone, Incomplete, ItemError, Job, Resource, Skipped, Unavailable, Unchanged
from esx.http import Fetcher, HttpError
from esx_csw.api.catalogue import ApiCatalogue
from esx_csw.api.client import Client
from esx_csw.catalogue import Catalogue
from esx_csw.endpoint import Endpoint, SpeaksJson
from esx_csw.settings import CswSettings

_LOOKS_LIKE_AN_API = re.compile(
    r"(?i)^\w+://[^/]*/(?:[^?]*/)?(?:collections\b|(?:stac|search|items|[^/?]*json)/?(?:\?|$))"
    r"|[?&]f=json"
)


class Catalogues:
    """For one pass."""

    def __init__(self, job: Job) -> None:
        settings: CswSettings = job.settings
        login = (settings.username, settings.password) if settings.username else None
        self._job = job
        self._fetcher = Fetcher(job, per_host=settings.concurrency, login=login)
        self._connected: dict[str, Catalogue | ApiCatalogue] = {}

    def harvest(self, source: str) -> Iterator[Resource | Incomplete]:
        self._connected[source] = catalogue = self._connect(source)
        yield from catalogue.harvest()

    def ask_again(
        self, resource: Resource, known_version: str | None
    ) -> Content | Unchanged | Gone | Skipped:
        if resource.source not in self._connected:
            raise ItemError("the catalogue could not be listed")
        return self._connected[resource.source].ask_again(resource, known_version)

    def close(self) -> None:
        self._fetcher.close()

    def _connect(self, source: str) -> Catalogue | ApiCatalogue:
        job, fetcher = self._job, self._fetcher
        candidates: list[Catalogue | ApiCatalogue] = [
            Catalogue(Endpoint(job, fetcher, source), job.settings, job.prepared.schema),
            ApiCatalogue(Client(job, fetcher, source), job.settings),
        ]
        faults: list[ItemError] = []
        for candidate in reversed(candidates) if _LOOKS_LIKE_AN_API.search(source) else candidates:
            try:
                candidate.connect()
            except ItemError as error:
                faults.append(error)
                if _is_away(error):
                    break
            else:
                return candidate
        fault = str(faults[-1] if isinstance(faults[0], SpeaksJson) else faults[0])
        raise Unavailable(fault if fault.startswith(source) else f"{source}: {fault}")


def _is_away(error: ItemError) -> bool:
    """Whether another protocol would meet the same fault."""
    if isinstance(error, SpeaksJson) or not isinstance(error, HttpError):
        return False
    return error.response is None or error.response.status not in (400, 404, 405, 406)
