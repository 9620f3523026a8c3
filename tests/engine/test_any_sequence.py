"""After any sequence of changes and mishaps, a run leaves the index equal to the tree."""

import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    precondition,
    rule,
    run_state_machine_as_test,
)

import esx
from support.stores import lose_ledgers, write_tree

NAMES = st.sampled_from(["a.txt", "b.txt", "c.log", "x/a.txt", "x/y/b.txt", "x/y/c.log"])
TEXTS = st.sampled_from(["alphabet", "borrowed", "crimson tide"])
has_files = precondition(lambda self: self.files)


def test_a_run_leaves_the_index_equal_to_the_tree(store, esx_home, tmp_path):
    class Sync(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.root = Path(tempfile.mkdtemp(dir=tmp_path))
            self.files = write_tree(self.root, {"a.txt": "original", "x/y/c.log": "original"})
            self.chars, self.excludes = 100, []
            store.drop()
            self.run()

        @rule(name=NAMES, text=TEXTS)
        def create_or_edit(self, name, text):
            self.files |= write_tree(self.root, {name: text})
            os.utime(self.root / name, (1_262_304_000, 1_262_304_000))

        @has_files
        @rule(choice=st.data(), name=NAMES)
        def move(self, choice, name):
            old = choice.draw(st.sampled_from(sorted(self.files)))
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / old).rename(self.root / name)
            self.files[name] = self.files.pop(old)

        @has_files
        @rule(choice=st.data())
        def delete(self, choice):
            name = choice.draw(st.sampled_from(sorted(self.files)))
            (self.root / name).unlink()
            del self.files[name]

        @rule(chars=st.sampled_from([5, 100]), excludes=st.sampled_from([[], ["*.log"]]))
        def change_settings(self, chars, excludes):
            self.chars, self.excludes = chars, excludes

        @rule()
        def lose_ledger(self):
            lose_ledgers(esx_home)

        @rule()
        def drop_index(self):
            store.drop()

        @rule()
        def run(self):
            wanted = {
                name: text[: self.chars]
                for name, text in self.files.items()
                if not (self.excludes and name.endswith(".log"))
            }
            report = esx.crawl(
                self.root,
                to=store.to,
                name="docs",
                settings={"fs.indexed_chars": self.chars, "fs.excludes": self.excludes},
                allow_mass_delete=not wanted,
                workers=1,
            )
            assert report.ok, report
            assert store.texts(self.root) == wanted

        def teardown(self):
            self.run()
            shutil.rmtree(self.root)

    quick = settings(
        max_examples=8 if store.to == "local" else 4,
        stateful_step_count=16,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(2027)(Sync), settings=quick)
