"""On random trees, what a user is shown is what the kernel lets that user read."""

import json
import os
import pwd
import random
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from readers.people import give, person, set_acl

import esx
from support.stores import lose_ledgers

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "permissions.md"
# The first three of each have names on any Linux, and the others have none.
UIDS, GIDS = (0, 1, 2, 61001, 61002, 61003), (0, 1, 2, 62001, 62002, 62003)
OPENS = 'for path; do if true <"$path"; then echo "$path"; fi; done'


class Tree:
    """Folders, files and links, both in the source and beside it."""

    def __init__(self, top, seed):
        self.random = pick = random.Random(seed)
        self.root = top / "above" / "source"
        self.above = [top / "above", self.root]
        inside, outside = [self.root], [top / "beside"]
        for folder in (*self.above, *outside):
            folder.mkdir()
        for number in range(40):
            folders = inside if number % 3 else outside
            folders.append(pick.choice(folders[: 1 + number // 2]) / f"d{number}")
            folders[-1].mkdir()
        files = [pick.choice(inside + outside) / f"f{number}.txt" for number in range(150)]
        for file in files:
            file.write_text("text")
        targets = [path for path in outside[1:] + files if top / "beside" in path.parents]
        for number in range(24):
            target = pick.choice(targets)
            # Some lead through another link, in a folder that is on no other path to the file.
            link = pick.choice(inside if number % 3 else outside) / f"l{number}{target.suffix}"
            link.symlink_to(pick.choice([target, os.path.relpath(target, link.parent)]))
            targets += [link] * 8 if number % 3 == 0 else []
        self.folders, self.files = inside[1:] + outside, files
        for path in self.folders + files:
            self.scramble(path)

    def scramble(self, path):
        pick, wanted = self.random, 1 if path.is_dir() else 4

        def rights():
            return pick.randrange(8) | (wanted if pick.random() < 0.55 else 0)

        with suppress(OSError):
            os.removexattr(path, "system.posix_acl_access")
        mode = rights() << 6 | rights() << 3 | rights()
        give(path, mode, pick.choice(UIDS), pick.choice(GIDS))
        if pick.random() < 0.4:
            users = {uid: rights() for uid in pick.sample(UIDS, pick.randrange(3))}
            groups = {gid: rights() for gid in pick.sample(GIDS, pick.randrange(3))}
            masked = mode & ~0o070 if pick.random() < 0.1 else mode
            set_acl(path, masked, group=rights(), users=users, groups=groups)

    def people(self):
        """Readers, each with the user and groups of a process. Members differ at each call."""
        for uid in UIDS[:3]:
            account = pwd.getpwuid(uid)
            gids = os.getgrouplist(account.pw_name, account.pw_gid)
            yield esx.Reader.of_account(account.pw_name), uid, gids
        for uid in (*UIDS[3:], 61009):
            gids = [62009, *self.random.sample(GIDS[3:], self.random.randrange(4))]
            yield person(uid, *gids), uid, gids


def readable(paths, uid, gids):
    identity = {"user": uid, "group": gids[0], "extra_groups": gids, "cwd": "/"}
    tried = subprocess.run(["sh", "-c", OPENS, "sh", *paths], capture_output=True, **identity)
    return set(tried.stdout.decode().split())


def by_the_manual(store, reader):
    [query] = re.findall(r"(?ms)^```json\n(.*?)^```", MANUAL.read_text("utf-8"))
    query = query.replace('["*", "user:alice", "group:staff"]', json.dumps(sorted(reader.names)))
    body = {"query": json.loads(query), "size": 1000, "_source": ["path.real"]}
    hits = store.cluster.request("POST", f"/{store.name}/_search", body)["hits"]["hits"]
    return {hit["_source"]["path"]["real"] for hit in hits}


def check(index, tree, *, directly):
    """Return how many documents each person sees."""
    paths = {hit.location for hit in index.search(None)}
    public, counts = set(paths), []
    for reader, uid, gids in tree.people():
        expected, found = readable(paths, uid, gids), index.search(reader)
        assert {hit.location for hit in found} == expected, reader
        assert found.total == sum(found.facets["type"].values()) == len(expected)
        assert sum(job.documents for job in esx.status(reader=reader)) == len(expected)
        if directly:
            assert by_the_manual(index.store, reader) == expected, reader
        public &= expected
        counts.append(len(expected))
    assert {hit.location for hit in index.search(esx.Reader())} <= public
    return counts


def play(index, top, home, seed, *, directly=False):
    tree = Tree(top, seed)

    def crawl():
        report = index.crawl(tree.root, settings={"fs.follow_symlinks": True})
        assert report.ok, report
        return report, check(index, tree, directly=directly)

    _, (everything, *counts) = crawl()
    assert 0 < min(counts) <= max(counts) < everything, "this tree is too plain to show much"

    for folder in tree.random.sample(tree.folders, 15):
        tree.scramble(folder)
    report, _ = crawl()
    assert report.readers_changed > 0 == report.indexed

    for path in [*tree.random.sample(tree.files, 40), tree.above[seed % 2]]:
        tree.scramble(path)
    crawl()

    lose_ledgers(home)
    give(tree.above[seed % 2], 0o755)
    for folder in tree.random.sample(tree.folders, 10):
        tree.scramble(folder)
    assert crawl()[0].readers_changed > 0
    assert crawl()[0].readers_changed == 0


def test_the_embedded_index_shows_what_the_kernel_allows(local, top, esx_home):
    play(local, top, esx_home, 1)


def test_a_cluster_and_the_query_of_the_manual_show_what_the_kernel_allows(
    on_cluster, top, esx_home
):
    play(on_cluster, top, esx_home, 2, directly=True)


@pytest.mark.extended
@pytest.mark.parametrize("seed", range(3, 9))
def test_on_more_trees(local, top, esx_home, seed):
    play(local, top, esx_home, seed)


@pytest.mark.extended
def test_on_each_server(on_each_cluster, top, esx_home):
    play(on_each_cluster, top, esx_home, 11)
