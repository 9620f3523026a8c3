"""Turn a job file and options into a validated job, with its connector and plan."""

import copy
import dataclasses
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any
from unicodedata import normalize
from urllib.parse import urlsplit

from msgspec.structs import replace

from esx import formats, settings
from esx.config.jobfile import assign, name_of_job_file, read_job_file
from esx.config.sections import TOP_KEYS, read_sections
from esx.errors import UsageError, refuse_all
from esx.formats.registry import installed_formats
from esx.job import Job, PlanningJob, full_path
from esx.paths import (
    as_on_disk,
    drive_of,
    from_url,
    real_path,
    real_uri,
    to_path,
    to_uri,
)
from esx.plan import Plan
from esx.plugins import connector_sections, installed, load_connector, resolve_plugin
from esx.plugins.declarations import add_plugin_plans, connector_plan, plugin_sections
from esx.plugins.loading import connector_name, is_script, load_plugins
from esx.secrets import Secrets, redact
from esx.settings.builtin import CORE_SECTIONS, SECRET_VARIABLES, ElasticsearchSettings
from esx.targets.address import index_name_fault, target_kind
from esx.typed_paths import as_meant

DEFAULT_CONNECTOR = "fs"


def assemble(
    sources: Sequence[str] = (),
    *,
    file: Path | None = None,
    connector: str | os.PathLike[str] | None = None,
    to: str | None = None,
    name: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    plugins: Sequence[str] = (),
    own_paths: Sequence[str] = (),
) -> tuple[Job, ModuleType, Plan]:
    """Arguments win over `overrides`, whose keys are dotted, and those over the file."""
    for option, given in (("--to", to), ("--name", name)):
        if given is not None and not given.strip():
            # An unset shell variable must not turn into another target or another job.
            raise UsageError(f"{option} is empty. Give it a value, or leave it out.")
    problems: list[str] = []
    values = _with_export_beside(file, read_job_file(file, problems)) if file else {}
    folder = os.path.dirname(real_path(file)) if file else None
    wanted = os.fspath(connector or _named_connector(_overridden(values, overrides), file))
    in_file = not connector and "connector" not in (overrides or {})
    script = full_path(wanted, folder if in_file else None) if is_script(wanted) else None
    module, connector = load_connector(script or wanted), connector_name(wanted)
    if script and (connector in CORE_SECTIONS or connector in TOP_KEYS):
        raise UsageError(f"{script}: a connector cannot be called {connector}. Rename the file.")
    translate: Callable[..., list[str]] = getattr(module, "translate", lambda values, file: [])
    # The file is translated by itself first, so that an option wins in either spelling.
    problems += translate(values, file) if file else []
    values = _overridden(values, overrides)
    problems += translate(values, None)
    paths = [each for each in (*sources, *_texts(values, "sources")) if "://" not in each]
    _check_spellable([name or _text(values, "name"), *paths])
    bare = Job(
        connector=connector,
        connector_module=script or module.__name__,
        folder=folder,
        own_paths=tuple(own_paths),
        formats=installed_formats(),
        plugins=(
            *(resolve_plugin(plugin, folder) for plugin in _texts(values, "plugins")),
            *(resolve_plugin(plugin, None) for plugin in plugins),
        ),
    )
    loaded, secrets = bare.shared(load_plugins), bare.secrets
    sections = read_sections(values, _section_models(connector, module, loaded), problems)
    secrets.add(settings.secret_values(list(sections.values())))
    secrets.add(os.environ.get(variable) for variable in SECRET_VARIABLES)
    if problems:
        refuse_all([*problems, *map(secrets.redact, _later_problems(bare, sections))])
    to = to or _text(values, "to") or _default_target(sections["elasticsearch"], file)
    written, base = (sources, None) if sources else (_texts(values, "sources"), folder)
    written = list(map(as_meant, written))
    typed = _canonical(secrets, written, base)
    links = _links(written, base, set(typed))
    chosen = name or _text(values, "name")
    name = redact(chosen or (name_of_job_file(file) if file else ""))
    draft = dataclasses.replace(
        bare,
        name=name or _default_name(connector, typed, links),
        named=bool(name),
        named_after_file=bool(name and not chosen),
        file=os.path.abspath(file) if file else None,
        to=secrets.hide(to) or None,
        sources=typed,
        **_section_fields(connector, sections),
    )
    planning = PlanningJob(**vars(draft))
    plan = connector_plan(module, planning)
    for key, value in plan.overrides.items():
        section, _, field = key.partition(".")
        sections[section] = replace(sections[section], **{field: value})
    planned = typed if plan.sources is None else secrets.hide_all(plan.sources)
    if not (final := tuple(dict.fromkeys(planned))):
        raise UsageError(f"Name a source: esx crawl --connector {wanted} SOURCE")
    links |= plan.links
    job = dataclasses.replace(
        draft,
        name=name or _default_name(connector, typed or final, links),
        links={source: link for source, link in links.items() if source in final},
        sources=final,
        prepared=planning.prepared,
        **_section_fields(connector, sections),
    )
    return job, module, add_plugin_plans(plan, loaded, job)


def _later_problems(job: Job, sections: dict[str, Any]) -> Iterator[str]:
    """What a pass would refuse once the other problems are mended."""
    if "extract" in sections:
        try:
            formats.check(dataclasses.replace(job, extract=sections["extract"]))
        except UsageError as error:
            yield str(error)
    index = sections["elasticsearch"].index if "elasticsearch" in sections else None
    if index and (fault := index_name_fault(index)):
        yield fault


