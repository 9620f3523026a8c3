"""Read back what a crawl stored, without going through esx."""

import json
import os
import shutil
import sqlite3
import textwrap
from contextlib import closing
from pathlib import Path


class Store:
    """`to` and `name` are what a crawl needs to write here."""

    to: str
    name: str

    def sources(self) -> list[dict]:
        raise NotImplementedError

    def texts(self, root: Path) -> dict[str, str]:
        """Each file's text by its path below `root`. A file that is there twice fails the test."""
        sources = self.sources()
        texts = {
            _below(root, source["path"]["real"]): source.get("content", "").strip()
            for source in sources
        }
        assert len(texts) == len(sources), "a file is indexed twice"
        return texts


def _below(root: Path, path: str) -> str:
    return os.path.relpath(path, root).replace(os.sep, "/")


class LocalStore(Store):
    to = "local"

    def __init__(self, home: Path, name: str = "docs"):
        self.name = name
        self.path = home / "local" / f"{name}.sqlite"

    def sources(self):
        return list(self.documents().values())

    def documents(self):
        if not self.path.exists():
            return {}
        with closing(sqlite3.connect(self.path, timeout=30)) as database:
            rows = database.execute("SELECT id, source FROM documents")
            return {key: json.loads(source) for key, source in rows}

    def drop(self):
        for file in self.path.parent.glob(self.path.name + "*"):
            file.unlink()


class ClusterStore(Store):
    def __init__(self, cluster):
        self.cluster = cluster
        self.name = cluster.new_name()
        self.to = f"{cluster.url}/{self.name}"

    def sources(self):
        return list(self.cluster.documents(self.name).values())

    def drop(self):
        if self.cluster.exists(self.name):
            for index in self.cluster.request("GET", f"/{self.name}"):
                self.cluster.request("DELETE", f"/{index}")


def write_tree(root: Path, files: dict[str, str]) -> dict[str, str]:
    root.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return files


def numbered(count: int, folder: str = "") -> dict[str, str]:
    return {f"{folder}{number:04}.txt": f"text number {number}" for number in range(count)}


def write_plugin(path: Path, code: str) -> Path:
    path.write_text("import os, time\nimport esx\n" + textwrap.dedent(code), encoding="utf-8")
    return path


def lose_ledgers(home: Path) -> None:
    shutil.rmtree(home / "jobs", ignore_errors=True)
