"""Find the implementations of `parse` for a file, and import none until it is needed.

An entry point in the group `esx.formats` is named for what its module reads: a media type,
`image/*`, or an extension such as `.plist`. The names `ocr` and `tika` stand for the readers
that the `extract` settings of those names turn on.
"""

import functools
from collections.abc import Callable
from typing import Any

from esx.errors import UsageError
from esx.formats import types
from esx.job import Job
from esx.plugins.hooks import parse_hook
from esx.plugins.loading import connector_module, entry_points_of, load_plugin, load_plugins
from esx.plugins.validation import implemented

# The package that reads the families in `types` which the core does not.
STANDARD_PACKAGE = "esx_formats"
# It is not on PyPI, where the name could be anyone's.
INSTALL_ADVICE = "install esx-formats, from the folder formats/ of esx's repository"
OCR, TIKA = "ocr", "tika"
CORE_READERS = {"text": "esx.formats.plain", "html": "esx.formats.html", "xml": "esx.formats.xml"}

ParseHook = Callable[..., Any]
Entries = tuple[tuple[str, str], ...]


@functools.cache
def installed_formats() -> Entries:
    """The name and module of each entry point. Slow, so a crawl hands it to its workers."""
    points = entry_points_of("formats")
    return tuple(sorted({(point.name.lower(), point.module) for point in points}))


def entries(job: Job) -> Entries:
    return installed_formats() if job.formats is None else job.formats


def package_of(module: str) -> str:
    return module.partition(".")[0]


def format_packages(job: Job) -> list[str]:
    """The top-level packages that hold the installed readers."""
    return sorted({package_of(module) for _, module in entries(job)})


def check_reader(setting: str, job: Job) -> None:
    """Refuse a job for which the reader that a setting turns on cannot work."""
    modules = [module for name, module in entries(job) if name == setting]
    if not modules:
        raise UsageError(f"extract.{setting} needs a reader: {INSTALL_ADVICE}")
    for module in map(_load, modules):
        if hasattr(module, "check"):
            module.check(job)


def wants_ocr(media_type: str, job: Job) -> bool:
    """Whether pictures of this type are for OCR. A TIFF is mostly a scan, and the others photos."""
    if job.extract.ocr == "auto":
        return media_type == "image/tiff"
    return bool(job.extract.ocr) and media_type in types.OCR_IMAGES


def reads_scans(job: Job) -> bool:
    """Whether OCR is on. Under `auto`, that depends on what is installed."""
    return job.shared(_ocr_works) if job.extract.ocr == "auto" else bool(job.extract.ocr)


def _ocr_works(job: Job) -> bool:
    try:
        check_reader(OCR, job)
    except UsageError:
        return False
    return True


class Readers:
    """A job's callers of `parse`: one for each kind of file, made when that kind is first met.

    Each asks the job's plugins, its connector, the installed packages that name the kind, and
    then the core. Get it with `job.shared(Readers)`.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._modules: dict[str, list[str]] = {}
        for name, module in entries(job):
            self._modules.setdefault(name, []).append(module)
        self._extensions = [name for name in self._modules if name.startswith(".")]
        self._hooks: dict[tuple[str, ...], ParseHook | None] = {}
        own = [connector_module(job)] if job.connector_module else []
        own += job.shared(load_plugins)
        self._own = [module for module in own if "parse" in dict(implemented(module))]

    def for_file(self, name: str, media_type: str) -> ParseHook | None:
        """None if nothing could read the file."""
        key = (media_type, *(end for end in self._extensions if name.lower().endswith(end)))
        if key not in self._hooks:
            names = [OCR] if wants_ocr(media_type, self._job) and reads_scans(self._job) else []
            # The last is asked first, so the closest match comes last.
            names += [types.wildcard(media_type), *key]
            modules = [module for each in names for module in self._modules.get(each, ())]
            if core := CORE_READERS.get(types.family(media_type) or ""):
                modules.insert(0, core)
            self._hooks[key] = self._hook(modules, own=True)
        return self._hooks[key]

    def tika(self, *, after_plugins: bool) -> ParseHook | None:
        key = (TIKA, "after plugins") if after_plugins else (TIKA,)
        if key not in self._hooks:
            self._hooks[key] = self._hook(self._modules.get(TIKA, []), own=after_plugins)
        return self._hooks[key]

    def _hook(self, names: list[str], *, own: bool) -> ParseHook | None:
        modules = (*map(_load, names), *(self._own if own else ()))
        return parse_hook(modules) if modules else None


_load = functools.cache(load_plugin)
