import base64
import subprocess
import sys
from dataclasses import replace

import pytest

from esx import IndexPlan, Job, Plan, UsageError
from esx.settings.builtin import ElasticsearchSettings, Node
from esx.targets import make_target


def target(to, planned=None, plugin_indexes=False, **settings):
    job = Job(name="My Docs", elasticsearch=ElasticsearchSettings(**settings))
    job = replace(job, to=to and job.secrets.hide(to))
    return make_target(job, Plan(index=IndexPlan(name=planned)), plugin_indexes=plugin_indexes)


@pytest.mark.parametrize(
    ("to", "address"),
    [
        (None, "local:my-docs"),
        ("local", "local:my-docs"),
        ("elasticsearch", "http://127.0.0.1:9200/my-docs"),
        ("HTTP://Es.Test:9201/", "http://es.test:9201/my-docs"),
        ("https://me:p/ss#w@es.test/search/books/", "https://es.test:443/search/books"),
        ("http://[::1]:9201/b%C3%BCcher", "http://[::1]:9201/bücher"),
    ],
)
def test_an_address_is_canonical_and_has_no_secret(to, address):
    assert target(to).address == address


def test_nodes_and_cloud_ids_name_a_cluster():
    nodes = (Node(host="b.test"), Node(url="http://a.test:1"))
    assert target("elasticsearch", nodes=nodes).address == (
        "http://a.test:1,http://b.test:9200/my-docs"
    )
    cloud_id = "label:" + base64.b64encode(b"cloud.test:9243$abc$kibana").decode()
    assert target("elasticsearch", cloud_id=cloud_id).address.startswith(
        "https://abc.cloud.test:9243/"
    )


def test_the_url_outranks_the_settings_which_outrank_the_plan():
    assert target("http://es.test/a", "c", index="b").index == "a"
    assert target("http://es.test", "c", index="b").index == "b"
    assert target("http://es.test", "c").index == "c"


@pytest.mark.parametrize(
    ("to", "advice"),
    [
        ("es.test:9200/x", "try http://es.test:9200/x"),
        ("me:hunter22@es.test:9200", "try http://es.test:9200"),
        ("out.csv", "FILE.ndjson"),
        ("s3://bucket/out.ndjson", "not a target"),
        ("http://", "not a cluster's URL"),
        ("http://es.test:port/x", "not a cluster's URL"),
        ("http://es.test:9300/x", "HTTP port"),
        ("http://es.test/Docs", "lower case"),
        ("http://es.test/a*", "cannot contain"),
    ],
)
def test_a_bad_target_gets_advice(to, advice):
    with pytest.raises(UsageError, match=advice) as raised:
        target(to)
    assert "hunter22" not in str(raised.value)


@pytest.mark.parametrize("to", ["s3://bucket/out.ndjson", "queue.test:9092", "out.csv"])
def test_a_plugin_that_indexes_gets_every_other_form_of_target(to):
    assert target(to, plugin_indexes=True).address == to


def test_a_plugin_that_indexes_does_not_hide_a_mistake_in_a_form_of_the_core():
    assert target("local", plugin_indexes=True).address == "local:my-docs"
    with pytest.raises(UsageError, match="lower case"):
        target("http://es.test/Docs", plugin_indexes=True)


def test_making_a_target_neither_loads_the_client_nor_makes_state(esx_home):
    program = (
        "import sys, esx, esx.cluster, esx.targets\n"
        "for to in ('local', 'elasticsearch', 'x.ndjson'):\n"
        "    esx.targets.make_target(esx.Job(to=to), esx.Plan())\n"
        "assert not {'elasticsearch', 'elastic_transport', 'urllib3'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert not esx_home.exists()
