"""Read the templates that apply to some names on one cluster, and put them on another."""

import logging
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from esx import UsageError
from esx.cluster import Cluster, Json, Refusal, path

#: Bodies by name, under the path of their kind.
Templates = dict[str, dict[str, Json]]
# In the order in which they must be made.
_COMPONENT, _COMPOSABLE, _LEGACY = _KINDS = "_component_template", "_index_template", "_template"
_SET_BY_SERVER = ("created_date", "modified_date")
_USUAL_TIMESTAMP = {"name": "@timestamp"}


def templates_for(cluster: Cluster, names: Collection[str]) -> Templates:
    known = {kind: _listed(cluster, kind) for kind in _KINDS}
    found: Templates = {kind: {} for kind in _KINDS}
    for name in names:
        if matching := _matching(known[_COMPOSABLE], name):
            best = max(matching, key=lambda key: matching[key].get("priority", 0))
            found[_COMPOSABLE][best] = matching[best]
            parts = known[_COMPONENT].keys() & matching[best].get("composed_of", ())
            found[_COMPONENT] |= {part: known[_COMPONENT][part] for part in sorted(parts)}
        else:
            found[_LEGACY] |= _matching(known[_LEGACY], name)
    return {kind: bodies for kind, bodies in found.items() if bodies}


def add_templates(cluster: Cluster, templates: Templates) -> None:
    """One that the cluster has already is never replaced, since other indices depend on it."""
    for kind in filter(templates.__contains__, _KINDS):
        present = _listed(cluster, kind)
        for name, body in templates[kind].items():
            if name not in present:
                _put(cluster, kind, name, body)
            elif present[name] != body:
                logging.getLogger("esx").warning(
                    "The target has a template %s of its own, which stays as it is.", name
                )


def add_stream_template(cluster: Cluster, name: str, template: Json, options: Json) -> None:
    """A data stream cannot exist without a template. This one is for its name alone."""
    present = _listed(cluster, _COMPOSABLE)
    priorities: Iterable[int] = (t.get("priority", 0) for t in _matching(present, name).values())
    body = {"index_patterns": [name], "priority": max(priorities, default=0) + 1}
    body |= {"data_stream": options, "template": template}
    if (own := f"{name}-stream") in present:
        raise UsageError(f"Cannot create the data stream {name}: the template {own} is in use.")
    _put(cluster, _COMPOSABLE, own, body)


def _put(cluster: Cluster, kind: str, name: str, body: Json) -> None:
    try:
        cluster.request("PUT", path(kind, name), body)
    except Refusal as refusal:
        raise UsageError(
            f"Cannot create the template {name}: {refusal.reason or refusal}"
        ) from None


def _matching(templates: dict[str, Json], name: str) -> dict[str, Json]:
    return {
        key: body
        for key, body in templates.items()
        if any(fnmatchcase(name, pattern) for pattern in body["index_patterns"])
    }


def _listed(cluster: Cluster, kind: str) -> dict[str, Json]:
    try:
        reply = cluster.request("GET", path(kind))
    except Refusal as refusal:
        # A serverless cluster has no legacy templates.
        if refusal.status in (404, 410):
            return {}
        raise
    if kind != _LEGACY:
        reply = {each["name"]: each[kind[1:]] for each in reply[f"{kind[1:]}s"]}
    return {name: _portable(body) for name, body in reply.items()}


def _portable(body: Json) -> Json:
    body = {key: value for key, value in body.items() if not key.startswith(_SET_BY_SERVER)}
    if stream := body.get("data_stream"):
        # Each server spells out defaults that the other does not know.
        body["data_stream"] = {
            key: value for key, value in stream.items() if value not in (False, _USUAL_TIMESTAMP)
        }
    return body
