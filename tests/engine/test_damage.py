"""A ledger that is damaged in any way is rebuilt from the index."""

import random
import shutil

import pytest

import esx
from support.stores import numbered, write_tree


@pytest.mark.parametrize("after_a_kill", [False, True])
def test_a_ledger_that_is_damaged_at_random_costs_nothing(
    root, local, crawl, esx_home, after_a_kill
):
    files = write_tree(root, numbered(60))
    crawl(local)
    (ledger,) = esx_home.glob("jobs/*/ledger.sqlite")
    chance = random.Random(7)
    for number in range(30):
        data = bytearray(ledger.read_bytes())
        used = [place for place, byte in enumerate(data) if byte and place > 100]
        for place in chance.sample(used, chance.choice([1, 1, 3, 40])):
            data[place] = chance.choice([0, 255, data[place] ^ 1, chance.randrange(256)])
        ledger.write_bytes(data)
        if after_a_kill:
            ledger.with_suffix(".checksum").unlink()
        esx.status()
        (root / f"{number:04}.txt").unlink()
        del files[f"{number:04}.txt"]
        assert crawl(local).ok
        assert local.texts(root) == files


def test_status_and_a_dry_run_report_damage_and_leave_it(root, local, crawl, esx_home, caplog):
    write_tree(root, numbered(3))
    crawl(local)
    (ledger,) = esx_home.glob("jobs/*/ledger.sqlite")
    ledger.write_bytes(ledger.read_bytes().replace(b"0001.txt", b"0009.txt"))
    shutil.copy(ledger, root.with_name("copy"))
    assert [(job.state, job.ok) for job in esx.status()] == [("damaged", False)]
    assert crawl(local, dry_run=True).changes == []
    assert "damaged" in caplog.text
    assert ledger.read_bytes() == root.with_name("copy").read_bytes()
