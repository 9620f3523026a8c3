"""What plugins and connectors declare beside their hooks: settings, mappings and memos."""

import pytest

from esx import UsageError, crawl

TAGGER = """
from typing import Annotated
import esx

class Settings(esx.Settings, frozen=True):
    tag: Annotated[str, setting("The tag.")] = "plain"

plan = Plan(index=IndexPlan({"properties": {"tag": {"type": "keyword"}}}))

@hookimpl
def map(document, job):
    document.fields["tag"] = job.sections["tagger"].tag
"""

COUNTER = """
from esx import *

@hookimpl
def discover(source, job):
    passes = job.memo(source).get("passes", 0) + 1
    yield Resource("count", data=f"pass{passes}".encode())
    yield Memo({"passes": passes})
"""


def test_a_change_to_a_plugins_setting_reaches_the_documents(notes, script, esx):
    plugin = script(TAGGER, "tagger.py")
    assert crawl(notes, plugins=[plugin], workers=1).indexed == 2
    assert crawl(notes, plugins=[plugin], settings={"tagger.tag": "wetland"}).indexed == 2
    assert len(esx("search", "wetland", "--json").json) == 2
    with pytest.raises(UsageError, match=r"Did you mean tagger\.tag"):
        crawl(notes, plugins=[plugin], settings={"tagger.tags": "x"})


def test_a_plugins_mappings_reach_the_cluster(notes, script, cluster):
    name = cluster.new_name()
    assert crawl(notes, to=f"{cluster.url}/{name}", plugins=[script(TAGGER, "tagger.py")]).ok
    [index] = cluster.request("GET", f"/{name}/_mapping").values()
    assert index["mappings"]["properties"]["tag"]["type"] == "keyword"
    assert "content" in index["mappings"]["properties"]


def test_a_plugins_plan_cannot_decide_what_is_deleted(notes, script):
    with pytest.raises(UsageError, match="append_only is the connector's"):
        crawl(notes, plugins=[script("plan = Plan(append_only=True)")])


def test_a_plugins_settings_cannot_take_a_sections_name(notes, script):
    with pytest.raises(UsageError, match="cannot be called limits"):
        crawl(notes, plugins=[script(TAGGER, "limits.py")])


def test_a_plugin_may_use_these_names_for_other_things(notes, script):
    code = "class Settings: ...\ndef plan(a, b): ...\n@hookimpl\ndef map(document): ..."
    assert crawl(notes, plugins=[script(code)], workers=1).indexed == 2


def test_a_hook_cannot_change_the_job(notes, script):
    report = crawl(notes, plugins=[script("@hookimpl\ndef map(job): job.name = 'x'")], workers=1)
    assert "cannot assign to field 'name'" in report.failures[0].reason


def test_a_sources_memo_comes_back_but_not_from_a_dry_run_or_after_a_restart(install, esx):
    install("counter", COUNTER)

    def run(**options):
        assert crawl("source", connector="counter", workers=1, **options).ok
        return esx("search", "pass*", "--json").json[0]["passage"].split()[0]

    texts = [run(), run(), run(dry_run=True), run(), run(restart=True)]
    assert texts == ["pass1", "pass2", "pass2", "pass3", "pass1"]
