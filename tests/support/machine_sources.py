"""The sources of the state machine. Each knows what an index that equals it must hold."""

import itertools
import os
import shutil
from collections import Counter
from pathlib import Path

LONG_AGO = (1_262_304_000, 1_262_304_000)


class Source:
    def __init__(self):
        self.settings = {}
        self._numbers = itertools.count(100)

    def new_text(self):
        return f"text{next(self._numbers)}"

    def change(self, name, *arguments):
        getattr(self, name)(*arguments)

    def is_locked(self, folder):
        return False

    def may_need_confirming(self):
        return False

    def state_was_lost(self): ...
    def ran(self, succeeded): ...


class Files(Source):
    """A folder behind a symbolic link."""

    connector = "fs"
    NAMES = ("a.txt", "b.txt", "c.log", "x/a.txt", "x/y/b.txt", "x/y/c.log")

    def __init__(self, folder, site, exports):
        super().__init__()
        self.folder, self.address = folder, str(folder / "current")
        self.locked, self.runs_while_locked = None, 0
        self.root = folder / "release0"
        for name in self.NAMES[::2]:
            self.write(name)
        os.symlink(self.root, self.address)

    @classmethod
    def draw(cls, chance):
        one, other = chance.choice(cls.NAMES), chance.choice(cls.NAMES)
        return chance.choice(
            [
                ["write", one],
                ["write", other],
                ["delete", one],
                ["move", one, other],
                ["lock", chance.choice(["x", "x/y", None])],
                ["repoint", chance.randrange(3)],
                ["exclude", chance.choice([[], ["*.log"]])],
            ]
        )

    @classmethod
    def draw_event(cls, chance):
        """A change of which the system would tell."""
        one, other = chance.choice(cls.NAMES), chance.choice(cls.NAMES)
        folders = chance.sample(["x/y", "z"], 2)
        changes = [["write", one], ["delete", one], ["move", one, other]]
        return chance.choice([*changes * 2, ["move_folder", *folders], ["delete_folder", "x"]])

    def snapshot(self):
        return {(path, path.is_file() and path.read_text()) for path in self.root.rglob("*")}

    def move_folder(self, old, new):
        if not (self.root / new).exists():
            self.move(old, new)

    def delete_folder(self, name):
        shutil.rmtree(self.root / name, ignore_errors=True)

    def write(self, name):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(self.new_text() + " " * (next(self._numbers) % 3))
        os.utime(self.root / name, LONG_AGO)

    def delete(self, name):
        (self.root / name).unlink(missing_ok=True)

    def move(self, old, new):
        if (self.root / old).exists():
            (self.root / new).parent.mkdir(parents=True, exist_ok=True)
            (self.root / old).rename(self.root / new)

    def lock(self, folder):
        self.locked = folder

    def repoint(self, number):
        earlier, self.root = self.root, self.folder / f"release{number}"
        if not self.root.exists():
            shutil.copytree(earlier, self.root)
        os.unlink(self.address)
        os.symlink(self.root, self.address)

    def exclude(self, patterns):
        self.settings = {"fs.excludes": patterns}

    def heal(self):
        self.locked = None

    def is_locked(self, folder):
        return self.locked is not None and Path(folder).is_relative_to(self.root / self.locked)

    def is_faulty(self):
        return self.locked is not None

    def may_need_confirming(self):
        return not self._readable()

    def ran(self, succeeded):
        self.runs_while_locked = self.runs_while_locked + 1 if self.locked else 0

    def holds(self, uri):
        return uri.startswith(f"{self.folder}/")

    def key(self, fields):
        return fields["path"]["real"]

    def text(self, fields):
        return fields.get("content", "").strip()

    def must_stay(self, key):
        return key in self._wanted() and not (self.is_locked(key) and self.runs_while_locked >= 2)

    def check_equal(self, had, has):
        assert has == self._readable()
        assert all(key in has for key in had if self.must_stay(key)), "withdrawn too early"

    def _wanted(self):
        patterns = ["*.txt"] if self.settings.get("fs.excludes") else ["*.txt", "*.log"]
        paths = [path for pattern in patterns for path in self.root.rglob(pattern)]
        return {str(path): path.read_text().strip() for path in paths}

    def _readable(self):
        return {key: text for key, text in self._wanted().items() if not self.is_locked(key)}


