"""What a connector or a plugin declares beside its hooks: settings, and a plan."""

import dataclasses
import inspect
import os
import pickle
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from esx.errors import UsageError
from esx.job import Job
from esx.plan import IndexPlan, Plan
from esx.plugins.scripts import is_script_module, script_fault
from esx.settings import Settings, read

_SEARCHED_TYPES = ("text", "keyword")


def connector_sections(name: str, module: ModuleType) -> dict[str, type[Settings]]:
    """The sections of a job file that a connector declares, its own first."""
    return {name: getattr(module, "Settings", Settings), **getattr(module, "SECTIONS", {})}


def plugin_sections(plugin: ModuleType) -> dict[str, type[Settings]]:
    """A plugin's `Settings` are named after its file or module, less any `esx_`."""
    script = is_script_module(plugin)
    name = os.path.basename(plugin.__file__ or "")[:-3] if script else plugin.__name__
    sections = connector_sections(name.rpartition(".")[2].removeprefix("esx_"), plugin)
    # A plugin may well use these names for something else.
    return {
        key: model
        for key, model in sections.items()
        if isinstance(model, type) and issubclass(model, Settings) and model is not Settings
    }


def pack_plugin_settings(job: Job, plugins: Sequence[ModuleType]) -> Job:
    """The job with its plugins' sections as plain values: a script's classes do not unpickle."""
    keys = [key for plugin in plugins for key in plugin_sections(plugin) if key in job.sections]
    packed = {key: msgspec.to_builtins(job.sections[key], enc_hook=str) for key in keys}
    return dataclasses.replace(job, sections=job.sections | packed)


def unpack_plugin_settings(job: Job, plugins: Sequence[ModuleType]) -> Job:
    models = {key: model for plugin in plugins for key, model in plugin_sections(plugin).items()}
    sections = {key: read(model, job.sections.get(key), key) for key, model in models.items()}
    return dataclasses.replace(job, sections=job.sections | sections)


def pack_connector_values(job: Job) -> Job:
    """Objects of a script's classes can be unpickled only after it has run, so they go as bytes."""
    if not os.path.isabs(job.connector_module):
        return job
    packed = pickle.dumps((job.settings, job.sections, job.prepared))
    return dataclasses.replace(job, settings=None, sections={}, prepared=packed)


def unpack_connector_values(job: Job) -> Job:
    if not os.path.isabs(job.connector_module):
        return job
    settings, sections, prepared = pickle.loads(job.prepared)
    return dataclasses.replace(job, settings=settings, sections=sections, prepared=prepared)


def connector_plan(module: ModuleType, job: Job) -> Plan:
    declared = getattr(module, "plan", Plan())
    return declared(job) if callable(declared) else declared


def has_plan(plugin: ModuleType) -> bool:
    """A `plan` that is neither a Plan nor a function of `job` is the plugin's own business."""
    declared = getattr(plugin, "plan", None)
    if inspect.isfunction(declared):
        return list(inspect.signature(declared).parameters) == ["job"]
    return isinstance(declared, Plan)


def add_plugin_plans(plan: Plan, plugins: Sequence[ModuleType], job: Job) -> Plan:
    """Lay each plugin's mappings and index settings over the connector's."""
    for plugin in filter(has_plan, plugins):
        added = _plugin_plan(plugin, job)
        index = replace(
            plan.index,
            mappings=_merged(plan.index.mappings, added.index.mappings),
            settings=_merged(plan.index.settings, added.index.settings),
        )
        # Fields that no mapping names are searched. Mapping one must not hide it.
        known = plan.index.mappings.get("properties", {})
        fields = added.index.mappings.get("properties", {}).items()
        texts = [name for name, field in fields if name not in known and _holds_text(field)]
        layout = replace(plan.layout, text=(*plan.layout.text, *texts))
        plan = replace(plan, index=index, layout=layout)
        if added.fingerprint is not None:
            plan = replace(plan, fingerprint=[plan.fingerprint, added.fingerprint])
    return plan


def _plugin_plan(plugin: ModuleType, job: Job) -> Plan:
    try:
        plan = connector_plan(plugin, job)
    except Exception as error:
        raise UsageError(script_fault(error, [plugin.__file__ or ""])) from error
    if not isinstance(plan, Plan):
        raise UsageError(f"{plugin.__file__}: plan must return an esx.Plan(...).")
    index = IndexPlan(plan.index.mappings, plan.index.settings)
    allowed = asdict(Plan(index=index, fingerprint=plan.fingerprint))
    if refused := [name for name, value in asdict(plan).items() if value != allowed[name]]:
        raise UsageError(
            f"{plugin.__file__}: a plugin's plan may give index.mappings, index.settings and"
            f" fingerprint. The rest of {refused[0]} is the connector's to decide."
        )
    return plan


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """A definition with a `type` is taken whole: another type's options would not fit it."""
    merged = dict(under)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(under.get(key), dict)
        whole = not both or isinstance(value.get("type"), str)
        merged[key] = value if whole else _merged(under[key], value)
    return merged


def _holds_text(field: dict[str, Any]) -> bool:
    inner = field.get("properties", {}).values()
    return field.get("type") in _SEARCHED_TYPES or any(map(_holds_text, inner))
