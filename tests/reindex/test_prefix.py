"""A cluster that a proxy serves under a path."""

from dataclasses import replace

import pytest

from support.proxy import status


@pytest.fixture
def front(one_cluster, proxy):
    """Serves the cluster both at its root and under `front.prefix`."""
    front = proxy(one_cluster.url)
    front.prefix = one_cluster.new_name()

    def strip(request, forward):
        target = "/" + request.target.removeprefix(f"/{front.prefix}").lstrip("/")
        return forward(replace(request, target=target))

    front.inject(strip, path=f"^/{front.prefix}")
    return front


def test_a_prefix_is_not_taken_for_the_index(run, one_cluster, aliased, front):
    front.inject(status(404))
    (alias, _), target, url = (
        aliased(one_cluster, 2),
        one_cluster.new_name(),
        f"{front.url}/{front.prefix}",
    )
    result = run("reindex", "-f", f"{url}/{alias}", "-t", f"{url}/{target}")
    assert result.returncode == 0 and one_cluster.count(target) == 2, result
    assert run("migrate", f"{url}/{alias}").returncode == 0
    assert run("create-index", "--url", url, "--index", f"{target}_new").returncode == 0
    assert not one_cluster.exists(front.prefix)


def test_an_ambiguous_url_is_refused_until_the_prefix_is_named(run, one_cluster, fill, front):
    source, target = fill(one_cluster, 2), one_cluster.new_name()
    ends = "-f", f"{one_cluster.url}/{source}", "-t", f"{front.url}/{front.prefix}/{target}"
    refused = run("reindex", *ends)
    assert refused.returncode == 2 and f"--prefix /{front.prefix}" in refused.stderr
    assert run("reindex", *ends, "--prefix", "/other").returncode == 2
    assert run("reindex", *ends, "--prefix", front.prefix).returncode == 0
    assert one_cluster.count(target) == 2 and not one_cluster.exists(front.prefix)


def test_a_type_after_the_index_is_still_a_type(run, cluster, fill):
    source, target, url = fill(cluster, 2), cluster.new_name(), cluster.url
    assert run("reindex", "-f", f"{url}/{source}/a", "-t", f"{url}/{target}/b").returncode == 0
    assert cluster.count(target) == 2
    assert run("reindex", "-f", f"{url}/{source}/a/b", "-t", f"{url}/{target}").returncode == 2