class Pages(Source):
    """A site, whose pages may fail, or answer with an error text in place of their links."""

    connector = "web"
    PATHS = ("/", "/a", "/b", "/c", "/d")

    def __init__(self, folder, site, exports):
        super().__init__()
        self.site, self.address = site, site.url + "/"
        self.pages, self.errors = {}, {}
        #: For each page that no link leads to: the runs so far, and those since state was lost.
        self.unlinked, self.recent = Counter(), Counter()
        site.routes = {"*": self._answer}
        for path, links in {"/": ["/a", "/b"], "/a": ["/c"], "/b": [], "/c": ["/"]}.items():
            self.write(path, links)

    @classmethod
    def draw(cls, chance):
        path, links = chance.choice(cls.PATHS), chance.sample(cls.PATHS[1:], chance.randrange(4))
        return chance.choice(
            [
                ["write", path, links],
                ["write", chance.choice(cls.PATHS[1:]), links],
                ["delete", chance.choice(cls.PATHS[1:])],
                ["fail", path, chance.choice([200, 202, 401, 403, 500])],
                ["heal"],
            ]
        )

    def write(self, path, links):
        self.pages[path] = self.new_text(), links

    def delete(self, path):
        self.pages.pop(path, None)

    def fail(self, path, status):
        self.errors[path] = status

    def heal(self):
        self.errors = {}

    def is_faulty(self):
        return any(status != 200 for status in self.errors.values())

    def state_was_lost(self):
        self.recent.clear()

    def ran(self, succeeded):
        if not succeeded:
            self.recent.clear()
        unlinked = [path for path in self.PATHS if path not in self._reachable()]
        self.unlinked = Counter({path: self.unlinked[path] + 1 for path in unlinked})

    def holds(self, uri):
        return uri.startswith(self.address)

    def key(self, fields):
        return fields["url"].removeprefix(self.site.url)

    def text(self, fields):
        return fields["body"].strip()

    def must_stay(self, key):
        answers = key in self.pages or key in self.errors
        return answers and (key in self._reachable() or not self.unlinked[key])

    def check_equal(self, had, has):
        reachable = self._reachable()
        for path in reachable:
            if self.errors.get(path, 200) == 200:
                assert has.get(path) == self._content(path)[0], f"{path} is not as on the site"
            else:
                assert path not in had, f"{path} fails, and yet the run succeeded"
        for path in has.keys() - reachable:
            assert self._content(path), f"{path} is gone, and still indexed"
            assert has[path] == self._content(path)[0], f"{path} is not as on the site"
        assert all(key in has for key in had if self.must_stay(key)), "deleted on one pass's word"
        # A page behind one that was itself spared is spared with it.
        # And a page that fails still leads to those that it once linked to.
        spared = () if self.is_faulty() else has.keys() - reachable
        self.recent = Counter({path: self.recent[path] + (path in had) for path in spared})
        assert not self.recent or min(self.recent.values()) < 2, f"{self.recent} never go"

    def _content(self, path):
        if self.errors.get(path) == 200:
            return f"database error {path}", []
        return self.pages.get(path)

    def _reachable(self):
        found, waiting = set(), ["/"]
        while waiting:
            path = waiting.pop()
            fails = self.errors.get(path, 200) != 200
            if path not in found and (fails or self._content(path)):
                found.add(path)
                waiting += [] if fails else self._content(path)[1]
        return found

    def _answer(self, request):
        if (status := self.errors.get(request.path, 200)) != 200:
            return status, {}, "try later"
        if not (content := self._content(request.path)):
            return 404
        text, links = content
        return f"<p>{text}</p>" + "".join(f'<a href="{link}"></a>' for link in links)


class Entries(Source):
    """A feed. Its entries outlive it in an index, but not in an export."""

    connector = "rss"

    def __init__(self, folder, site, exports):
        super().__init__()
        self.address, self.exports = site.url + "/feed.xml", exports
        self.entries, self.error = {}, None
        site.routes = {"/feed.xml": self._answer}
        self.write("a")
        self.write("b")

    @classmethod
    def draw(cls, chance):
        name = chance.choice("abcd")
        return chance.choice(
            [
                ["write", name],
                ["write", chance.choice("abcd")],
                ["delete", name],
                ["fail", chance.choice([200, 202, 404, 500])],
                ["heal"],
            ]
        )

    def write(self, name):
        self.entries[name] = self.new_text()

    def delete(self, name):
        if len(self.entries) > 1:
            self.entries.pop(name, None)

    def fail(self, status):
        self.error = status

    def heal(self):
        self.error = None

    def is_faulty(self):
        return self.error is not None

    def holds(self, uri):
        return uri == self.address

    def key(self, fields):
        return fields["title"]

    def text(self, fields):
        return fields["description"]

    def must_stay(self, key):
        return key in self.entries or not self.exports

    def check_equal(self, had, has):
        assert not self.error, "the feed fails, and yet the run succeeded"
        assert has == (self.entries if self.exports else had | self.entries)

    def _answer(self, request):
        if self.error:
            return self.error, {"Content-Type": "text/html"}, "<html><p>database error"
        items = "".join(
            f"<item><guid>{name}</guid><title>{name}</title><description>{text}</description></item>"
            for name, text in self.entries.items()
        )
        return f'<rss version="2.0"><channel><title>News</title>{items}</channel></rss>'


SOURCES = {"files": Files, "site": Pages, "feed": Entries}
