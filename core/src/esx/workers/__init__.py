"""Supervised processes, and threads that the main thread can walk away from."""

from esx.workers.process import Clock, Handler, Worker, WorkerLost, usable_cores
from esx.workers.threads import ThreadPool

__all__ = ["Clock", "Handler", "ThreadPool", "Worker", "WorkerLost", "usable_cores"]
