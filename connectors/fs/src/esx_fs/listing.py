"""List a source, with what its folders say about their files."""

from collections.abc import Iterator
from functools import partial

from esx import Job, Resource
from esx.folders import Amend, Listed, Names, Storage, as_folder, list_folder, system_permissions
from esx_fs import passwords
from esx_fs.fields import folder_index
from esx_fs.sources import selection_of
from esx_fs.tags import Read, folder_tags


def list_source(
    source: str, job: Job, storage: Storage | None = None, read: Read | None = None
) -> Iterator[Listed]:
    folders: list[str] = []
    permissions = getattr(storage, "permissions", None) if storage else system_permissions(job)
    with_passwords = passwords.versioner(source, job) if job.settings.reads_password_files else None

    def on_folder(folder: str, names: Names | None) -> Amend | None:
        # A document for an empty root would hide from the brake that the source lists nothing.
        if (
            job.settings.writes_folders
            and names
            and (folder != as_folder(source) or any(names.all()))
        ):
            folders.append(folder)
        with_tags = folder_tags(folder, names, read, job, permissions)
        if with_tags and with_passwords:
            return partial(_apply, (with_tags, with_passwords))
        return with_tags or with_passwords

    listing = list_folder(source, job, selection_of(job), storage, on_folder=on_folder)
    return _with_folders(listing, folders, job) if job.settings.writes_folders else listing


def _apply(amends: tuple[Amend, ...], resource: Resource) -> None:
    for amend in amends:
        amend(resource)


def _with_folders(listing: Iterator[Listed], folders: list[str], job: Job) -> Iterator[Listed]:
    yield from listing
    version = f"folder in {folder_index(job)}"
    yield from (Resource(folder, version) for folder in dict.fromkeys(folders))
