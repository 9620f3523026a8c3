"""The state machine in `support`, on fixed seeds and on what `scripts/explore` has found."""

import json
from pathlib import Path

import pytest

from support import machine

KEPT = Path(__file__).with_name("sequences.jsonl").read_text().splitlines()
SEEDS = {"local": range(12), "export": range(100, 110), "cluster": range(200, 204)}
PLANS = {
    f"{target}-{seed}": machine.sequence(seed, target)
    for target, seeds in SEEDS.items()
    for seed in seeds
} | {f"kept-{number}": json.loads(line) for number, line in enumerate(KEPT, 1)}


@pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)
def test_no_sequence_of_changes_and_mishaps_breaks_the_rules(plan, tmp_path, site, request):
    cluster = request.getfixturevalue("one_cluster") if plan["target"] == "cluster" else None
    machine.play(plan, tmp_path / "world", [site(etag=True), site(etag=True)], cluster)