def _with_export_beside(file: Path, values: dict[str, Any]) -> dict[str, Any]:
    """Like every path in a job file, that of an export starts at the file's folder."""
    if (to := _text(values, "to")) and target_kind(Job(to=to)) == "file":
        values["to"] = full_path(to.strip(), os.path.dirname(real_path(file)))
    return values


def _check_spellable(texts: Sequence[str | None]) -> None:
    """A job's name and paths become names of files, which the locale must be able to spell."""
    for text in filter(None, texts):
        try:
            os.fsencode(text)
        except UnicodeEncodeError as error:
            raise UsageError(
                f"This system's locale, {error.encoding}, cannot spell {redact(text)!a} in the"
                " name of a file. Set PYTHONUTF8=1, or use a UTF-8 locale."
            ) from None


def _section_models(
    connector: str, module: ModuleType, plugins: Sequence[ModuleType]
) -> dict[str, type[settings.Settings]]:
    models = connector_sections(connector, module) | CORE_SECTIONS
    for plugin in plugins:
        for key, model in plugin_sections(plugin).items():
            if key in models or key in TOP_KEYS:
                raise UsageError(
                    f"{plugin.__file__}: its settings cannot be called {key}, which is taken."
                    ' Rename the file, or declare SECTIONS = {"NAME": ...} in place of Settings.'
                )
            models[key] = model
    return models


def _section_fields(connector: str, sections: dict[str, Any]) -> dict[str, Any]:
    """The job's fields that hold these sections."""
    others = dict(sections)
    core = {key: others.pop(key) for key in CORE_SECTIONS}
    return {"settings": others.pop(connector), "sections": others, **core}


def _overridden(values: dict[str, Any], overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    values = _with_embed_section(copy.deepcopy(values))
    for key, value in (overrides or {}).items():
        assign(values, key, copy.deepcopy(value))
        _with_embed_section(values)
    return values


def _with_embed_section(values: dict[str, Any]) -> dict[str, Any]:
    """`embed: true` is short for a section, and a section that does not say otherwise is on."""
    if "embed" in values:
        given = {} if values["embed"] is None else values["embed"]
        values["embed"] = {"enabled": True} | (
            given if isinstance(given, dict) else {"enabled": given}
        )
    return values


def _named_connector(values: dict[str, Any], file: Path | None) -> str:
    if named := _text(values, "connector") or _text(values, "type"):
        return named
    present = sorted(values.keys() & installed("connectors").keys()) if values else []
    if len(present) > 1:
        raise UsageError(
            f"{file or 'The job'} has settings for {' and '.join(present)}."
            " A job has one connector."
        )
    return present[0] if present else DEFAULT_CONNECTOR


def _default_target(cluster: ElasticsearchSettings, file: Path | None) -> str:
    """Nodes that the job names win over the environment; a job file never means `local`."""
    if cluster.urls or cluster.nodes or cluster.cloud_id:
        return "elasticsearch"
    return os.environ.get("ESX_TO") or ("elasticsearch" if file else "")


def _canonical(secrets: Secrets, sources: Sequence[str], folder: str | None) -> tuple[str, ...]:
    folders: dict[str, str] = {}

    def canonical(source: str) -> str:
        if not source.strip():
            # An unset shell variable must not turn into the current folder.
            raise UsageError("A source is empty. Name a folder, a file or a URL.")
        if "://" in source:
            return source
        path = full_path(source, folder)
        if os.path.exists(to_path(to_uri(path))):
            return real_uri(path, folders)
        if (shown := redact(f"://{source}")[3:]) != source and re.search(r":.*@|\?.*=", source):
            # Its secret would end up in the job's name.
            raise UsageError(f"Start {shown} with its scheme, such as https:// or ssh://.")
        return source

    return tuple(dict.fromkeys(secrets.hide_all(map(canonical, sources))))


def _links(sources: Sequence[str], folder: str | None, canonical: set[str]) -> dict[str, str]:
    bare = (from_url(s, escaped=False) if s.startswith("file://") else s for s in sources)
    typed = (to_uri(full_path(s, folder)) for s in bare if "://" not in s)
    paths = (as_on_disk(uri) for uri in typed if uri not in canonical)
    return {real: path for path in paths if (real := real_uri(path)) != path}


def _default_name(connector: str, sources: Sequence[str], links: Mapping[str, str]) -> str:
    source = links.get(sources[0], sources[0]) if sources else ""
    if "://" in source:
        try:
            parts = urlsplit(source)
        except ValueError:
            raise UsageError(f"{source} is not a valid URL.") from None
        if parts.hostname:
            return parts.hostname
        source = parts.path
    path = Path(source)
    # The root of a drive or share has no name as a path.
    name = path.stem if os.path.isfile(path) else path.name or drive_of(source).rstrip(":")
    return normalize("NFC", name.rpartition("/")[2]) or connector


def _text(values: dict[str, Any], key: str) -> str | None:
    value = values.get(key)
    if isinstance(value, settings.Repeated):
        value = value[-1]
    if isinstance(value, dict | list):
        raise UsageError(f"Setting {key}: expected text.")
    return None if value is None else str(value)


def _texts(values: dict[str, Any], key: str) -> list[str]:
    value = values.get(key) or []
    return [str(item) for item in (value if isinstance(value, list | tuple) else [value])]
