"""The `extract` settings: whether they can work, and which files they concern."""

from urllib.parse import urlsplit

from esx.errors import UsageError
from esx.formats import registry, types
from esx.job import Job
from esx.plugins.loading import load_plugin

_LIMITS = ("archive_depth", "archive_size", "archive_members", "time", "memory", "download_size")


def check(job: Job) -> None:
    """Refuse settings that would fail for every file."""
    extract = job.extract
    if extract.tika_for and not extract.tika:
        raise UsageError("extract.tika_for needs a server: set extract.tika=http://HOST:9998")
    if extract.tika and not _is_http(extract.tika):
        raise UsageError("extract.tika must be a URL such as http://localhost:9998")
    for choice in extract.tika_for:
        if _pattern(choice) == types.UNKNOWN and "/" not in choice:
            raise UsageError(
                f"extract.tika_for: unknown extension {choice!r}; "
                "give a media type such as application/pdf, or all"
            )
    for setting in registry.OCR, registry.TIKA:
        if getattr(extract, setting):
            _check_reader(setting, job)


def _check_reader(setting: str, job: Job) -> None:
    modules = [module for name, module in registry.entries(job) if name == setting]
    if not modules:
        raise UsageError(f"extract.{setting} needs a reader: {registry.INSTALL_ADVICE}")
    for module in map(load_plugin, modules):
        if hasattr(module, "check"):
            module.check(job)


def recipe(media_type: str, traits: frozenset[str], job: Job) -> object:
    """The settings that could change the result for a file that last gave this type and traits."""
    extract = job.extract
    parts: dict[str, object] = {}
    chosen = goes_to_tika_first(media_type, job)
    if chosen or (extract.tika and "unread" in traits):
        # Not its URL: that may hold a key, and a server that has moved gives the same text.
        parts["tika"] = "first" if chosen else "fallback"
    if "nested" in traits and extract.tika_for and not chosen:
        parts["tika_for"] = sorted({_pattern(choice) for choice in extract.tika_for})
    if extract.ocr and ("scan" in traits or "tika" in parts):
        parts["ocr"] = list(extract.ocr_languages)
    if "limited" in traits:
        parts["limits"] = [float(getattr(job.limits, name)) for name in _LIMITS]
    if readers := _unusual_readers(media_type, traits, job):
        parts["readers"] = readers
    return parts


def _unusual_readers(media_type: str, traits: frozenset[str], job: Job) -> list[str]:
    """How the readers that could matter to a file differ from those of the standard install.

    The standard install gives an empty list, which is what the recipes in older ledgers assume.
    """
    # A file's stored kind tells neither its extension nor the types of the files inside it.
    any_reader = "unread" in traits or "nested" in traits
    matching = (media_type, types.wildcard(media_type))
    found = [
        f"{name} {module}"
        for name, module in registry.entries(job)
        if registry.package_of(module) != registry.STANDARD_PACKAGE
        and (any_reader or name in matching or name.startswith("."))
    ]
    if "unread" in traits and registry.STANDARD_PACKAGE not in registry.format_packages(job):
        found.append("no standard readers")
    return found


def goes_to_tika_first(media_type: str, job: Job) -> bool:
    matching = ("all", media_type, types.wildcard(media_type))
    return any(_pattern(choice) in matching for choice in job.extract.tika_for)


def _pattern(choice: str) -> str:
    choice = choice.strip().lower()
    if choice in ("all", "*", "*/*"):
        return "all"
    return choice if "/" in choice else types.by_name(f".{choice}")


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
