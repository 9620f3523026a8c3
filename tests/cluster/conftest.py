from contextlib import ExitStack

import pytest

from esx.cluster import Cluster, Connection
from esx.settings.builtin import ElasticsearchSettings


@pytest.fixture
def client():
    """`client(url, **settings)` is the product's Cluster; `cluster` is the tests' own view."""

    def client(url=None, **settings):
        connection = Connection.from_settings(ElasticsearchSettings(**settings), url=url)
        return stack.enter_context(Cluster(connection))

    with ExitStack() as stack:
        yield client
