"""All that a connector, a plugin or a program imports. Heavy parts load on first use."""

from importlib import import_module

# Importing `typing` here would slow every command's start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from esx.api import crawl as crawl
    from esx.api.originals import open_original as open_original
    from esx.api.service import Service as Service
    from esx.config.jobfile import is_job_file as is_job_file
    from esx.config.jobfile import parse_assignments as parse_assignments
    from esx.config.yamlfile import read_yaml as read_yaml
    from esx.engine.causes import group_by_cause as group_by_cause
    from esx.engine.explanation import Explanation as Explanation
    from esx.engine.explanation import why as why
    from esx.engine.report import Report as Report
    from esx.engine.status import JobStatus as JobStatus
    from esx.engine.status import status as status
    from esx.errors import CursorExpired as CursorExpired
    from esx.errors import EsxError as EsxError
    from esx.errors import ItemError as ItemError
    from esx.errors import Unavailable as Unavailable
    from esx.errors import UsageError as UsageError
    from esx.errors import describe as describe
    from esx.errors import did_you_mean as did_you_mean
    from esx.escapes import pip_install as pip_install
    from esx.escapes import printable as printable
    from esx.formats import media_type as media_type
    from esx.formats import parse as parse
    from esx.formats.html import html_metadata as html_metadata
    from esx.formats.html import html_sections as html_sections
    from esx.formats.html import html_text as html_text
    from esx.formats.html import parse_html as parse_html
    from esx.formats.text import decode_text as decode_text
    from esx.formats.webpage import main_text as main_text
    from esx.formats.webpage import remove_excluded as remove_excluded
    from esx.formats.xml import parse_xml as parse_xml
    from esx.hookspecs import hookimpl as hookimpl
    from esx.job import Job as Job
    from esx.job import PlanningJob as PlanningJob
    from esx.job import full_path as full_path
    from esx.job import is_http as is_http
    from esx.lookup import open_searcher as open_searcher
    from esx.lookup import search as search
    from esx.model import Content as Content
    from esx.model import Cursor as Cursor
    from esx.model import Document as Document
    from esx.model import Gone as Gone
    from esx.model import Incomplete as Incomplete
    from esx.model import Memo as Memo
    from esx.model import Operation as Operation
    from esx.model import Outcome as Outcome
    from esx.model import Parsed as Parsed
    from esx.model import Resource as Resource
    from esx.model import Section as Section
    from esx.model import Skipped as Skipped
    from esx.model import Unchanged as Unchanged
    from esx.model import Volume as Volume
    from esx.numbers import ExactFloat as ExactFloat
    from esx.plan import Changes as Changes
    from esx.plan import Clash as Clash
    from esx.plan import IndexPlan as IndexPlan
    from esx.plan import Layout as Layout
    from esx.plan import Plan as Plan
    from esx.plan import Visit as Visit
    from esx.plugins import load_script as load_script
    from esx.plugins import script_fault as script_fault
    from esx.readers import Reader as Reader
    from esx.readers import Readers as Readers
    from esx.recorded import cluster_settings as cluster_settings
    from esx.retrieval.request import ReadRequest as ReadRequest
    from esx.retrieval.request import SearchFilter as SearchFilter
    from esx.retrieval.request import SearchRequest as SearchRequest
    from esx.retrieval.searcher import DocumentText as DocumentText
    from esx.retrieval.searcher import Hit as Hit
    from esx.retrieval.searcher import Results as Results
    from esx.retrieval.searcher import Searcher as Searcher
    from esx.secrets import Secrets as Secrets
    from esx.settings import Settings as Settings
    from esx.settings import setting as setting
    from esx.settings.units import Duration as Duration
    from esx.settings.units import Size as Size
    from esx.state import home as home
    from esx.targets.cluster_analysis import upgrade_body as upgrade_body
    from esx.urls import origin_of as origin_of

_EXPORTS = {
    "api": "crawl",
    "api.originals": "open_original",
    "config.jobfile": "is_job_file parse_assignments",
    "config.yamlfile": "read_yaml",
    "engine.causes": "group_by_cause",
    "engine.explanation": "Explanation why",
    "engine.report": "Report",
    "engine.status": "JobStatus status",
    "errors": "CursorExpired EsxError ItemError Unavailable UsageError describe did_you_mean",
    "escapes": "printable pip_install",
    "formats": "media_type parse",
    "formats.html": "html_metadata html_sections html_text parse_html",
    "formats.text": "decode_text",
    "formats.webpage": "main_text remove_excluded",
    "formats.xml": "parse_xml",
    "hookspecs": "hookimpl",
    "job": "Job PlanningJob full_path is_http",
    "lookup": "open_searcher search",
    "model": "Content Cursor Document Gone Incomplete Memo Operation Outcome Parsed Resource"
    " Section Skipped Unchanged Volume",
    "numbers": "ExactFloat",
    "plan": "Changes Clash IndexPlan Layout Plan Visit",
    "plugins": "load_script script_fault",
    "readers": "Reader Readers",
    "recorded": "cluster_settings",
    "retrieval.request": "ReadRequest SearchFilter SearchRequest",
    "retrieval.searcher": "DocumentText Hit Results Searcher",
    "secrets": "Secrets",
    "api.service": "Service",
    "settings": "Settings setting",
    "state": "home",
    "targets.cluster_analysis": "upgrade_body",
    "urls": "origin_of",
    "settings.units": "Duration Size",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'esx' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"esx.{_MODULES[name]}"), name)
        return value
