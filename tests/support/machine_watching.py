"""The state machine's watching job: a service stays running while its folder changes.

The system's events are replaced by the paths that did change, so that some can be lost, come as
their folder, or come for no reason. After every pass, the machine's rules hold as after a run,
except that the index need equal the source only if `esx status` is content and no event was lost.
"""

import queue
from contextlib import ExitStack, suppress
from unittest import mock

import esx

EVENTS = ("exact",) * 4 + ("folders", "spurious", "lost")
MISHAPS = (None,) * 7 + ("refused write", "outage", "lost answer", "drop index", "lose ledgers")


def episode(chance, source):
    """The steps while one service runs: each a change, how it is reported, and a mishap."""
    return [
        [source.draw_event(chance), chance.choice(EVENTS), chance.choice(MISHAPS)]
        for _ in range(chance.randrange(2, 7))
    ]


class Watching:
    """Each step is taken in the service's own thread, as it reports the pass before."""

    def __init__(self, machine, job, steps):
        self.machine, self.job, self.steps = machine, job, list(steps)
        self.events, self.faults = queue.Queue(), ExitStack()
        self.before, self.mishap, self.behind = machine.documents(), None, False

    def play(self):
        with mock.patch("esx_fs.watch_folders", self._watch), self.faults:
            self.service = self.job.service(on_report=self._reported)
            self.service.run()

    def _watch(self, job, selection):
        yield {}
        while True:
            uris = []
            with suppress(queue.Empty):
                uris = self.events.get(timeout=0.005)
            yield {job.sources[0]: uris}
            if uris:
                self.events.task_done()

    def _reported(self, report):
        self.faults.close()
        self._judge(report)
        while self.steps:
            if self._step(*self.steps.pop(0)):
                return
        self.service.stop()

    def _judge(self, report):
        machine, job = self.machine, self.job
        before, after = self.before, machine.documents()
        machine.check_others(job, before, after)
        if not report.only_changes:
            self.behind = False
            machine.judge(job, report, before, after, self.mishap)
        elif self.behind or job.source.is_faulty() or not esx.status(self.service.id)[0].ok:
            machine.check_unharmed(job, report, before, after)
            job.source.ran(False)
        else:
            assert report.ok, f"the status is good after {report}"
            machine.judge(job, report, before, after, self.mishap)
        self.before, self.mishap = after, None

    def _step(self, change, events, mishap):
        """Return whether a pass will follow."""
        source = self.job.source
        earlier = source.snapshot()
        source.change(*change)
        paths = {path for path, _ in earlier ^ source.snapshot()}
        if events == "lost":
            self.behind |= bool(paths)
            return False
        if events == "folders":
            paths = {path.parent for path in paths}
        elif events == "spurious":
            paths |= {source.root / name for name in ("x", "a.txt", "never/made.txt")}
        if not paths:
            return False
        if mishap in ("drop index", "lose ledgers"):
            getattr(self.machine, mishap.replace(" ", "_"))(self.job, None)
            self.before = self.machine.documents()
        else:
            self.mishap = mishap
            self.faults.enter_context(self.machine.going_wrong(mishap))
        self.events.put([path.as_posix() for path in paths])
        self.events.join()
        return True
