"""Find the mistakes in a connector or plugin that would otherwise show late, or never."""

import inspect
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from msgspec import Meta
from msgspec.inspect import StructType, type_info

from esx import hookspecs
from esx.errors import did_you_mean
from esx.plan import Plan
from esx.settings import Settings

HOOKS = tuple(name for name, spec in vars(hookspecs).items() if hasattr(spec, "esx_spec"))
# The attribute in which pluggy keeps the options of `@hookimpl`.
_MARK = f"{hookspecs.hookimpl.project_name}_impl"


def implemented(module: ModuleType) -> list[tuple[str, Callable[..., Any]]]:
    """A module's marked functions, each after the name of the hook that it is meant for."""
    return [
        (getattr(value, _MARK)["specname"] or name, value)
        for name, value in vars(module).items()
        if inspect.isroutine(value) and hasattr(value, _MARK)
    ]


def hook_errors(module: ModuleType) -> Iterator[str]:
    """What is wrong with a module's hooks, each with its file and line."""
    for hook, function in implemented(module):
        yield from (_place(function) + mistake for mistake in _function_errors(hook, function))
    for hook in HOOKS:
        unmarked = vars(module).get(hook)
        # These are too common as names of helpers to be taken for a mistake.
        is_common = hook in ("parse", "embed")
        if is_common or not inspect.isfunction(unmarked) or hasattr(unmarked, _MARK):
            continue
        taken = set(inspect.signature(unmarked).parameters)
        # With other arguments, it is a helper that happens to have a hook's name.
        if unmarked.__module__ == module.__name__ and taken and taken <= set(_arguments(hook)):
            yield f"{_place(unmarked)}{hook} lacks @hookimpl. Add it, or rename the function."


def declaration_errors(module: ModuleType) -> Iterator[str]:
    """What is wrong with the `plan` and the settings that a connector declares.

    A type that cannot be validated raises.
    """
    plan = getattr(module, "plan", Plan())
    if not isinstance(plan, Plan) and (not callable(plan) or plan is Plan):
        yield "plan must be an esx.Plan(...), or a function from the job to one."
    own = getattr(module, "Settings", Settings)
    models = [own, *getattr(module, "SECTIONS", {}).values()]
    for model in models:
        if not _is_model(model):
            yield f"{getattr(model, '__name__', 'Settings')} must be a subclass of esx.Settings."
            continue
        info = type_info(model)
        for field in info.fields if isinstance(info, StructType) else ():
            if isinstance(field.default, Meta):
                yield f"write {field.name}: Annotated[TYPE, setting(...)] = DEFAULT."
    if own is Settings and len(models) == 1:
        for name, value in vars(module).items():
            if _is_model(value) and value.__module__ == module.__name__:
                yield f"its settings are never read. Add the line: Settings = {name}"


def _function_errors(hook: str, function: Callable[..., Any]) -> Iterator[str]:
    if hook not in HOOKS:
        hint = did_you_mean(hook, HOOKS) or f" The hooks are {', '.join(HOOKS)}."
        yield f"there is no hook named {hook}.{hint}"
        return
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        yield f"{hook} must be a plain def, not async. Inside it, call asyncio.run."
    options = getattr(function, _MARK)
    wraps = options["wrapper"] or options["hookwrapper"]
    if hook == "map" and inspect.isgeneratorfunction(function) and not wraps:
        yield "map must edit its document, not yield."
    known = _arguments(hook)
    for name, parameter in inspect.signature(function).parameters.items():
        plain = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        passed = plain and parameter.default is parameter.empty
        required = passed or (
            parameter.kind is parameter.KEYWORD_ONLY and parameter.default is parameter.empty
        )
        if name not in known and required:
            yield f"{hook} has no argument {name}. It takes any of: {', '.join(known)}."
        elif name in known and not passed:
            yield f"{hook} would never be given {name}. Write it without a default or a *."


def _arguments(hook: str) -> list[str]:
    return list(inspect.signature(getattr(hookspecs, hook)).parameters)


def _is_model(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Settings)


def _place(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}, line {code.co_firstlineno}: " if code else ""
