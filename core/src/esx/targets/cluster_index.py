"""Find or create an index in a cluster, and complete its mapping."""

import logging
from contextlib import suppress

import msgspec

from esx.cluster import (
    Cluster,
    Index,
    Json,
    Refusal,
    create_index,
    flat_settings,
    needs_data_stream,
    overlay,
    path,
    probe_template,
    read_template,
    remove_probe,
)
from esx.errors import UsageError
from esx.job import digest
from esx.plan import Plan
from esx.targets.cluster_alias import Indices, data_stream_error, find_behind
from esx.targets.cluster_analysis import (
    HIGHLIGHT_LIMIT,
    TEXT_FACTS,
    WORDS,
    located_stamp,
    searchable_plan,
)
from esx.targets.cluster_fallbacks import defines_analyzer, without_analyzers
from esx.targets.fields import SearchFields

log = logging.getLogger("esx")

_MOST_COLLISIONS = 10
# The rest of a stamp is only ever read from `_source`.
_STAMP = {
    "dynamic": False,
    "properties": {
        "owner": {"type": "keyword"},
        "index": {"type": "keyword"},
        **TEXT_FACTS,
        "truncated": {"type": "boolean"},
    },
}


def create_behind_alias(cluster: Cluster, name: str, plan: Plan) -> Indices:
    """Create NAME_1 behind the alias NAME, or take the next number if that one is in other use."""
    number = collisions = 1
    analysis = True
    while True:
        concrete = f"{name}_{number}"
        try:
            remove_probe(cluster, name)
            create_index(cluster, concrete, _creation(cluster, name, concrete, plan, analysis))
        except Refusal as refusal:
            # Another job may have won the race.
            if found := find_behind(cluster, name):
                return found
            if analysis and refusal.lacks_analysis:
                analysis = False
                continue
            plain = _without_shapes(plan.index.mappings)
            if "geo_shape" in refusal.reason and plain != plan.index.mappings:
                log.warning("This server has no geo_shape: shapes are stored, but not searchable.")
                index = msgspec.structs.replace(plan.index, mappings=plain)
                return create_behind_alias(
                    cluster, name, msgspec.structs.replace(plan, index=index)
                )
            # A build without the usual analysis module has few tokenizers.
            simpler = without_analyzers(plan, refusal.reason.__contains__)
            if "failed to find tokenizer" in refusal.reason and simpler is not plan:
                return create_behind_alias(cluster, name, simpler)
            if needs_data_stream(refusal):
                raise data_stream_error(name) from None
            if refusal.type == "invalid_alias_name_exception" and collisions < _MOST_COLLISIONS:
                # Another job's probe had the name just then.
                collisions += 1
                continue
            if "already exists" not in refusal.reason:
                raise UsageError(f"Cannot create the index {concrete}: {refusal}") from None
            if _lost_its_alias(find_behind(cluster, concrete), name):
                cluster.request("PUT", path(concrete, "_alias", name))
        if found := find_behind(cluster, name):
            return found
        number += 1


def complete_mapping(cluster: Cluster, index: Index, plan: Plan) -> None:
    """Add what the mapping lacks, and change nothing that it has."""
    plan = without_analyzers(plan, lambda name: not defines_analyzer(index.settings, name))
    plan = searchable_plan(plan, analysis=defines_analyzer(index.settings, WORDS))
    fields = _lacking_fields(index.mappings, plan)
    meta = _merged_meta(index.meta, plan)

    def put(change: Json) -> None:
        cluster.request("PUT", path(index.name, "_mapping"), change)

    if fields or meta != index.meta:
        try:
            put({"properties": fields, "_meta": meta})
        except Refusal:
            # Only the stamp is vital. A field may need an analyzer that this index lacks.
            if stamp := fields.pop("esx", None):
                put({"properties": {"esx": stamp}})
            for change in [{"_meta": meta}, *({"properties": {n: f}} for n, f in fields.items())]:
                with suppress(Refusal):
                    put(change)
    if HIGHLIGHT_LIMIT.keys() - index.settings.keys():
        # Whoever made it, one long text would make every search that highlights fail.
        with suppress(Refusal):
            cluster.request("PUT", path(index.name, "_settings"), HIGHLIGHT_LIMIT)
    _check_stamp(index)


def _without_shapes(field: Json) -> Json:
    if field.get("type") == "geo_shape":
        return {"type": "object", "enabled": False}
    inner = {name: _without_shapes(each) for name, each in field.get("properties", {}).items()}
    return field | {"properties": inner} if inner else field


