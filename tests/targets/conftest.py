import json
from contextlib import ExitStack
from dataclasses import replace

import pytest

from esx import Job, Operation, Plan
from esx.settings.builtin import ElasticsearchSettings
from esx.targets import make_target


class Writer:
    """A job with its open target, and short ways to write as the engine would."""

    def __init__(self, job, plan):
        self.job = job
        self.target = make_target(job, plan)
        self.index = self.target.index

    def put(self, id, fields=None, *, index=None, **flags):
        stamp = {"owner": self.job.owner(self.job.sources[0]), "resource": f"/data/{id!a}"}
        stamp |= {"index": index} if index else {}
        source = json.dumps({**(fields or {}), "esx": stamp}).encode()
        return Operation(index or self.index, id, source, **flags)

    def delete(self, id, *, index=None, **flags):
        return Operation(index or self.index, id, **flags)

    def write(self, *operations):
        return self.target.write(operations)

    def ids(self, index=None):
        return sorted(id for id, _ in self.target.stamps(index or self.index))


@pytest.fixture
def writer():
    def writer(
        to=None, plan=None, *, name="docs", named=False, source="/data", read_only=False, **settings
    ):
        job = Job("test", name, named, (source,), elasticsearch=ElasticsearchSettings(**settings))
        job = replace(job, to=to and job.secrets.hide(str(to)))
        made = Writer(job, plan or Plan())
        stack.callback(made.target.close)
        made.target.open(read_only=read_only)
        return made

    with ExitStack() as stack:
        yield writer
