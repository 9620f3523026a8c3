"""One run with --embed gives vectors to all that 0.1.0 stored."""

import pytest
from embed.conftest import TOY, needing_vectors

from compat import indices
from compat.sources import JOBS, NEWS_JOB, Web


@pytest.fixture
def embed_news(esx, tmp_path):
    """The entry about the regatta has left its feed, so only the index has its text."""

    def embed_news(to):
        job = JOBS["news"]
        (tmp_path / "news.json").write_text(NEWS_JOB)
        with Web() as web:
            web.remove(job)
            env = web.environment | {"TOY_LOG": tmp_path / "log"}
            result = esx(*job.command, "--to", to, "--embed", "--plugin", TOY, env=env)
        assert result.returncode == 0, result
        [by_words] = esx("search", job.word, "--in", to, "--mode", "words", "--json").json
        found = esx("search", by_words["passage"], "--in", to, "--mode", "meaning", "--json")
        assert found.json[0]["id"] == by_words["id"] and "by words" not in found.stderr
        assert [each["state"] for each in esx("status", "news", "--json").json] == ["in sync"]

    return embed_news


def test_a_local_index_gets_vectors(embed_news, unpack):
    unpack("crawls")
    embed_news("local")


@pytest.mark.extended
def test_a_cluster_index_gets_vectors(embed_news, recorded, cluster):
    alias = needing_vectors(cluster).new_name()
    [index] = recorded("cluster.json.gz")["news"].values()
    [options] = index["aliases"].values()
    indices.restore(cluster, {f"{alias}_1": index | {"aliases": {alias: options}}})
    embed_news(f"{cluster.url}/{alias}")
    assert all(each["esx"]["model"] for each in cluster.documents(alias).values())
