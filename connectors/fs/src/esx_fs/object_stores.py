"""List the stores in which a key is any text, without losing the odd ones."""

import errno
import stat
import threading

from esx import Job
from esx.folders import as_folder
from esx_fs.fsspec_session import FsspecSession, status_from
from esx_fs.session import RemoteStatus


class S3Session(FsspecSession):
    """A key may start with a slash or hold two in a row, which s3fs's own listing tidies away."""

    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]:
        if not path:
            return super().scan(path)  # the buckets
        bucket, slash, key = path.partition("/")
        prefix = key + slash
        request = {"Bucket": bucket, "Prefix": prefix, "Delimiter": "/", **self._fs.req_kw}
        entries = []
        while True:
            page = self._fs.call_s3("list_objects_v2", **request)
            for folder in page.get("CommonPrefixes", ()):
                entries.append(
                    (folder["Prefix"][len(prefix) : -1], status_from({"type": "directory"}))
                )
            for file in page.get("Contents", ()):
                # The key that is the prefix itself only marks the folder.
                if name := file["Key"][len(prefix) :]:
                    entries.append(
                        (name, status_from(file | {"type": "file", "size": file["Size"]}))
                    )
            if not page.get("IsTruncated"):
                return entries
            request["ContinuationToken"] = page["NextContinuationToken"]


class FlatSession(FsspecSession):
    """For Google's and Azure's stores, whose listings by folder leave out keys that hold `//`.

    All keys are listed at once. Each folder is handed out once, so a second look lists them anew.
    """

    def __init__(self, source: str, protocols: list[str], job: Job) -> None:
        super().__init__(source, protocols, job)
        self._folders: dict[str, dict[tuple[str, int], RemoteStatus]] = {}
        self._listing = threading.Lock()
        self._is_azure = protocols[0] not in ("gs", "gcs")

    def scan(self, path: str) -> list[tuple[str, RemoteStatus]]:
        if not self.root:
            return super().scan(path)  # every bucket
        with self._listing:
            if path not in self._folders:
                self._list_keys()
            if (entries := self._folders.pop(path, None)) is None:
                raise FileNotFoundError(errno.ENOENT, "it is gone")
        return [(name, status) for (name, _), status in entries.items()]

    def _list_keys(self) -> None:
        self._fs.invalidate_cache()
        prefix, folder = as_folder(self.root), status_from({"type": "directory"})
        self._folders = {self.root: {}}
        keys = self._fs.find(self.root, detail=True)
        # The back end has filed the keys under tidied names, and would not find some again.
        self._fs.invalidate_cache()
        for key, info in keys.items():
            if not key.startswith(prefix):
                continue
            *parents, name = key[len(prefix) :].split("/")
            entries, path = self._folders[self.root], prefix
            for parent in parents:
                entries[parent, stat.S_IFDIR] = folder
                entries = self._folders.setdefault(path + parent, {})
                path += f"{parent}/"
            # A key that ends with a slash only marks a folder, and adlfs drops that slash.
            unsure = self._is_azure and not info["size"]
            if name and info["type"] == "file" and (not unsure or self._fs.isfile(key)):
                entries[name, stat.S_IFREG] = status_from(info)
