"""Decide who may read a document that has just been made."""

import os
import sys

from esx.errors import ItemError
from esx.folders.local import file_version, size_in
from esx.folders.local_permissions import system_permissions
from esx.job import Job, is_http
from esx.model import Content, Document, Resource
from esx.plan import Plan
from esx.plugins import Hooks
from esx.readers import EVERYBODY, NOBODY, Readers
from esx.secrets.masking import MASK
from esx.settings import has_secret

#: Readers, and the `readers_from` of a stamp.
Choice = tuple[Readers, str | None]


class OpenedFile:
    """Narrows a listed file's readers to those of what was really opened in its name.

    The file, or a folder above it, may be swapped for a link after the listing, and back again
    after the read. Only the descriptor can tell.
    """

    def __init__(self, content: Content) -> None:
        resource = content.resource
        self._uri, self._version = resource.uri, resource.version or ""
        self._readers = self._listed = resource.readers
        is_file = content.location == self._uri and size_in(self._version) is not None
        self._is_watched = is_file and self._listed is not None
        if self._is_watched:
            content.on_open = self._note

    def narrowed(self) -> Readers | None:
        """After the read: the readers that are left, or None if they are as listed."""
        # A plugin or a library may have opened it by its path.
        if self._is_watched and self._has_changed():
            self._narrow(self._of_path())
        return None if self._readers == self._listed else self._readers

    def _note(self, descriptor: int) -> None:
        # Windows gives a file's change time only by its path.
        if sys.platform != "win32" and not self._is_listed(os.fstat(descriptor)):
            permissions = system_permissions()
            self._narrow(permissions.of_opened(descriptor) if permissions else NOBODY)

    def _is_listed(self, status: os.stat_result) -> bool:
        return self._version.startswith(file_version(status))

    def _has_changed(self) -> bool:
        try:
            return not self._is_listed(os.stat(self._uri))
        except (OSError, ValueError):
            return True

    def _of_path(self) -> Readers:
        permissions = system_permissions()
        return permissions.of_file(self._uri) if permissions else NOBODY

    def _narrow(self, readers: Readers) -> None:
        self._readers = (self._readers or NOBODY) & readers


def is_anonymous(job: Job, plan: Plan, hooks: Hooks) -> bool:
    """Whether only a URL could make a request log in. A plugin's `fetch` may do anything."""
    has_secrets = any(map(has_secret, filter(None, [job.settings, *job.sections.values()])))
    return plan.open_sources and not (has_secrets or hooks.plugin_fetches)


def of_content(
    resource: Resource, content: Content, job: Job, anonymous: bool, narrowed: Readers | None
) -> Choice:
    """By the job's setting, or else the listing, or else by how it was fetched."""
    if (chosen := job.access.chosen) is not None:
        return chosen, None
    if (listed := resource.readers) is not None:
        return (listed, None) if narrowed is None else (narrowed, "document")
    urls = {resource.source, resource.uri, content.url or resource.uri}
    anonymous = anonymous and is_http(resource.uri) and not job.identities[resource.source].account
    if anonymous and not any(_has_credentials(url, job) for url in urls):
        return EVERYBODY, "request"
    return NOBODY, None


def of_document(document: Document, otherwise: Choice) -> Choice:
    if document.readers is None:
        return otherwise
    if not isinstance(document.readers, Readers):
        raise ItemError('readers must be esx.Readers, such as Readers.of("group:staff")')
    return document.readers, "document"


def _has_credentials(url: str, job: Job) -> bool:
    """A host's https side is sent the login of its http side."""
    sides = (url, url.replace("https://", "http://", 1))
    return MASK in job.secrets.redact(url) or any(map(job.secrets.login, sides))
