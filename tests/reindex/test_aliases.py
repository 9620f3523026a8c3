"""create-index and add-to-alias."""

import json
import re
from pathlib import Path

PRODUCTS = Path(__file__).parents[2] / "examples" / "reindex" / "products.json"


def test_the_recipe_of_es_reindex_keeps_the_alias_writable(run, cluster):
    alias, url = cluster.new_name(), f"--url={cluster.url}"
    indices = []
    for number in range(2):
        made = run(
            "create-index", f"--index={alias}", "--addtimestamp=true", f"--body={PRODUCTS}", url
        )
        indices.append(made.stdout.strip())
        assert re.fullmatch(rf"{alias}_\d{{13}}", indices[-1]), made
        added = run(
            "add-to-alias", f"--alias={alias}", f"--index={indices[-1]}", "--action=add", url
        )
        assert int(added.stdout) >= int(indices[-1][-13:])
        assert cluster.request("PUT", f"/{alias}/_doc/{number}", {})["_index"] == indices[-1]
    old, new = indices
    assert (
        run("reindex", "-f", f"{cluster.url}/{old}", "-t", f"{cluster.url}/{new}").returncode == 0
    )
    assert (
        run("add-to-alias", "--alias", alias, "--index", old, "--action", "remove", url).returncode
        == 0
    )
    assert [hit["_index"] for hit in cluster.hits(alias)] == [new, new]


def test_removing_the_write_index_hands_writes_and_filter_on(run, cluster, aliased, fill):
    narrow = {"filter": {"term": {"n": 1}}}
    alias, first = aliased(cluster, 3, narrow)
    second = fill(cluster, 3)
    for action in ("add", "remove"):
        run(
            "add-to-alias",
            "--alias",
            alias,
            "--index",
            second,
            "--action",
            action,
            "--url",
            cluster.url,
        )
        assert cluster.count(alias) == (2 if action == "add" else 1)
    assert cluster.request("PUT", f"/{alias}/_doc/x", {})["_index"] == first


def test_a_legacy_body_saved_on_windows_is_understood(run, cluster, tmp_path):
    body = {
        "mappings": {"product": {"properties": {"é": {"type": "string", "index": "not_analyzed"}}}}
    }
    (tmp_path / "body.json").write_text(json.dumps(body, ensure_ascii=False), "utf-16")
    name = cluster.new_name()
    command = ["create-index", "--index", name, "--addtimestamp", "false", "--url", cluster.url]
    assert run(*command, "--body", tmp_path / "body.json").stdout == f"{name}\n"
    assert (
        cluster.request("GET", f"/{name}")[name]["mappings"]["properties"]["é"]["type"] == "keyword"
    )
    again = run(*command)
    assert again.returncode == 2 and "already exists" in again.stderr