def _check_stamp(index: Index) -> None:
    stamp = index.mappings.get("properties", {}).get("esx", {})
    owner = stamp.get("properties", {}).get("owner", {"type": "keyword"})
    # Dynamic mapping, as after a copy into a bare index, makes text with a keyword sub-field.
    searchable = owner.get("type") == "keyword" or "keyword" in owner.get("fields", {})
    if not searchable or stamp.get("type", "object") != "object" or stamp.get("enabled") is False:
        raise UsageError(
            f"{index.name} maps `esx` in a way that hides who owns a document."
            " Leave that field out of the mapping, or map esx.owner as a keyword."
        )


def _lost_its_alias(found: Indices | None, name: str) -> bool:
    """Whether esx made this index for the alias `name`, and somebody then removed the alias.

    An index that a migration left behind looks the same, but is blocked, and must not be reused.
    """
    if found is None:
        return False
    index = found.index
    blocks = [value for key, value in index.settings.items() if key.startswith("index.blocks.")]
    made_for_alias = index.meta.get("esx", {}).get("alias") == name
    return made_for_alias and not index.aliases and "true" not in blocks


def _creation(cluster: Cluster, name: str, concrete: str, plan: Plan, analysis: bool) -> Json:
    """The body that creates an index. It overrides templates, so it leaves out what they say."""
    # The server would not apply a template that matches only the name that the user knows, so
    # that one is `adopted`.
    template = read_template(cluster, concrete)
    hidden = template is None
    if template is None:
        template, adopted = {}, probe_template(cluster, name)
        theirs = adopted["mappings"]
    else:
        adopted = {} if template["mappings"] else read_template(cluster, name) or {}
        theirs = template["mappings"] or adopted.get("mappings", {})
    preset = template.get("settings", {})
    chosen = defines_analyzer(preset | adopted.get("settings", {}), "default")
    plan = searchable_plan(plan, analysis=analysis and not chosen)
    # A hidden template may match NAME_1 alone, so fields are added once it has been applied.
    fields = _lacking_fields(theirs, Plan() if hidden else plan)
    if "esx" in fields:
        stamp = located_stamp(plan.index.mappings, [SearchFields.of(plan)])
        fields["esx"] = overlay(fields["esx"], stamp)
    mappings = {key: value for key, value in plan.index.mappings.items() if key not in theirs}
    if theirs.get("properties"):
        mappings.pop("dynamic", None)
    meta = _merged_meta(theirs.get("_meta", {}), plan)
    meta["esx"] |= {"alias": name, "own_dynamic": "dynamic" in mappings}
    mappings |= {"properties": fields, "_meta": meta}
    settings = {k: v for k, v in flat_settings(plan.index.settings).items() if k not in preset}
    return {
        "aliases": {name: {}} | adopted.get("aliases", {}),
        "settings": settings | adopted.get("settings", {}),
        "mappings": overlay(adopted.get("mappings", {}), mappings),
    }


def _lacking_fields(present: Json, plan: Plan) -> Json:
    """The plan's fields and the stamp's that the mapping `present` lacks and may be given."""
    # A mapping that esx itself closed to new fields is still open to the connector's.
    if present.get("_meta", {}).get("esx", {}).get("own_dynamic"):
        present = present | {"dynamic": True}
    fields = _lacking(present, plan.index.mappings)
    stamp = present.get("properties", {}).get("esx", {})
    unmapped = _lacking(stamp | {"dynamic": True}, _STAMP)
    if unmapped and stamp.get("type", "object") == "object":
        fields["esx"] = {"dynamic": False, "properties": unmapped}
    return fields


def _lacking(present: Json, wanted: Json) -> Json:
    """The properties to add to an object. One that its author closed to new fields gets none."""
    closed = str(present.get("dynamic")).lower() in ("strict", "false")
    if closed or not present.get("enabled", True):
        return {}
    lacking = {}
    for name, field in wanted.get("properties", {}).items():
        known = present.get("properties", {}).get(name)
        if known is None:
            if name not in present.get("runtime", {}):
                lacking[name] = field
        elif known.get("type", "object") in ("object", "nested") and (
            inner := _lacking(known, field)
        ):
            lacking[name] = known | {"properties": inner}
    return lacking


def _merged_meta(present: Json, plan: Plan) -> Json:
    fields = SearchFields.of(plan)
    own = {"esx": {"layouts": {digest(fields, size=4): fields}}}
    plain = msgspec.json.decode(msgspec.json.encode([plan.index.meta, own]))
    return overlay(present | plain[0], plain[1])
