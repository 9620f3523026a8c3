"""Decide who may read a document that has just been made."""

import os

from esx.errors import ItemError
from esx.folders.local import file_version, size_in
from esx.folders.local_permissions import local_permissions
from esx.job import Job, is_http
from esx.model import Content, Document, Resource
from esx.plan import Plan
from esx.plugins import Hooks
from esx.readers import EVERYBODY, NOBODY, Readers
from esx.secrets.masking import MASK
from esx.settings import has_secret

#: Readers, and the `readers_from` of a stamp.
Choice = tuple[Readers, str | None]


def is_anonymous(job: Job, plan: Plan, hooks: Hooks) -> bool:
    """Whether only a URL could make a request log in. A plugin's `fetch` may do anything."""
    has_secrets = any(map(has_secret, filter(None, [job.settings, *job.sections.values()])))
    return plan.open_sources and not (has_secrets or hooks.plugin_fetches)


def of_content(resource: Resource, content: Content, job: Job, anonymous: bool) -> Choice:
    """By the job's setting, or else the listing, or else by how it was fetched."""
    if (chosen := job.access.chosen) is not None:
        return chosen, None
    if (listed := resource.readers) is not None:
        now = listed & _of_changed_file(content) if _has_changed(content) else listed
        return (listed, None) if now == listed else (now, "document")
    urls = (resource.source, resource.uri, content.url or resource.uri)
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


def _has_changed(content: Content) -> bool:
    """A local file may have been swapped for another, or for a link, since it was listed."""
    uri, version = content.resource.uri, content.resource.version
    if content.location != uri or not version or size_in(version) is None:
        return False
    try:
        return not version.startswith(file_version(os.stat(uri)))
    except (OSError, ValueError):
        return True


def _of_changed_file(content: Content) -> Readers:
    permissions = local_permissions()
    return permissions.of_file(content.resource.uri) if permissions else NOBODY


def _has_credentials(url: str, job: Job) -> bool:
    """A host's https side is sent the login of its http side."""
    sides = (url, url.replace("https://", "http://", 1))
    return MASK in job.secrets.redact(url) or any(map(job.secrets.login, sides))
