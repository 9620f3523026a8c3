"""Start a real server, print its URL and keep it running until interrupted."""

import argparse
import os
import signal
import sys
import time
from contextlib import ExitStack
from functools import partial

import psutil

from support import secured, servers
from support.distributions import KINDS, chosen_kinds, fetch
from support.programs import Unavailable


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/serve", description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("kind", nargs="?", choices=[*KINDS, *secured.SETUPS])
    what.add_argument("--fetch", action="store_true", help="only download the servers under test")
    parser.add_argument("--port", type=int, help="default: a free one")
    parser.add_argument("--heap", help="such as 2g")
    parser.add_argument("--full-speed", action="store_true", help="JVM flags for benchmarks")
    parser.add_argument("--owner", type=int, default=os.getpid(), help="stop when this PID ends")
    options = parser.parse_args()
    if options.fetch:
        fetch_all()
        return

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    owner, quick = psutil.Process(options.owner), not options.full_speed
    try:
        with ExitStack() as stack:
            if setup := secured.SETUPS.get(options.kind):
                url = stack.enter_context(setup())
            else:
                given = {"quick": quick, "heap": options.heap, "port": options.port}
                url = stack.enter_context(servers.start(options.kind, **given)).url
            print(url, flush=True)
            while owner.is_running():
                time.sleep(0.5)
    except Unavailable as error:
        sys.exit(str(error))


def fetch_all() -> None:
    kinds = [] if os.environ.get("ESX_TEST_URL") else chosen_kinds()
    downloads = {kind: partial(fetch, KINDS[kind]) for kind in kinds} | secured.DOWNLOADS
    for kind, download in downloads.items():
        try:
            download()
        except Unavailable as error:
            # The tests that need this server report it again, as a skip or a failure.
            print(f"{kind}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
