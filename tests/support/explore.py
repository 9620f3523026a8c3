"""Play the state machine with fresh seeds, until so many sequences in a row have passed."""

import argparse
import json
import logging
import random
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path

from support import machine, servers
from support.cluster import Cluster
from support.distributions import FULLEST
from support.site import Site

KEPT = Path(__file__).parents[1] / "engine" / "sequences.jsonl"
# A run into a cluster costs several times as much.
TARGETS = ("local", "export") * 4 + ("local", "cluster")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/explore", description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=2000)
    parser.add_argument("--url", help="a server of your own; else one is started")
    options = parser.parse_args()
    logging.getLogger("esx").addHandler(logging.NullHandler())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve() / "world"
        sites = [stack.enter_context(Site(etag=True)) for _ in range(2)]
        cluster = Cluster(options.url or stack.enter_context(servers.start(FULLEST)).url)
        stack.callback(cluster.clean_up)

        def fault(plan):
            for site in sites:
                site.requests.clear()
            try:
                machine.play(plan, folder, sites, cluster)
            except Exception:
                return traceback.format_exc()

        for number in range(options.count):
            plan = machine.sequence(random.getrandbits(64), TARGETS[number % len(TARGETS)])
            if message := fault(plan):
                plan, message = shortened(plan, message, fault)
                with KEPT.open("a") as file:
                    print(json.dumps(plan), file=file)
                print(f"{message}\nAfter {number} that passed, kept in {KEPT.name}:\n{plan}")
                return 1
            if number % 50 == 49:
                print(f"{number + 1} passed", flush=True)
    print(f"{options.count} sequences in a row passed.")
    return 0


def shortened(plan, message, fault):
    for place in reversed(range(len(plan["steps"]))):
        shorter = plan | {"steps": plan["steps"][:place] + plan["steps"][place + 1 :]}
        if found := fault(shorter):
            plan, message = shorter, found
    return plan, message


if __name__ == "__main__":
    sys.exit(main())
