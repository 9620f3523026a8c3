"""Save indices, and put them back on any server under the names and uuids that they had."""

import json
from dataclasses import replace

from support.cluster import Cluster
from support.proxy import Proxy, plain_body

PREFIX = "pinned-"
_MADE_BY_THE_SERVER = (
    "uuid",
    "version",
    "creation_date",
    "provided_name",
    "routing",
    "replication",
)


class Disguise(Proxy):
    """Shows a server as the one that 0.1.0 saw.

    A copy's journal and a migration's record are tied to the uuids of a cluster and its indices,
    which no request can choose. So these are exchanged on the way, as is PREFIX for a unique one.
    """

    def __init__(self, cluster):
        super().__init__(cluster.url)
        self.real = {
            PREFIX: cluster.new_name() + "-",
            "PinnedClusterUuid00000": cluster.request("GET", "/")["cluster_uuid"],
        }
        self.cluster = Cluster(self.url)

    def restore(self, saved):
        for name, uuid in restore(self.cluster, saved).items():
            self.real[saved[name]["uuid"]] = uuid

    def _forward(self, request):
        target, body = request.target, plain_body(request)
        del request.headers["Content-Encoding"]
        for shown, real in self.real.items():
            target, body = target.replace(shown, real), body.replace(shown.encode(), real.encode())
        response = super()._forward(replace(request, target=target, body=body))
        body = response.body
        for shown, real in self.real.items():
            body = body.replace(real.encode(), shown.encode())
        return replace(response, body=body)


def save(cluster, pattern):
    saved = {}
    for name, index in cluster.request("GET", f"/{pattern}").items():
        settings = index["settings"]["index"]
        saved[name] = {
            "uuid": settings["uuid"],
            "aliases": index["aliases"],
            "mappings": index["mappings"],
            "settings": {k: v for k, v in settings.items() if k not in _MADE_BY_THE_SERVER},
            "documents": cluster.documents(name),
        }
    return saved


def restore(cluster, saved):
    """Returns the uuid that each index has now. Documents keep their order."""
    uuids = {}
    for name, index in saved.items():
        settings = dict(index["settings"])
        blocks = settings.pop("blocks", {})
        body = {"aliases": index["aliases"], "mappings": index["mappings"], "settings": settings}
        if "geo_shape" in json.dumps(body) and not _has_shapes(cluster, name):
            # As 0.1.0 maps it on such a server.
            body["mappings"]["properties"]["location"] = {"type": "object", "enabled": False}
        cluster.request("PUT", f"/{name}", body)
        lines = [
            line
            for key, source in index["documents"].items()
            for line in ({"index": {"_id": key}}, source)
        ]
        assert not cluster.request("POST", f"/{name}/_bulk?refresh=true", lines)["errors"]
        if blocks.get("write") == "true":
            cluster.request("PUT", f"/{name}/_block/write")
        uuids[name] = cluster.request("GET", f"/{name}")[name]["settings"]["index"]["uuid"]
    return uuids


def _has_shapes(cluster, name):
    probe = {"mappings": {"properties": {"shape": {"type": "geo_shape"}}}}
    reply = cluster.request("PUT", f"/{name}", probe, check=False)
    cluster.request("DELETE", f"/{name}", check=False)
    return "error" not in reply
